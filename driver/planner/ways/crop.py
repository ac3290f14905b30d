"""Read through narrow gaps in the source, and let the Crop unit drop them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....abi.builders import CropPeriod, window_command
from ....abi.descriptors import MAX_LOOPS, Operator, Pattern, Read, Step, Write
from ....abi.parameters import ENGINE_CROP_DIMENSIONS, LANE_BYTES, MAX_TENSOR_BYTES
from .. import costs
from ..blocks import Block, Transfer
from ..choice import IMPOSSIBLE, Choice, cheapest, sequence
from .plain import plain


class _Reading(NamedTuple):
    """A pattern that holds the wanted bytes, and the windows, in bytes, that pick them out."""

    pattern: Pattern
    windows: tuple[CropPeriod, ...]

    @property
    def lane_bytes(self) -> int:
        return costs.lane_bytes(*(length for window in self.windows for length in window))

    def clocks(self, port: costs.Port) -> float:
        beats = self.pattern.nbytes / self.lane_bytes / (port.word // LANE_BYTES)
        return max(port.clocks([self.pattern], []), beats)


def cropped(block: Block, transfer: Transfer, budget: float) -> Choice:
    """Copy a regular block through Crop, if that takes less than ``budget``."""
    context, port = transfer.context, transfer.port
    if not context.has("crop") or transfer.conversion is not None:
        return IMPOSSIBLE
    exact, write = block.reading(transfer.source_size), block.writing(transfer.target_size)
    bounds = context.bounds(exact.address)
    # Starting early avoids an overrun at the end, but may cost a word in every run.
    ahead = exact.start - bounds.start
    leads = dict.fromkeys([ahead, min(ahead, exact.address % port.word), 0])
    readings = [each for most in leads for each in _read_throughs(exact, exact.address - most)]
    if not readings or len(write.loops) > MAX_LOOPS:
        return IMPOSSIBLE
    best = min(readings, key=lambda reading: reading.clocks(port))
    clocks = costs.UNIT_STEP_CLOCKS + max(best.clocks(port), port.clocks([best.pattern], [write]))
    if clocks >= budget:
        return IMPOSSIBLE

    if best.pattern.end > bounds.stop:
        # The last run would end past the tensor, so the last part goes on its own.
        index = max(range(len(block.axes)), key=lambda k: block.axes[k].source)
        last = block.axes[index].extent - 1
        parts = block.cut(index, 0, last), block.cut(index, last, 1)
        return sequence((_either(part, transfer) for part in parts), budget)

    lane = best.lane_bytes
    command = window_command(
        best.pattern.nbytes // lane,
        [(before // lane, kept // lane, after // lane) for before, kept, after in best.windows],
        dimensions=ENGINE_CROP_DIMENSIONS,
        lanes=context.engine.lanes,
    )
    widen = lane < LANE_BYTES
    step = Step(Operator.CROP, (Read(best.pattern, widen=widen),), Write(write), command, widen)
    return Choice(clocks, (step,))


def _either(block: Block, transfer: Transfer) -> Choice:
    copy = plain(block, transfer)
    return cheapest(copy, cropped(block, transfer, copy.clocks))


def _read_throughs(exact: Pattern, floor: int) -> Iterator[_Reading]:
    """Yield readings that turn the innermost loops into windows and start at ``floor`` or above."""
    kept, period, spans = exact.length, 1, []
    for depth, loop in enumerate(exact.loops[:ENGINE_CROP_DIMENSIONS], start=1):
        if loop.stride % period or loop.stride < kept:
            return
        spans.append((kept, loop.stride, period))
        kept, period, outer = loop.count * loop.stride, loop.stride, exact.loops[depth:]

        # A lone run can stop at its last wanted byte. Several must each be whole periods.
        address, windows = exact.address, []
        for inside, length, unit in reversed(spans):
            lead = min(length - inside, (address - floor) // unit * unit) if outer else 0
            address -= lead
            windows.append((lead, inside, length - inside - lead))
        pattern = Pattern(address, kept if outer else exact.end - address, outer)
        if max(pattern.nbytes, period) <= MAX_TENSOR_BYTES and len(outer) <= MAX_LOOPS:
            yield _Reading(pattern, tuple(windows))
