"""Tensors in device memory, and views of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ...golden.rules.arguments import (
    Array,
    Integers,
    Shape,
    array_and_type,
    common_type,
    is_list,
    listed,
    per_dimension,
)
from ...golden.rules.lod import Lod, LodLike, check_lod
from ...golden.rules.rearranging import permutation, reshaped
from ...golden.rules.scales import Scale, check_scale
from ..operators.form import Form
from ..operators.labels import NO_LOD, FrozenLod, Label
from ..memory.block import Memory
from ..memory.ranges import Extent
from .pool import Pool
from .runner import Runner
from ..operators.view import Index, Space, View

__all__ = ["Tensor"]


class _Origin(NamedTuple):
    """How a view came about, so that it can be taken again of another tensor."""

    earlier: _Origin | None
    derive: Callable[[View], View]


class Tensor:
    """An array that the engine can reach. A ``Device`` makes it; dropping it frees its memory.

    Shapes and axes are logical, whatever the layout. Methods that touch the data first wait
    for a run that is using it. Indexing, :meth:`transpose`, :meth:`reshape` and
    :meth:`broadcast_to` give views: tensors on the same memory, with no layout of their own.
    """

    __slots__ = ("__weakref__", "_form", "_lod", "_memory", "_origin", "_runner", "_scale", "_view")

    def __init__(self, runner: Runner, form: Form, memory: Memory | None) -> None:
        self._runner, self._form = runner, form
        self._memory = memory
        """None if there are no elements to view."""
        self._view = form.view(Space(0) if memory is None else memory.space)
        self._origin: _Origin | None = None
        self._lod, self._scale = Label(NO_LOD), Label(None)

    @classmethod
    def _for_result(cls, pool: Pool, form: Form) -> Tensor:
        """Return a tensor that the engine, or another accelerator, may write at once."""
        with pool.runner.lock:
            pool.runner.require_open()
            memory = pool.allocate(form.nbytes) if form.nbytes else None
            if memory is not None:
                memory.buffer.prepare()
            return cls(pool.runner, form, memory)

    def __repr__(self) -> str:
        kind = "" if self._origin is None else " view"
        return f"<Tensor {self._form}{kind} at {self.device_address:#x}>"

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
    def device_address(self) -> int:
        """The bus address of the first element; 0 for an empty tensor."""
        return self._memory.start + self._view.offset if self._memory and self.size else 0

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

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Tensor:
        """Return a view, by integers, slices, None and ``...``. One element has shape (1,)."""
        return self._derive(lambda view: kept if (kept := view[key]).ndim else kept[None])

    def transpose(self, *axes: int | Integers | None) -> Tensor:
        """Return a view whose dimension k is ``axes[k]``. With no axes, they are reversed."""
        order = permutation(self.shape, _one_list(axes) if axes else None)
        return self._derive(lambda view: view.transpose(permutation(view.shape, order)))

    def reshape(self, *shape: int | Integers) -> Tensor:
        """Return a view of the elements in logical order, if strides can express it."""
        extents = per_dimension("shape", _one_list(shape))
        return self._derive(lambda view: view.reshape(reshaped(view.shape, extents)))

    def broadcast_to(self, shape: int | Integers) -> Tensor:
        """Return a view that repeats the dimensions of extent 1, and the whole in new ones."""
        extents = per_dimension("shape", listed(shape))
        return self._derive(lambda view: view.broadcast_to(extents))

    def numpy(self) -> Array:
        """Return a copy, in logical order."""
        with self._runner.lock:
            self._refresh()
            return self._logical().copy()

    def write(self, array: npt.ArrayLike) -> None:
        """Store new data, of the same logical shape and type, in the same memory."""
        array, dtype = array_and_type("array", array)
        if array.shape != self.shape:
            raise ValueError(f"array has shape {array.shape}, but the tensor has {self.shape}")
        common_type({"the tensor": self.dtype, "array": dtype})
        self._require_writable("the tensor")
        with self._runner.lock:
            memory = self._claim(write=True)
            if memory is None:
                return
            if memory.borrowed or self._is_part:
                # Its cache lines may hold a neighbour's bytes as well.
                memory.refresh()
            memory.dirty = True
            self._logical()[...] = array
            if self._form.padding:
                self._array(self._form.padding_view(memory.space))[...] = 0
            memory.flush()
            memory.stale = False
            self._lod.disown()
            self._scale.disown()
            if self._origin is None or self._view.is_dense:
                self._runner.damage.repair(self._extent)

    def view(self) -> Array:
        """Return the data without a copy, in storage order and without the padding.

        If you keep the array, call :meth:`flush` after writing to it, and :meth:`invalidate`
        before reading what a later run wrote.
        """
        with self._runner.lock:
            memory = self._refresh()
            stored = self._logical().transpose(self._form.order)
            if memory is None:
                return stored
            memory.expose()
            if self._view.repeats:
                stored.flags.writeable = False
            return memory.buffer.share(stored)

    def flush(self) -> None:
        """Make what the host wrote through a view visible to the engine and other accelerators."""
        with self._runner.lock:
            memory = self._claim(write=True)
            # A copy that the user has never seen holds nothing new, and may hold something old.
            if memory and (memory.viewed or memory.wrapped is not None or not memory.buffer.copied):
                memory.publish()

    def invalidate(self) -> None:
        """Make what the engine or another accelerator wrote visible in views."""
        with self._runner.lock:
            if memory := self._claim(write=False):
                self._runner.damage.require_sound(self._extent)
                memory.invalidate()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor becomes an array by a copy; view() makes none")
        return np.asarray(self.numpy(), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> bool:
        """A bool tensor has the truth of its one element. Any other is true, like most objects."""
        if self.dtype.kind != "b":
            return True
        if self.size != 1:
            raise ValueError(
                f"the truth of a mask of {self.size:,} elements is ambiguous; "
                "use numpy().any() or numpy().all()"
            )
        return bool(self.numpy())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Number | np.generic | np.ndarray | list | tuple):
            raise TypeError(
                "== and != do not compare a tensor's elements; use device.equal() or not_equal()"
            )
        return self is other or NotImplemented

    __hash__ = object.__hash__

    def __reduce__(self) -> str:
        raise TypeError("a tensor cannot be copied or pickled; use the array from numpy()")

    @property
    def _extent(self) -> Extent:
        """The bus addresses from the lowest element to the highest, or to the padding's end."""
        low, high = (0, self.nbytes) if self._origin is None else self._view.extent
        start = 0 if self._memory is None else self._memory.start
        return start + low, start + high

    @property
    def _is_part(self) -> bool:
        """Whether this is a view that leaves out some of its tensor's bytes."""
        return self._origin is not None and self.nbytes < self._view.space.nbytes

    def _derive(self, derive: Callable[[View], View]) -> Tensor:
        view = derive(self._view)
        tensor = Tensor(self._runner, Form(view.shape, view.dtype), self._memory)
        tensor._view, tensor._origin = view, _Origin(self._origin, derive)
        tensor._scale = self._scale
        if view.has_rows_of(self._view):
            tensor._lod = self._lod
        return tensor

    def _moved_to(self, other: Tensor) -> Tensor:
        """Return what is to ``other`` as this is to the whole tensor that it views."""
        origin, steps = self._origin, []
        while origin is not None:
            origin, derive = origin
            steps.append(derive)
        for derive in reversed(steps):
            other = other._derive(derive)
        return other

    def _require_writable(self, name: str) -> None:
        if self._memory is not None and not self._memory.writable:
            raise ValueError(f"{name} wraps a read-only buffer")
        if self._view.repeats:
            raise ValueError(f"{name} is a broadcast view, whose elements coincide")

    def _claim(self, *, write: bool) -> Memory | None:
        self._runner.require_open()
        if self._memory is None or not self.size:
            return None
        self._runner.claim(self._memory, write=write)
        return self._memory

    def _refresh(self) -> Memory | None:
        if memory := self._claim(write=False):
            self._runner.damage.require_sound(self._extent)
            memory.refresh()
        return memory

    def _logical(self) -> Array:
        return self._array(self._view)

    def _array(self, view: View) -> Array:
        if self._memory is None or not view.size:
            return np.empty(view.shape, view.dtype)
        return np.ndarray(view.shape, view.dtype, self._memory.bytes(), view.offset, view.strides)


def _one_list(arguments: tuple[Any, ...]) -> Any:
    """Take ``f(1, 2)`` and ``f((1, 2))`` alike."""
    whole = len(arguments) == 1 and (arguments[0] is None or is_list(arguments[0]))
    return arguments[0] if whole else arguments
