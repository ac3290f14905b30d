import os
import signal
import threading

import numpy as np
import pytest

from streampe.abi import Fault
from streampe.driver import ConcatPE, DeviceError, open_device
from streampe.sim import record
from streampe.sim.backends import open_amaranth, open_cxxrtl
from streampe.sim.device import simulator
from support.hdl.puppet import SIMULATORS, needs_compiler, open_puppet

A = np.arange(120, dtype=np.float16).reshape(40, 3)
JOINED = np.hstack([A, A]).tobytes()


@pytest.fixture(scope="module", params=SIMULATORS)
def device(request):
    with open_device(request.param, memory_bytes=1 << 16) as device:
        yield device


def concat(device):
    pe = ConcatPE(device, inputs=[device.tensor(A)] * 2, axis=1)
    pe.apply()
    return pe


@needs_compiler
@pytest.mark.parametrize("timing", [{}, {"stall": 0.3, "jitter": 17, "seed": 5}])
def test_both_simulators_agree_cycle_for_cycle(timing):
    runs = []
    for name in "amaranth", "cxxrtl":
        with open_device(name, memory_bytes=1 << 16, **timing) as device:
            with record(device) as timeline:
                results = [
                    device.concat([A, A[:, :1]], axis=1),
                    device.crop(A, [3, 1], [30, 2]),
                    device.logical_xor(A, A[::-1]),
                    device.sequence_expand(A[:4], [[0, 2, 2, 5, 9]]),
                ]
            assert results[0].numpy().tobytes() == np.hstack([A, A[:, :1]]).tobytes()
            beats = [(step.reads.tolist(), step.writes.tolist()) for step in timeline.steps]
            runs.append(
                (beats, device.stats, device.backend.cycle, device.backend.memory.tobytes())
            )
    assert runs[0] == runs[1]


def test_the_clock_runs_only_when_asked(device):
    pe, backend = concat(device), device.backend
    pe.dispatch(wait=False)
    before = backend.cycle
    backend.run(5)
    assert (backend.cycle - before, backend.interrupt) == (5, False)
    while not backend.wait(0):
        pass
    assert backend.interrupt
    pe.wait()
    assert not backend.interrupt
    assert pe.param.output.numpy().tobytes() == JOINED


def test_a_reset_ends_a_run_at_once_and_keeps_memory(device):
    pe = concat(device)
    pe.dispatch(wait=False)
    device.backend.run(90)
    device.backend.reset()
    with pytest.raises(DeviceError, match="reset"):
        pe.wait()
    pe.dispatch()
    assert pe.param.output.numpy().tobytes() == JOINED


def test_a_failing_range_reaches_the_driver(device):
    pe = concat(device)
    address = pe.param.output.device_address
    device.backend.fail("write", address + 100, address + 101)
    with pytest.raises(DeviceError) as caught:
        pe.dispatch()
    assert caught.value.fault is Fault.WRITE
    device.backend.clear_faults()
    assert pe.dispatch()


def test_ctrl_c_waits_for_the_end_of_a_stride_and_spoils_nothing(device, monkeypatch):
    pe, machine = concat(device), device.backend._machine
    run = machine.run

    def interrupted(*arguments, **pins):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return run(*arguments, **pins)

    pe.dispatch(wait=False)
    before = device.backend.cycle
    monkeypatch.setattr(machine, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        device.backend.run(10**12)
    assert 0 < device.backend.cycle - before <= machine.stride
    pe.wait()
    assert pe.param.output.numpy().tobytes() == JOINED


def test_another_thread_may_thaw_the_memory(device):
    pe = concat(device)
    device.backend.freeze()
    pe.dispatch(wait=False)
    assert not device.backend.wait(0.05)
    threading.Timer(0.05, device.backend.thaw).start()
    pe.wait()
    assert pe.param.output.numpy().tobytes() == JOINED


def test_waiting_without_a_timeout_gives_up_on_a_hung_engine(monkeypatch):
    monkeypatch.setattr(simulator, "SILENT_CYCLES", 100)
    puppet = open_puppet("amaranth")
    puppet.write_register(simulator.START.offset, 16)
    assert not puppet.wait(puppet.default_timeout)
    assert 150 < puppet.cycle < 200


@pytest.mark.parametrize("name", SIMULATORS)
def test_writes_a_waveform(name, tmp_path):
    puppet = open_puppet(name, vcd=str(tmp_path / "run.vcd"))
    puppet.write_register(0, 0xC0FFEE)
    puppet.close()
    text = (tmp_path / "run.vcd").read_text()
    assert " araddr " in text
    assert "$scope module engine $end" in text
    assert f"{0xC0FFEE:b} " in text


@pytest.mark.parametrize("name", SIMULATORS)
def test_a_waveform_that_cannot_be_written_is_one_error_and_the_simulation_goes_on(name, tmp_path):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / "run.vcd", resource.getrlimit(resource.RLIMIT_FSIZE)
    puppet, reference = open_puppet(name, vcd=str(path)), open_puppet(name, vcd=tmp_path / "other")
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
    try:
        with pytest.raises(OSError, match=r"File too large: .*run\.vcd") as caught:
            for writes in range(1, 1000):
                puppet.write_register(0, writes)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.__context__ is None
    for value in range(writes + 1):
        reference.write_register(0, value)
    puppet.write_register(0, 0)
    assert puppet.cycle == reference.cycle
    puppet.close()
    reference.close()


@needs_compiler
@pytest.mark.verify
def test_the_engine_is_the_same_with_a_waveform(tmp_path):
    stats = []
    for options in {}, {"vcd": tmp_path / "run.vcd"}:
        with open_device("cxxrtl", stall=0.2, **options) as device:
            assert device.concat([A, A], axis=1).numpy().tobytes() == JOINED
            stats.append(device.stats)
    assert stats[0] == stats[1]
    assert "$scope module engine $end" in (tmp_path / "run.vcd").read_text()


def test_without_a_compiler_sim_says_so_and_cxxrtl_refuses(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    with open_device("sim") as device:
        assert device.backend.name == "amaranth"
    assert "using Amaranth's simulator" in capsys.readouterr().err
    with pytest.raises(DeviceError, match=r"no C\+\+ compiler|needs Linux"):
        open_cxxrtl()


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="needs Linux")
def test_memory_takes_no_room_until_it_is_touched():
    def resident_bytes():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    before, backend = resident_bytes(), open_amaranth()
    assert backend.memory.size >= 256 << 20
    assert resident_bytes() - before < 128 << 20
    backend.close()
    assert backend.memory[-1] == 0
    with pytest.raises(DeviceError, match="closed"):
        backend.run(1)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"latency": 3}, TypeError, "no option 'latency'; it takes .*read_latency"),
        ({"read_latency": 0}, ValueError, "read_latency must be an integer from 1"),
        ({"write_latency": 2.5}, ValueError, "write_latency .* not 2.5"),
        ({"stall": 1}, ValueError, "stall must be a probability"),
        ({"stall": float("nan")}, ValueError, "stall must be a probability"),
        ({"seed": -1}, ValueError, "seed must be"),
        ({"data_width": 32}, ValueError, "data_width must be one of 64, 128"),
        ({"vcd": "no/such/folder.vcd"}, ValueError, "vcd must name a file in a folder that exists"),
        ({"vcd": True}, TypeError, "vcd must be a path"),
    ],
)
def test_refuses_a_bad_option(options, error, message):
    with pytest.raises(error, match=message):
        open_amaranth(**options)


def test_refuses_bad_conditions_and_keeps_the_old_ones(device):
    backend = device.backend
    with pytest.raises(TypeError, match="no timing option 'latency'"):
        backend.configure(latency=3)
    with pytest.raises(ValueError, match="jitter"):
        backend.configure(stall=0.5, jitter=-1)
    with pytest.raises(ValueError, match="kind must be one of"):
        backend.fail("fetch", 0, 8)
    with pytest.raises(ValueError, match="stop must be"):
        backend.fail("read", 8, 8)
    assert concat(device).dispatch()
