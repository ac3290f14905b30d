"""The virtual board's parts that need no guest. tests/verify/virtual_board boots one."""

import socket

import pytest

from streampe.abi import registers
from streampe.abi.registers import CONTROL, ENGINE_ID, ID, LIST_LOW, START, STATUS, Fault
from streampe.driver import DeviceError
from streampe.sim.backends import open_sim
from streampe.sim.virtual import VirtualBoard, board
from streampe.sim.virtual.fabric import LINE, MESSAGE, READ, WRITE, Fabric


def test_the_fabric_answers_accesses_and_announces_the_interrupt():
    engine = open_sim(memory=bytearray(4096), memory_base=0)
    qemu, bridge = socket.socketpair(type=socket.SOCK_SEQPACKET)
    qemu.settimeout(60)
    (fabric := Fabric(engine, bridge)).start()

    def access(kind, register, value=0):
        qemu.send(MESSAGE.pack(kind, register.offset, value, 0))
        return MESSAGE.unpack(qemu.recv(MESSAGE.size))[2:]

    assert access(READ, ID) == (ENGINE_ID, False)
    access(WRITE, LIST_LOW, 4096)
    assert access(WRITE, START, registers.LIST_GRANULE)[1] == 0
    assert MESSAGE.unpack(qemu.recv(MESSAGE.size)) == (LINE, 0, 0, True)
    assert access(READ, STATUS) == (STATUS.layout.pack(done=1, fault=Fault.FETCH), True)
    assert access(WRITE, CONTROL, CONTROL.layout.mask("acknowledge"))[1] == 0

    engine.close()
    qemu.send(MESSAGE.pack(READ, 0, 0, 0))
    assert qemu.recv(MESSAGE.size) == b""
    assert isinstance(fabric.failure, DeviceError)
    qemu.close()


@pytest.mark.parametrize(
    ("output", "ready"), [(b"xy", 2), (b"xab", 1), (b"xaby", 4), (b"aabc 0\n", 1), (b"", 0)]
)
def test_output_is_held_back_only_while_it_may_be_the_marker(output, ready):
    assert board._before_marker(output, b"abc") == ready


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"family": "ecp5"}, ValueError, "family must be .*zynqmp"),
        ({"files": "a/x"}, TypeError, "a list of paths"),
        ({"files": ["none"]}, ValueError, "no file or folder .*none"),
        ({"files": ["a/x", "b/x"]}, ValueError, "one name in the guest"),
        ({"files": ["b"]}, ValueError, "holds 134,217,728 bytes of files, not 134,217,729"),
        ({"operators": ["blur"]}, ValueError, "blur"),
        ({}, DeviceError, "cannot run here"),
    ],
)
def test_refusals_come_before_any_download(options, error, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMPE_CACHE_DIR", str(tmp_path / "a cache"))
    for folder, size in ("a", 1), ("b", board.MAX_FILE_BYTES + 1):
        (tmp_path / folder).mkdir()
        with (tmp_path / folder / "x").open("wb") as file:
            file.truncate(size)
    with pytest.raises(error, match=message):
        VirtualBoard(**options)
    assert not (tmp_path / "a cache").exists()
