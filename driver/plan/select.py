"""Plan a crop, a slice or a part of a split: jump over wide gaps, read through narrow ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...abi.builders import Window, window_command
from ...abi.descriptors import Operator, Pattern, Read, Step
from ...abi.parameters import ENGINE_CROP_DIMENSIONS, LANE_BYTES, MAX_TENSOR_BYTES, EngineParameters
from . import cost
from .view import View


@dataclass(frozen=True)
class _Reading:
    """A pattern that holds the wanted bytes, and the windows, in bytes, that pick them out."""

    pattern: Pattern
    windows: tuple[Window, ...] = ()

    @property
    def lane_bytes(self) -> int:
        return cost.lane_bytes(*(length for window in self.windows for length in window))

    def clocks(self, engine: EngineParameters) -> float:
        bus = cost.pattern_clocks(self.pattern, engine)
        if not self.windows:
            return cost.COPY_STEP_CLOCKS + bus
        beats = self.pattern.nbytes / self.lane_bytes / engine.lanes
        return cost.UNIT_STEP_CLOCKS + max(bus, beats)


def plan_select(
    source: View, ranges: Sequence[range], output: View, engine: EngineParameters
) -> list[Step]:
    """Copy the positions ``ranges`` of ``source`` to ``output``, which has their shape."""
    wanted = source
    for axis, positions in enumerate(ranges):
        wanted = wanted.cut(axis, positions.start, len(positions), positions.step)
    return list(_steps(source.pattern(), wanted, output, engine))


def _steps(source: Pattern, wanted: View, output: View, engine: EngineParameters) -> Iterator[Step]:
    if not wanted.size:
        return
    exact = wanted.pattern()
    readings = [_Reading(exact)]
    if "crop" in engine.operators:
        # Starting early avoids an overrun at the end, but may cost a word in every run.
        ahead = exact.address - source.address
        for most in ahead, min(ahead, exact.address % engine.word_bytes), 0:
            readings += _read_throughs(exact, floor=exact.address - most)
    best = min(readings, key=lambda reading: reading.clocks(engine))

    if best.pattern.end > source.end:
        # The last run would end past the tensor, so the last part goes on its own.
        axis, count = next((axis, n) for axis, n in enumerate(wanted.shape) if n > 1)
        for part in (0, count - 1), (count - 1, 1):
            yield from _steps(source, wanted.cut(axis, *part), output.cut(axis, *part), engine)
    elif not best.windows:
        yield Step(Operator.COPY, (Read(exact),), output.write())
    else:
        lane = best.lane_bytes
        command = window_command(
            best.pattern.nbytes // lane,
            [(before // lane, kept // lane, after // lane) for before, kept, after in best.windows],
            dimensions=ENGINE_CROP_DIMENSIONS,
            lanes=engine.lanes,
        )
        widen = lane < LANE_BYTES
        reads = (Read(best.pattern, widen=widen),)
        yield Step(Operator.CROP, reads, output.write(), command, narrow=widen)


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
        if max(pattern.nbytes, period) <= MAX_TENSOR_BYTES:
            yield _Reading(pattern, tuple(windows))
