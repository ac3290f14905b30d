"""Tensors in device memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from ..golden import shapes
from ..golden.shapes import Array, Lod, LodLike, Scale, Shape
from .form import Form
from .memory import Memory
from .plan import View
from .runner import Runner

__all__ = ["Tensor"]


class Tensor:
    """An array that the engine can reach. A ``Device`` makes it; dropping it frees its memory.

    Shapes and axes are logical, whatever the layout. Methods that touch the data first wait
    for a run that is using it.
    """

    __slots__ = ("__weakref__", "_form", "_memory", "_notes", "_runner")

    def __init__(
        self, runner: Runner, form: Form, memory: Memory | None, lod: Lod, scale: Scale | None
    ) -> None:
        self._runner, self._form = runner, form
        self._memory = memory
        """None if the tensor is empty."""
        self._notes: list[Any] = [lod, scale, None]
        """The LoD, the scale, and the pair of them that a PE last derived. Dispatch watches it."""

    def __repr__(self) -> str:
        return f"<Tensor {self._form} at {self.device_address:#x}>"

    @property
    def shape(self) -> Shape:
        return self._form.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._form.dtype

    @property
    def channels_last(self) -> bool:
        """Whether the logical (N, C, H, W) is stored as (N, H, W, C)."""
        return self._form.channels_last

    @property
    def aligned(self) -> bool:
        """Whether each row of W x C elements is padded with zeros to a multiple of 16."""
        return self._form.aligned

    @property
    def nbytes(self) -> int:
        """The bytes that the tensor occupies, padding included."""
        return self._form.nbytes

    @property
    def device_address(self) -> int:
        """The bus address of the first byte; 0 for an empty tensor."""
        return 0 if self._memory is None else self._memory.start

    @property
    def lod(self) -> Lod:
        """The offsets at which sequences start, level by level; ``[]`` if there are none."""
        lod: Lod = self._notes[0]
        return lod

    @lod.setter
    def lod(self, lod: LodLike | None) -> None:
        self._notes[0] = shapes.check_lod("lod", lod, self.shape[0])

    @property
    def scale(self) -> Scale | None:
        """(max|x| / 127, its reciprocal) for quantised engines downstream, or None if unknown."""
        scale: Scale | None = self._notes[1]
        return scale

    @scale.setter
    def scale(self, scale: npt.ArrayLike | None) -> None:
        self._notes[1] = shapes.check_scale(scale)

    def numpy(self) -> Array:
        """Return a copy, in logical order."""
        with self._runner.lock:
            self._refresh()
            return self._logical().copy()

    def write(self, array: npt.ArrayLike) -> None:
        """Store new data, of the same logical shape and type, in the same memory."""
        array = shapes.as_array("array", array)
        if array.shape != self.shape:
            raise ValueError(f"array has shape {array.shape}, but the tensor has {self.shape}")
        shapes.common_type({"the tensor": self.dtype, "array": array.dtype})
        self._require_writable("the tensor")
        with self._runner.lock:
            memory = self._claim(write=True)
            if memory is None:
                return
            if memory.borrowed:
                # Its first and last cache lines may hold a neighbour's bytes as well.
                memory.refresh()
            memory.dirty = True
            self._logical()[...] = array
            self._clear_padding()
            memory.flush()
            memory.stale, memory.failure = False, None

    def view(self) -> Array:
        """Return the data without a copy, in storage order and without the padding.

        If you keep the view, call :meth:`flush` after writing to it, and :meth:`invalidate`
        before reading what a later run wrote.
        """
        with self._runner.lock:
            memory = self._refresh()
            if memory is None:
                return self._stored()
            memory.expose()
            return memory.buffer.share(self._stored())

    def flush(self) -> None:
        """Make what the host wrote through a view visible to the engine and other accelerators."""
        with self._runner.lock:
            memory = self._claim(write=True)
            # A copy that the user has never seen holds nothing new, and may hold something old.
            if memory and (memory.viewed or memory.wrapped is not None or not memory.buffer.copied):
                memory.flush()

    def invalidate(self) -> None:
        """Make what the engine or another accelerator wrote visible in views."""
        with self._runner.lock:
            if memory := self._claim(write=False):
                memory.require_result()
                memory.invalidate()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor becomes an array by a copy; view() makes none")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> str:
        raise TypeError("a tensor cannot be copied or pickled; use the array from numpy()")

    @property
    def _view(self) -> View:
        return self._form.view(self.device_address)

    def _annotate(self, lod: Lod, scale: Scale | None) -> None:
        """Take what a PE derived. What the user has set since stays until that changes."""
        if self._notes[2] != (lod, scale):
            self._notes[:] = [list(level) for level in lod], scale, (lod, scale)

    def _require_writable(self, name: str) -> None:
        if self._memory is not None and not self._memory.writable:
            raise ValueError(f"{name} wraps a read-only buffer")

    def _claim(self, *, write: bool) -> Memory | None:
        self._runner.require_open()
        if self._memory is not None:
            self._runner.claim(self._memory, write=write)
        return self._memory

    def _refresh(self) -> Memory | None:
        if memory := self._claim(write=False):
            memory.require_result()
            memory.refresh()
        return memory

    def _stored(self) -> Array:
        view = self._view
        if self._memory is None:
            return np.empty(view.shape, self.dtype)
        return np.ndarray(view.shape, self.dtype, self._memory.bytes(), strides=view.strides)

    def _logical(self) -> Array:
        return self._stored().transpose(np.argsort(self._form.order))

    def _clear_padding(self) -> None:
        if self._memory is not None and self._form.padding:
            batch, _, height, _ = self.shape
            self._memory.bytes().reshape(batch * height, -1)[:, -self._form.padding :] = 0
