"""An engine with on-chip memory at the far end of a serial port."""

from __future__ import annotations

import errno
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import numpy as np

from ...abi.serial import (
    DEFAULT_BAUD,
    GREETING,
    GREETING_BYTES,
    LINK_VERSION,
    MAX_PAYLOAD_BYTES,
    REGISTER_BYTES,
    Command,
)
from ..backend import Backend, Buffer
from ..errors import DeviceError
from ..memory.region import Region
from .link import LONGEST_FRAME_BYTES, SerialLink
from .manifests import attached_manifest, describe
from .polling import poll_until_done

if TYPE_CHECKING:
    from serial import Serial

__all__ = ["open_serial"]

BITS_PER_BYTE = 10
"""On the line: a start bit, eight of data and a stop bit."""

WRITE_TIMEOUT_SECONDS = 5.0


def open_serial(
    *,
    port: str | os.PathLike[str] | None = None,
    manifest: str | os.PathLike[str] | None = None,
    baud: int = DEFAULT_BAUD,
    retries: int = 8,
    reply_timeout: float = 0.25,
) -> Backend:
    """Open the board on ``port``, whose bitstream must be loaded and built for ``baud``.

    A request is repeated, up to ``retries`` times, when its reply is ``reply_timeout`` seconds
    late or is damaged. ``manifest`` says which cores the engine has.
    """
    if not isinstance(port, str | os.PathLike):
        raise TypeError(
            f'port must name a serial port, like "/dev/ttyUSB0" or "COM3", not {port!r}'
        )
    for option, value, least in (("baud", baud, 1), ("retries", retries, 0)):
        if type(value) is not int or value < least:
            raise ValueError(f"{option} must be an integer of at least {least}, not {value!r}")
    if not isinstance(reply_timeout, int | float) or not 0 < reply_timeout < math.inf:
        raise ValueError(f"reply_timeout must be a positive number, not {reply_timeout!r}")
    known = attached_manifest(manifest)

    with ExitStack() as resources:
        opened = resources.enter_context(_open_port(os.fspath(port), baud, reply_timeout))
        backend = SerialBackend(opened, retries)
        resources.pop_all()
        return describe(backend, known, backend.clock_hz)


def _open_port(name: str, baud: int, reply_timeout: float) -> Serial:
    try:
        import serial
    except ImportError as error:
        raise DeviceError("the serial device needs pyserial; run `pip install pyserial`") from error

    # A write returns once it is queued, so the wait for its reply includes sending it.
    sending_seconds = LONGEST_FRAME_BYTES * BITS_PER_BYTE / baud
    try:
        port = serial.Serial(
            name,
            baud,
            timeout=sending_seconds + reply_timeout,
            write_timeout=sending_seconds + WRITE_TIMEOUT_SECONDS,
            exclusive=True,
        )
    except OSError as error:
        remedy = {
            errno.EACCES: "no permission; join the group that owns it, usually dialout",
            errno.EAGAIN: "it is in use by another process or another open device; close that",
            errno.EBUSY: "it is in use by another program; close that",
        }.get(error.errno or 0, f"{error}; `python -m serial.tools.list_ports` lists the ports")
        raise DeviceError(f"cannot open the serial port {name}: {remedy}") from error
    # By default an FTDI bridge holds each short reply back for 16 ms.
    with suppress(AttributeError, NotImplementedError, ValueError):
        port.set_low_latency_mode(True)
    return port


class _BoardMemory(Region):
    copied = True

    def __init__(self, link: SerialLink, nbytes: int) -> None:
        super().__init__(0, np.zeros(nbytes, np.uint8), "build the board with more memory")
        self._link = link

    def flush(self, offset: int, nbytes: int) -> None:
        for start, end in _payloads(offset, nbytes):
            content = self.array[start:end].tobytes()
            self._link.request(Command.WRITE_MEMORY, start, end - start, content)

    def invalidate(self, offset: int, nbytes: int) -> None:
        for start, end in _payloads(offset, nbytes):
            content = self._link.request(Command.READ_MEMORY, start, end - start)
            self.array[start:end] = np.frombuffer(content, np.uint8)


def _payloads(offset: int, nbytes: int) -> Iterator[tuple[int, int]]:
    for start in range(offset, offset + nbytes, MAX_PAYLOAD_BYTES):
        yield start, min(start + MAX_PAYLOAD_BYTES, offset + nbytes)


class SerialBackend(Backend):
    """Keeps a copy of the board's memory, and syncs it over the link."""

    def __init__(self, port: Serial, retries: int) -> None:
        self._port, self._link = port, SerialLink(port, retries)
        greeting = self._link.request(Command.HELLO, 0, GREETING_BYTES)
        board = GREETING.unpack(int.from_bytes(greeting, "little"))
        if board["version"] != LINK_VERSION:
            raise DeviceError(
                f"the board speaks version {board['version']} of the serial link and this driver "
                f"version {LINK_VERSION}; rebuild the bitstream with `streampe build`"
            )
        self.clock_hz = board["clock_hz"]
        self._memory = _BoardMemory(self._link, board["memory_bytes"])

    def read_register(self, offset: int) -> int:
        word = self._link.request(Command.READ_REGISTER, offset, REGISTER_BYTES)
        return int.from_bytes(word, "little")

    def write_register(self, offset: int, value: int) -> None:
        word = int(value).to_bytes(REGISTER_BYTES, "little")
        self._link.request(Command.WRITE_REGISTER, offset, REGISTER_BYTES, word)

    def wait(self, timeout: float) -> bool:
        return poll_until_done(self, timeout)

    def allocate(self, nbytes: int) -> Buffer:
        return self._memory.allocate(nbytes)

    def wrap(self, buffer: object) -> Buffer:
        return self._memory.wrap(buffer)

    def map(self, address: int, nbytes: int) -> Buffer:
        return self._memory.map(address, nbytes)

    def close(self) -> None:
        self._port.close()
