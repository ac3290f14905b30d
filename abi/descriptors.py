"""Descriptors: one step of the engine, as a sequence of little-endian 64-bit words.

A descriptor is STEP, the read patterns, the unit's COMMAND words and the write pattern.
A pattern is READ or WRITE, then RUN, then one LOOP per loop, innermost first.
Patterns that are ``joined`` take turns in one packet.
Each word names its kind, so the engine routes words without parsing descriptors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from math import prod

from .conversions import BASIC_CONVERSION, FIXED_POINT
from .layout import Field, Layout, Word
from .parameters import ADDRESS_WIDTHS, COUNT_BITS, REGION_BYTES
from .registers import LIST_ALIGNMENT, LIST_GRANULE, MAX_LIST_BYTES

__all__ = [
    "BODIES",
    "DESCRIPTOR_WORD",
    "Kind",
    "Loop",
    "Operator",
    "Pattern",
    "Read",
    "Step",
    "Write",
    "assemble",
    "image_bytes",
    "list_bytes",
]

WORD_BYTES = 8
BODY_BITS = 60
MAX_LOOPS = 6
MAX_LOOKAHEAD = 255
MAX_JOINED = 8
"""The most patterns that take turns."""


class Kind(IntEnum):
    """What a word holds. 0 is invalid, so the engine refuses cleared memory."""

    STEP = 1
    READ = 2
    WRITE = 3
    RUN = 4
    LOOP = 5
    COMMAND = 6
    PAD = 7


class Operator(IntEnum):
    """The unit between the readers and the writer. Every engine can copy."""

    COPY = 0
    CONCAT = 1
    CROP = 2
    LOGICAL = 3
    SEQUENCE_EXPAND = 4
    SHUFFLE = 5
    STREAM = 6


DESCRIPTOR_WORD = Layout(
    Field("body", BODY_BITS, "Laid out according to kind"),
    Field("kind", 3, "What the word holds"),
    Field("last", 1, "Ends the read patterns, the write pattern, or STEP and its COMMAND words"),
)

_HIGH = Field("address_high", ADDRESS_WIDTHS[-1] - 32, "Address bits above 31")
_TURNS = (
    Field("joined", 1, "Needs shuffle. The patterns take turns in one packet, on channel 0"),
    Field("turn", 3, "If joined, how many of the innermost loops one turn covers"),
)

BODIES = {
    Kind.STEP: Layout(
        Field("operator", 3, "The unit to use"),
        Field("fence", 1, "Read nothing until every earlier write has been answered"),
        Field("narrow", 1, "Keep only the low byte of each lane of the unit's output"),
        Field("conversion", BASIC_CONVERSION, "Needs convert. What becomes of the unit's output"),
        Field("tail", 2, "With a conversion, words in its result less one, modulo 4"),
        Field("fixed_point", FIXED_POINT, "Needs fixed_point. The rest of the conversion"),
    ),
    Kind.READ: Layout(
        _HIGH,
        Field("channel", 3, "The unit input to feed"),
        Field("lookahead", 8, "Request a burst while at most this many words await the unit"),
        Field("widen", 1, "Give each byte a lane of its own"),
        *_TURNS,
        Field("header", 1, "Needs shuffle. The packet goes on with the next read patterns"),
    ),
    Kind.WRITE: Layout(
        _HIGH,
        Field("fill", 7, "Zero bytes to append to each run"),
        Field("fill_rows", 1, "Append them only to the last run of the innermost loop"),
        *_TURNS,
    ),
    Kind.RUN: Layout(
        Field("extra", COUNT_BITS, "Bytes in each run after the first"),
        Field("address", 32, "Address of the first run: bits 31:0"),
    ),
    Kind.LOOP: Layout(
        Field("extra", COUNT_BITS, "Iterations after the first, at least 1"),
        Field("jump", 32, "From an iteration's last byte to the next one's first, modulo 2^32"),
    ),
    Kind.COMMAND: Layout(Field("bits", BODY_BITS, "Part of the unit's command, highest first")),
    Kind.PAD: Layout(),
}


@dataclass(frozen=True)
class Loop:
    """``count`` iterations whose first bytes lie ``stride`` apart."""

    count: int
    stride: int


@dataclass(frozen=True)
class Pattern:
    """Runs of ``length`` bytes from ``address``, repeated by ``loops``, innermost first."""

    address: int
    length: int
    loops: tuple[Loop, ...] = ()

    @property
    def runs(self) -> int:
        return prod(loop.count for loop in self.loops)

    @property
    def nbytes(self) -> int:
        return self.length * self.runs

    @property
    def start(self) -> int:
        """The address of the lowest run."""
        return self.address + sum((n.count - 1) * min(n.stride, 0) for n in self.loops)

    @property
    def end(self) -> int:
        """The address just past the highest run."""
        reach = sum((n.count - 1) * max(n.stride, 0) for n in self.loops)
        return self.address + reach + self.length


@dataclass(frozen=True)
class Read:
    """What feeds one unit input: a pattern, or a table that is stored behind the list.

    With ``within``, those bytes are stored there instead, and the pattern's address counts from
    their start. With ``turn``, the pattern is joined to the step's others.
    """

    source: Pattern | bytes
    lookahead: int = MAX_LOOKAHEAD
    widen: bool = False
    turn: int | None = None
    within: bytes = b""

    @property
    def stored(self) -> bytes:
        """What lies behind the list for this read."""
        return self.source if isinstance(self.source, bytes) else self.within

    @property
    def pattern(self) -> Pattern:
        return Pattern(0, len(self.source)) if isinstance(self.source, bytes) else self.source


@dataclass(frozen=True)
class Write:
    """Where the unit's output goes, with the fields of a WRITE word."""

    pattern: Pattern
    fill: int = 0
    fill_rows: bool = False
    turn: int | None = None


@dataclass(frozen=True)
class Step:
    """One descriptor. ``reads[k]`` feeds input k of the unit, unless the reads are joined.

    ``header`` is stored behind the list, and begins the packet on input 0. ``joined`` are the
    writes that take turns with ``write``. A ``conversion`` needs ``result_words``: the words of
    the engine's width in the converted packet.
    """

    operator: Operator
    reads: tuple[Read, ...]
    write: Write
    command: Word | None = None
    narrow: bool = False
    fence: bool = False
    header: bytes = b""
    joined: tuple[Write, ...] = ()
    conversion: Word | None = None
    result_words: int = 1

    @property
    def writes(self) -> tuple[Write, ...]:
        return (self.write, *self.joined)


def list_bytes(steps: Sequence[Step]) -> int:
    """Return the length of the descriptor list, as the START register takes it."""
    size = _round_up(WORD_BYTES * sum(map(_word_count, steps)), LIST_GRANULE)
    if size > MAX_LIST_BYTES:
        raise ValueError(
            f"{len(steps):,} descriptors take {size:,} bytes; "
            f"the limit of a descriptor list is {MAX_LIST_BYTES:,}"
        )
    return size


def image_bytes(steps: Sequence[Step]) -> int:
    """Return the length of what :func:`assemble` makes."""
    return list_bytes(steps) + sum(_round_up(len(table), LIST_GRANULE) for table in _tables(steps))


def assemble(steps: Sequence[Step], address: int) -> bytes:
    """Return the descriptor list and its tables, to be stored at ``address``."""
    if address % LIST_ALIGNMENT:
        raise ValueError(f"a list's address must be a multiple of {LIST_ALIGNMENT}: {address:#x}")
    _require_one_region("the descriptor list", address, address + image_bytes(steps))
    size, tables = list_bytes(steps), bytearray()
    table_addresses = {b"": 0}  # A read without a table has an absolute address.
    for table in _tables(steps):
        table_addresses[table] = address + size + len(tables)
        tables += table + bytes(-len(table) % LIST_GRANULE)
    words = [word for step in steps for word in _step_words(step, table_addresses)]
    words += [_word(Kind.PAD)] * (size // WORD_BYTES - len(words))
    return b"".join(word.to_bytes(WORD_BYTES, "little") for word in words) + tables


def _tables(steps: Sequence[Step]) -> list[bytes]:
    """Return what is stored behind the list. Equal tables are stored once."""
    found = (table for step in steps for table in (step.header, *(r.stored for r in step.reads)))
    return [table for table in dict.fromkeys(found) if table]


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def _command_word_count(step: Step) -> int:
    return 0 if step.command is None else -(-step.command.layout.width // BODY_BITS)


def _word_count(step: Step) -> int:
    walks: list[Read | Write] = [*step.reads, *step.writes]
    if step.header:
        walks.append(Read(step.header))
    # A pattern is READ or WRITE, RUN and its loops; the step itself is STEP and its command.
    return sum(2 + len(walk.pattern.loops) for walk in walks) + 1 + _command_word_count(step)


def _word(kind: Kind, **fields: object) -> int:
    return DESCRIPTOR_WORD.pack(kind=kind, body=BODIES[kind].pack(**fields))


def _mark_last(words: list[int]) -> list[int]:
    return [*words[:-1], words[-1] | DESCRIPTOR_WORD.mask("last")]


def _step_words(step: Step, table_addresses: dict[bytes, int]) -> list[int]:
    options: dict[str, object] = {"fence": step.fence, "narrow": step.narrow}
    if step.conversion is not None:
        fixed_point, basic = divmod(int(step.conversion), 1 << BASIC_CONVERSION.width)
        options["conversion"] = BASIC_CONVERSION.unpack(basic)
        options["fixed_point"] = FIXED_POINT.unpack(fixed_point)
        options["tail"] = (step.result_words - 1) % 4
    unit = [_word(Kind.STEP, operator=step.operator, **options)]
    for part in reversed(range(_command_word_count(step))):
        bits = int(step.command or 0) >> (part * BODY_BITS)
        unit.append(_word(Kind.COMMAND, bits=bits % (1 << BODY_BITS)))
    head, *command = _mark_last(unit)

    if max(len(step.reads), len(step.writes)) > MAX_JOINED:
        raise ValueError(f"a step has at most {MAX_JOINED} patterns each way")
    reads, writes = [], []
    for k, read in enumerate(step.reads):
        reads += _read_words(read, table_addresses, channel=k if read.turn is None else 0)
    for write in step.writes:
        writes += _write_words(write)
    if not step.header:
        return [head, *_mark_last(reads), *command, *_mark_last(writes)]
    # The unit must have its command before the reader can get past a long header.
    header = _read_words(Read(step.header), table_addresses, header=True)
    return [head, *_mark_last(header), *command, *_mark_last(reads), *_mark_last(writes)]


def _read_words(read: Read, table_addresses: dict[bytes, int], **options: int) -> list[int]:
    pattern = replace(read.pattern, address=read.pattern.address + table_addresses[read.stored])
    options |= {"lookahead": read.lookahead, "widen": read.widen}
    return [_opening_word(Kind.READ, pattern, read.turn, **options), *_pattern_words(pattern)]


def _write_words(write: Write) -> list[int]:
    options = {"fill": write.fill, "fill_rows": write.fill_rows}
    opening = _opening_word(Kind.WRITE, write.pattern, write.turn, **options)
    return [opening, *_pattern_words(write.pattern, write.fill, write.fill_rows)]


def _opening_word(kind: Kind, pattern: Pattern, turn: int | None, **options: int) -> int:
    """Return the READ or WRITE word of ``pattern``."""
    if turn is not None:
        options |= {"joined": True, "turn": turn}
    return _word(kind, address_high=pattern.address >> 32, **options)


def _pattern_words(pattern: Pattern, fill: int = 0, fill_rows: bool = False) -> list[int]:
    """Return RUN and the LOOP words, which hold jumps so that the engine need only add.

    Runs of 4 bytes, 3 of them 10 apart, end at bytes 3, 13 and 23: that loop's jump is 7.
    A loop around it with a stride of 100 jumps from byte 23, by 77.
    """
    if (
        pattern.length < 1
        or len(pattern.loops) > MAX_LOOPS
        or any(n.count < 2 for n in pattern.loops)
    ):
        raise ValueError(
            f"a pattern has at least 1 byte and at most {MAX_LOOPS} loops, "
            f"each of at least 2 iterations: {pattern}"
        )
    _require_one_region("a tensor", pattern.start, pattern.end + fill)
    words = [_word(Kind.RUN, extra=pattern.length - 1, address=pattern.address % REGION_BYTES)]
    last_byte = pattern.length - 1
    for level, loop in enumerate(pattern.loops):
        appended = 0 if fill_rows and level == 0 else fill
        jump = (loop.stride - last_byte - appended) % REGION_BYTES
        words.append(_word(Kind.LOOP, extra=loop.count - 1, jump=jump))
        last_byte += (loop.count - 1) * loop.stride
    return words


def _require_one_region(what: str, start: int, end: int) -> None:
    if start // REGION_BYTES != max(start, end - 1) // REGION_BYTES:
        raise ValueError(f"{what} at {start:#x}..{end:#x} crosses a multiple of 4 GiB")
