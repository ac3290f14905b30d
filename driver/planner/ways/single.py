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

FEW_SPANS, MANY_SPANS = 4, 32


def single(block: Block, transfer: Transfer, budget: float = inf) -> Choice:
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
    pick, shuffles = block.axes[index].pick or (), transfer.context.has("shuffle")
    least = block.size * max(transfer.source_size, transfer.target_size) / transfer.word
    budget = min(budget, whole.clocks)
    if budget <= least + len(pick) * costs.JOINED_READ_CLOCKS:
        return whole

    if len(pick) > MANY_SPANS and _has_inner_pick(block, index) and transfer.context.may_stage:
        whole = cheapest(whole, _in_two_passes(block, index, transfer))
        budget = min(budget, whole.clocks)
        if len({(span.length, span.step) for span in pick}) > MANY_SPANS:
            return whole  # The inner pick would have to be planned for each kind of span.
        picks: list[Pick] = [(span,) for span in pick]
    else:
        picks = _cuts(block, index, transfer, halve=shuffles and whole is IMPOSSIBLE)
    parts = _planned_once(block.pieces(index, picks), transfer)
    saved_by_joining = costs.COPY_STEP_CLOCKS - costs.JOINED_READ_CLOCKS if shuffles else 0
    pieces = sequence(parts, budget + len(picks) * saved_by_joining)
    return cheapest(whole, gathered(pieces) if shuffles else pieces)


def _cuts(block: Block, index: int, transfer: Transfer, *, halve: bool) -> list[Pick]:
    """Return the parts into which to cut an irregular axis."""
    pick = block.axes[index].pick or ()
    if halve and _has_near_spans(block, index, transfer):
        return [pick[: len(pick) // 2], pick[len(pick) // 2 :]]
    if len(pick) <= MANY_SPANS or index or len(block.axes) == 1:
        return [(span,) for span in pick]
    # Two random columns make a span, each with a step of its own. One by one, they are all alike.
    cuts: list[Pick] = []
    for span in pick:
        if (
            span.start is not None
            and span.length == 2
            and abs(span.step) > FEW_SPANS * transfer.word
        ):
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
        is_irregular = any(axis.pick for axis in block.axes)
        key = block.axes, is_irregular or (block.source % grain, block.target % grain)
        choice = _moved(*known[key], block, context) if key in known else None
        if choice is None:
            scratch_before = len(context.scratch)
            choice = single(block, transfer)
            if len(context.scratch) == scratch_before:
                known[key] = block, choice
        yield choice


def _moved(first: Block, choice: Choice, block: Block, context: Context) -> Choice | None:
    """Return the way for ``first`` as one for ``block``, unless it would read outside its space."""
    bounds = context.bounds(block.origin)
    source = partial(_shifted, block.origin - first.origin)
    target = partial(_shifted, block.target - first.target)
    steps = tuple(with_patterns(step, source, target) for step in choice.steps)
    reads = (read.pattern for step in steps for read in step.reads if not read.stored)
    if any(read.start < bounds.start or read.end > bounds.stop for read in reads):
        return None
    return choice._replace(steps=steps)


def _shifted(distance: int, pattern: Pattern) -> Pattern:
    return Pattern(pattern.address + distance, pattern.length, pattern.loops)


def _in_two_passes(block: Block, index: int, transfer: Transfer) -> Choice:
    """Pick along the axis ``index`` and along the others in turn, through the smaller scratch."""
    irregular = {k for k, axis in enumerate(block.axes) if axis.pick}
    passes = (
        _passes(block, first, transfer.source_size) for first in ({index}, irregular - {index})
    )
    nbytes, there, back = min(passes, key=lambda each: each[0])
    if not 0 < nbytes <= MAX_TENSOR_BYTES:
        return IMPOSSIBLE
    scratch = transfer.context.start(transfer.context.new_scratch(nbytes))
    unconverted = replace(transfer, target_size=transfer.source_size, conversion=None)
    first = single(there._replace(target=scratch).tidy(), unconverted)
    second = single(back._replace(source=scratch).tidy(), transfer)
    return sequence([first, fenced(second)])


def _passes(block: Block, first: Collection[int], size: int) -> tuple[int, Block, Block]:
    """Return the bytes of a scratch at address 0, and the blocks to it and from it.

    The axes in ``first`` are picked on the way there, and the others on the way back.
    """
    source, pitch, there, back = block.origin, size, [], []
    for k, axis in enumerate(block.axes):
        if axis.pick is None or k in first:
            there.append(axis._replace(target=pitch))
            back.append(Axis(axis.extent, pitch, axis.target))
        else:
            lowest, count, pick = from_lowest(axis.pick)
            source += lowest * axis.source
            there.append(Axis(count, axis.source, pitch))
            back.append(axis._replace(source=pitch, pick=pick))
        pitch *= there[-1].extent
    return pitch, Block(source, 0, tuple(there)), Block(0, block.target, tuple(back))


def _has_inner_pick(block: Block, index: int) -> bool:
    return any(axis.pick for axis in block.axes[:index])


def _has_near_spans(block: Block, index: int, transfer: Transfer) -> bool:
    """Return whether a few neighbouring spans mostly lie within the reach of one tile."""
    axis = block.axes[index]
    starts = [span.start for span in axis.pick or () if span.start is not None]
    position = prod(inner.extent for inner in block.axes[:index]) * transfer.source_size
    distances = sorted(abs(b - a) for a, b in pairwise(starts))
    reach = RING_BEATS * transfer.word / position / FEW_SPANS
    return len(starts) > FEW_SPANS and distances[len(distances) // 2] < reach
