"""What the linux and pynq back ends check alike before they touch the FPGA."""

import json
import subprocess
import sys

import pytest

from streampe.abi import registers
from streampe.driver import DeviceError
from support.boards.bitfiles import bit_file
from support.boards.doubler import Doubler
from support.boards.fake_kernel import MANAGER
from support.boards.zynq_board import write_build
from support.boards.zynq_system import needs_simulator, refused

pytestmark = needs_simulator
not_signed_off = pytest.mark.filterwarnings("ignore:this bitstream was made without a sign-off")


@pytest.mark.parametrize("form", [str, lambda bit: bit.parent, lambda bit: bit.with_suffix(".bin")])
def test_takes_a_bit_a_bin_or_the_build_folder(zynq, rng, form):
    assert Doubler(zynq.open(bitstream=form(zynq.bitstream)), rng).works()


def test_takes_a_relative_path(zynq, rng, monkeypatch):
    monkeypatch.chdir(zynq.bitstream.parent)
    assert Doubler(zynq.open(bitstream="streampe.bit"), rng).works()


def test_no_bitstream(zynq, tmp_path):
    refused(zynq, "no bitstream at .*streampe build", bitstream=tmp_path / "none.bit")
    refused(zynq, r"\.bit or \.bin", ValueError, bitstream=zynq.bitstream.with_suffix(".json"))
    refused(zynq, "bitstream must be a path, not 3", TypeError, bitstream=3)


def test_no_manifest(zynq):
    zynq.bitstream.with_suffix(".json").unlink()
    refused(zynq, "no manifest.*copy streampe.json")


def test_a_damaged_bitstream(zynq):
    zynq.bitstream.write_bytes(zynq.bitstream.read_bytes()[:-4])
    refused(zynq, "damaged.*copy both again")


@not_signed_off
def test_a_build_that_was_finished_by_hand_has_no_digests(zynq, rng):
    bit, bin = write_build(zynq.bitstream.parent, sha256={}), zynq.bitstream.with_suffix(".bin")
    for path, contents in {bit: [bit_file("7z010clg400"), bit_file()[:-4]], bin: [b"text"]}.items():
        good = path.read_bytes()
        for content in contents:
            path.write_bytes(content)
            refused(zynq, "damaged, or is not the file", bitstream=path)
        path.write_bytes(good)
    for path in bit, bin:
        with zynq.open(bitstream=path) as device:
            assert Doubler(device, rng).works()


@not_signed_off
def test_a_header_that_names_no_part(zynq, rng):
    bit = write_build(zynq.bitstream.parent, sha256={})
    bit.write_bytes(bit_file("fasm"))
    assert Doubler(zynq.open(), rng).works()


def test_a_manifest_of_another_abi_version(zynq):
    path = zynq.bitstream.with_suffix(".json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"abi_version": 99}))
    refused(zynq, "abi_version is 99.*rebuild")


@pytest.mark.parametrize(
    ("family", "part", "message"),
    [
        ("zynq7000", "xc7z010clg400-1", "xc7z010clg400-1, but this board has an xc7z020.*--board"),
        ("zynqmp", "xck26-sfvc784-2lv-c", "xck26.*but this board is a zynq7000"),
        ("ecp5", "LFE5U-85F", 'open_device\\("serial"\\)'),
    ],
)
def test_wrong_part(zynq, tmp_path, family, part, message):
    refused(zynq, message, bitstream=write_build(tmp_path / "other", family, part=part))


def test_a_bitstream_that_the_fpga_refuses(zynq, rng, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zynq.board, "load", lambda image: False)
        with pytest.raises(DeviceError, match=r"did not take the bitstream.*part.*dmesg"):
            zynq.open()
    assert zynq.board.accesses == 0
    assert Doubler(zynq.open(), rng).works()


def test_no_fpga_manager(zynq):
    zynq.kernel.path(f"{MANAGER}/name").unlink()
    refused(zynq, "no FPGA manager.*zynq-fpga")


@pytest.mark.parametrize(
    ("register", "message"),
    [(registers.ID, "no streampe engine.*check the address"), (registers.VERSION, "ABI version 7")],
)
def test_an_unknown_engine_is_refused_and_given_up(zynq, rng, register, message):
    zynq.board.overrides[register.offset] = 7
    with pytest.raises(DeviceError, match=message):
        zynq.open()
    zynq.board.overrides.clear()
    assert Doubler(zynq.open(), rng).works()


def test_a_second_device_neither_opens_nor_disturbs_the_first(zynq, rng):
    first = zynq.open()
    job = Doubler(first, rng)
    zynq.board.history.clear()
    refused(zynq, "in use by another process.*close that device")
    with pytest.raises(DeviceError, match="engine at 0x40000000 is in use"):
        zynq.attach(**({"address": zynq.board.control_base} if zynq.pynq else {}))
    assert job.works()
    first.close()
    assert Doubler(zynq.open(), rng).works()


def test_another_process_owns_the_engine_until_it_dies(zynq, rng):
    script = """if True:
        import contextlib, pathlib, sys
        from streampe.driver.boards import kernel, ownership
        kernel.ROOT, resources = pathlib.Path(sys.argv[1]), contextlib.ExitStack()
        ownership.claim_engine(resources, 0x4000_0000)
        print("mine", flush=True)
        sys.stdin.read()
    """
    command = [sys.executable, "-c", script, zynq.board.root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"mine\n"
        refused(zynq, "FPGA is in use by another process.*fuser /run/lock/streampe-fabric.lock")
        owner.kill()
    assert Doubler(zynq.open(), rng).works()
