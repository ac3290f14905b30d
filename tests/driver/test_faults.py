"""Whatever goes wrong, the engine is stopped, no buffer is reused too soon, and work goes on."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from streampe import driver
from streampe.abi import Fault, registers
from streampe.driver import ConcatPE, Device, DeviceError, LogicalPE, Program, open_device
from support.jobs.guarded import Spy, assert_same, open_compiled, open_spied, random_array, run

X = random_array(np.random.default_rng(0), 2000)


@pytest.fixture
def device():
    with open_spied() as device:
        yield device


@pytest.fixture
def simulator(device):
    return device.backend.simulator


@pytest.fixture
def pe(device):
    return copier(device)


def copier(device):
    pe = ConcatPE(device, inputs=[device.tensor(X)])
    pe.apply()
    return pe


def fail(simulator, kind, tensor):
    simulator.fail(kind, tensor.device_address, tensor.device_address + tensor.nbytes)


def assert_idle(simulator):
    status = registers.STATUS.layout.unpack(simulator.read_register(registers.STATUS.offset))
    assert (status["busy"], status["done"]) == (0, 0)


def assert_usable(pe):
    pe.param.output.write(np.zeros_like(X))
    pe.dispatch()
    assert_same(pe.param.output, X)


def on_next_wait(device, action):
    """Let a run get under way, then do ``action`` in place of the back end's wait."""

    def wait(timeout):
        del device.backend.wait
        device.backend.simulator.run(150)
        return action()

    device.backend.wait = wait


def ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("kind", ["read", "write"])
def test_a_bus_error_names_its_cause_and_the_pe(device, simulator, pe, kind):
    second = LogicalPE(device, op="not", x=device.tensor(X))
    program = Program(device, [pe, second])
    program.apply()
    fail(simulator, kind, second.param.x if kind == "read" else second.param.output)
    with pytest.raises(DeviceError, match=rf"a {kind} with an error.*LogicalPE pes\[1\]") as caught:
        program.dispatch()
    assert (caught.value.fault, caught.value.step) == (Fault[kind.upper()], 1)
    assert_idle(simulator)
    simulator.clear_faults()
    assert_usable(pe)


def test_the_window_is_exactly_the_output(simulator, pe):
    pe.dispatch()
    first, last = registers.WINDOW_FIRST_LOW, registers.WINDOW_LAST_LOW
    start = pe.param.output.device_address
    window = [simulator.read_register(register.offset) for register in (first, last)]
    assert window == [start, start + X.nbytes - 1]


def test_a_timeout_aborts(device, simulator, pe):
    on_next_wait(device, lambda: False)
    device.timeout = 2.5
    with pytest.raises(DeviceError, match=r"timeout: .* after 2.5 s"):
        pe.dispatch()
    assert_idle(simulator)
    assert 0 < device.stats.write_beats < X.nbytes // 8
    assert_usable(pe)


def test_ctrl_c_aborts(device, simulator, pe):
    on_next_wait(device, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        pe.dispatch()
    assert_idle(simulator)
    assert device.stats.write_beats < X.nbytes // 8
    assert_usable(pe)


def test_ctrl_c_at_any_line_of_dispatch_leaves_the_device_usable(device, simulator):
    folder, pes = str(Path(driver.__file__).parent), [copier(device), copier(device)]
    left = 0

    def trace(frame, event, argument):
        nonlocal left
        if not frame.f_code.co_filename.startswith(folder):
            return None
        left -= event == "line"
        if left == 0:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    for line in range(1, 1000):
        left = line
        sys.settrace(trace)
        try:
            pes[0].dispatch()
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(previous)
        assert_usable(pes[line % 2])
        assert_usable(pes[1])
    assert 50 < line < 999


@pytest.mark.parametrize("stop", [lambda: False, ctrl_c], ids=["timeout", "ctrl-c"])
def test_a_dead_bus_keeps_its_buffers_until_it_recovers(device, simulator, stop):
    pe, spy = copier(device), device.backend
    spy.abort_timeout, held = 0.01, set(spy.live)
    on_next_wait(device, lambda: simulator.freeze() or stop())
    with pytest.raises(KeyboardInterrupt if stop is ctrl_c else DeviceError):
        pe.dispatch()
    for call in pe.dispatch, pe.param.output.numpy, lambda: pe.param.inputs[0].write(X):
        with pytest.raises(DeviceError, match=r"bus is dead.* kept out of use"):
            call()
    pe = call = None
    gc.collect()
    assert spy.live == held

    simulator.thaw()
    spy.abort_timeout = 60
    assert_same(device.concat([X]), X)
    gc.collect()
    assert not spy.live


def test_closing_with_a_dead_bus_frees_nothing():
    with open_spied() as device:
        spy = device.backend
        spy.abort_timeout = device.timeout = 0.01
        spy.simulator.freeze()
        with pytest.raises(DeviceError, match="bus is dead"):
            device.concat([X])
    del device
    gc.collect()
    assert spy.closed and len(spy.live) == 3


def test_a_reset_during_a_run_is_reported(device, simulator, pe):
    on_next_wait(device, simulator.reset)
    with pytest.raises(DeviceError, match="the engine was reset"):
        pe.dispatch()
    assert_usable(pe)


def test_a_reset_between_runs_does_no_harm(simulator, pe):
    pe.dispatch()
    simulator.reset()
    assert_usable(pe)


def test_a_running_job_keeps_what_the_user_drops(device):
    copier(device).dispatch(wait=False)
    gc.collect()
    assert len(device.backend.live) == 3
    assert device.stats.write_beats == X.nbytes // 8
    assert not device.backend.live


def test_the_host_waits_only_for_memory_that_the_run_uses(device, simulator, pe):
    (source,), output, other = pe.param.inputs, pe.param.output, device.empty(X.shape, X.dtype)
    pe.dispatch(wait=False)
    started = simulator.cycle
    other.write(X)
    assert_same(source, X)
    assert simulator.cycle == started
    source.write(X[::-1])
    assert_same(output, X)
    pe.dispatch(wait=False)
    assert_same(output, X[::-1])
    assert pe.wait() is True and pe.wait() is True


def test_a_failure_reaches_its_own_pe_and_whoever_needs_the_result(device, simulator, pe):
    bystander, reader = copier(device), ConcatPE(device, inputs=[pe.param.output])
    reader.apply()
    fail(simulator, "read", pe.param.inputs[0])
    pe.dispatch(wait=False)
    assert_usable(bystander)
    for call in pe.param.output.numpy, reader.dispatch:
        with pytest.raises(DeviceError, match="the run that was to write this tensor failed"):
            call()
    with pytest.raises(DeviceError, match="a read with an error"):
        pe.wait()

    pe.dispatch(wait=False)
    with pytest.raises(DeviceError, match="a read with an error"):
        pe.dispatch(wait=False)
    simulator.clear_faults()
    assert_usable(pe)


def test_close_waits_for_a_run_and_an_exception_aborts_it():
    with open_spied() as device:
        result = device.backend.allocate(X.nbytes).array.view(X.dtype)
        pe = ConcatPE(device, inputs=[device.tensor(X)], output=device.wrap(result))
        pe.apply()
        pe.dispatch(wait=False)
    assert_same(result, X)

    with pytest.raises(KeyboardInterrupt), open_spied() as device:
        copier(device).dispatch(wait=False)
        started = device.backend.simulator.cycle
        ctrl_c()
    assert 0 < device.backend.simulator.cycle - started < X.nbytes // 8


def test_a_run_is_stopped_before_the_process_ends(device):
    script = """if True:
        import atexit, numpy as np
        atexit.register(lambda: print(device.backend.cycle - started))
        from streampe.driver import ConcatPE, open_device
        device = open_device("cxxrtl", progress=False)
        pe = ConcatPE(device, inputs=[device.empty(80000, "u1")])
        pe.apply()
        pe.dispatch(wait=False)
        started = device.backend.cycle
    """
    cycles = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert 0 < int(cycles) < 1000


def test_threads_share_a_device(device):
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(15):
            x = random_array(rng, rng.integers(1, 200))
            pe = ConcatPE(device, inputs=[device.tensor(x), device.concat([x, x])])
            pe.apply()
            pe.dispatch(wait=bool(seed % 2))
            assert_same(pe.param.output, np.tile(x, 3))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    ("register", "value", "message"),
    [
        (registers.ID, 0xDEADBEEF, "reads 0xdeadbeef.* load a bitstream"),
        (registers.VERSION, 99, "ABI version 99.* rebuild the bitstream"),
        (registers.CONFIG, 0, "CONFIG register reads 0x00000000.* load the bitstream"),
    ],
)
def test_an_unknown_engine_is_refused_and_never_written(register, value, message):
    spy = Spy(open_compiled(memory_bytes=4096).backend)
    read = spy.read_register
    spy.read_register = lambda offset: value if offset == register.offset else read(offset)
    with pytest.raises(DeviceError, match=message):
        Device(spy)
    assert spy.closed and not spy.calls["write"]


@pytest.mark.parametrize("cycles", [100, 2000], ids=["busy", "done"])
def test_an_engine_that_was_left_running_is_stopped_at_open(device, simulator, pe, cycles):
    pe.dispatch(wait=False)
    simulator.run(cycles)
    second = Device(device.backend)
    assert_idle(simulator)
    assert_same(run(copier(second)).param.output, X)
    with pytest.raises(DeviceError):
        pe.wait()


def test_an_engine_that_cannot_be_stopped_is_refused_at_open(device, simulator, pe):
    pe.dispatch(wait=False)
    simulator.freeze()
    spy = Spy(simulator)
    spy.abort_timeout, spy.close = 0.01, lambda: None
    with pytest.raises(DeviceError, match=r"cannot be stopped.* restart the board"):
        Device(spy)
    simulator.thaw()
    with pytest.raises(DeviceError, match="aborted"):
        pe.wait()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"name": "fpga"}, ValueError, "one of amaranth, cxxrtl, .* not 'fpga'"),
        ({"timeout": 0}, ValueError, "timeout must be positive, not 0"),
        ({"timeout": float("nan")}, ValueError, "not nan"),
        ({"timeout": "1"}, TypeError, "timeout must be a number"),
    ],
)
def test_open_device_refuses(options, error, message):
    with pytest.raises(error, match=message):
        open_device(**options)


def test_a_failed_runs_bytes_stay_refused_until_each_is_rewritten(device, simulator, pe):
    output, few = pe.param.output, device.tensor(X[:1])
    alias = device.from_address(output.device_address, X.shape, X.dtype)
    reader, writer = (ConcatPE(device, inputs=[output]), copier(device))
    writer.param.output = alias
    program, repair = Program(device, [reader, writer]), Program(device, [writer, reader])
    program.apply()
    repair.apply()
    fail(simulator, "read", pe.param.inputs[0])
    pe.dispatch(wait=False)
    device.copy(few, out=output[:1])
    output[1:2].write(X[1:2])
    for call in alias.numpy, output.numpy, output[::-2].view, alias.invalidate, program.dispatch:
        with pytest.raises(DeviceError, match="the run that was to write this tensor failed"):
            call()
    assert_same(output[:2], X[:2])
    repair.dispatch()
    assert_same(reader.param.output, X)
    assert_same(output, X)


def test_memory_that_is_used_anew_has_no_old_failure(device, simulator):
    pe = copier(device)
    address = pe.param.output.device_address
    fail(simulator, "read", pe.param.inputs[0])
    pe.dispatch(wait=False)
    assert device.stats.write_beats < X.nbytes // 8
    del pe
    gc.collect()
    fresh = [device.empty(X.shape, X.dtype) for _ in range(2)]
    assert address in [tensor.device_address for tensor in fresh]
    assert [tensor.numpy().shape for tensor in fresh] == [X.shape] * 2
