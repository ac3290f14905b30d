"""Tensors in device memory, and views of them."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from ...golden.rules.arguments import Array, array_and_type, common_type
from ..memory.block import Memory
from ..operators.form import Form
from ..operators.symbolic import SymbolicTensor
from ..operators.view import Space, View
from .runner import Runner

__all__ = ["Tensor"]


class Tensor(SymbolicTensor):
    """An array that the engine can reach. A ``Device`` makes it; dropping it frees its memory.

    Shapes and axes are logical, whatever the layout. Methods that touch the data first wait
    for a run that is using it. Indexing, :meth:`transpose`, :meth:`reshape` and
    :meth:`broadcast_to` give views: tensors on the same memory, with no layout of their own.
    """

    __slots__ = ("_memory", "_runner")

    def __init__(self, runner: Runner, form: Form, memory: Memory | None) -> None:
        if memory is None:
            super().__init__(form, Space(0), 0)
        else:
            super().__init__(form, memory.space, memory.start)
        self._runner = runner
        self._memory = memory
        """None if there are no elements to view."""

    def __repr__(self) -> str:
        kind = " view" if self._is_view else ""
        return f"<Tensor {self._form}{kind} at {self.device_address:#x}>"

    @property
    def device_address(self) -> int:
        """The bus address of the first element; 0 for an empty tensor."""
        return self._base + self._view.offset if self.size else 0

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
            memory = self._await_access(write=True)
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
            self._lod.forget_author()
            self._scale.forget_author()
            wrote_whole_extent = not self._is_view or self._view.is_dense
            if wrote_whole_extent:
                self._runner.failed_writes.mark_rewritten(self._extent)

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
            memory = self._await_access(write=True)
            if memory is None:
                return
            # A copy that the user has never seen holds nothing new, and may hold something old.
            user_has_array = memory.viewed or memory.wrapped is not None
            if user_has_array or not memory.buffer.copied:
                memory.publish()

    def invalidate(self) -> None:
        """Make what the engine or another accelerator wrote visible in views."""
        with self._runner.lock:
            if memory := self._await_access(write=False):
                self._runner.failed_writes.require_defined(self._extent)
                memory.invalidate()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor becomes an array by a copy; view() makes none")
        return np.asarray(self.numpy(), dtype)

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

    def _alias(self, form: Form) -> Tensor:
        return Tensor(self._runner, form, self._memory)

    def _require_writable(self, name: str) -> None:
        if self._memory is not None and not self._memory.writable:
            raise ValueError(f"{name} wraps a read-only buffer")
        super()._require_writable(name)

    def _await_access(self, *, write: bool) -> Memory | None:
        """Wait for any run that is in the way, and return the memory; None for an empty tensor."""
        self._runner.require_open()
        if self._memory is None or not self.size:
            return None
        self._runner.await_access(self._memory, write=write)
        return self._memory

    def _refresh(self) -> Memory | None:
        """Like ``_await_access`` for a read, and bring the host's copy up to date."""
        if memory := self._await_access(write=False):
            self._runner.failed_writes.require_defined(self._extent)
            memory.refresh()
        return memory

    def _logical(self) -> Array:
        return self._array(self._view)

    def _array(self, view: View) -> Array:
        if self._memory is None or not view.size:
            return np.empty(view.shape, view.dtype)
        return np.ndarray(view.shape, view.dtype, self._memory.bytes(), view.offset, view.strides)
