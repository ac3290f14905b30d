import shutil

import numpy as np
import pytest

from streampe.driver import DeviceError
from support.boards.fake_kernel import MANAGER, OVERLAYS, OWN_BUFFER_BYTES
from support.boards.rigs import Doubler, doubled, needs_simulator, noise
from support.boards.zynq_board import BIN, write_build

pytestmark = needs_simulator


@pytest.fixture
def rig(make_rig):
    return make_rig("linux")


@pytest.fixture
def booted(rig):
    """A board whose boot-time device tree has the devices."""
    rig.kernel.add_overlay_devices()
    return rig


def test_applies_the_overlay_once_then_reloads_or_attaches(rig, rng):
    for opened, history in (rig.open, ["load", "overlay"]), (rig.open, ["load"]), (rig.attach, []):
        rig.board.history.clear()
        with opened() as device:
            assert Doubler(device, rng).works()
        assert rig.board.history == history


def test_does_not_swap_overlays_beneath_mapped_memory(rig, tmp_path):
    rig.open().close()
    rig.board.history.clear()
    with pytest.raises(DeviceError, match=f"another build's overlay.*rmdir {OVERLAYS}/streampe"):
        rig.open(bitstream=write_build(tmp_path / "slower", clock_hz=50_000_000))
    assert rig.board.history == []


def test_a_boot_time_tree_needs_no_overlay(booted, rng):
    booted.bitstream.with_suffix(".dtbo").unlink()
    assert Doubler(booted.open(), rng).works()
    assert booted.board.history == ["load"]


def test_a_blank_fpga_is_never_accessed(booted):
    with pytest.raises(DeviceError, match=r"no bitstream is loaded.*pass bitstream="):
        booted.attach()
    assert booted.board.accesses == 0


def test_a_refused_direct_load(booted, monkeypatch):
    monkeypatch.setattr(booted.board, "load", lambda image: False)
    with pytest.raises(DeviceError, match="did not take the bitstream"):
        booted.open()


def test_attaching_before_any_overlay(rig):
    with pytest.raises(DeviceError, match=r"no UIO device named 'streampe'.*pass bitstream="):
        rig.attach()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rig: rig.kernel.modules.remove("u-dma-buf"), "module is not loaded.*insmod"),
        (lambda rig: rig.kernel.modules.remove("uio_pdrv_genirq"), "modprobe uio_pdrv_genirq"),
        (lambda rig: setattr(rig.kernel, "has_contiguous_memory", False), "CmaFree: 2048.*cma="),
        (lambda rig: rig.bitstream.with_suffix(".dtbo").unlink(), "dtc -@ .* streampe.dts"),
        (lambda rig: shutil.rmtree(rig.kernel.path(OVERLAYS)), "mount -t configfs"),
    ],
)
def test_each_missing_piece_has_its_remedy(rig, spoil, message):
    spoil(rig)
    with pytest.raises(DeviceError, match=message):
        rig.open()


def test_a_manager_that_cannot_load_by_name(booted):
    booted.kernel.path(f"{MANAGER}/firmware").unlink()
    with pytest.raises(DeviceError, match=r"no `firmware` file.*leave out bitstream="):
        booted.open()


@pytest.mark.parametrize(
    "name",
    [
        "/dev/uio0",
        "/dev/streampe-buffer",
        "/sys/class/u-dma-buf/streampe-buffer/sync_for_cpu",
        "/lib/firmware",
        f"{MANAGER}/firmware",
        "/run/lock/streampe-fabric.lock",
    ],
)
def test_no_permission(booted, rng, name):
    booted.kernel.forbidden.add(name)
    with pytest.raises(DeviceError, match=f"no permission.*{name}.*as root"):
        booted.open()
    booted.kernel.forbidden.clear()
    assert Doubler(booted.open(), rng).works()


def test_devices_of_the_users_own_naming(rig, rng):
    rig.kernel.load(BIN)
    for address in 0x43C0_0000, rig.board.control_base:
        rig.kernel.add_uio(f"engine@{address:x}", address)
    rig.kernel.add_buffer("udmabuf0", 0, OWN_BUFFER_BYTES)
    with pytest.raises(DeviceError, match=r"several UIO devices.*uio0.*uio1"):
        rig.attach(uio="engine", buffer="udmabuf0")
    assert Doubler(rig.attach(uio="/dev/uio1", buffer="udmabuf0"), rng).works()
    with pytest.raises(DeviceError, match="u-dma-buf device 'udmabuf0' is in use"):
        rig.attach(uio="uio0", buffer="/dev/udmabuf0")


@pytest.mark.parametrize("option", [{"uio": 0}, {"buffer": None}, {"interrupt": "uio0"}])
def test_bad_options(rig, option):
    with pytest.raises(TypeError, match=next(iter(option))):
        rig.open(**option)
    assert rig.board.history == []


def test_wraps_the_users_own_mapping_of_another_buffer(rig, rng):
    device = rig.open()
    rig.kernel.add_buffer("camera", OWN_BUFFER_BYTES, 8192)
    mapping = rig.kernel.map_buffer("/dev/camera")
    x, output = mapping[6:102].view(np.float16), mapping[-192:].view(np.float16)
    job = Doubler(device, rng, x=device.wrap(x, (8, 6)), output=device.wrap(output, (8, 12)))
    assert job.x.device_address == rig.board.memory_base + OWN_BUFFER_BYTES + 6
    for _ in range(2):
        x[:] = noise(rng, 48)
        job.pe.dispatch()
        assert output.tobytes() == doubled(x.reshape(8, 6))


def test_memory_outside_every_buffer_is_out_of_reach(rig):
    device = rig.open()
    with pytest.raises(ValueError, match=r"cannot reach.*device.tensor"):
        device.wrap(np.zeros(8))
    with pytest.raises(ValueError, match="cannot reach 16 bytes at 0x1807fff8"):
        device.from_address(rig.board.memory_base + OWN_BUFFER_BYTES - 8, 16, np.int8)
