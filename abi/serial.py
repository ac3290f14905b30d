"""The serial link's frames.

The host sends a request and the board answers it. Either is a HEADER, a payload and the CRC-32
of both, little-endian, between FLAG bytes and escaped as in RFC 1662. The board acts only on a
frame whose CRC is right, and every request may be repeated without harm, so the host recovers
from any damage by sending its request again.
"""

from __future__ import annotations

import zlib
from enum import IntEnum

from .layout import Field, Layout

__all__ = [
    "DEFAULT_BAUD",
    "DEFAULT_MEMORY_BYTES",
    "GREETING",
    "HEADER",
    "LINK_VERSION",
    "MAX_PAYLOAD_BYTES",
    "Command",
    "Outcome",
    "decode_frame",
    "encode_frame",
]

LINK_VERSION = 1
DEFAULT_BAUD = 1_000_000
"""Divides 25, 50 and 100 MHz, and the clock of FTDI's USB bridges."""

DEFAULT_MEMORY_BYTES = 256 * 1024

FLAG = 0x7E
ESCAPE = 0x7D
ESCAPE_XOR = 0x20
CRC_BYTES = 4
REGISTER_BYTES = 4
MAX_PAYLOAD_BYTES = 1024


class Command(IntEnum):
    """What a request asks for. A write's payload is in the request, any other in the reply."""

    HELLO = 1
    READ_REGISTER = 2
    WRITE_REGISTER = 3
    READ_MEMORY = 4
    WRITE_MEMORY = 5


class Outcome(IntEnum):
    """What became of a request. No reply says REQUEST, so an echo is never taken for one."""

    REQUEST = 0
    DONE = 1
    REFUSED = 2
    """The command, its length or its address is invalid; nothing was done."""
    RESET = 3
    """No HELLO has come since the board was reset, so memory is not what the host left there."""


HEADER = Layout(
    Field("sequence", 16, "Numbers the requests; a repeated request keeps its number"),
    Field("command", 8, "What to do"),
    Field("outcome", 8, "Zero in a request; the one field in which the reply differs"),
    Field("length", 16, "Bytes to read or write"),
    Field("address", 32, "The register's offset, or the first byte of memory"),
)
HEADER_BYTES = HEADER.width // 8
MAX_MESSAGE_BYTES = HEADER_BYTES + MAX_PAYLOAD_BYTES

GREETING = Layout(
    Field("version", 32, "The version of this frame format"),
    Field("memory_bytes", 32, "Size of the on-chip memory, which starts at bus address 0"),
    Field("clock_hz", 32, "The engine's clock"),
)
GREETING_BYTES = GREETING.width // 8

_ESCAPED = [(bytes([byte]), bytes([ESCAPE, byte ^ ESCAPE_XOR])) for byte in (ESCAPE, FLAG)]


def _crc(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(CRC_BYTES, "little")


def encode_frame(message: bytes) -> bytes:
    """Return ``message`` as it goes on the line, both flags included."""
    body = message + _crc(message)
    for plain, escaped in _ESCAPED:
        body = body.replace(plain, escaped)
    return bytes([FLAG, *body, FLAG])


def decode_frame(body: bytes) -> bytes | None:
    """Return the message in the bytes between two flags, or None if they are damaged."""
    for plain, escaped in reversed(_ESCAPED):
        body = body.replace(escaped, plain)
    message = body[:-CRC_BYTES]
    return message if len(message) >= HEADER_BYTES and body.endswith(_crc(message)) else None
