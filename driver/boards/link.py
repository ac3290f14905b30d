"""The host's end of the serial link: requests that are repeated until they are answered."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...abi.serial import (
    CRC_BYTES,
    FLAG,
    HEADER,
    HEADER_BYTES,
    MAX_MESSAGE_BYTES,
    Command,
    Outcome,
    decode_frame,
    encode_frame,
)
from ..errors import DeviceError

if TYPE_CHECKING:
    from serial import Serial

__all__ = ["LONGEST_FRAME_BYTES", "SerialLink"]

LONGEST_FRAME_BYTES = 2 * (MAX_MESSAGE_BYTES + CRC_BYTES) + 2
"""With every byte escaped, and a flag at each end."""

MAX_BYTES_PER_ATTEMPT = 4 * LONGEST_FRAME_BYTES
"""How much to read without finding the reply, so that endless noise cannot hang the driver."""

_OUTCOME = HEADER.mask("outcome")


class SerialLink:
    """Sends a request again whenever ``port`` falls silent for its timeout without the reply."""

    def __init__(self, port: Serial, retries: int) -> None:
        self._port, self._retries = port, retries
        self._sequence = 0
        self._unread = b""
        """The start of a frame whose end has not come yet."""
        self._bytes_received = 0

    def request(self, command: Command, address: int, length: int, payload: bytes = b"") -> bytes:
        """Return the reply's payload."""
        self._sequence = (self._sequence + 1) & HEADER.mask("sequence")
        header = HEADER.pack(
            sequence=self._sequence, command=command, address=address, length=length
        )
        frame = encode_frame(header.to_bytes(HEADER_BYTES, "little") + payload)
        self._bytes_received = 0
        try:
            for _ in range(1 + self._retries):
                self._port.write(frame)
                for message in self._messages():
                    answer = int.from_bytes(message[:HEADER_BYTES], "little")
                    # The reply is the same header with an outcome. Anything else is a late reply
                    # to an earlier request, or an echo.
                    if (answer & ~_OUTCOME) == header and answer & _OUTCOME:
                        reply_bytes = length - len(payload)  # A write's reply has no payload.
                        return self._payload(answer, message[HEADER_BYTES:], reply_bytes)
        except OSError as error:
            raise DeviceError(
                f"the serial port {self._port.name} failed ({error}); check the cable, then open "
                "the device again"
            ) from error
        heard = "it is silent"
        if self._bytes_received:
            heard = f"{self._bytes_received:,} bytes came, but no good reply"
        raise DeviceError(
            f"the board on {self._port.name} did not answer in {1 + self._retries} attempts "
            f"({heard}); check the cable, that the bitstream is loaded, and that it was built for "
            f"{self._port.baudrate:,} baud"
        )

    def _messages(self) -> Iterator[bytes]:
        """Yield each undamaged message, until the line is silent."""
        limit = self._bytes_received + MAX_BYTES_PER_ATTEMPT
        while self._bytes_received < limit:
            chunk = self._port.read(self._port.in_waiting or 1)
            if not chunk:
                return
            self._bytes_received += len(chunk)
            *bodies, rest = (self._unread + chunk).split(bytes([FLAG]))
            self._unread = rest[-LONGEST_FRAME_BYTES:]
            yield from filter(None, map(decode_frame, bodies))

    def _payload(self, header: int, payload: bytes, nbytes: int) -> bytes:
        fields = HEADER.unpack(header)
        if fields["outcome"] == Outcome.RESET:
            raise DeviceError(
                f"the board on {self._port.name} was reset, and its memory is lost; "
                "open the device again"
            )
        if fields["outcome"] != Outcome.DONE or len(payload) != nbytes:
            raise DeviceError(
                f"the board on {self._port.name} refused {Command(fields['command']).name} of "
                f"{fields['length']:,} bytes at {fields['address']:#x}; "
                "rebuild its bitstream with this version of streampe"
            )
        return payload
