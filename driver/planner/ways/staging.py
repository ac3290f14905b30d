"""Walk a view in a fixed order, for a unit that takes a plain stream.

A view that is slow to walk can be *staged*: copied to or from a dense one in scratch memory.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....abi.descriptors import Pattern
from ....abi.parameters import MAX_TENSOR_BYTES
from ...operators.view import View
from .. import costs
from ..blocks import pattern
from ..choice import NOTHING, Choice
from ..context import Context
from .copy import copy_view

Part = tuple[slice, ...]


def storage_order(view: View) -> list[int]:
    """Return the axes from the one with the largest stride on."""
    return sorted(range(len(view.shape)), key=lambda axis: -abs(view.strides[axis]))


def halves(shape: Sequence[int], whole: int | None = None) -> tuple[Part, Part]:
    """Cut work too large for a step along its outermost axis other than ``whole``."""
    axis = next(axis for axis, extent in enumerate(shape) if extent > 1 and axis != whole)
    before, middle = [slice(None)] * axis, shape[axis] // 2
    return (*before, slice(middle)), (*before, slice(middle, None))


def walk(view: View, context: Context) -> Pattern:
    """Return the pattern that visits the elements in the order of the view's axes."""
    loops = zip(reversed(view.shape), reversed(view.strides))
    return pattern(context.address(view), view.dtype.itemsize, loops)


def staged(view: View, context: Context, spare: float, *, writing: bool) -> tuple[View, Choice]:
    """Return what `via_scratch` does if that saves clocks, and else ``view`` and ``NOTHING``.

    The step takes ``spare`` clocks anyway, so a walk gains nothing by being faster than that.
    """
    word, nbytes = context.engine.word_bytes, view.nbytes
    direct = [walk(view, context)]
    clocks = context.port.clocks([], direct) if writing else context.port.clocks(direct, [])
    saving = clocks - max(nbytes / word, spare) - costs.FENCE_CLOCKS
    if not context.may_stage or nbytes > MAX_TENSOR_BYTES or saving <= nbytes / word:
        return view, NOTHING
    dense, copy = via_scratch(view, context, writing=writing)
    return (dense, copy) if copy.clocks < saving else (view, NOTHING)


def via_scratch(view: View, context: Context, *, writing: bool) -> tuple[View, Choice]:
    """Return a dense stand-in for ``view``, and the copy to it or, if ``writing``, from it."""
    dense = View.dense(context.new_scratch(view.nbytes), view.shape, view.dtype)
    copy = copy_view(dense, view, context) if writing else copy_view(view, dense, context)
    return dense, copy
