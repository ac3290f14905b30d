"""What a tensor on a device and a stand-in in a traced function share: views and labels."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Number
from typing import Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt

from ...golden.rules.arguments import Integers, Shape, is_list, listed, per_dimension, require_rank
from ...golden.rules.lod import Lod, LodLike, check_lod
from ...golden.rules.rearranging import permutation, reshaped
from ...golden.rules.scales import Scale, check_scale
from .form import Form
from .labels import NO_LOD, FrozenLod, Label
from .nodes import ViewMap
from .operation import Operand
from .view import Index, Space, View

T = TypeVar("T", bound="SymbolicTensor")


class _Derivation(NamedTuple):
    """How a view came about, so that it can be taken again of another tensor."""

    earlier: _Derivation | None
    step: ViewMap


class SymbolicTensor:
    """A tensor of ``form`` that fills ``space``, which starts at the address ``base``.

    Shapes and axes are logical, whatever the layout. Indexing, :meth:`transpose`, :meth:`reshape`
    and :meth:`broadcast_to` give views: tensors on the same memory, with no layout of their own.
    """

    __slots__ = ("__weakref__", "_base", "_derivation", "_form", "_lod", "_scale", "_view")

    def __init__(self, form: Form, space: Space, base: int) -> None:
        require_rank("the tensor", form.shape)
        self._form, self._view, self._base = form, form.view(space), base
        self._derivation: _Derivation | None = None
        self._lod, self._scale = Label(NO_LOD), Label(None)

    @property
    def shape(self) -> Shape:
        return self._form.shape

    @property
    def ndim(self) -> int:
        return self._view.ndim

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._form.dtype

    @property
    def channels_last(self) -> bool:
        """Whether the logical (N, C, H, W) is stored as (N, H, W, C). False for a view."""
        return self._form.channels_last

    @property
    def aligned(self) -> bool:
        """Whether each row of W x C elements is padded with zeros to a multiple of 16."""
        return self._form.aligned

    @property
    def nbytes(self) -> int:
        """The bytes that the tensor occupies, padding included; for a view, its elements'."""
        return self._form.nbytes

    @property
    def lod(self) -> Lod:
        """The offsets at which sequences start, level by level; ``[]`` if there are none."""
        if isinstance(self._lod.value, FrozenLod):
            self._lod.value = [list(level) for level in self._lod.value.levels]
        lod: Lod = self._lod.value
        return lod

    @lod.setter
    def lod(self, lod: LodLike | None) -> None:
        self._lod.value = FrozenLod.of(check_lod("lod", lod, self.shape[0]))

    @property
    def scale(self) -> Scale | None:
        """(max|x| / 127, its reciprocal) for quantised engines downstream, or None if unknown."""
        scale: Scale | None = self._scale.value
        return scale

    @scale.setter
    def scale(self, scale: npt.ArrayLike | None) -> None:
        self._scale.value = check_scale(scale)

    def __getitem__(self: T, key: Index | tuple[Index, ...]) -> T:
        """Return a view, by integers, slices, None and ``...``. One element has shape (1,)."""

        def index(view: View) -> View:
            kept = view[key]
            return kept if kept.ndim else kept[None]

        return self._derive(index)

    def transpose(self: T, *axes: int | Integers | None) -> T:
        """Return a view whose dimension k is ``axes[k]``. With no axes, they are reversed."""
        order = permutation(self.shape, _one_list(axes) if axes else None)
        return self._derive(lambda view: view.transpose(permutation(view.shape, order)))

    def reshape(self: T, *shape: int | Integers) -> T:
        """Return a view of the elements in logical order, if strides can express it."""
        extents = per_dimension("shape", _one_list(shape))
        return self._derive(lambda view: view.reshape(reshaped(view.shape, extents)))

    def broadcast_to(self: T, shape: int | Integers) -> T:
        """Return a view that repeats the dimensions of extent 1, and the whole in new ones."""
        extents = per_dimension("shape", listed(shape))
        return self._derive(lambda view: view.broadcast_to(extents))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self: T) -> Iterator[T]:
        return (self[row] for row in range(len(self)))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Number | np.generic | np.ndarray | list | tuple):
            raise TypeError(
                "== and != do not compare a tensor's elements; use device.equal() or not_equal()"
            )
        return True if self is other else NotImplemented

    __hash__ = object.__hash__

    def __reduce__(self) -> str:
        raise TypeError("a tensor cannot be copied or pickled; use the array from numpy()")

    def _alias(self: T, form: Form) -> T:
        """Return another tensor on this one's memory."""
        raise NotImplementedError

    @property
    def _is_view(self) -> bool:
        return self._derivation is not None

    @property
    def _is_part(self) -> bool:
        """Whether this is a view that leaves out some of its tensor's bytes."""
        return self._is_view and self.nbytes < self._view.space.nbytes

    @property
    def _extent(self) -> tuple[int, int]:
        """The addresses from the lowest element to the highest, or to the padding's end."""
        low, high = self._view.extent if self._is_view else (0, self.nbytes)
        return self._base + low, self._base + high

    @property
    def _geometry(self) -> tuple[object, ...]:
        """All that a plan can know of this tensor, but for its labels and which space it is in."""
        view, form = self._view, self._form
        return (
            view.space.nbytes,
            view.space.misalignment,
            view.offset,
            view.shape,
            view.strides,
            view.dtype.num,
            form.channels_last,
            form.aligned,
            self._derivation is None,
        )

    def _operand(self, name: str) -> Operand:
        """Return this tensor as an operator sees it."""
        return self._labelled(name, self._lod.value, self._scale.value)

    def _labelled(self, name: str, lod: FrozenLod | Lod, scale: Scale | None) -> Operand:
        form = None if self._is_view else self._form
        return Operand(self._view, form, self._frozen(name, lod), scale)

    def _frozen(self, name: str, lod: FrozenLod | Lod) -> FrozenLod:
        if isinstance(lod, FrozenLod):
            return lod
        # The user has had the list, and may have edited it.
        return FrozenLod.of(check_lod(f"the lod of {name}", lod, len(self)))

    def _target(self) -> Operand:
        """Return this tensor as an output, whose labels do not matter."""
        return Operand(self._view, None if self._is_view else self._form)

    def _derive(self: T, step: ViewMap) -> T:
        """Return the view that ``step`` makes. It shares the scale, and the LoD if rows stay."""
        view = step(self._view)
        tensor = self._alias(Form(view.shape, view.dtype))
        tensor._view, tensor._derivation = view, _Derivation(self._derivation, step)
        tensor._scale = self._scale
        if view.has_rows_of(self._view):
            tensor._lod = self._lod
        return tensor

    def _moved_to(self, other: T) -> T:
        """Return the view of ``other`` that the steps which made this view give."""
        derivation, steps = self._derivation, []
        while derivation is not None:
            derivation, step = derivation
            steps.append(step)
        for step in reversed(steps):
            other = other._derive(step)
        return other

    def _require_writable(self, name: str) -> None:
        if self._view.repeats:
            raise ValueError(f"{name} is a broadcast view, whose elements coincide")


def _one_list(arguments: tuple[Any, ...]) -> Any:
    """Take ``f(1, 2)`` and ``f((1, 2))`` alike."""
    whole = len(arguments) == 1 and (arguments[0] is None or is_list(arguments[0]))
    return arguments[0] if whole else arguments
