"""`streampe doctor`."""

import os
import re
from pathlib import Path

import pytest

from streampe.cli import main
from support.boards.fake_kernel import MANAGER
from support.boards.pynq_releases import VERSIONS
from support.boards.set_up_faults import FAULTS
from support.boards.zynq_board import BIN, write_build
from support.boards.zynq_system import needs_simulator

pytestmark = needs_simulator


@pytest.fixture
def zynq(make_zynq):
    return make_zynq("linux")


@pytest.fixture
def doctor(capsys):
    """Return the output and each failure as "cause; remedy", having seen that nothing changed."""

    def run(zynq, *flags):
        def state():
            files = sorted(set(zynq.board.root.rglob("*")) - {zynq.kernel.path("/proc/self/maps")})
            times = [(path, path.stat().st_mtime_ns) for path in files]
            return times, list(zynq.board.history), zynq.board.accesses, zynq.kernel.unmasks

        before = state()
        status = main(["doctor", *map(str, flags)])
        out, err = capsys.readouterr()
        failures = re.findall(r"^\S.* FAILED +(.*)\n +remedy +(.*)", out, re.MULTILINE)
        assert (state(), err) == (before, "")
        assert len(failures) == out.count("FAILED") == out.count(" remedy ")
        assert status == (1 if failures else 0)
        assert ("is not ready" in out) == bool(failures)
        return out, ["; ".join(failure) for failure in failures]

    return run


def assert_only(failures, message):
    assert len(failures) == 1 and re.search(message, failures[0]), failures


@pytest.mark.parametrize("family", ["zynq7000", "zynqmp"])
def test_a_good_board_before_and_after_a_load(make_zynq, doctor, family):
    zynq = make_zynq("linux", family)
    for flags in (), ("--bitstream", zynq.bitstream):
        out, failures = doctor(zynq, *flags)
        assert failures == []
        for subject in "kernel", "overlay", "UIO", "u-dma-buf", "CMA", "clock", "permissions":
            assert re.search(f"^{subject} +ok ", out, re.MULTILINE)
    zynq.open()
    for flags in (), ("--bitstream", zynq.bitstream):
        out, failures = doctor(zynq, *flags)
        assert failures == []
        assert re.search("^clock +ok +100 MHz", out, re.MULTILINE)
        assert out.endswith("The board is ready for the linux device.\n")


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_has_the_one_remedy_that_opening_would_give(zynq, doctor, name):
    fault, message = FAULTS[name]
    fault(zynq)
    assert_only(doctor(zynq, "--bitstream", zynq.bitstream)[1], message)
    if name not in ("no overlay", "a cut overlay"):
        assert_only(doctor(zynq)[1], message)


def test_every_fault_is_found_in_one_go(zynq, doctor):
    for name in "no u-dma-buf", "no UIO", "no clock driver", "other labels", "a Kria's app":
        FAULTS[name][0](zynq)
    zynq.kernel.set_cma(0)
    out, failures = doctor(zynq)
    assert len(failures) == 6 and "6 to put right" in out
    assert "the kernel has no CMA pool to make buffers in; boot with cma=128M" in failures


def test_says_what_a_stock_kernel_will_give(zynq, doctor):
    zynq.kernel.set_cma(16 << 20)
    assert "the buffer will take 8 MiB" in doctor(zynq, "--bitstream", zynq.bitstream)[0]
    zynq.kernel.declare()
    zynq.kernel.load(BIN)
    assert_only(doctor(zynq)[1], "64 MiB did not fit.*cma=128M")


def test_the_manual_shows_what_it_prints(zynq, doctor):
    zynq.kernel.set_cma(16 << 20)
    zynq.kernel.remove_driver("uio_pdrv_genirq")
    page = (Path(__file__).parents[3] / "docs/boards.md").read_text()
    assert doctor(zynq, "--bitstream", zynq.bitstream)[0] in page


def test_a_mainline_kernel(zynq, doctor):
    zynq.kernel.become_mainline()
    zynq.kernel.declare(without=["streampe-clock", "streampe-afi"])
    assert_only(doctor(zynq)[1], "no bitstream is loaded.*boot loader")
    zynq.kernel.load(BIN)
    out, failures = doctor(zynq)
    assert (failures, out.count("left to the boot loader, and not checked")) == ([], 2)


def test_a_clock_above_the_builds(zynq, doctor):
    zynq.open().close()
    zynq.kernel.attribute("streampe-clock", "set_rate").write_text("111111111\n")
    assert_only(doctor(zynq)[1], "111.111 MHz, above the build's 100 MHz")
    zynq.open()
    assert doctor(zynq)[1] == []


def test_permissions(zynq, doctor, monkeypatch):
    zynq.open().close()
    zynq.kernel.forbidden.add("/dev/uio0")
    assert_only(doctor(zynq)[1], "no permission.*/dev/uio0.*read and write")
    zynq.kernel.forbidden.clear()
    monkeypatch.setattr(os, "access", lambda path, mode: path.name == "lock")
    assert doctor(zynq)[1] == []
    assert_only(doctor(zynq, "--bitstream", zynq.bitstream)[1], "/lib/firmware; run as root")


def test_a_build_for_another_board(zynq, doctor, tmp_path):
    other = write_build(tmp_path / "other", "zynqmp")
    assert_only(doctor(zynq, "--bitstream", other)[1], "but this board is a zynq7000")
    other.with_suffix(".json").write_text("{}")
    assert_only(doctor(zynq, "--bitstream", other)[1], "cannot use the manifest.*; copy")


def test_a_machine_that_is_no_zynq(zynq, doctor):
    zynq.kernel.remove(MANAGER)
    for device in "linux", "pynq":
        assert_only(doctor(zynq, "--device", device)[1], "no FPGA manager")


def test_a_pynq_image_outside_pynqs_python(zynq, doctor):
    zynq.kernel.put("/lib/firmware")
    zynq.kernel.put("/etc/profile.d", **{"pynq_venv.sh": ""})
    assert_only(doctor(zynq)[1], "cannot import pynq.*run `source /etc/profile.d/pynq_venv.sh`")


@pytest.mark.verify
@pytest.mark.parametrize("version", VERSIONS)
def test_a_pynq_image(make_zynq, doctor, version):
    zynq = make_zynq("pynq", "zynq7000", version)
    zynq.image.fit_crystal(33_333_333)
    out, failures = doctor(zynq, "--bitstream", zynq.bitstream)
    assert failures == []
    assert f"release {version}" in out and "250 MHz" in out
    assert out.endswith("ready for the pynq device.\n")
