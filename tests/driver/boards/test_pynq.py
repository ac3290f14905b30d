import gc
import shutil

import numpy as np
import pytest

from streampe.driver import DeviceError, open_device
from support.boards.fake_pynq import VERSIONS, WIDTH_FIELDS, PynqBuffer
from support.boards.rigs import Doubler, doubled, needs_simulator, noise
from support.boards.zynq_board import BIN, MEMORY_BYTES, write_build

pytestmark = needs_simulator


@pytest.fixture
def rig(make_rig):
    return make_rig("pynq")


@pytest.fixture(params=VERSIONS)
def attached(request, make_rig):
    """A rig with the user's own overlay running, and the device attached to it."""
    rig = make_rig("pynq", "zynq7000", request.param)
    rig.pynq.load_overlay(BIN)
    return rig, rig.attach(address=np.uint32(rig.board.control_base))


@pytest.mark.parametrize("family", WIDTH_FIELDS)
def test_sets_the_clock_then_loads_then_sets_only_the_width_bits(make_rig, family):
    rig = make_rig("pynq", family)
    rig.open()
    fields = WIDTH_FIELDS[family]
    assert rig.board.history == ["clock", "load", *["width"] * len(fields)]
    assert rig.pynq.Clocks.fclk0_mhz == 100
    assert rig.pynq.settings == {address: 0x1FFF & ~mask for address, mask in fields.items()}


@pytest.mark.filterwarnings("error")
def test_the_clock_never_exceeds_what_timing_was_met_at(rig, tmp_path):
    rig.open(bitstream=write_build(tmp_path / "odd", clock_hz=160_000_000))
    assert rig.pynq.Clocks.fclk0_mhz == pytest.approx(1000 / 7)


def test_attaching_changes_nothing_and_polls(attached, rng):
    rig, device = attached
    assert Doubler(device, rng).works()
    device.close()
    assert rig.board.history == []
    assert rig.kernel.unmasks == 0


def test_a_short_timeout_waits_for_the_interrupt_too(rig):
    rig.pynq.load_overlay(BIN)
    device = rig.attach(address=rig.board.control_base, interrupt="fabric")
    rig.kernel.unmasks = 0
    assert not device.backend.wait(0.2)
    assert rig.kernel.unmasks > 0


@pytest.mark.parametrize("interrupt", ["fabric", "/dev/uio1"])
def test_attaching_with_an_interrupt(rig, rng, interrupt):
    rig.pynq.load_overlay(BIN)
    job = Doubler(rig.attach(address=rig.board.control_base, interrupt=interrupt), rng)
    rig.kernel.unmasks = 0
    assert job.works()
    assert rig.kernel.unmasks == 1


def test_an_image_without_the_fabric_device_polls(rig, rng):
    shutil.rmtree(rig.kernel.path("/sys/class/uio"))
    with pytest.raises(DeviceError, match="no UIO device named 'mine'"):
        rig.open(interrupt="mine")
    assert rig.board.history == []
    with pytest.warns(RuntimeWarning, match="will poll"):
        assert Doubler(rig.open(), rng).works()


def test_a_blank_fpga_is_never_accessed(rig):
    with pytest.raises(DeviceError, match="no bitstream is loaded"):
        rig.attach(address=rig.board.control_base)
    assert rig.board.accesses == 0


def test_a_design_that_pynq_did_not_load(rig):
    rig.kernel.load(BIN)
    with pytest.raises(DeviceError, match=r"pynq\.Overlay first"):
        rig.attach(address=rig.board.control_base).empty(1, np.int8)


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
def test_bad_options(rig, options, error, message):
    with pytest.raises(error, match=message):
        rig.attach(**options)
    assert (rig.board.history, rig.board.accesses) == ([], 0)


@pytest.mark.parametrize(
    ("lacking", "message"),
    [("is_root", "no permission.*sudo"), ("has_xrt", "XILINX_XRT"), ("is_local", "board itself")],
)
def test_each_missing_piece_has_its_remedy(rig, lacking, message):
    setattr(rig.pynq, lacking, False)
    with pytest.raises(DeviceError, match=message):
        rig.open()
    assert "load" not in rig.board.history


def test_pynq_under_numpy_2(rig):
    def allocate(*arguments, **options):
        raise AttributeError("attribute 'device' of 'numpy.ndarray' objects is not writable")

    rig.pynq.allocate = allocate
    with pytest.raises(DeviceError, match="numpy<2"):
        rig.open().empty(1, np.int8)


def test_no_pynq():
    with pytest.raises(DeviceError, match=r"cannot import pynq.*pynq_venv.sh"):
        open_device("pynq", address=0x4000_0000)


def test_the_users_buffers_become_tensors_without_a_copy(attached, rng):
    rig, device = attached
    x, output = (rig.pynq.allocate((3, 8, n), np.float16, cacheable=True) for n in (6, 12))
    job = Doubler(device, rng, x=device.wrap(x[1]), output=device.wrap(np.asarray(output)[2]))
    assert job.x.device_address == x.device_address + 96
    for _ in range(2):
        x[1] = noise(rng, 8, 6)
        job.pe.dispatch()
        assert output[2].tobytes() == doubled(x[1])


def test_a_result_is_handed_on_as_a_pynq_buffer(attached, rng):
    rig, device = attached
    x = noise(rng, 8, 6)
    result = device.concat([x, x], 1)
    handed, address = result.view(), result.device_address
    assert type(result.numpy()) is np.ndarray
    assert device.wrap(handed[2:]).device_address == address + 48
    del result
    gc.collect()

    assert isinstance(handed, PynqBuffer)
    assert (handed.device_address, handed[2:].device_address) == (address, address + 48)
    handed.flush()
    assert rig.engine.memory[address - rig.board.memory_base :][:192].tobytes() == doubled(x)
    del handed
    gc.collect()
    assert rig.pynq.live == set()


def test_a_wrapped_buffer_lives_as_long_as_its_tensor(attached):
    rig, device = attached
    tensor = device.wrap(rig.pynq.allocate(8, np.int8, cacheable=True)[2:])
    gc.collect()
    assert len(rig.pynq.live) == 1
    del tensor
    assert rig.pynq.live == set()


def test_copies_and_freed_buffers_are_refused(attached, rng):
    rig, device = attached
    buffer = rig.pynq.allocate((8, 6), np.float16, cacheable=True)
    for stranger in buffer.copy(), buffer.copy()[1:], np.zeros(8), bytearray(8):
        with pytest.raises(ValueError, match="cannot reach"):
            device.wrap(stranger)
    job = Doubler(device, rng, x=device.wrap(buffer))
    buffer.freebuffer()
    with pytest.raises(ValueError, match="has been freed"):
        job.pe.dispatch()
    with pytest.raises(ValueError, match="cannot reach"):
        device.wrap(buffer)


def test_memory_that_is_known_only_by_its_address(attached, rng):
    rig, device = attached
    offset = MEMORY_BYTES - 1022
    x = device.from_address(rig.board.memory_base + offset, (8, 6), np.float16)
    assert Doubler(device, rng, x=x).works()
    assert x.numpy().tobytes() == rig.engine.memory[offset:][:96].tobytes()

    with pytest.raises(ValueError, match="cannot reach 4 bytes at 0xf8000000"):
        device.from_address(0xF800_0000, 4, np.int8)
    rig.pynq.can_map_ram = False
    with pytest.raises(ValueError, match=r"/dev/mem.*device.wrap"):
        device.from_address(x.device_address, 4, np.int8)
