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
    exact = block.read_pattern(transfer.source_size)
    write = block.write_pattern(transfer.target_size)
    bounds = context.bounds(exact.address)
    # Starting early avoids an overrun at the end, but may cost a word in every run.
    room = exact.start - bounds.start
    max_leads = dict.fromkeys([room, min(room, exact.address % port.word), 0])
    readings = [each for lead in max_leads for each in _read_throughs(exact, exact.address - lead)]
    if not readings or len(write.loops) > MAX_LOOPS:
        return IMPOSSIBLE
    best = min(readings, key=lambda reading: reading.clocks(port))
    clocks = costs.UNIT_STEP_CLOCKS + max(best.clocks(port), port.clocks([best.pattern], [write]))
    if clocks >= budget:
        return IMPOSSIBLE

    if best.pattern.end > bounds.stop:
        # The last run would end past the tensor, so the last part goes on its own.
        index = max(range(len(block.axes)), key=lambda k: block.axes[k].source_stride)
        last = block.axes[index].extent - 1
        parts = block.cut(index, 0, last), block.cut(index, last, 1)
        return sequence((_plain_or_cropped(part, transfer) for part in parts), budget)

    lane = best.lane_bytes
    command = window_command(
        best.pattern.nbytes // lane,
        [(before // lane, kept // lane, after // lane) for before, kept, after in best.windows],
        dimensions=ENGINE_CROP_DIMENSIONS,
        lanes=context.engine.lanes,
    )
    widen = lane < LANE_BYTES
    read = Read(best.pattern, widen=widen)
    step = Step(Operator.CROP, (read,), Write(write), command, narrow=widen)
    return Choice(clocks, (step,))


def _plain_or_cropped(block: Block, transfer: Transfer) -> Choice:
    copy = plain(block, transfer)
    return cheapest(copy, cropped(block, transfer, copy.clocks))


def _read_throughs(exact: Pattern, floor: int) -> Iterator[_Reading]:
    """Yield a reading that makes a window of the innermost loop, then one for two loops, and so on.

    100 runs of 2 bytes, 6 apart, become one run of 596 bytes with the window (0, 2, 4): drop 0,
    keep 2, drop 4. If an outer loop repeats that run, it must be 600 bytes, to keep the window in
    step. It then starts up to 4 bytes early, with (4, 2, 0), but never below ``floor``.
    """
    run_bytes, inner_period = exact.length, 1
    levels = []  # For each window: the bytes kept, its period, and that of the window inside it.
    for depth, loop in enumerate(exact.loops[:ENGINE_CROP_DIMENSIONS], start=1):
        if loop.stride % inner_period or loop.stride < run_bytes:
            return
        levels.append((run_bytes, loop.stride, inner_period))
        run_bytes, inner_period = loop.count * loop.stride, loop.stride
        outer = exact.loops[depth:]

        address, windows = exact.address, []
        for kept, period, granule in reversed(levels):
            room = (address - floor) // granule * granule
            lead = min(period - kept, room) if outer else 0
            address -= lead
            windows.append((lead, kept, period - kept - lead))
        pattern = Pattern(address, run_bytes if outer else exact.end - address, outer)
        if max(pattern.nbytes, loop.stride) <= MAX_TENSOR_BYTES and len(outer) <= MAX_LOOPS:
            yield _Reading(pattern, tuple(windows))
