from types import SimpleNamespace

import numpy as np
import pytest

from streampe.driver import DeviceError
from streampe.driver.boards import overlays
from support.boards.doubler import Doubler, doubled, noise
from support.boards.dtbo import cells
from support.boards.fake_kernel import MANAGER, OVERLAYS, OWN_BUFFER_BYTES
from support.boards.set_up_faults import FAULTS
from support.boards.zynq_board import BIN, write_build
from support.boards.zynq_system import needs_simulator, refused

pytestmark = needs_simulator


@pytest.fixture
def zynq(make_zynq):
    return make_zynq("linux")


@pytest.fixture
def booted(zynq):
    """A board whose boot-time device tree has the devices."""
    zynq.kernel.declare()
    return zynq


def test_applies_the_overlay_once_then_reloads_or_attaches(zynq, rng):
    for opened, history in (
        (zynq.open, ["load", "overlay"]),
        (zynq.open, ["load"]),
        (zynq.attach, []),
    ):
        zynq.board.history.clear()
        with opened() as device:
            assert Doubler(device, rng).works()
        assert zynq.board.history == history


def test_does_not_swap_overlays_beneath_mapped_memory(zynq, tmp_path):
    zynq.open().close()
    zynq.board.history.clear()
    with pytest.raises(DeviceError, match=f"another build's overlay.*rmdir {OVERLAYS}/streampe"):
        zynq.open(bitstream=write_build(tmp_path / "slower", clock_hz=50_000_000))
    assert zynq.board.history == []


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


def test_attaching_before_any_overlay(zynq):
    with pytest.raises(DeviceError, match=r"no UIO device named 'streampe'.*pass bitstream="):
        zynq.attach()


def test_a_load_through_an_overlay_does_not_inherit_xmutils_flags(zynq):
    flags = zynq.kernel.path(f"{MANAGER}/flags")
    assert flags.read_text() == "20\n"
    zynq.open()
    assert (flags.read_text(), zynq.board.history) == ("0", ["load", "overlay"])


@pytest.mark.parametrize(("fault", "message"), FAULTS.values(), ids=FAULTS)
def test_what_is_bound_to_fail_is_refused_before_the_running_design_is_lost(zynq, fault, message):
    fault(zynq)
    refused(zynq, message)


def test_a_module_that_udev_will_load_counts_as_there(zynq, rng, monkeypatch):
    zynq.kernel.remove_driver("xilinx_fclk")
    zynq.kernel.put(
        "/lib/modules/6.1.0", **{"modules.alias": "alias of:N*T*Cxlnx,fclk xilinx_fclk"}
    )
    monkeypatch.setattr(overlays, "BINDING_SECONDS", 60)
    clock = SimpleNamespace(
        monotonic=lambda: 0, sleep=lambda _: zynq.kernel.add_driver("xilinx_fclk")
    )
    monkeypatch.setattr(overlays, "time", clock)
    assert Doubler(zynq.open(), rng).works()


@pytest.mark.parametrize(
    ("family", "driver", "node", "option"),
    [
        ("zynq7000", "xilinx_fclk", "streampe-clock", "CONFIG_XILINX_FCLK"),
        ("zynq7000", "zynq-afi-fpga", "streampe-afi", "CONFIG_FPGA_MGR_ZYNQ_AFI_FPGA"),
        ("zynqmp", "afi-fpga", "streampe-afi", "CONFIG_XILINX_AFI_FPGA"),
    ],
)
def test_no_register_is_touched_until_clock_and_widths_are_set(
    make_zynq, rng, family, driver, node, option
):
    zynq = make_zynq("linux", family)
    zynq.kernel.failing.add(driver)
    for opened in zynq.open, zynq.open, zynq.attach:
        with pytest.raises(DeviceError, match=f"no driver has taken the node {node}.*dmesg"):
            opened()
    zynq.kernel.remove_driver(driver)
    with pytest.raises(DeviceError, match=f"no driver for the node {node}.*{option}"):
        zynq.attach()
    assert zynq.board.accesses == 0
    zynq.kernel.failing.clear()
    zynq.kernel.add_driver(driver)
    assert Doubler(zynq.attach(), rng).works()


def test_the_clock_never_exceeds_what_timing_was_met_at(zynq, tmp_path):
    zynq.open(bitstream=write_build(tmp_path / "odd", clock_hz=160_000_000))
    assert int(zynq.kernel.attribute("streampe-clock", "set_rate").read_text()) == 10**9 // 7


def test_a_boot_trees_clock_is_slowed_for_a_slower_build(booted, tmp_path):
    booted.open(bitstream=write_build(tmp_path / "slower", clock_hz=50_000_000))
    assert int(booted.kernel.attribute("streampe-clock", "set_rate").read_text()) == 50_000_000


@pytest.mark.parametrize("pool", [16, 64])
def test_the_default_buffer_is_cut_to_fit_a_stock_kernel(zynq, rng, pool):
    zynq.kernel.set_cma(pool << 20)
    with pytest.warns(RuntimeWarning, match=f"gets {pool // 2} MiB in place of 64.*cma="):
        zynq.open().close()
    assert zynq.kernel.attribute("streampe-buffer", "of_node/size").read_bytes() == cells(
        (pool // 2) << 20
    )
    assert Doubler(zynq.open(), rng).works()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_buffer_that_fits_keeps_its_size(zynq, tmp_path):
    zynq.open(bitstream=write_build(tmp_path / "large", buffer_bytes=120 << 20))
    assert zynq.kernel.attribute("streampe-buffer", "of_node/size").read_bytes() == cells(120 << 20)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda kernel: kernel.set_cma(16 << 20), "64 MiB.*CmaTotal: 16384 kB.*with cma=128M$"),
        (lambda kernel: kernel.remove_driver("u-dma-buf"), "not loaded.*insmod"),
        (lambda kernel: kernel.remove_driver("uio_pdrv_genirq"), "run `modprobe uio_pdrv_genirq"),
        (lambda kernel: kernel.failing.add("uio_pdrv_genirq"), "boot with uio_pdrv_genirq.of_id="),
        (
            lambda kernel: (
                kernel.failing.add("uio_pdrv_genirq"),
                kernel.put("/sys/module/uio_pdrv_genirq", initstate="live"),
            ),
            "run `modprobe -r uio_pdrv_genirq && ",
        ),
        (lambda kernel: kernel.add_uio("mine", 0, cells(0, 29, 4)), "'mine' already has the"),
    ],
)
def test_a_node_of_the_boot_tree_that_became_no_device(zynq, fault, message):
    fault(zynq.kernel)
    zynq.kernel.declare()
    zynq.kernel.load(BIN)
    with pytest.raises(DeviceError, match=message):
        zynq.attach()


def test_attaching_on_a_pynq_image(zynq):
    zynq.kernel.add_uio("fabric", zynq.board.control_base)
    with pytest.raises(DeviceError, match='PYNQ image, so use the "pynq" device'):
        zynq.attach()


def test_on_mainline_the_remedies_lead_to_a_working_device(zynq, rng):
    def says(opened, remedy):
        with pytest.raises(DeviceError, match=remedy) as raised:
            opened()
        assert "rmdir" not in str(raised.value)

    zynq.kernel.become_mainline()
    for opened in zynq.open, zynq.attach:
        says(opened, "; put the devices in the boot tree")
    zynq.kernel.declare(without=["streampe-clock", "streampe-afi"])
    for opened in zynq.open, zynq.attach:
        says(opened, "; have the boot loader load the bitstream")
    zynq.kernel.load(BIN)
    says(zynq.open, "; leave out bitstream=")
    assert Doubler(zynq.attach(), rng).works()


def test_a_kernel_that_loads_only_through_overlays(zynq):
    zynq.kernel.remove(f"{MANAGER}/firmware", f"{MANAGER}/flags")
    zynq.open().close()
    with pytest.raises(DeviceError, match=f"only as it applies an overlay.*rmdir {OVERLAYS}/str"):
        zynq.open()


def test_a_uio_device_that_is_unbound_while_open(zynq, rng):
    device = zynq.open()
    job = Doubler(device, rng)
    job.pe.dispatch(wait=False)
    zynq.kernel.is_unbound, zynq.board.accesses = True, 0
    for use in job.pe.wait, job.pe.dispatch:
        with pytest.raises(DeviceError, match=r"/dev/uio0 has gone.*unbound"):
            use()
    device.close()
    assert zynq.board.accesses == 0
    zynq.kernel.is_unbound = False
    assert Doubler(zynq.attach(), rng).works()


def test_a_buffer_that_is_unbound_while_open(zynq, rng):
    tensor = zynq.open().tensor(noise(rng, 4))
    zynq.kernel.is_unbound = True
    with pytest.raises(DeviceError, match="streampe-buffer/sync_for_device has gone"):
        tensor.write(noise(rng, 4))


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
    with pytest.raises(DeviceError, match=f"no permission.*{name}.*as root.*read and write"):
        booted.open()
    booted.kernel.forbidden.clear()
    assert Doubler(booted.open(), rng).works()


def test_devices_of_the_users_own_naming(zynq, rng):
    zynq.kernel.load(BIN)
    for address in 0x43C0_0000, zynq.board.control_base:
        zynq.kernel.add_uio(f"engine@{address:x}", address)
    zynq.kernel.add_buffer("udmabuf0", 0, OWN_BUFFER_BYTES)
    with pytest.raises(DeviceError, match=r"several UIO devices.*uio0.*uio1"):
        zynq.attach(uio="engine", buffer="udmabuf0")
    assert Doubler(zynq.attach(uio="/dev/uio1", buffer="udmabuf0"), rng).works()
    with pytest.raises(DeviceError, match="u-dma-buf device 'udmabuf0' is in use"):
        zynq.attach(uio="uio0", buffer="/dev/udmabuf0")


@pytest.mark.parametrize("option", [{"uio": 0}, {"buffer": None}, {"interrupt": "uio0"}])
def test_bad_options(zynq, option):
    refused(zynq, next(iter(option)), TypeError, **option)


def test_wraps_the_users_own_mapping_of_another_buffer(zynq, rng):
    device = zynq.open()
    zynq.kernel.add_buffer("camera", OWN_BUFFER_BYTES, 8192)
    mapping = zynq.kernel.map_buffer("/dev/camera")
    x, output = mapping[6:102].view(np.float16), mapping[-192:].view(np.float16)
    job = Doubler(device, rng, x=device.wrap(x, (8, 6)), output=device.wrap(output, (8, 12)))
    assert job.x.device_address == zynq.board.memory_base + OWN_BUFFER_BYTES + 6
    for _ in range(2):
        x[:] = noise(rng, 48)
        job.pe.dispatch()
        assert output.tobytes() == doubled(x.reshape(8, 6))


def test_memory_outside_every_buffer_is_out_of_reach(zynq):
    device = zynq.open()
    with pytest.raises(ValueError, match=r"cannot reach.*device.tensor"):
        device.wrap(np.zeros(8))
    with pytest.raises(ValueError, match="cannot reach 16 bytes at 0x1807fff8"):
        device.from_address(zynq.board.memory_base + OWN_BUFFER_BYTES - 8, 16, np.int8)
