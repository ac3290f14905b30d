"""The pynq back end on PYNQ's own Python."""

import gc
import sys

import numpy as np
import pytest

from streampe.driver import DeviceError
from support.boards.doubler import Doubler, doubled, noise
from support.boards.pynq_image import WIDTH_FIELDS
from support.boards.pynq_releases import VERSIONS
from support.boards.zynq_board import MEMORY_BYTES, write_build
from support.boards.zynq_system import needs_simulator, refused

pytestmark = [needs_simulator, pytest.mark.verify]

each_release = pytest.mark.parametrize("version", VERSIONS)
each_family = pytest.mark.parametrize("family", WIDTH_FIELDS)


@pytest.fixture
def zynq(make_zynq):
    return make_zynq("pynq")


@pytest.fixture(params=VERSIONS)
def attached(request, make_zynq):
    """A board with the user's own overlay running, and the device attached to it."""
    zynq = make_zynq("pynq", "zynq7000", request.param)
    zynq.image.load_overlay(zynq.bitstream)
    return zynq, zynq.attach(address=np.uint32(zynq.board.control_base))


@each_release
@each_family
def test_sets_the_clock_then_loads_then_sets_only_the_width_bits(make_zynq, family, version):
    zynq = make_zynq("pynq", family, version)
    assert zynq.pynq.__version__ == version
    zynq.open()
    assert zynq.board.history == ["load"]
    assert zynq.image.at_load == (pytest.approx(100e6), False)
    for address, mask in WIDTH_FIELDS[family].items():
        assert zynq.image.peek(address) == 0x1FFF & ~mask


@each_release
@pytest.mark.parametrize(("family", "hz"), [("zynq7000", 33_333_333), ("zynqmp", 50_000_000)])
def test_the_clock_is_right_with_a_crystal_that_pynq_does_not_expect(
    make_zynq, family, hz, version
):
    zynq = make_zynq("pynq", family, version)
    zynq.image.fit_crystal(hz)
    zynq.open()
    assert zynq.image.clock_hz == pytest.approx(100e6)


def test_a_tree_that_names_no_crystal_leaves_pynqs_own_guess(zynq):
    zynq.image.fit_crystal(50_000_000, in_tree=False)
    zynq.open()
    assert zynq.image.clock_hz == 100e6


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_clock_never_exceeds_what_timing_was_met_at(zynq, tmp_path):
    zynq.open(bitstream=write_build(tmp_path / "odd", clock_hz=160_000_000))
    assert zynq.image.clock_hz == pytest.approx(1e9 / 7)


def test_attaching_changes_nothing_and_polls(attached, rng):
    zynq, device = attached
    assert Doubler(device, rng).works()
    device.close()
    assert (zynq.board.history, zynq.image.clock_hz, zynq.kernel.unmasks) == ([], 250e6, 0)


def test_a_short_timeout_waits_for_the_interrupt_too(zynq):
    zynq.image.load_overlay(zynq.bitstream)
    device = zynq.attach(address=zynq.board.control_base, interrupt="fabric")
    zynq.kernel.unmasks = 0
    assert not device.backend.wait(0.2)
    assert zynq.kernel.unmasks > 0


@pytest.mark.parametrize("interrupt", ["fabric", "/dev/uio1"])
def test_attaching_with_an_interrupt(zynq, rng, interrupt):
    zynq.image.load_overlay(zynq.bitstream)
    job = Doubler(zynq.attach(address=zynq.board.control_base, interrupt=interrupt), rng)
    zynq.kernel.unmasks = 0
    assert job.works()
    assert zynq.kernel.unmasks == 1


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_an_image_without_the_fabric_device_polls(zynq, rng):
    zynq.kernel.remove("/sys/class/uio")
    with pytest.raises(DeviceError, match="no UIO device named 'mine'"):
        zynq.open(interrupt="mine")
    assert zynq.board.history == []
    with pytest.warns(RuntimeWarning, match="will poll"):
        assert Doubler(zynq.open(), rng).works()


def test_a_blank_fpga_is_never_accessed(zynq):
    with pytest.raises(DeviceError, match="no bitstream is loaded"):
        zynq.attach(address=zynq.board.control_base)
    assert zynq.board.accesses == 0


def test_a_design_that_pynq_did_not_load(zynq):
    zynq.kernel.load(zynq.bitstream.with_suffix(".bin").read_bytes())
    with pytest.raises(DeviceError, match=r"pynq\.Overlay first"):
        zynq.attach(address=zynq.board.control_base).empty(1, np.int8)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "either bitstream=.*or address="),
        ({"bitstream": "a.bit", "address": 0x4000_0000}, ValueError, "either"),
        ({"address": "0x40000000"}, TypeError, "address must be an integer"),
        ({"address": 0x4000_0010}, ValueError, "multiple of 0x1000"),
        ({"address": 0xF800_0000}, ValueError, "0xf8000000 is not in the FPGA"),
        ({"address": 0x4000_0000, "interrupt": 61}, TypeError, "name of a UIO device"),
    ],
)
def test_bad_options(zynq, options, error, message):
    with pytest.raises(error, match=message):
        zynq.attach(**options)
    assert (zynq.board.history, zynq.board.accesses) == ([], 0)


@each_release
def test_without_root(make_zynq, version):
    zynq = make_zynq("pynq", "zynq7000", version)
    zynq.image.is_root = False
    refused(zynq, "no permission.*sudo")


@each_release
def test_without_pynqs_environment_the_boards_own_script_is_named(make_zynq, monkeypatch, version):
    zynq = make_zynq("pynq", "zynqmp", version)
    monkeypatch.delenv("XILINX_XRT")
    zynq.image.start_process()
    refused(zynq, "XILINX_XRT is not set.*pynq_venv.sh && source /etc/profile.d/xrt_setup.sh`")
    zynq.kernel.remove("/etc/profile.d/xrt_setup.sh")
    refused(zynq, "XILINX_XRT is not set; run `source /etc/profile.d/pynq_venv.sh` as root")


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_newer_pynq_on_an_image_that_it_does_not_know(make_zynq, version):
    zynq = make_zynq("pynq", "zynqmp", version)
    zynq.kernel.remove("/proc/device-tree/chosen")
    zynq.image.start_process()
    refused(zynq, f"PYNQ {version} cannot open the FPGA.*came with the board's image")


def test_a_device_that_is_not_the_boards_own(zynq):
    zynq.pynq.Device.active_device = zynq.pynq.Device("remote")
    refused(zynq, "board itself")


@pytest.mark.skipif(np.__version__ < "2", reason="needs numpy 2")
@each_release
def test_pynq_under_numpy_2(make_zynq, version):
    zynq = make_zynq("pynq", "zynq7000", version)
    zynq.image.start_process(patch_for_numpy_2=False)
    refused(zynq, "numpy<2")


@each_release
def test_a_design_that_an_earlier_process_loaded(make_zynq, rng, version):
    zynq = make_zynq("pynq", "zynqmp", version)
    zynq.open().close()
    zynq.image.start_process()
    assert Doubler(zynq.attach(address=zynq.board.control_base), rng).works()


def test_finding_a_buffer_takes_no_longer_among_many(zynq):
    device = zynq.open()
    tensors = [device.empty(8, np.int8) for _ in range(100)]
    views = [tensor.view() for tensor in tensors]

    def calls(index):
        events = []
        sys.setprofile(lambda *event: events.append(event[1]))
        device.backend.wrap(np.asarray(views[index]))
        device.backend.map(tensors[index].device_address, 8)
        sys.setprofile(None)
        return events.count("call")

    gc.collect()
    assert calls(0) == calls(50) == calls(99)


def test_the_users_buffers_become_tensors_without_a_copy(attached, rng):
    zynq, device = attached
    x, output = (zynq.pynq.allocate((3, 8, n), np.float16, cacheable=True) for n in (6, 12))
    job = Doubler(device, rng, x=device.wrap(x[1]), output=device.wrap(np.asarray(output)[2]))
    assert job.x.device_address == x.device_address + 96
    for _ in range(2):
        x[1] = noise(rng, 8, 6)
        job.pe.dispatch()
        assert output[2].tobytes() == doubled(x[1])


def test_a_result_is_handed_on_as_a_pynq_buffer(attached, rng):
    zynq, device = attached
    x = noise(rng, 8, 6)
    result = device.concat([x, x], 1)
    handed, address = result.view(), result.device_address
    assert type(result.numpy()) is np.ndarray
    assert device.wrap(handed[2:]).device_address == address + 48
    del result
    gc.collect()

    assert isinstance(handed, zynq.pynq.buffer.PynqBuffer)
    assert (handed.device_address, handed[2:].device_address) == (address, address + 48)
    handed.flush()
    assert zynq.engine.memory[address - zynq.board.memory_base :][:192].tobytes() == doubled(x)
    del handed
    gc.collect()
    assert zynq.image.xrt.mapped == set()


def test_a_wrapped_buffer_lives_as_long_as_its_tensor(attached):
    zynq, device = attached
    tensor = device.wrap(zynq.pynq.allocate(8, np.int8, cacheable=True)[2:])
    gc.collect()
    assert len(zynq.image.xrt.mapped) == 1
    del tensor
    assert zynq.image.xrt.mapped == set()


def test_copies_and_freed_buffers_are_refused(attached, rng):
    zynq, device = attached
    buffer = zynq.pynq.allocate((8, 6), np.float16, cacheable=True)
    for stranger in buffer.copy(), buffer.copy()[1:], np.zeros(8), bytearray(8):
        with pytest.raises(ValueError, match="cannot reach"):
            device.wrap(stranger)
    job = Doubler(device, rng, x=device.wrap(buffer))
    buffer.freebuffer()
    with pytest.raises(ValueError, match="has been freed"):
        job.pe.dispatch()
    with pytest.raises(ValueError, match="cannot reach"):
        device.wrap(buffer)


@pytest.mark.parametrize("shape", [(7,), (33, 7)])
def test_uncached_memory_crosses_in_aligned_words(zynq, rng, shape):
    device, offset = zynq.open(), MEMORY_BYTES - 1022
    x = device.from_address(zynq.board.memory_base + offset, shape, np.float16)
    memory = zynq.engine.memory[offset:][: x.nbytes]
    assert x.numpy().tobytes() == x.view().tobytes() == memory.tobytes()

    x.write(frame := noise(rng, *shape))
    assert memory.tobytes() == frame.tobytes()
    x.view()[...] = frame = noise(rng, *shape)
    x.flush()
    assert memory.tobytes() == frame.tobytes()
    memory[:] = 0
    x.flush()
    assert memory.tobytes() == frame.tobytes()


def test_a_look_at_uncached_memory_does_not_undo_what_its_owner_writes_next(zynq, rng):
    device, offset = zynq.open(), MEMORY_BYTES - 1022
    x = device.from_address(zynq.board.memory_base + offset, (8, 6), np.float16)
    x.view()
    frame = noise(rng, 8, 6)
    zynq.engine.memory[offset:][:96] = np.frombuffer(frame.tobytes(), np.uint8)
    assert device.concat([x, x], 1).numpy().tobytes() == doubled(frame)
    assert x.numpy().tobytes() == frame.tobytes()


def test_memory_that_is_known_only_by_its_address(attached, rng):
    zynq, device = attached
    start = zynq.board.memory_base + MEMORY_BYTES - 1022
    x = device.from_address(start, (8, 6), np.float16)
    output = device.from_address(start + 97, (8, 12), np.float16)
    job = Doubler(device, rng, x=x, output=output)
    assert job.works() and job.works()

    with pytest.raises(ValueError, match="cannot reach 4 bytes at 0xf8000000"):
        device.from_address(0xF800_0000, 4, np.int8)
    zynq.image.can_map_ram = False
    with pytest.raises(ValueError, match=r"/dev/mem.*device.wrap"):
        device.from_address(x.device_address, 4, np.int8)
