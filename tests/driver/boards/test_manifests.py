"""What the linux and pynq back ends take from a manifest: the clock, the board and the cores."""

import warnings
from dataclasses import replace

import pytest

from streampe.abi.cores import CoreParameters, CoreStream
from streampe.abi.ddr import BOARD_DDR
from streampe.abi.manifest import SignOff
from streampe.driver import DeviceError
from support.boards import fake_kernel
from support.boards.bitfiles import bit_file
from support.boards.zynq_board import parameters_of, write_build
from support.boards.zynq_system import needs_simulator, refused

pytestmark = needs_simulator

SIGNED = SignOff(highest_clock_hz=130_000_000, setup_slack_ns=0.3, hold_slack_ns=0.02)
SLOWED_HZ = 10**9 // 14


def fabric_hz(zynq):
    if zynq.pynq:
        return int(zynq.image.clock_hz)
    return int(zynq.kernel.attribute("streampe-clock", "set_rate").read_text())


def attach(zynq, **options):
    return zynq.attach(**({"address": zynq.board.control_base} if zynq.pynq else {}), **options)


def open_quietly(zynq, bitstream):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*sign-off")
        return zynq.open(bitstream=bitstream)


def test_an_open_bitstream_without_a_sign_off_is_slowed_until_it_is_rebuilt(zynq, tmp_path):
    old = write_build(tmp_path / "old", toolchain="openxc7")
    with pytest.warns(RuntimeWarning, match="75 MHz at most; rebuild it"):
        zynq.open(bitstream=old).close()
    assert fabric_hz(zynq) == SLOWED_HZ
    with pytest.warns(RuntimeWarning, match="may fail above 75 MHz; rebuild it"):
        attach(zynq, manifest=old.parent).close()

    open_quietly(zynq, write_build(tmp_path / "new", toolchain="openxc7", sign_off=SIGNED))
    assert fabric_hz(zynq) == 100_000_000


def test_one_that_was_built_slow_enough_is_left_alone(zynq, tmp_path):
    open_quietly(zynq, write_build(tmp_path / "old", toolchain="openxc7", clock_hz=50_000_000))
    assert fabric_hz(zynq) == 50_000_000


def test_of_the_bitstreams_made_by_hand_only_vivados_keep_their_clock(zynq, tmp_path):
    bit = write_build(tmp_path / "by hand", toolchain="none", sha256={})
    with pytest.warns(RuntimeWarning, match="without a sign-off"):
        zynq.open(bitstream=bit).close()
    assert fabric_hz(zynq) == SLOWED_HZ

    bit.write_bytes(bit_file().replace(b"top;UserID=0XFFFFFFFF", b"design;Version=2024.1"))
    open_quietly(zynq, bit)
    assert fabric_hz(zynq) == 100_000_000


def test_the_planner_learns_the_board_and_the_rate_that_the_pll_made(make_zynq, monkeypatch):
    monkeypatch.setattr(fake_kernel, "PLL_HZ", 1_800_000_000)
    zynq = make_zynq("linux")
    write_build(zynq.bitstream.parent, board="pynq_z2", clock_hz=125_000_000)
    with zynq.open() as device:
        assert fabric_hz(zynq) == 120_000_000  # The nearest rate is 128.6 MHz.
        assert (device.parameters.ddr, device.parameters.clock_hz) == (
            BOARD_DDR["pynq_z2"],
            120_000_000,
        )


def test_a_running_design_is_known_by_its_manifest(zynq):
    manifest = write_build(zynq.bitstream.parent, board="zedboard").with_suffix(".json")
    zynq.open().close()
    with attach(zynq, manifest=manifest) as device:
        assert (device.parameters.ddr, device.parameters.clock_hz) == (
            BOARD_DDR["zedboard"],
            100_000_000,
        )
    with attach(zynq) as device:
        assert device.parameters == parameters_of("zynq7000")


def test_the_manifests_cores_must_be_the_engines(zynq):
    pixel = CoreStream(type="uint8", shape=(1,), per_beat=1)
    core = CoreParameters(name="grey", input=pixel, output=pixel)
    engine = replace(parameters_of("zynq7000"), cores=[core])
    write_build(zynq.bitstream.parent, parameters=engine)
    with pytest.raises(DeviceError, match="0 cores, but the manifest lists 'grey'"):
        zynq.open()


def test_a_wrong_manifest_option(zynq, tmp_path):
    refused(zynq, "only without bitstream=", ValueError, manifest=zynq.bitstream.parent)
    with pytest.raises(DeviceError, match="no manifest at"):
        attach(zynq, manifest=tmp_path / "none.json")
    with pytest.raises(TypeError, match="manifest must be a path"):
        attach(zynq, manifest=3)
