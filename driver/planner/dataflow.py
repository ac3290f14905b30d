"""A whole computation, as a traced function or a model states it, and its compilation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ...abi import EngineParameters
from ...golden.rules.arguments import Array
from ..operators import Form, Operand, Operation, Result, Space
from ..operators.nodes import Node
from .contents import Constant, EngineRun, HostPart, Slot
from .executable import Executable
from .fusion import Boundary, NamedNode, Pass, fuse
from .layout import BufferLayout
from .linker import Linker, PlannedNode
from .plans import Planner

Named = Mapping[str, Operand | None]
"""Whole tensors by name. None stands for a value that only a host can hold."""


class _HostCall(NamedTuple):
    onnx: bytes
    inputs: Named
    outputs: Named


class Dataflow:
    """Collects operations in their order. Each call of :meth:`host` ends a stage of the engine's.

    An ``origin`` is whatever the caller knows an operation by; errors show it as text.
    """

    def __init__(self, engine: EngineParameters) -> None:
        self.engine = engine
        self.inputs: dict[str, Operand | None] = {}
        self.outputs: dict[str, Operand | None] = {}
        self.constants: dict[Space, bytes] = {}
        self.work: list[NamedNode] = []
        self.host_calls: list[_HostCall] = []
        self.pinned: dict[Space, None] = {}
        """The spaces of inputs, constants and outputs, as an ordered set."""
        self.rewritten: set[Space] = set()
        """The spaces that a node writes after they have been read or written."""
        self._touched: set[Space] = set()
        self._equal_constants: dict[bytes, Space] = {}

    def input(self, name: str, form: Form | None) -> Operand | None:
        operand = None if form is None else Operand.of(form)
        self.inputs[name] = operand
        if operand is not None:
            self.pinned[operand.view.space] = None
        return operand

    def constant(self, array: Array, form: Form) -> Operand:
        """Return a tensor that holds ``array``. It is stored once, and only if it is read."""
        content = form.stored(array)
        space = self._equal_constants.setdefault(content, Space(len(content)))
        self.constants[space] = content
        self.pinned[space] = None
        return Operand.of(form, space)

    def apply(self, origin: Hashable, operation: Operation) -> list[Operand]:
        """Add an operation, and return its results."""
        outputs = [
            replace(Operand.of(result.form), lod=result.lod, scale=result.scale)
            for result in operation.results
        ]
        self.add(origin, operation.nodes(outputs))
        return outputs

    def add(self, origin: Hashable, nodes: Iterable[Node]) -> None:
        """Add nodes, which may write any space but an input's or a constant's."""
        for node in nodes:
            if written := {view.space for view in node.targets}:
                self._touched.update(view.space for view in node.sources)
                self.rewritten |= written & self._touched
                self._touched |= written
                self.work.append(NamedNode(origin, node, stage=len(self.host_calls)))

    def stored(self, origin: Hashable, x: Operand, form: Form) -> Operand:
        """Return the elements of ``x`` as a whole tensor of ``form``, by a copy if need be."""
        if _is_stored_as(x, form):
            return replace(x, view=form.view(x.view.space), form=form)
        return self._copy(origin, x, form)

    def host(self, onnx: bytes, inputs: Named, outputs: Mapping[str, Form | None]) -> Named:
        """Add a part for the host, whose ``inputs`` come from :meth:`stored`."""
        made = {name: None if form is None else Operand.of(form) for name, form in outputs.items()}
        self.host_calls.append(_HostCall(onnx, inputs, made))
        return made

    def output(self, name: str, x: Operand | None, origin: Hashable = None) -> None:
        """Name a result from :meth:`stored`. An input, a constant or another output is copied."""
        if x is not None:
            assert x.form is not None
            if x.view.space in self.pinned:
                x = self._copy(origin or name, x, x.form)
            self.pinned[x.view.space] = None
        self.outputs[name] = x

    def _copy(self, origin: Hashable, x: Operand, form: Form) -> Operand:
        [copy] = self.apply(origin, Operation([Result(form, x.lod, x.scale, x.view)]))
        return copy


class Compilation:
    """A dataflow fused into ``passes``, with its memory laid out, and linked as ``executable``.

    ``finished`` are the origins whose results are in memory, and so were not fused away.
    """

    def __init__(self, flow: Dataflow, planner: Planner | None = None) -> None:
        self._flow = flow
        host_inputs = (space for call in flow.host_calls for space in _spaces(call.inputs))
        required = {*_spaces(flow.outputs), *host_inputs}
        boundary = Boundary(required, flow.rewritten, flow.pinned)
        self.passes, nesting, self.finished = fuse(
            flow.work, boundary, planner or Planner(flow.engine)
        )

        self._stages: list[list[Pass]] = [[] for _ in range(len(flow.host_calls) + 1)]
        for each in self.passes:
            self._stages[each.level.stage].append(each)
        uses = list(self._uses())
        used = {space for spaces in uses for space in spaces}
        pinned = [space for space in flow.pinned if space in used or space not in flow.constants]
        self._layout = BufferLayout(pinned, uses, nesting)
        self.executable = self._link(self._stages, flow.host_calls)

    def each_pass_alone(self) -> Executable:
        """Return an executable with a run for each of ``passes``, and no host, to count cycles."""
        return replace(self._link([[each] for each in self.passes], []), inputs=(), outputs=())

    def _uses(self) -> Iterator[list[Space]]:
        """Yield the spaces of each level and of each host part.

        Passes of one level share no buffer, so the engine need not wait between them.
        """
        for number, passes in enumerate(self._stages):
            for _, together in groupby(passes, lambda each: each.level):
                nodes = [each.node for each in together]
                yield [view.space for node in nodes for view in node.sources + node.targets]
            if number < len(self._flow.host_calls):
                call = self._flow.host_calls[number]
                yield _spaces(call.inputs) + _spaces(call.outputs)

    def _link(self, runs: Sequence[list[Pass]], host_calls: Sequence[_HostCall]) -> Executable:
        flow, places = self._flow, self._layout.places
        linker = Linker(flow.engine, self._layout.sizes, places)
        stages: list[EngineRun | HostPart] = []
        for number, passes in enumerate(runs):
            if passes:
                work = (PlannedNode(each.name, each.node, each.plan) for each in passes)
                stages.append(linker.run(work))
            if number < len(host_calls):
                onnx, inputs, outputs = host_calls[number]
                stages.append(HostPart(onnx, self._slots(inputs), self._slots(outputs)))
        constants = tuple(
            Constant(places[space].buffer, content)
            for space, content in flow.constants.items()
            if space in places
        )
        inputs_and_outputs = self._slots(flow.inputs), self._slots(flow.outputs)
        return Executable(
            linker.requirements, linker.buffers, tuple(stages), *inputs_and_outputs, constants
        )

    def _slots(self, named: Named) -> tuple[Slot, ...]:
        slots = []
        for name, x in named.items():
            if x is None:
                slots.append(Slot(name, None))
                continue
            buffer, offset = self._layout.places.get(x.view.space, (None, 0))
            slots.append(Slot(name, x.form, buffer, offset, x.lod.levels, x.scale))
        return tuple(slots)


def _is_stored_as(x: Operand, form: Form) -> bool:
    """Return whether the space of ``x`` already holds just what a tensor of ``form`` would."""
    view = x.view.reshaped(form.shape)
    if view is None or view.offset or view.space.nbytes != form.nbytes:
        return False
    if form.padding and x.form != form:  # The padding may not be zero.
        return False
    axes = zip(view.shape, view.strides, form.strides)
    return all(extent == 1 or stride == wanted for extent, stride, wanted in axes)


def _spaces(named: Named) -> list[Space]:
    return [x.view.space for x in named.values() if x is not None]
