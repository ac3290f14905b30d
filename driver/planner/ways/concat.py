"""Join neighbouring parts of each row in the Concat unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from ....abi.builders import concat_command
from ....abi.descriptors import MAX_LOOPS, Operator, Pattern, Read, Write
from ....abi.parameters import LANE_BYTES, MAX_BURST_BEATS
from .. import costs
from ..blocks import Block, Transfer, pattern
from ..choice import Choice


class ConcatInput(NamedTuple):
    """One input of Concat. The runs of ``write`` lie beside those of the next part."""

    read: Pattern
    write: Pattern
    read_clocks: float

    @classmethod
    def of(cls, block: Block, transfer: Transfer) -> ConcatInput:
        read = block.read_pattern(transfer.source_size)
        clocks = transfer.port.read_clocks(read) if len(read.loops) <= MAX_LOOPS else inf
        return cls(read, block.write_pattern(transfer.target_size), clocks)


def concat_clocks(
    parts: Sequence[ConcatInput], port: costs.Port, *, follows: bool = False
) -> float:
    """Return the time for one step that joins ``parts``. It ``follows`` if it is not the first."""
    write, segments = _joined_write(parts), [part.write.length for part in parts]
    if len(write.loops) > MAX_LOOPS:
        return inf
    reading = sum(part.read_clocks for part in parts)
    dram = port.dram_clocks([part.read for part in parts], [write])
    bus = max(reading, port.write_clocks(write), dram)
    beats = write.nbytes / costs.lane_bytes(*segments) / (port.word // LANE_BYTES)
    return costs.UNIT_STEP_CLOCKS + max(bus + _read_early(parts, port.word, follows), beats)


def _read_early(parts: Sequence[ConcatInput], word: int, follows: bool) -> float:
    """Return the words that are read before the unit wants them, and so delay those that it does.

    While one input flows, each other has a segment and a burst waiting. After another step, which
    still holds channel 0, all the other channels read as far ahead as they may.
    """
    segments = [part.write.length / word for part in parts]
    ahead: Sequence[float]
    if follows:
        ahead = costs.lookaheads(segments)
    else:
        ahead = [min(words, costs.ROUND_TRIP_WORDS) for words in segments]
    waiting = [min(n + MAX_BURST_BEATS, part.read.nbytes / word) for n, part in zip(ahead, parts)]
    flowing = waiting[0] if follows else max(waiting)
    return sum(waiting) - flowing


def concatenated(
    parts: Sequence[ConcatInput], transfer: Transfer, *, follows: bool = False
) -> Choice:
    engine, segments = transfer.context.engine, [part.write.length for part in parts]
    lane = costs.lane_bytes(*segments)
    widen = lane < LANE_BYTES
    lookaheads = costs.lookaheads([length / engine.word_bytes for length in segments])
    reads = [Read(part.read, ahead, widen) for part, ahead in zip(parts, lookaheads)]
    shapes = [(parts[0].write.runs, length // lane) for length in segments]
    command = concat_command(shapes, axis=1, inputs=engine.inputs, lanes=engine.lanes)
    step = transfer.step(Operator.CONCAT, reads, [Write(_joined_write(parts))])
    return Choice(
        concat_clocks(parts, transfer.port, follows=follows),
        (replace(step, command=command, narrow=widen),),
    )


def _joined_write(parts: Sequence[ConcatInput]) -> Pattern:
    first, length = parts[0].write, sum(part.write.length for part in parts)
    return pattern(first.address, length, ((loop.count, loop.stride) for loop in first.loops))
