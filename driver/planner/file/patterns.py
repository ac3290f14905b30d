"""Parse a descriptor list, and find the bytes that each of its patterns can touch.

Only what ``abi.descriptors.assemble`` can make is accepted: on other words, such as a loop of one
iteration, the engine would not compute the addresses that are computed here. The grammar is:

    list       = descriptor* PAD*
    descriptor = STEP reads COMMAND* [reads, if the first ones were a header] writes
    reads      = (READ RUN LOOP*)+
    writes     = (WRITE RUN LOOP*)+

The ``last`` bit ends reads, writes, and a STEP with its COMMAND words.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ....abi.descriptors import (
    BODIES,
    BODY_BITS,
    DESCRIPTOR_WORD,
    MAX_JOINED,
    MAX_LOOPS,
    WORD_BYTES,
    Kind,
)
from ....abi.parameters import COUNT_BITS, REGION_BYTES

_KIND, _LAST = DESCRIPTOR_WORD.mask("kind"), DESCRIPTOR_WORD.mask("last")
_BODY = DESCRIPTOR_WORD.mask("body")
_FIELDS = {
    kind: [(field.name, shift, (1 << field.width) - 1) for shift, field in BODIES[kind]]
    for kind in (Kind.READ, Kind.WRITE, Kind.RUN, Kind.LOOP)
}
"""The name, shift and mask of each field, for the kinds of word that decide addresses."""


class PatternBounds(NamedTuple):
    """A pattern touches no byte before ``start`` or from ``end`` on."""

    is_write: bool
    start: int
    end: int


def pattern_bounds(descriptors: bytes) -> list[list[PatternBounds]]:
    """Return each descriptor's patterns in their order, or raise ``ValueError``."""
    parser, steps = _ListParser(descriptors), []
    while parser.next_is(Kind.STEP):
        steps.append(list(parser.step()))
    while not parser.is_done:
        parser.take(Kind.PAD)
    return steps


class _ListParser:
    def __init__(self, descriptors: bytes) -> None:
        self._words = struct.unpack(f"<{len(descriptors) // WORD_BYTES}Q", descriptors)
        self._at = 0
        self._ended = False
        """The ``last`` bit of the word that was taken last."""

    @property
    def is_done(self) -> bool:
        return self._at == len(self._words)

    def next_is(self, kind: Kind) -> bool:
        return not self.is_done and (self._words[self._at] & _KIND) >> BODY_BITS == kind

    def take(self, kind: Kind) -> dict[str, int]:
        """Return the fields of the next word, which must be of this kind."""
        if not self.next_is(kind):
            raise ValueError(f"word {self._at} of a descriptor list should be a {kind.name}")
        word = self._words[self._at]
        self._at, self._ended = self._at + 1, bool(word & _LAST)
        unknown_bits = (word & _BODY) >> BODIES[kind].width
        self._require(unknown_bits == 0, "has unknown bits")
        return {name: (word >> shift) & mask for name, shift, mask in _FIELDS.get(kind, ())}

    def step(self) -> Iterator[PatternBounds]:
        self.take(Kind.STEP)
        has_command = not self._ended
        reads, is_header = self._group(Kind.READ, may_be_header=True)
        yield from reads
        while has_command:
            self.take(Kind.COMMAND)
            has_command = not self._ended
        if is_header:
            yield from self._group(Kind.READ)[0]
        yield from self._group(Kind.WRITE)[0]

    def _group(self, kind: Kind, may_be_header: bool = False) -> tuple[list[PatternBounds], bool]:
        """Take patterns up to a ``last`` bit. Also return whether they are a header."""
        found: list[PatternBounds] = []
        first: dict[str, int] = {}
        while not (found and self._ended):
            head = self.take(kind)
            self._require(not self._ended and not head["address_high"], "is not relocatable")
            first = first or head
            joined, is_header = head["joined"], bool(head.get("header"))
            # Joined patterns share channel 0. Others take the channels in order, and no turns.
            if joined:
                is_in_order = not head.get("channel") and len(found) < MAX_JOINED
            else:
                is_in_order = head.get("channel", 0) == len(found) and not head["turn"]
            self._require(is_in_order and joined == first["joined"], "is out of order")

            found.append(self._pattern(kind, head))
            if is_header:
                is_alone = len(found) == 1 and self._ended and not joined
                self._require(may_be_header and is_alone, "ends a header that is out of place")
        return found, is_header

    def _pattern(self, kind: Kind, head: dict[str, int]) -> PatternBounds:
        """Take a RUN and its LOOPs, and work out each loop's stride from its jump.

        A jump leads from an iteration's last byte, its fill included, to the next one's first:

            RUN  address 100, extra 3    one run of 4 bytes                  100..104
            LOOP extra 2, jump 7         3 iterations, stride 3 + 7 = 10     100..124
            LOOP extra 1, jump -73       2 iterations, stride 23 - 73 = -50   50..124
        """
        run = self.take(Kind.RUN)
        fill, fill_rows = head.get("fill", 0), head.get("fill_rows", 0)
        self._require(run["extra"] + fill < 1 << COUNT_BITS, "has too long a run")
        # These count from the first run's address. ``last_run_end`` leaves out the fill.
        start = 0
        end = last_run_end = run["extra"] + 1
        level = 0
        while not self._ended and self.next_is(Kind.LOOP):
            loop = self.take(Kind.LOOP)
            self._require(loop["extra"] > 0 and level < MAX_LOOPS, "is an impossible loop")
            # With ``fill_rows`` the fill follows the whole innermost loop, not each iteration.
            iteration_end = last_run_end if fill_rows and level == 0 else last_run_end + fill
            stride = _signed(iteration_end - 1 + loop["jump"])
            travel = loop["extra"] * stride
            start += min(travel, 0)
            end = max(end, iteration_end) + max(travel, 0)
            last_run_end += travel
            level += 1
        end = max(end, last_run_end + fill)
        return PatternBounds(kind is Kind.WRITE, run["address"] + start, run["address"] + end)

    def _require(self, holds: bool, complaint: str) -> None:
        if not holds:
            raise ValueError(f"word {self._at - 1} of a descriptor list {complaint}")


def _signed(distance: int) -> int:
    """Read the low 32 bits as two's complement."""
    return (distance + REGION_BYTES // 2) % REGION_BYTES - REGION_BYTES // 2
