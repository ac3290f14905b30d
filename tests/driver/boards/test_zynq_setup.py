"""What the linux and pynq back ends check alike before they touch the FPGA."""

import json
import subprocess
import sys

import pytest

from streampe.abi import registers
from streampe.driver import DeviceError
from support.boards.bitfiles import bit_file
from support.boards.fake_kernel import MANAGER
from support.boards.rigs import Doubler, needs_simulator
from support.boards.zynq_board import write_build

pytestmark = needs_simulator


def refused(rig, message, error=DeviceError, **options):
    with pytest.raises(error, match=message):
        rig.open(**options)
    assert rig.board.history == []


@pytest.mark.parametrize("form", [str, lambda bit: bit.parent, lambda bit: bit.with_suffix(".bin")])
def test_takes_a_bit_a_bin_or_the_build_folder(rig, rng, form):
    assert Doubler(rig.open(bitstream=form(rig.bitstream)), rng).works()


def test_takes_a_relative_path(rig, rng, monkeypatch):
    monkeypatch.chdir(rig.bitstream.parent)
    assert Doubler(rig.open(bitstream="streampe.bit"), rng).works()


def test_no_bitstream(rig, tmp_path):
    refused(rig, "no bitstream at .*streampe build", bitstream=tmp_path / "none.bit")
    refused(rig, r"\.bit or \.bin", ValueError, bitstream=rig.bitstream.with_suffix(".json"))
    refused(rig, "bitstream must be a path, not 3", TypeError, bitstream=3)


def test_no_manifest(rig):
    rig.bitstream.with_suffix(".json").unlink()
    refused(rig, "no manifest.*copy streampe.json")


def test_a_damaged_bitstream(rig):
    rig.bitstream.write_bytes(rig.bitstream.read_bytes()[:-4])
    refused(rig, "damaged.*copy both again")


def test_a_build_that_was_finished_by_hand_has_no_digests(rig, rng):
    bit, bin = write_build(rig.bitstream.parent, sha256={}), rig.bitstream.with_suffix(".bin")
    for path, contents in {bit: [bit_file("7z010clg400"), bit_file()[:-4]], bin: [b"text"]}.items():
        good = path.read_bytes()
        for content in contents:
            path.write_bytes(content)
            refused(rig, "damaged, or is not the file", bitstream=path)
        path.write_bytes(good)
    for path in bit, bin:
        with rig.open(bitstream=path) as device:
            assert Doubler(device, rng).works()


def test_a_manifest_of_another_abi_version(rig):
    path = rig.bitstream.with_suffix(".json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"abi_version": 99}))
    refused(rig, "abi_version is 99.*rebuild")


@pytest.mark.parametrize(
    ("family", "part", "message"),
    [
        ("zynq7000", "xc7z010clg400-1", "xc7z010clg400-1, but this board has an xc7z020.*--board"),
        ("zynqmp", "xck26-sfvc784-2lv-c", "xck26.*but this board is a zynq7000"),
        ("ecp5", "LFE5U-85F", 'open_device\\("serial"\\)'),
    ],
)
def test_wrong_part(rig, tmp_path, family, part, message):
    refused(rig, message, bitstream=write_build(tmp_path / "other", family, part=part))


def test_a_bitstream_that_the_fpga_refuses(rig, rng, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(rig.board, "load", lambda image: False)
        with pytest.raises(DeviceError, match=r"did not take the bitstream.*part.*dmesg"):
            rig.open()
    assert rig.board.accesses == 0
    assert Doubler(rig.open(), rng).works()


def test_no_fpga_manager(rig):
    rig.kernel.path(f"{MANAGER}/name").unlink()
    refused(rig, "no FPGA manager.*zynq-fpga")


@pytest.mark.parametrize(
    ("register", "message"),
    [(registers.ID, "no streampe engine.*check the address"), (registers.VERSION, "ABI version 7")],
)
def test_an_unknown_engine_is_refused_and_given_up(rig, rng, register, message):
    rig.board.overrides[register.offset] = 7
    with pytest.raises(DeviceError, match=message):
        rig.open()
    rig.board.overrides.clear()
    assert Doubler(rig.open(), rng).works()


def test_a_second_device_neither_opens_nor_disturbs_the_first(rig, rng):
    first = rig.open()
    job = Doubler(first, rng)
    rig.board.history.clear()
    refused(rig, "in use by another process.*close that device")
    with pytest.raises(DeviceError, match="engine at 0x40000000 is in use"):
        rig.attach(**({"address": rig.board.control_base} if rig.pynq else {}))
    assert job.works()
    first.close()
    assert Doubler(rig.open(), rng).works()


def test_another_process_owns_the_engine_until_it_dies(rig, rng):
    script = """if True:
        import contextlib, pathlib, sys
        from streampe.driver.boards import kernel, ownership
        kernel.ROOT, resources = pathlib.Path(sys.argv[1]), contextlib.ExitStack()
        ownership.claim_engine(resources, 0x4000_0000)
        print("mine", flush=True)
        sys.stdin.read()
    """
    command = [sys.executable, "-c", script, rig.board.root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"mine\n"
        refused(rig, "FPGA is in use by another process.*fuser /run/lock/streampe-fabric.lock")
        owner.kill()
    assert Doubler(rig.open(), rng).works()
