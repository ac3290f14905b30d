"""An engine with its memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from math import isnan
from numbers import Real
from types import TracebackType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..abi import EngineParameters
from ..golden.rules.arguments import Integers, array_and_type, integer, show
from ..golden.rules.lod import LodLike
from .backend import Backend, contiguous
from .memory.block import Memory
from .operators import Form, Op
from .operators.calls import Calls
from .planner import Executable
from .runtime.caller import Caller
from .runtime.cores import Cores
from .runtime.host import Host
from .runtime.job import Stats
from .runtime.loaded import LoadedExecutable
from .runtime.pool import Pool
from .runtime.runner import Runner
from .runtime.tensor import Tensor

__all__ = ["Device"]


class Device(Calls[Tensor]):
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
        self._caller = Caller(self._pool)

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
    def cores(self) -> Cores:
        """The user's own cores by name, each with ``read`` and ``write`` for its registers."""
        return Cores(self._runner)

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
        """Copy ``array`` in. ``channels_last`` stores its (N, C, H, W) as (N, H, W, C).

        The copy of a tensor has its LoD and its scale, unless others are given.
        """
        if isinstance(array, Tensor):
            lod = array.lod if lod is None else lod
            scale = array.scale if scale is None else scale
        array, dtype = array_and_type("array", array)
        form = Form.checked(array.shape, dtype, channels_last, aligned)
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
            tensor = self._pool.for_result(form)
            tensor.lod, tensor.scale = lod, scale
            return tensor
        # Only aligned tensors have padding. Writing zeros clears it.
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
        array = contiguous(buffer)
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
        start = integer("address", address)
        form = _shared_form(shape, dtype, channels_last, aligned)
        return self._make(form, lod, scale, lambda size: self._pool.map(start, size))

    def run(self, op: Op) -> Any:
        """Run an operator of ``driver.operators``, or one of your own, and wait for its result."""
        outputs = self._caller.call(op)
        return outputs if op.many else outputs[0]

    def load(
        self,
        executable: Executable | str | os.PathLike[str],
        *,
        host: Host | None = None,
        tensors: Mapping[str, Tensor] | None = None,
    ) -> LoadedExecutable:
        """Allocate an executable's buffers, and write its descriptors and constants.

        ``host`` runs a model's other parts. ``tensors`` are your own to use as inputs or outputs.
        """
        if isinstance(executable, str | os.PathLike):
            executable = Executable.load(executable)
        if not isinstance(executable, Executable):
            raise TypeError(
                f"executable must be a path or come from trace(), not {show(executable)}"
            )
        self._runner.require_open()
        return LoadedExecutable(executable, self._pool, host, {} if tensors is None else tensors)

    def _make(
        self, form: Form, lod: LodLike | None, scale: Any, obtain: Callable[[int], Memory]
    ) -> Tensor:
        self._runner.require_open()
        tensor = Tensor(self._runner, form, obtain(form.nbytes) if form.nbytes else None)
        tensor.lod, tensor.scale = lod, scale
        return tensor


def check_timeout(seconds: object) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, Real):
        raise TypeError(f"timeout must be a number of seconds, not {show(seconds)}")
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
