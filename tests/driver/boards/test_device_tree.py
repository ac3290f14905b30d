"""The driver's reader of overlays, and the tests' stand-in for them, against dtc."""

import shutil
import subprocess

import pytest

from streampe.driver import DeviceError
from streampe.driver.boards.device_tree import NOP, PROPERTY, Overlay
from streampe.synth import build
from support.boards.dtbo import LABELS, cells, dtbo, overlay_nodes


@pytest.mark.synth
@pytest.mark.skipif(not shutil.which("dtc"), reason="needs dtc")
@pytest.mark.parametrize(("board", "family"), [("zedboard", "zynq7000"), ("kv260", "zynqmp")])
def test_reads_and_resizes_a_builds_overlay(tmp_path, board, family):
    small = {"operators": ["crop"], "inputs": 2}
    build(board, directory=tmp_path, sources_only=True, clock_mhz=100, **small)
    overlay = Overlay.read(tmp_path / "streampe.dtbo")
    assert sorted(overlay.labels) == sorted(LABELS[family])
    for node, properties in overlay_nodes(family).items():
        for name, value in properties.items():
            assert overlay.get(node.partition("@")[0], name) == value

    def source(content):
        return subprocess.check_output(["dtc", "-q", "-I", "dtb", "-O", "dts"], input=content)

    smaller = overlay.with_number("streampe-buffer", "size", 8 << 20)
    assert source(smaller.content) == source(overlay.content).replace(b"0x4000000>", b"0x800000>")
    assert smaller.content != overlay.content


def test_a_damaged_overlay_is_refused_or_read_but_never_a_crash(tmp_path, rng):
    whole, path = dtbo("zynqmp", overlay_nodes("zynqmp")), tmp_path / "streampe.dtbo"
    for content in b"/dts-v1/;\n" * 9, *(whole[:length] for length in range(0, len(whole), 7)):
        path.write_bytes(content)
        with pytest.raises(DeviceError, match="not a whole compiled device tree"):
            Overlay.read(path)
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + rng.bytes(1) + whole[at + 1 :])
        try:
            assert Overlay.read(path).places
        except DeviceError as error:
            assert "not a whole" in str(error)


def test_a_property_that_a_tool_has_blanked_is_skipped_and_an_unknown_token_refused(tmp_path):
    whole, path = dtbo("zynqmp", {"node": {"gone": b"", "size": cells(7)}}), tmp_path / "a.dtbo"
    gone = cells(PROPERTY, 0, 0)
    path.write_bytes(whole.replace(gone, cells(NOP, NOP, NOP)))
    overlay = Overlay.read(path)
    assert ("node", "gone") not in overlay.places and overlay.get("node", "size") == cells(7)
    path.write_bytes(whole.replace(gone, cells(NOP, 5, NOP)))
    with pytest.raises(DeviceError, match="not a whole"):
        Overlay.read(path)
