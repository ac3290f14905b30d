"""An engine with its memory."""

from __future__ import annotations

from collections.abc import Callable
from math import isnan
from numbers import Real
from types import TracebackType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..abi import EngineParameters
from ..golden import shapes
from ..golden.shapes import Integers, LodLike
from .backend import Backend
from .calls import Calls
from .form import Form
from .memory import Memory
from .pool import Pool
from .runner import Runner, Stats
from .tensor import Tensor

__all__ = ["Device"]


class Device(Calls):
    """Makes tensors and runs operators. Threads may share one; their runs take turns.

    The device owns ``backend`` and closes it, also when it refuses the engine it finds there.
    ``timeout`` is the seconds that one run may take.
    """

    def __init__(self, backend: Backend, timeout: float | None = None) -> None:
        try:
            seconds = backend.default_timeout if timeout is None else check_timeout(timeout)
            self._runner = Runner(backend, seconds)
        except BaseException:
            backend.close()
            raise
        self._pool = Pool(self._runner)

    def __enter__(self) -> Device:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self._runner.close(abort=kind is not None)

    def close(self) -> None:
        """Wait for the last run and give up the engine. Its tensors can no longer be read."""
        self._runner.close(abort=False)

    @property
    def backend(self) -> Backend:
        return self._runner.backend

    @property
    def parameters(self) -> EngineParameters:
        """What the engine was built with, from its own registers."""
        return self._runner.parameters

    @property
    def timeout(self) -> float:
        return self._runner.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._runner.timeout = check_timeout(seconds)

    @property
    def stats(self) -> Stats:
        """The engine's counters for the last run; zero after an empty result."""
        return self._runner.stats()

    def tensor(
        self,
        array: ArrayLike,
        *,
        channels_last: bool = False,
        aligned: bool = False,
        lod: LodLike | None = None,
        scale: ArrayLike | None = None,
    ) -> Tensor:
        """Copy ``array`` in. ``channels_last`` stores its (N, C, H, W) as (N, H, W, C)."""
        array = shapes.as_array("array", array)
        form = Form.checked(array.shape, array.dtype, channels_last, aligned)
        tensor = self._make(form, lod, scale, self._pool.allocate)
        tensor.write(array)
        return tensor

    def empty(
        self,
        shape: int | Integers,
        dtype: DTypeLike,
        *,
        channels_last: bool = False,
        aligned: bool = False,
        lod: LodLike | None = None,
        scale: ArrayLike | None = None,
    ) -> Tensor:
        """Allocate a tensor whose elements are undefined. Its padding is zero."""
        form = Form.checked(shape, dtype, channels_last, aligned)
        if not form.padding:
            return self._empty(form, lod, scale)
        return self.tensor(
            np.broadcast_to(np.zeros((), form.dtype), form.shape),
            channels_last=True,
            aligned=True,
            lod=lod,
            scale=scale,
        )

    def wrap(
        self,
        buffer: Any,
        shape: int | Integers | None = None,
        dtype: DTypeLike | None = None,
        *,
        channels_last: bool = False,
        aligned: bool = False,
        lod: LodLike | None = None,
        scale: ArrayLike | None = None,
    ) -> Tensor:
        """Use a contiguous array that lies in the engine's reach as a tensor, without a copy.

        The buffer is in storage order. Shape and type are its own unless they are given.
        Every run syncs it, so you may go on reading and writing it directly between runs.
        """
        array = _contiguous(buffer)
        if shape is None:
            if aligned:
                raise ValueError("shape must be given with aligned=True: padding hides the width")
            nhwc = channels_last and array.ndim == 4
            shape = array.transpose(0, 3, 1, 2).shape if nhwc else array.shape
        form = _shared_form(shape, array.dtype if dtype is None else dtype, channels_last, aligned)
        if form.nbytes > array.nbytes:
            raise ValueError(f"buffer has {array.nbytes:,} bytes, but {form} takes {form.nbytes:,}")
        return self._make(form, lod, scale, lambda size: self._pool.wrap(buffer, array, size))

    def from_address(
        self,
        address: int,
        shape: int | Integers,
        dtype: DTypeLike,
        *,
        channels_last: bool = False,
        aligned: bool = False,
        lod: LodLike | None = None,
        scale: ArrayLike | None = None,
    ) -> Tensor:
        """Use the memory at a bus address, which may be any byte, as a tensor, without a copy."""
        start = shapes.integer("address", address)
        form = _shared_form(shape, dtype, channels_last, aligned)
        return self._make(form, lod, scale, lambda size: self._pool.map(start, size))

    def _allocate(self, form: Form) -> Tensor:
        return self._make(form, None, None, self._pool.allocate)

    def _empty(self, form: Form, lod: LodLike | None = None, scale: object = None) -> Tensor:
        """Return a tensor that the engine, or another accelerator, may write at once."""
        with self._runner.lock:
            tensor = self._make(form, lod, scale, self._pool.allocate)
            if tensor._memory is not None:
                tensor._memory.buffer.prepare()
            return tensor

    def _make(
        self, form: Form, lod: LodLike | None, scale: object, obtain: Callable[[int], Memory]
    ) -> Tensor:
        self._runner.require_open()
        notes = shapes.check_lod("lod", lod, form.shape[0]), shapes.check_scale(scale)
        return Tensor(self._runner, form, obtain(form.nbytes) if form.nbytes else None, *notes)


def check_timeout(seconds: object) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, Real):
        raise TypeError(f"timeout must be a number of seconds, not {shapes.show(seconds)}")
    if seconds <= 0 or isnan(seconds):
        raise ValueError(f"timeout must be positive, not {seconds}")
    return float(seconds)


def _shared_form(shape: object, dtype: DTypeLike, channels_last: bool, aligned: bool) -> Form:
    form = Form.checked(shape, dtype, channels_last, aligned)
    if not np.dtype(dtype).isnative:
        raise TypeError(
            f"dtype {np.dtype(dtype).str} is byte-swapped; device.tensor() converts it by a copy"
        )
    return form


def _contiguous(buffer: Any) -> np.ndarray[Any, Any]:
    try:
        # A subclass must be held itself: a PYNQ buffer frees its memory when it is collected.
        array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
    except TypeError:
        raise TypeError(f"buffer must be an array, not {shapes.show(buffer)}") from None
    if not array.flags.c_contiguous:
        raise ValueError(
            f"buffer must be contiguous in C order, but has shape {array.shape} and "
            f"strides {array.strides}; device.tensor() makes a copy"
        )
    return array
