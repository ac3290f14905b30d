"""Where a device's memory comes from: new, wrapped or named by its address."""

from __future__ import annotations

import gc
import weakref
from bisect import bisect_left, bisect_right

import numpy as np
import numpy.typing as npt

from ...abi.parameters import REGION_BYTES
from ...golden.rules.arguments import show
from ..errors import DeviceError, OutOfDeviceMemory
from ..memory.block import Memory
from ..memory.stagger import Stagger
from ..operators.form import Form
from ..operators.tensors import TensorOwner
from .runner import Runner
from .tensor import Tensor


class Pool(TensorOwner[Tensor]):
    """Hands out only memory that the engine can address."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._stagger = Stagger(runner.backend, runner.parameters)
        self._owned: weakref.WeakValueDictionary[int, Memory] = weakref.WeakValueDictionary()
        """Live allocations by address, for finding those that borrowed memory lies in."""
        self._starts: list[int] = []
        """The keys of ``_owned``, sorted. Those of freed memory are removed lazily."""

    def owned(self, name: str, value: object) -> Tensor:
        if not isinstance(value, Tensor):
            message = f"{name} must be a tensor from device.tensor(), not {show(value)}"
            if value is None:
                message += "; if it is another PE's output, call that PE's init() first"
            raise TypeError(message)
        if value._runner is not self.runner:
            raise ValueError(f"{name}, {value!r}, belongs to another device")
        return value

    def for_result(self, form: Form) -> Tensor:
        self.runner.require_open()
        return Tensor(self.runner, form, self.for_engine(form.nbytes) if form.nbytes else None)

    def for_host(self, form: Form) -> Tensor:
        """Return a new tensor, which the host must write before any run touches it."""
        self.runner.require_open()
        return Tensor(self.runner, form, self.allocate(form.nbytes) if form.nbytes else None)

    def for_engine(self, nbytes: int) -> Memory:
        """Return new memory that the engine, or another accelerator, may write at once."""
        with self.runner.lock:
            memory = self.allocate(nbytes)
            memory.buffer.prepare()
            return memory

    def allocate(self, nbytes: int) -> Memory:
        """Return new memory, which the caller must flush or prepare before a run touches it."""
        with self.runner.lock:
            memory = self.allocate_untracked(nbytes)
            start, end, starts = memory.start, memory.end, self._starts
            # Any keys inside the new block are those of freed memory.
            starts[bisect_left(starts, start) : bisect_left(starts, end)] = [start]
            self._owned[start] = memory
            self.runner.failed_writes.mark_rewritten((start, end))
            return memory

    def allocate_untracked(self, nbytes: int) -> Memory:
        """Return new memory that is not entered in ``_owned``, as suits descriptors.

        The caller holds the runner's lock.
        """
        self.runner.require_open()
        memory = self._allocate(nbytes)
        # Holding on to a block that crosses a boundary keeps the next one off it.
        crossing = []
        while _crosses_region(memory.start, nbytes):
            crossing.append(memory)
            memory = self._allocate(nbytes)
        if problem := self._out_of_reach(memory.start, nbytes):
            raise DeviceError(
                f"the allocator gave {problem}; use an engine with a wider address_width, "
                "or reserve memory at a lower address"
            )
        return memory

    def wrap(self, buffer: object, array: npt.NDArray[np.generic], nbytes: int) -> Memory:
        """Borrow the first ``nbytes`` of ``buffer``, of which ``array`` is a view."""
        with self.runner.lock:
            self.runner.require_open()
            memory = Memory(self.runner.backend.wrap(buffer), nbytes)
            self._require_reach(memory.start, nbytes)
            memory.wrapped = array
            return self._borrow(memory)

    def map(self, address: int, nbytes: int) -> Memory:
        """Borrow ``nbytes`` at a bus address."""
        with self.runner.lock:
            self.runner.require_open()
            self._require_reach(address, nbytes)
            return self._borrow(Memory(self.runner.backend.map(address, nbytes), nbytes))

    def _allocate(self, nbytes: int) -> Memory:
        try:
            return Memory(self._stagger.allocate(nbytes), nbytes)
        except OutOfDeviceMemory:
            pass
        # Dropped tensors may still be held by a run or by a reference cycle.
        self.runner.finish()
        gc.collect()
        return Memory(self._stagger.allocate(nbytes), nbytes)

    def _borrow(self, memory: Memory) -> Memory:
        """Mark ``memory`` as borrowed, and find the device's own allocations that it overlaps."""
        memory.borrowed = True
        # Those can only be the last that starts at or before it, and any that start inside it.
        first = max(bisect_right(self._starts, memory.start) - 1, 0)
        nearby = slice(first, bisect_left(self._starts, memory.end))
        alive = [each for each in map(self._owned.get, self._starts[nearby]) if each is not None]
        self._starts[nearby] = [each.start for each in alive]
        memory.enclosing = tuple(each for each in alive if memory.start < each.end)
        return memory

    def _require_reach(self, address: int, nbytes: int) -> None:
        if problem := self._out_of_reach(address, nbytes):
            raise ValueError(f"the engine cannot reach {problem}")

    def _out_of_reach(self, address: int, nbytes: int) -> str | None:
        width = self.runner.parameters.address_width
        if address < 0 or address + nbytes > 1 << width:
            limit = f"the engine's {width}-bit addresses"
            return f"{nbytes:,} bytes at {address:#x}, beyond the limit of {limit}"
        if _crosses_region(address, nbytes):
            limit = "no tensor crosses a multiple of 4 GiB"
            return f"{nbytes:,} bytes at {address:#x}: the limit is that {limit}"
        return None


def _crosses_region(address: int, nbytes: int) -> bool:
    return address % REGION_BYTES + nbytes > REGION_BYTES
