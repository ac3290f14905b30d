"""Run one operator at once, with the plan of an earlier call like it if there is one."""

from __future__ import annotations

import pickle
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ...golden.rules.arguments import Array
from ...golden.rules.scales import Scale
from ..operators import Form, Op, Operand, Result, Space
from ..operators.labels import FrozenLod
from ..operators.tensors import call_inputs, provide_outputs, set_labels
from ..planner.linker import compile_in_place
from .binding import InPlaceRun, bind_in_place
from .pool import Pool
from .tensor import Tensor

MAX_CALLS = 256
MAX_BYTES = 32 << 20
"""The cache holds so many calls, and about so many bytes of their arguments and descriptors."""

_MAX_ARGUMENT_ITEMS = 1 << 20
"""Comparing a longer argument would take more memory than planning it anew."""


_BYTES_PER_OBJECT = 40


class _Key(NamedTuple):
    """All that a plan depends on. ``tensors`` also says which of them share their memory."""

    op: type[Op]
    arguments: bytes
    tensors: tuple[Hashable, ...]
    lods: tuple[FrozenLod, ...]


class _KnownCall(NamedTuple):
    """The results for operands with these ``scales``, and the runs with and without scratch."""

    scales: list[Scale | None]
    results: Sequence[Result]
    runs: dict[bool, InPlaceRun]


class Caller:
    """Keeps the plans of the latest calls. It holds no tensor and no device memory."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._runner = pool, pool.runner
        self._known: OrderedDict[_Key, _KnownCall] = OrderedDict()
        self._nbytes = 0

    def call(self, op: Op) -> list[Tensor]:
        """Run ``op``, wait, and return its outputs."""
        uploads: list[tuple[Tensor, Array]] = []

        def place(form: Form, array: Array) -> Tensor:
            uploads.append((self._pool.for_host(form), array))
            return uploads[-1][0]

        with self._runner.lock:
            self._runner.require_open()
            engine = self._runner.parameters
            inputs = call_inputs(op, self._pool, place)
            operands = [x._operand(name) for name, x in inputs.items()]
            scales = [x.scale for x in operands]
            key = _key(op, list(inputs.values()), operands)
            known = self._known.get(key) if key else None

            operation = None
            if known is None or known.scales != scales:
                operation = op.describe_for(engine, *operands)
                known = _KnownCall(scales, operation.results, known.runs if known else {})
            outputs = provide_outputs(op, inputs, known.results, self._pool)
            memories = list({x._memory: None for x in (*inputs.values(), *outputs) if x._memory})
            runs = dict(known.runs)

            def compiled(scratch: bool) -> InPlaceRun:
                if scratch not in runs:
                    described = operation or op.describe_for(engine, *operands)
                    nodes = [(op.name, n) for n in described.nodes([y._target() for y in outputs])]
                    spaces = [memory.space for memory in memories]
                    runs[scratch] = InPlaceRun(
                        compile_in_place(nodes, spaces, engine, scratch=scratch)
                    )
                return runs[scratch]

            job = bind_in_place(self._pool, memories, compiled)
            if key and (operation or runs != known.runs):
                self._remember(key, known._replace(runs=runs))
            elif key:
                self._known.move_to_end(key)
            for tensor, array in uploads:
                tensor.write(array)
            self._runner.run(job, wait=True)
            for output, result in zip(outputs, known.results):
                set_labels(output, result)
            return outputs

    def _remember(self, key: _Key, call: _KnownCall) -> None:
        if key in self._known:
            self._nbytes -= _weight(key, self._known.pop(key))
        self._known[key] = call
        self._nbytes += _weight(key, call)
        while len(self._known) > MAX_CALLS or self._nbytes > MAX_BYTES:
            self._nbytes -= _weight(*self._known.popitem(last=False))


def _key(op: Op, inputs: list[Tensor], operands: list[Operand]) -> _Key | None:
    """Return None if the call cannot be told from others, as when a tensor is an argument."""
    arguments = op.arguments()
    for value in arguments.values():
        if isinstance(value, list | tuple) and len(value) > _MAX_ARGUMENT_ITEMS:
            return None
        if isinstance(value, np.ndarray) and value.size > _MAX_ARGUMENT_ITEMS:
            return None
    try:
        # Unlike ==, this tells -0.0 from 0.0 and 1 from True, and copies what may be edited.
        pickled = pickle.dumps(arguments)
    except (pickle.PicklingError, TypeError, AttributeError):
        return None

    tensors: list[Hashable] = []
    numbers: dict[Space, int] = {}
    for tensor in inputs + op.given_outputs():
        if tensor is None:
            tensors.append(None)
        elif isinstance(tensor, Tensor):
            number = numbers.setdefault(tensor._view.space, len(numbers))
            tensors.append((number, tensor._geometry))
        else:
            return None
    return _Key(type(op), pickled, tuple(tensors), tuple([x.lod for x in operands]))


def _weight(key: _Key, call: _KnownCall) -> int:
    lods = [*key.lods, *(result.lod for result in call.results)]
    offsets = sum(len(level) for lod in lods for level in lod.levels)
    images = sum(len(run.image) for each in call.runs.values() for run in each.executable.runs)
    # A descriptor's share of the names and the relocations is about its own size.
    return len(key.arguments) + _BYTES_PER_OBJECT * (offsets + len(key.tensors)) + 2 * images
