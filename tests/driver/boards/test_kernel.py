"""The system calls that the stand-ins replace, here on ordinary files."""

import os
import pickle

import numpy as np

from streampe.driver.boards import kernel
from streampe.driver.boards.remedy import SetupError
from streampe.driver.boards.uio import CLASS, UNMASK, Uio


def test_mappings_are_shared_and_outlive_their_file(tmp_path):
    (tmp_path / "device").write_bytes(bytes(4096))
    with kernel.File("/device") as file:
        words, octets = file.map_words(4096), file.map_bytes(4096)
    words[1] = np.uint32(0x8765_4321)
    assert (words.dtype, len(words)) == (np.uint32, 1024)
    assert octets[4:8].tobytes() == (tmp_path / "device").read_bytes()[4:8] == b"\x21\x43\x65\x87"


def test_a_read_gives_up_at_its_deadline(tmp_path):
    os.mkfifo(tmp_path / "events")
    with kernel.File("/events") as file:
        assert file.read(4, 0) == file.read(4, 0.001) == b""
        file.write(b"abcdef")
        assert file.read(4, 60) == b"abcd"


def test_a_wait_drops_an_old_interrupt_at_once_and_only_then_unmasks(monkeypatch):
    kernel.make_directory(f"{CLASS}/uio0")
    kernel.make_directory("/dev")
    kernel.path(f"{CLASS}/uio0/name").write_text("streampe\n")
    kernel.path("/dev/uio0").touch()
    calls = []
    monkeypatch.setattr(Uio, "read", lambda _, nbytes, timeout: calls.append(timeout))
    monkeypatch.setattr(Uio, "write", lambda _, content: calls.append(content))
    with Uio("streampe", remedy="") as uio:
        assert not uio.wait_for_interrupt(5)
    assert calls == [0, UNMASK, 5]


def test_attributes_and_directories():
    kernel.make_directory("/class/b")
    kernel.path("/class/a").touch()
    kernel.write("/class/a", "on\n")
    assert (kernel.read_text("/class/a"), kernel.read_text("/class/c")) == ("on", None)
    assert (kernel.names("/class"), kernel.names("/none")) == (["a", "b"], [])
    kernel.remove_directory("/class/b")
    assert kernel.names("/class") == ["a"]
    assert kernel.contiguous_memory() == "the kernel has no CMA pool"


def test_an_error_crosses_between_processes():
    error = pickle.loads(pickle.dumps(SetupError("it is off", "turn it on")))
    assert (str(error), error.remedy, error.fault) == ("it is off; turn it on", "turn it on", None)
