"""Choose the way for one block."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import inf, prod

from ....abi.descriptors import Pattern
from ....abi.parameters import MAX_TENSOR_BYTES
from ....abi.shuffle import RING_BEATS
from ...operators.nodes import Pick, Span
from ...operators.picks import from_lowest
from .. import costs
from ..blocks import Axis, Block, Transfer
from ..choice import IMPOSSIBLE, Choice, cheapest, fenced, sequence, with_patterns
from ..context import Context
from .crop import cropped
from .gather import gathered
from .plain import filled, plain, plain_clocks
from .shuffle import Bundle, shuffled

FEW_SPANS = 4
"""A table is worth loading only for a tile that holds more spans than this."""

MANY_SPANS = 32
"""With more spans than this, to plan each of them on its own takes too long."""

FAR_WORDS = 4
"""Two columns are far apart if their distance in elements exceeds the bytes in this many words."""


def plan_block(block: Block, transfer: Transfer, budget: float = inf) -> Choice:
    """Return the cheapest way found. It may be impossible if it would exceed ``budget``."""
    if block.source is None:
        return filled(block, transfer)
    irregular = [k for k, axis in enumerate(block.axes) if axis.pick is not None]
    if irregular:
        return _irregular(block, irregular[-1], transfer, budget)
    budget = min(budget, plain_clocks(block, transfer))
    best = cropped(block, transfer, budget)
    best = cheapest(best, shuffled(Bundle.of(block), transfer, min(budget, best.clocks)))
    return cheapest(plain(block, transfer, min(budget, best.clocks)), best)


def _irregular(block: Block, index: int, transfer: Transfer, budget: float) -> Choice:
    """Let a table do all the picks, or cut the outermost into its spans or into halves."""
    whole = shuffled(Bundle.of(block), transfer, budget)
    pick, has_shuffle = block.axes[index].pick or (), transfer.context.has("shuffle")
    bound = block.size * max(transfer.source_size, transfer.target_size) / transfer.word
    budget = min(budget, whole.clocks)
    if budget <= bound + len(pick) * costs.JOINED_READ_CLOCKS:
        return whole  # Even as joined reads, the spans could not be faster.

    if len(pick) > MANY_SPANS and _has_inner_pick(block, index) and transfer.context.may_stage:
        whole = cheapest(whole, _in_two_passes(block, index, transfer))
        budget = min(budget, whole.clocks)
        if len({(span.length, span.step) for span in pick}) > MANY_SPANS:
            return whole  # The inner pick would have to be planned for each kind of span.
        picks: list[Pick] = [(span,) for span in pick]
    else:
        picks = _cuts(block, index, transfer, halve=has_shuffle and whole is IMPOSSIBLE)
    parts = _planned_once(block.pieces(index, picks), transfer)
    saved_by_joining = costs.COPY_STEP_CLOCKS - costs.JOINED_READ_CLOCKS if has_shuffle else 0
    pieces = sequence(parts, budget + len(picks) * saved_by_joining)
    return cheapest(whole, gathered(pieces) if has_shuffle else pieces)


def _cuts(block: Block, index: int, transfer: Transfer, *, halve: bool) -> list[Pick]:
    """Return the parts into which to cut an irregular axis."""
    pick = block.axes[index].pick or ()
    if halve and _has_near_spans(block, index, transfer):
        return [pick[: len(pick) // 2], pick[len(pick) // 2 :]]
    picks_columns = index == 0 and len(block.axes) > 1
    if len(pick) <= MANY_SPANS or not picks_columns:
        return [(span,) for span in pick]
    # Any two columns form a span, so random columns give pairs that differ in their distance, and
    # each would need a plan of its own. Single columns are all alike, and share one.
    cuts: list[Pick] = []
    for span in pick:
        is_far_pair = span.length == 2 and abs(span.step) > FAR_WORDS * transfer.word
        if is_far_pair and span.start is not None:
            cuts += [(Span(span.start, 1),), (Span(span.start + span.step, 1),)]
        else:
            cuts.append((span,))
    return cuts


def _planned_once(blocks: Iterable[Block], transfer: Transfer) -> Iterator[Choice]:
    """Yield the way for each block. One that is like an earlier one gets its steps, moved."""
    context, grain = transfer.context, transfer.port.grain
    known: dict[Hashable, tuple[Block, Choice]] = {}
    for block in blocks:
        if block.source is None:
            yield filled(block, transfer)
            continue
        # Alignment affects only the speed, and that little where a table picks.
        alignment = (block.source % grain, block.target % grain) if block.is_regular else None
        key = block.axes, alignment
        choice = _moved(*known[key], block, context) if key in known else None
        if choice is None:
            scratch_before = len(context.scratch)
            choice = plan_block(block, transfer)
            if len(context.scratch) == scratch_before:  # Scratch addresses must not be moved.
                known[key] = block, choice
        yield choice


def _moved(first: Block, choice: Choice, block: Block, context: Context) -> Choice | None:
    """Return the way for ``first`` as one for ``block``, unless it would read outside its space."""
    bounds = context.bounds(block.source_address)
    source = partial(_shifted, block.source_address - first.source_address)
    target = partial(_shifted, block.target - first.target)
    steps = tuple(with_patterns(step, source, target) for step in choice.steps)
    reads = (read.pattern for step in steps for read in step.reads if not read.stored)
    if any(read.start < bounds.start or read.end > bounds.stop for read in reads):
        return None
    return choice._replace(steps=steps)


def _shifted(distance: int, pattern: Pattern) -> Pattern:
    return Pattern(pattern.address + distance, pattern.length, pattern.loops)


def _in_two_passes(block: Block, index: int, transfer: Transfer) -> Choice:
    """Pick along the axis ``index`` in one pass, and along the other axes in another.

    They go in the order that needs less scratch memory.
    """
    irregular = {k for k, axis in enumerate(block.axes) if axis.pick}
    orders = [
        _passes(block, first, transfer.source_size) for first in ({index}, irregular - {index})
    ]
    nbytes, to_scratch, from_scratch = min(orders, key=lambda order: order[0])
    if not 0 < nbytes <= MAX_TENSOR_BYTES:
        return IMPOSSIBLE
    scratch = transfer.context.start(transfer.context.new_scratch(nbytes))
    unconverted = replace(transfer, target_size=transfer.source_size, conversion=None)
    first = plan_block(to_scratch._replace(target=scratch).simplified(), unconverted)
    second = plan_block(from_scratch._replace(source=scratch).simplified(), transfer)
    return sequence([first, fenced(second)])


def _passes(block: Block, first: Collection[int], size: int) -> tuple[int, Block, Block]:
    """Return the bytes of a scratch at address 0, and the blocks to it and from it.

    The axes in ``first`` are picked on the way there, and the others on the way back.
    """
    source, pitch = block.source_address, size
    there, back = [], []
    for k, axis in enumerate(block.axes):
        if axis.pick is None or k in first:
            there.append(axis._replace(target_stride=pitch))
            back.append(Axis(axis.extent, pitch, axis.target_stride))
        else:
            lowest, count, pick = from_lowest(axis.pick)
            source += lowest * axis.source_stride
            there.append(Axis(count, axis.source_stride, pitch))
            back.append(axis._replace(source_stride=pitch, pick=pick))
        pitch *= there[-1].extent
    return pitch, Block(source, 0, tuple(there)), Block(0, block.target, tuple(back))


def _has_inner_pick(block: Block, index: int) -> bool:
    return any(axis.pick for axis in block.axes[:index])


def _has_near_spans(block: Block, index: int, transfer: Transfer) -> bool:
    """Return whether a few spans fit one tile, going by the median distance between neighbours."""
    axis = block.axes[index]
    starts = [span.start for span in axis.pick or () if span.start is not None]
    position_bytes = prod(inner.extent for inner in block.axes[:index]) * transfer.source_size
    distances = sorted(abs(b - a) for a, b in pairwise(starts))
    reach = RING_BEATS * transfer.word / position_bytes / FEW_SPANS
    return len(starts) > FEW_SPANS and distances[len(distances) // 2] < reach
