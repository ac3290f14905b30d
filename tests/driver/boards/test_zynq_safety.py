import gc
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streampe.abi import Fault
from streampe.driver import DeviceError
from streampe.driver.boards import mapped
from streampe.driver.errors import OutOfDeviceMemory
from support.boards.doubler import Doubler, noise
from support.boards.zynq_board import MEMORY_BYTES
from support.boards.zynq_system import needs_simulator

pytestmark = [needs_simulator, pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.fixture(params=["interrupt", "polling"])
def device(request, zynq):
    return zynq.open() if request.param == "interrupt" else zynq.open(interrupt=None)


def test_a_timeout_stops_the_engine_and_leaves_the_device_usable(zynq, device, rng):
    job = Doubler(device, rng, rows=2000)
    zynq.engine.configure(read_latency=20_000)
    device.timeout, device.backend.abort_timeout = 0.001, 60
    with pytest.raises(DeviceError, match="timeout") as raised:
        job.pe.dispatch()
    assert raised.value.fault is Fault.ABORTED
    zynq.engine.configure(read_latency=30)
    device.timeout = 60
    assert job.works()


@pytest.mark.parametrize(("kind", "fault"), [("read", Fault.READ), ("write", Fault.WRITE)])
def test_a_bus_error_is_reported_and_leaves_the_device_usable(zynq, device, rng, kind, fault):
    job = Doubler(device, rng)
    address = (job.x if kind == "read" else job.output).device_address
    zynq.engine.fail(kind, address, address + 1)
    with pytest.raises(DeviceError) as raised:
        job.pe.dispatch()
    assert raised.value.fault is fault
    zynq.engine.clear_faults()
    assert job.works()


def test_ctrl_c_in_the_wait_stops_the_engine_and_leaves_the_device_usable(zynq, device, rng):
    job = Doubler(device, rng, rows=2000)
    wait = device.backend.wait

    def interrupted(timeout):
        device.backend.wait = wait
        raise KeyboardInterrupt

    device.backend.wait = interrupted
    with pytest.raises(KeyboardInterrupt):
        job.pe.dispatch()
    assert device.stats.write_beats < job.output.nbytes // 16
    assert job.works()


def test_a_dead_bus_is_reported_and_its_buffers_are_kept_out_of_use(zynq, device, rng):
    job = Doubler(device, rng)
    taken = job.output.device_address
    job.pe.dispatch(wait=False)
    zynq.engine.freeze()
    device.timeout = device.backend.abort_timeout = 0.01
    with pytest.raises(DeviceError, match="bus is dead"):
        job.pe.wait()
    del job
    gc.collect()
    fresh = [device.empty(96, np.float16) for _ in range(8)]
    assert taken not in [tensor.device_address for tensor in fresh]

    zynq.engine.thaw()
    device.timeout = device.backend.abort_timeout = 60
    assert Doubler(device, rng).works()


def test_a_running_job_keeps_its_memory_and_a_finished_one_returns_it(zynq, rng):
    device = zynq.open()
    job = Doubler(device, rng, rows=500)
    addresses = job.x.device_address, job.output.device_address
    job.pe.dispatch(wait=False)
    del job
    gc.collect()
    assert device.empty(8, np.int8).device_address not in addresses
    assert device.stats.cycles
    gc.collect()
    assert device.empty(8, np.int8).device_address == addresses[0]


def test_threads_share_a_device(device):
    def work(seed):
        job = Doubler(device, np.random.default_rng(seed), rows=3 + seed)
        return [job.works() for _ in range(4)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[True] * 4] * 4


def test_too_little_memory_gives_the_sizes_and_the_remedy(zynq, rng):
    device = zynq.open()
    remedy = "`size` of streampe-buffer" if zynq.name == "linux" else "CmaFree: 2048 kB.*cma="
    with pytest.raises(OutOfDeviceMemory, match=f"2,097,152 bytes.*{remedy}"):
        device.empty(2 * MEMORY_BYTES, np.int8)
    assert Doubler(device, rng).works()


def test_a_view_stays_safe_and_the_registers_out_of_reach_after_close(zynq, rng):
    x = noise(rng, 100)
    with zynq.open() as device:
        view = device.tensor(x).view()
    gc.collect()
    assert view.tobytes() == x.tobytes()
    with pytest.raises(DeviceError, match="closed"):
        device.backend.read_register(0)
    with pytest.raises(DeviceError, match="closed"):
        device.backend.write_register(0, 0)


def test_an_interrupt_that_never_comes_is_noticed_once(zynq, rng, monkeypatch):
    monkeypatch.setattr(mapped, "INTERRUPT_PATIENCE_SECONDS", 0.01)
    zynq.kernel.interrupt_is_wired = False
    job = Doubler(zynq.open(), rng)
    with pytest.warns(RuntimeWarning, match="no interrupt"):
        assert job.works()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert job.works()


def test_a_uio_device_without_an_interrupt_means_polling(zynq, rng):
    zynq.kernel.uio_has_interrupt = False
    assert Doubler(zynq.open(), rng).works()


def test_an_interrupt_from_something_else_does_not_end_the_wait(zynq, rng):
    job = Doubler(zynq.open(), rng, rows=200)
    zynq.kernel.spurious_events = 3
    assert job.works()
    assert zynq.kernel.spurious_events == 0


@pytest.mark.parametrize("rows", [1, 5000])
def test_dispatch_costs_the_host_the_same_little_at_any_size(zynq, rng, rows):
    job = Doubler(zynq.open(), rng, rows=rows)
    job.pe.dispatch()
    zynq.board.accesses, zynq.cache.log, calls = 0, [], []

    def count(frame, event, _):
        """Record the driver's calls. ``depth`` counts those within a stand-in for the kernel."""
        nonlocal depth
        outside = depth or "support" in frame.f_code.co_filename
        if event == "call" and outside:
            depth += 1
        elif event == "call":
            calls.append(frame.f_code.co_name)
        elif event == "return" and depth:
            depth -= 1

    depth = 0
    sys.setprofile(count)
    try:
        job.pe.dispatch()
    finally:
        sys.setprofile(None)
    assert 3 <= zynq.board.accesses <= 6
    assert "wait_for_interrupt" in calls and len(calls) <= 60
    assert zynq.cache.log == []
