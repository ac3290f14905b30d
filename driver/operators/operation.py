"""Tensors that have no memory, and the nodes that make results of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...golden.rules.arguments import Shape
from ...golden.rules.lod import LodLike, check_lod
from ...golden.rules.scales import Scale
from .form import Form
from .labels import NO_LOD, FrozenLod
from .nodes import Copy, Move, Node
from .view import Space, View


@dataclass(frozen=True)
class Operand:
    """All that an operator may know of a tensor. A view of a tensor has no ``form``."""

    view: View
    form: Form | None = None
    lod: FrozenLod = NO_LOD
    scale: Scale | None = None

    @classmethod
    def of(cls, form: Form, space: Space | None = None, lod: LodLike | None = None) -> Operand:
        """Return a whole tensor, by default in a space of its own."""
        levels = [] if lod is None else check_lod("lod", lod, form.shape[0])
        return cls(form.view(space or Space(form.nbytes)), form, FrozenLod.of(levels))

    @property
    def shape(self) -> Shape:
        return self.view.shape

    @property
    def ndim(self) -> int:
        return self.view.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.view.dtype

    def padding(self) -> tuple[View, ...]:
        """Return the bytes that an aligned tensor keeps zero, if it has any."""
        if self.form is None or not self.form.padding or not self.view.size:
            return ()
        return (self.form.padding_view(self.view.space, self.view.offset),)

    def form_for(self, shape: Shape, dtype: np.dtype[Any] | None = None) -> Form:
        """Return the form of a result, which at rank 4 keeps this layout."""
        dtype = self.dtype if dtype is None else dtype
        if self.form is None or len(shape) != 4:
            return Form(shape, dtype)
        return replace(self.form, shape=shape, dtype=dtype)


@dataclass(frozen=True)
class Result:
    """The form and labels of an output. A tensor that the user gives may be aligned or not."""

    form: Form
    lod: FrozenLod = NO_LOD
    scale: Scale | None = None
    source: View | None = None
    """If the result is a plain copy: a view, of any shape, with its elements in logical order."""
    any_layout: bool = False
    """Whether a given tensor may also be channels_last or not."""


@dataclass(frozen=True)
class Operation:
    """An operator whose arguments have been checked: its results, and how to make them."""

    results: Sequence[Result]
    emit: Callable[..., list[Node]] | None = None
    """Takes a view of each output. Without it, each result's ``source`` is copied."""

    def nodes(self, outputs: Sequence[Operand]) -> list[Node]:
        """Return what writes the results, and their padding, to ``outputs``."""
        targets = [output.view for output in outputs]
        if not any(target.size for target in targets):
            return []
        nodes = self.emit(*targets) if self.emit else self._copy(targets)
        zeros = tuple(view for output in outputs for view in output.padding())
        return [*nodes[:-1], replace(nodes[-1], zeros=zeros)]

    def _copy(self, targets: list[View]) -> list[Node]:
        moves, later = [], []
        for result, target in zip(self.results, targets):
            if (source := result.source) is None or not target.size:
                continue
            if (fitted := source.reshaped(target.shape)) is None:
                target, rest = writable_as(target, source.shape)
                later += rest
            moves.append(Move(fitted or source, target))
        return [Copy(tuple(moves)), *later]


def rearranged(x: Operand, view: View, shape: Shape | None = None) -> Operation:
    """Return the operation whose result is the elements of ``view``, a view of ``x``.

    With ``shape``, they take that shape. The layout and the scale stay, and so does the LoD
    if every row does.
    """
    return Operation([selection(x, view, shape)])


def selection(x: Operand, view: View, shape: Shape | None = None) -> Result:
    """Return the one result of :func:`rearranged`."""
    form = x.form_for(view.shape if shape is None else shape)
    keeps_rows = view.has_rows_of(x.view) and form.shape[0] == x.shape[0]
    return Result(form, x.lod if keeps_rows else NO_LOD, x.scale, view)


def writable_as(target: View, shape: Shape) -> tuple[View, list[Node]]:
    """Return a view of ``shape`` to write in place of ``target``, and the nodes to run after that.

    There are none if ``target`` can be reshaped. Otherwise one copies a temporary to it.
    """
    if (view := target.reshaped(shape)) is not None:
        return view, []
    dense = View.new(shape, target.dtype)
    return dense, [Copy((Move(dense.reshape(target.shape), target),))]


def common_form(operands: dict[str, Operand], shape: Shape, dtype: np.dtype[Any]) -> Form:
    """Return the form of a result in the named operands' layout; with any view, a plain one."""
    forms = {name: x.form for name, x in operands.items() if x.form is not None}
    if len(forms) < len(operands):
        return Form(shape, dtype)
    (first, form), *others = forms.items()
    for name, other in others:
        if other.channels_last != form.channels_last:
            raise ValueError(
                f"mixed layouts: {name} has channels_last={other.channels_last}, "
                f"but {first} has channels_last={form.channels_last}"
            )
    return Form(shape, dtype, form.channels_last, any(each.aligned for each in forms.values()))
