"""From records to bytes and back. No offset or count is used before it is checked."""

from __future__ import annotations

import os
import struct
import zlib
from typing import Any

from ....abi.executable import (
    CHECKED_FROM,
    FILE_WORD_BYTES,
    FORMAT_VERSION,
    HEADER,
    MAGIC,
    MAX_FILE_BYTES,
    Item,
    Record,
    item_bytes,
)

Fields = dict[str, Any]
"""A record's members by name: an integer, bytes, text, a tuple of words or a list of records."""

_FRAME = struct.Struct(f"<{len(MAGIC)}sIII")
"""The magic, the version, the size and the checksum, with which every version starts."""

_CHUNK_BYTES = 1 << 20
_EMPTY: dict[Item | Record | None, object] = {None: 0, Item.BYTE: b"", Item.TEXT: ""}
"""The value of a member that is left out, by its items. Any other array is ``()``."""


def pack(header: Fields) -> bytes:
    """Return the file. Members that are left out are zero or empty."""
    content = bytearray()
    try:
        _append_records(content, HEADER, [header])
    except struct.error:
        raise ValueError("a size in it does not fit 32 bits") from None
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it takes {len(content):,} bytes; the limit is {MAX_FILE_BYTES:,}")
    checksum = zlib.crc32(memoryview(content)[CHECKED_FROM:])
    _FRAME.pack_into(content, 0, MAGIC, FORMAT_VERSION, len(content), checksum)
    return bytes(content)


def _append_records(content: bytearray, record: Record, rows: list[Fields]) -> None:
    start = len(content)
    content += bytes(len(rows) * record.nbytes)
    for number, row in enumerate(rows):
        words = []
        for member in record.members:
            value = row.get(member.name, _EMPTY.get(member.items, ()))
            if member.items is None:
                words.append(value)
            else:
                offset = len(content)
                count = _append_array(content, member.items, value)
                words += [offset, count]
        struct.pack_into(f"<{len(words)}I", content, start + number * record.nbytes, *words)


def _append_array(content: bytearray, items: Item | Record, value: Any) -> int:
    """Return the count of items."""
    if items is Item.TEXT:
        value = value.encode(errors="surrogatepass") + b"\0"
    if isinstance(items, Record):
        _append_records(content, items, value)
    elif items is Item.WORD:
        content += struct.pack(f"<{len(value)}I", *value)
    else:
        content += value + bytes(-len(value) % FILE_WORD_BYTES)
    return len(value)


def read(path: str | os.PathLike[str]) -> bytes:
    """Return a file's bytes, but stop soon after the end that its header gives."""
    with open(path, "rb") as file:
        chunks = [file.read(HEADER.nbytes)]
        # One byte more than that lets ``unpack`` see that a file is too long.
        left = _stated_size(chunks[0]) + 1 - len(chunks[0])
        while left > 0 and (chunk := file.read(min(left, _CHUNK_BYTES))):
            chunks.append(chunk)
            left -= len(chunk)
    return b"".join(chunks)


def _stated_size(start: bytes) -> int:
    if not MAGIC.startswith(start[: len(MAGIC)]):
        raise ValueError("it is not a streampe executable; `streampe compile` makes one")
    if len(start) < HEADER.nbytes:
        raise ValueError(f"it is cut short: {len(start)} bytes do not hold a header")
    _, version, size, _ = _FRAME.unpack_from(start)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, but this streampe reads version {FORMAT_VERSION}; "
            "install the streampe that saved it, or compile it again"
        )
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it is damaged: its header gives {size:,} bytes, which is past the limit")
    return int(size)


def unpack(content: bytes) -> Fields:
    """Return the header with all that it leads to, or raise ``ValueError``."""
    size = _stated_size(content[: HEADER.nbytes])
    if len(content) < size:
        raise ValueError(f"it is cut short: it has {len(content):,} of {size:,} bytes")
    if len(content) > size:
        raise ValueError(f"it is damaged: it goes on past the {size:,} bytes that its header gives")
    *_, checksum = _FRAME.unpack_from(content)
    if zlib.crc32(memoryview(content)[CHECKED_FROM:]) != checksum:
        raise ValueError("it is damaged: its checksum is wrong")
    unpacker = _Unpacker(content)
    [header] = unpacker.array("header", HEADER, 0, 1)
    if unpacker.end != size:
        raise ValueError("it is malformed: its arrays do not end where it does")
    return dict(header)


class _Unpacker:
    """Takes the arrays in their order. ``end`` is where the next one must start."""

    def __init__(self, content: bytes) -> None:
        self._content, self.end = content, 0

    def array(self, name: str, items: Item | Record, offset: int, count: int) -> Any:
        end = offset + count * item_bytes(items)
        if offset != self.end or end > len(self._content):
            raise ValueError(f"it is malformed: the array {name!r} is out of place")
        self.end = end + -end % FILE_WORD_BYTES
        if isinstance(items, Record):
            return [self._record(items, at) for at in range(offset, end, items.nbytes)]
        if items is Item.WORD:
            return struct.unpack_from(f"<{count}I", self._content, offset)
        data = self._content[offset:end]
        return data if items is Item.BYTE else _text(data)

    def _record(self, record: Record, at: int) -> Fields:
        words = iter(struct.unpack_from(f"<{record.nbytes // FILE_WORD_BYTES}I", self._content, at))
        fields: Fields = {}
        for member in record.members:
            if member.items is None:
                fields[member.name] = next(words)
            else:
                offset, count = next(words), next(words)
                fields[member.name] = self.array(member.name, member.items, offset, count)
        return fields


def _text(data: bytes) -> str:
    if not data.endswith(b"\0"):
        raise ValueError("it is malformed: a name has no end")
    try:
        return data[:-1].decode(errors="surrogatepass")
    except UnicodeDecodeError:
        raise ValueError("it is malformed: a name is not UTF-8") from None
