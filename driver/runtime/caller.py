"""Run one operator at once, with the plan of an earlier call like it if there is one."""

from __future__ import annotations

import pickle
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...golden.rules.arguments import Array
from ...golden.rules.scales import Scale
from ..operators import Form, Op, Operation, Result, Space
from ..operators.labels import FrozenLod
from ..operators.tensors import call_inputs, provide_outputs, set_labels
from ..planner.linker import compile_in_place
from .binding import InPlaceRun, bind_in_place
from .job import Job
from .pool import Pool
from .tensor import Tensor

MAX_CALLS = 256
MAX_BYTES = 32 << 20
"""The cache's limits: in calls, and roughly in the bytes of their arguments and descriptors."""

_MAX_ARGUMENT_ITEMS = 1 << 20
"""Comparing a longer argument would take more memory than planning it anew."""

_BYTES_PER_OBJECT = 40
"""Roughly what a small Python object and the pointer to it take."""


class _Key(NamedTuple):
    """All that a plan depends on. ``tensors`` also says which of them share their memory."""

    op: type[Op]
    arguments: bytes
    tensors: tuple[Hashable, ...]
    lods: tuple[FrozenLod, ...]


@dataclass(eq=False)
class _CachedCall:
    """A call's plans, and its results for operands with these ``scales``."""

    scales: list[Scale | None]
    results: Sequence[Result]
    runs: dict[bool, InPlaceRun] = field(default_factory=dict)
    """By whether the run may use scratch memory."""
    nbytes: int = 0
    """Its share of the cache."""


class Caller:
    """Keeps the plans of the latest calls. It holds no tensor and no device memory."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._runner = pool, pool.runner
        self._cache: OrderedDict[_Key, _CachedCall] = OrderedDict()

    def call(self, op: Op) -> list[Tensor]:
        """Run ``op``, wait, and return its outputs."""
        uploads: list[tuple[Tensor, Array]] = []

        def place(form: Form, array: Array) -> Tensor:
            tensor = self._pool.for_host(form)
            uploads.append((tensor, array))
            return tensor

        with self._runner.lock:
            self._runner.require_open()
            inputs = call_inputs(op, self._pool, place)
            outputs, results, job = self._prepare(op, inputs)
            for tensor, array in uploads:
                tensor.write(array)
            self._runner.run(job, wait=True)
            for output, result in zip(outputs, results):
                set_labels(output, result)
            return outputs

    def _prepare(
        self, op: Op, inputs: dict[str, Tensor]
    ) -> tuple[list[Tensor], Sequence[Result], Job]:
        """Return the outputs, their descriptions and the job, planning it unless it is cached."""
        key = _key(op, inputs)
        scales = [x.scale for x in inputs.values()]
        operation = None
        if key is not None and (cached := self._cache.get(key)):
            call = cached
            self._cache.move_to_end(key)
            if call.scales != scales:  # They change the results' labels, but not the plan.
                call.results, call.scales = self._describe(op, inputs).results, scales
        else:
            operation = self._describe(op, inputs)
            call = _CachedCall(scales, operation.results)
        outputs = provide_outputs(op, inputs, call.results, self._pool)
        # Each once, in order of first use.
        memories = list({x._memory: None for x in (*inputs.values(), *outputs) if x._memory})

        def compiled(scratch: bool) -> InPlaceRun:
            if scratch not in call.runs:
                described = operation or self._describe(op, inputs)
                nodes = described.nodes([y._target() for y in outputs])
                named = [(op.name, node) for node in nodes]
                spaces = [memory.space for memory in memories]
                executable = compile_in_place(
                    named, spaces, self._runner.parameters, scratch=scratch
                )
                call.runs[scratch] = InPlaceRun(executable)
                if key is not None:
                    self._remember(key, call)
            return call.runs[scratch]

        return outputs, call.results, bind_in_place(self._pool, memories, compiled)

    def _describe(self, op: Op, inputs: dict[str, Tensor]) -> Operation:
        operands = (x._operand(op.aliases.get(name, name)) for name, x in inputs.items())
        return op.describe_for(self._runner.parameters, *operands)

    def _remember(self, key: _Key, call: _CachedCall) -> None:
        call.nbytes = _estimated_bytes(key, call)
        self._cache[key] = call
        total = sum(each.nbytes for each in self._cache.values())
        while len(self._cache) > MAX_CALLS or total > MAX_BYTES:
            _, oldest = self._cache.popitem(last=False)
            total -= oldest.nbytes


def _key(op: Op, inputs: dict[str, Tensor]) -> _Key | None:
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
    except Exception:  # An object that cannot be pickled may raise any error.
        return None

    tensors: list[Hashable] = []
    space_numbers: dict[Space, int] = {}  # In order of first use, so that addresses do not matter.
    for tensor in (*inputs.values(), *op.given_outputs()):
        if tensor is None:
            tensors.append(None)
        elif isinstance(tensor, Tensor):
            number = space_numbers.setdefault(tensor._view.space, len(space_numbers))
            tensors.append((number, tensor._geometry))
        else:
            return None
    lods = [x._frozen(op.aliases.get(name, name), x._lod.value) for name, x in inputs.items()]
    return _Key(type(op), pickled, tuple(tensors), tuple(lods))


def _estimated_bytes(key: _Key, call: _CachedCall) -> int:
    lods = [*key.lods, *(result.lod for result in call.results)]
    offsets = sum(len(level) for lod in lods for level in lod.levels)
    images = sum(len(run.image) for each in call.runs.values() for run in each.executable.runs)
    # Images count twice, because their names and relocations take about as much again.
    return len(key.arguments) + _BYTES_PER_OBJECT * (offsets + len(key.tensors)) + 2 * images
