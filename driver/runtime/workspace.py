"""An executable's buffers in a device's memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import prod

import numpy as np

from ...abi import MAX_RANK
from ...golden.rules.arguments import show
from ..memory.block import Memory
from ..operators import Form
from ..operators.tensors import require_apart
from ..planner.contents import Slot
from ..planner.executable import Executable
from .pool import Pool
from .tensor import Tensor


class Workspace:
    """Allocates each buffer that is not one of the user's ``tensors``, and writes the constants."""

    def __init__(self, executable: Executable, pool: Pool, tensors: Mapping[str, Tensor]) -> None:
        self._pool = pool
        _check_tensors(executable, pool, tensors)
        slots = executable.inputs + executable.outputs
        given = {slot.buffer: tensors[slot.name]._memory for slot in slots if slot.name in tensors}
        self.buffers: list[Memory] = [
            given.get(number) or pool.for_engine(nbytes)
            for number, nbytes in enumerate(executable.buffers)
        ]
        for number, content in executable.constants:
            form = Form((len(content),), np.dtype(np.uint8))
            Tensor(pool.runner, form, self.buffers[number]).write(np.frombuffer(content, np.uint8))

        self._io_buffers = {slot.buffer for slot in slots}
        self.inputs = self._given_or_own(executable.inputs, tensors)
        self.outputs = self._given_or_own(executable.outputs, tensors)
        read_only = {slot.buffer for slot in executable.inputs}
        read_only |= {number for number, _ in executable.constants}
        self._rewritten = [
            memory for number, memory in enumerate(self.buffers) if number not in read_only
        ]

    def tensors(self, slots: Iterable[Slot]) -> dict[str, Tensor]:
        """Return by name those of ``slots`` that lie in device memory."""
        return {slot.name: self._tensor(slot, slot.form) for slot in slots if slot.form}

    def forget_failures(self) -> None:
        """Note that a new run is to write again whatever a failed one has left undefined."""
        failed_writes = self._pool.runner.failed_writes
        if failed_writes.by_failure:
            for memory in self._rewritten:
                failed_writes.mark_rewritten((memory.start, memory.end))

    def _given_or_own(
        self, slots: Iterable[Slot], given: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        return {name: given.get(name, own) for name, own in self.tensors(slots).items()}

    def _tensor(self, slot: Slot, form: Form) -> Tensor:
        memory = None if slot.buffer is None else self.buffers[slot.buffer]
        if memory is not None and slot.buffer not in self._io_buffers:
            # Only the model's inputs and outputs are sure to have a whole buffer each.
            memory = self._pool.map(memory.start + slot.offset, form.nbytes)
        tensor = Tensor(self._pool.runner, _tensor_form(form), memory)
        tensor.lod = slot.lod
        return tensor


def _tensor_form(form: Form) -> Form:
    """Flatten a model's value if its rank is one that a tensor cannot have."""
    return form if 1 <= len(form.shape) <= MAX_RANK else Form((prod(form.shape),), form.dtype)


def _check_tensors(executable: Executable, pool: Pool, tensors: Mapping[str, Tensor]) -> None:
    if not isinstance(tensors, Mapping):
        raise TypeError(f"tensors must map names to tensors, not {show(tensors)}")
    inputs, outputs = (
        {slot.name: _tensor_form(slot.form) for slot in side if slot.form}
        for side in (executable.inputs, executable.outputs)
    )
    read: dict[str, Tensor] = {}
    written: dict[str, Tensor] = {}
    for name, value in tensors.items():
        title = f"tensors[{name!r}]"
        if name in inputs and name in outputs:
            raise ValueError(f"{title} is ambiguous: an input and an output have that name")
        if (form := inputs.get(name) or outputs.get(name)) is None:
            raise ValueError(f"there is no tensor {name!r}; there are {show([*inputs, *outputs])}")
        tensor = pool.owned(title, value)
        if tensor._is_view:
            raise ValueError(f"{title} is a view, but must be a whole tensor")
        if tensor._form != form:
            raise ValueError(f"{title} is {tensor._form}, but was compiled as {form}")
        if name in outputs:
            tensor._require_writable(title)
            written[title] = tensor
        else:
            read[title] = tensor
    require_apart(read, written)
