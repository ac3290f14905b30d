"""The file of a saved executable: records of little-endian 32-bit words, which C reads in place.

A member of a record is one word, or an array: the array's offset in the file, then its count of
items. Arrays lie in the order in which a depth-first walk from the header meets them, each at the
next multiple of four bytes. So none overlaps another, and a loader's work is linear in the file.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cached_property

MAGIC = b"\x89SPE\r\n\x1a\n"
"""As PNG's, it shows a transfer that has changed line ends or dropped the eighth bit."""

FORMAT_VERSION = 1
FILE_WORD_BYTES = 4
NO_BUFFER = (1 << 32) - 1
"""In place of a buffer's number: for a pattern, the run's own image; for a slot, no memory."""

MAX_FILE_BYTES = MAX_MEMORY_BYTES = (1 << 31) - 1
"""Of a file, and of its buffers and images together. Either fits a 32-bit processor's sizes."""

MAX_SLOT_RANK = 32
SLOT_ALIGNMENT = 64
"""Buffers, images and slots start at a multiple of this, so that none share a cache line."""

ROW_ALIGNMENT = 16
"""An aligned tensor pads each row of W x C elements to a multiple of this."""

SCALE_FORMAT = "<2d"
TYPE_KINDS = "biuf"
"""numpy's letters for bool, signed, unsigned and floating."""


class Item(Enum):
    """What an array holds, if not records. Text is UTF-8, and counts its closing zero byte."""

    BYTE = "bytes"
    TEXT = "text"
    WORD = "words"


class Role(IntEnum):
    """What a buffer is for. Nothing writes an input or a constant."""

    SCRATCH = 0
    OUTPUT = 1
    INPUT = 2
    CONSTANT = 3


class Storage(IntEnum):
    """The order of a tensor's elements in memory."""

    DENSE = 0
    CHANNELS_LAST = 1
    ALIGNED = 2


@dataclass(frozen=True)
class Member:
    """One word of a record or, with ``items``, an array."""

    name: str
    doc: str
    items: Item | Record | None = None


class Record:
    """Members that follow one another without gaps."""

    def __init__(self, name: str, *members: Member) -> None:
        self.name, self.members = name, members

    @cached_property
    def offsets(self) -> dict[str, int]:
        """The byte at which each member starts."""
        offsets, at = {}, 0
        for member in self.members:
            offsets[member.name] = at
            at += _member_bytes(member)
        return offsets

    @cached_property
    def nbytes(self) -> int:
        return sum(map(_member_bytes, self.members))


def _member_bytes(member: Member) -> int:
    return FILE_WORD_BYTES if member.items is None else 2 * FILE_WORD_BYTES


def item_bytes(items: Item | Record) -> int:
    if isinstance(items, Record):
        return items.nbytes
    return FILE_WORD_BYTES if items is Item.WORD else 1


CORE = Record(
    "core",
    Member("digest", "What one of the CORE_DIGEST registers must read"),
    Member("name", "For messages", Item.TEXT),
)
BUFFER = Record(
    "buffer",
    Member("size", "In bytes, at least 1"),
    Member("role", "0 scratch, 1 output, 2 input, 3 constant"),
    Member("slot", "Of an input or output: its index among those"),
    Member("content", "Of a constant: all its bytes", Item.BYTE),
)
LEVEL = Record("level", Member("offsets", "One level of a LoD", Item.WORD))
SLOT = Record(
    "slot",
    Member("kind", "The letter b, i, u or f; 0 for a value that only a host can hold"),
    Member("element_bytes", "1, 2, 4 or 8"),
    Member("storage", "0 dense, 1 channels last, 2 that with aligned rows"),
    Member("buffer", "All ones if it has no bytes"),
    Member("offset", "In that buffer"),
    Member("name", "The tensor's", Item.TEXT),
    Member("shape", "In logical order", Item.WORD),
    Member("lod", "Outermost level first", LEVEL),
    Member("scale", "Nothing, or two doubles", Item.BYTE),
)
RANGE = Record(
    "range",
    Member("buffer", "Its number"),
    Member("start", "The first byte"),
    Member("end", "The byte past the last"),
)
STEP = Record("step", Member("name", "What a descriptor is for", Item.TEXT))
STAGE = Record(
    "stage",
    Member("list_bytes", "What START takes; 0 makes the stage a host's part"),
    Member("cycles_low", "The planner's estimate: bits 31:0"),
    Member("cycles_high", "Its bits above 31"),
    Member("content", "A run's descriptors and then its tables, or a part's ONNX", Item.BYTE),
    Member("patterns", "The buffer into which each RUN word's address is an offset", Item.WORD),
    Member("steps", "One for each descriptor", STEP),
    Member("writes", "All that the run writes lies in these", RANGE),
    Member("needs", "What must hold sound data before it", RANGE),
    Member("fills", "Where it writes every byte", RANGE),
    Member("inputs", "A part's", SLOT),
    Member("outputs", "A part's", SLOT),
)
HEADER = Record(
    "header",
    Member("magic_low", "The bytes 89 53 50 45"),
    Member("magic_high", "The bytes 0d 0a 1a 0a"),
    Member("version", "Of this format"),
    Member("size", "Of the file"),
    Member("checksum", "zlib's CRC-32 of all that follows it"),
    Member("abi_version", "What VERSION must read"),
    Member("config", "As CONFIG: the data width, the units used, and Concat's inputs if it is"),
    Member("capabilities", "As CAPABILITIES: the units used"),
    Member("cores", "The cores used", CORE),
    Member("buffers", "Numbered from 0", BUFFER),
    Member("inputs", "Each fills a buffer of its own", SLOT),
    Member("outputs", "Likewise", SLOT),
    Member("stages", "To run in order", STAGE),
)

RECORDS = (HEADER, CORE, BUFFER, SLOT, LEVEL, STAGE, STEP, RANGE)
CHECKED_FROM = HEADER.offsets["checksum"] + FILE_WORD_BYTES
