"""Choose the way for one block."""

from __future__ import annotations

from math import inf

from ..nodes import Pick
from . import cost
from .blocks import Block, Transfer
from .choice import IMPOSSIBLE, Choice, cheapest, sequence
from .crop import cropped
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
    pick = block.axes[index].pick or ()
    least = block.size * max(transfer.source_size, transfer.target_size) / transfer.word
    budget = min(budget, whole.clocks)
    if budget <= least + len(pick) * cost.COPY_STEP_CLOCKS / 2:
        return whole
    picks: list[Pick]
    if len(pick) <= FEW_SPANS or whole is not IMPOSSIBLE or not transfer.context.has("shuffle"):
        picks = [(span,) for span in pick]
    else:
        picks = [pick[: len(pick) // 2], pick[len(pick) // 2 :]]
    parts = (single(piece, transfer) for piece in block.pieces(index, picks))
    return cheapest(whole, sequence(parts, budget))
