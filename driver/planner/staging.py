"""Views in a fixed order, for units that take a plain stream; slow ones pass through scratch."""

from __future__ import annotations

from ...abi.descriptors import Pattern
from ...abi.parameters import MAX_TENSOR_BYTES
from ..view import View
from . import cost
from .blocks import pattern
from .choice import NOTHING, Choice
from .context import Context
from .copy import copy_view


def storage_order(view: View) -> list[int]:
    """Return the axes from the one with the largest stride on."""
    return sorted(range(len(view.shape)), key=lambda axis: -abs(view.strides[axis]))


def cut(view: View, axis: int, start: int, extent: int) -> View:
    return view[(*[slice(None)] * axis, slice(start, start + extent))]


def walk(view: View, context: Context) -> Pattern:
    """Return the pattern that visits the elements in the order of the view's axes."""
    loops = zip(reversed(view.shape), reversed(view.strides))
    return pattern(context.address(view), view.dtype.itemsize, loops)


def staged(view: View, context: Context, spare: float, *, writing: bool) -> tuple[View, Choice]:
    """Return a dense stand-in for ``view`` and the copy to or from it, if that saves clocks.

    The walk may take ``spare`` clocks for nothing. Otherwise return the view, and nothing to do.
    """
    word, nbytes = context.engine.word_bytes, view.size * view.dtype.itemsize
    clocks = (cost.write_clocks if writing else cost.read_clocks)(walk(view, context), word)
    saving = clocks - max(nbytes / word, spare) - cost.FENCE_CLOCKS
    if not context.may_stage or nbytes > MAX_TENSOR_BYTES or saving <= nbytes / word:
        return view, NOTHING
    dense = View.dense(context.new_scratch(nbytes), view.shape, view.dtype)
    copy = copy_view(dense, view, context) if writing else copy_view(view, dense, context)
    return (dense, copy) if copy.clocks < saving else (view, NOTHING)
