"""Choose the way for one block."""

from __future__ import annotations

from itertools import pairwise
from math import inf, prod

from ....abi.shuffle import RING_BEATS
from ...operators.nodes import Pick
from .. import costs
from ..blocks import Block, Transfer
from ..choice import IMPOSSIBLE, Choice, cheapest, sequence
from .crop import cropped
from .gather import gathered
from .plain import filled, plain, plain_clocks
from .shuffle import Bundle, shuffled

FEW_SPANS = 4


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

    picks: list[Pick] = [(span,) for span in pick]
    if shuffles and whole is IMPOSSIBLE and _has_near_spans(block, index, transfer):
        picks = [pick[: len(pick) // 2], pick[len(pick) // 2 :]]
    parts = (single(piece, transfer) for piece in block.pieces(index, picks))
    allowance = len(picks) * (costs.COPY_STEP_CLOCKS - costs.JOINED_READ_CLOCKS) * shuffles
    pieces = sequence(parts, budget + allowance)
    return cheapest(whole, gathered(pieces) if shuffles else pieces)


def _has_near_spans(block: Block, index: int, transfer: Transfer) -> bool:
    """Return whether a few neighbouring spans mostly lie within the reach of one tile."""
    axis = block.axes[index]
    starts = [span.start for span in axis.pick or () if span.start is not None]
    position = prod(inner.extent for inner in block.axes[:index]) * transfer.source_size
    distances = sorted(abs(b - a) for a, b in pairwise(starts))
    reach = RING_BEATS * transfer.word / position / FEW_SPANS
    return len(starts) > FEW_SPANS and distances[len(distances) // 2] < reach
