"""Everything about running a model that needs no device."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import onnx

from ..abi import EngineParameters
from ..driver.operators import Form, Operand, Space
from ..driver.planner import Compilation, Dataflow, Executable, Planner
from ..driver.tracing import EngineLike, planning_engine
from ..golden.rules.arguments import Integers, integer, show
from .files import ModelSource
from .graph import Graph, OnnxNode, Value
from .groups import Group, in_order, inputs_of
from .layers import LayerReport
from .operators import VIEWS
from .placement import Placement, is_host_stage
from .translator import Translator

DEFAULT_MIN_BYTES = 32 << 10
"""About what numpy transposes on a Cortex-A9 in the 53,000 instructions that a dispatch takes."""


class _HostStage(NamedTuple):
    """Nodes for the host, with the values that they read from and write for other stages."""

    nodes: list[OnnxNode]
    inputs: list[Value]
    outputs: list[Value]


class CompiledModel:
    """A model's ``executable``, and a report on each of its ``layers``.

    An output may be a constant, or only a reshape of an input or of another output. A
    ``standalone`` executable computes such outputs too. Otherwise they are left out, and
    ``aliases`` maps the name of each to the value from which a Session copies it.
    """

    def __init__(
        self,
        model: ModelSource,
        engine: EngineParameters,
        *,
        input_shapes: Mapping[str, Integers] | None = None,
        channels_last: bool = False,
        min_bytes: int | None = None,
        on_host: Iterable[str] = (),
        standalone: bool = False,
    ) -> None:
        if not isinstance(channels_last, bool):
            raise TypeError(f"channels_last must be True or False, not {show(channels_last)}")
        if not isinstance(input_shapes, Mapping | None):
            raise TypeError(f"input_shapes must map names to shapes, not {show(input_shapes)}")
        min_bytes = DEFAULT_MIN_BYTES if min_bytes is None else integer("min_bytes", min_bytes)
        if min_bytes < 0:
            raise ValueError(f"min_bytes must be at least 0, not {min_bytes}")
        host_names = _host_names(on_host)
        self.graph = graph = Graph(model, input_shapes or {}, host_names)
        _require_known(host_names, graph)
        planner = Planner(engine)
        placement = Placement(graph, planner, min_bytes, host_names)
        host_stages = _host_stages(graph, placement.stages)
        self.host_nodes = [node for stage in host_stages.values() for node in stage.nodes]

        user_values = [*graph.inputs.values(), *(y for _, y in graph.outputs)]
        host_values = [x for stage in host_stages.values() for x in (*stage.inputs, *stage.outputs)]
        self._forms = _forms(user_values, channels_last=False) | _forms(host_values, channels_last)
        self._flow = flow = Dataflow(engine)
        self._translator = Translator(
            flow, self._forms, _best_as_nhwc(graph) if channels_last else ()
        )
        for name, x in graph.inputs.items():
            self._set_operand(x, flow.input(name, self._forms.get(x)))
        for number, groups in enumerate(placement.stages):
            if number in host_stages:
                self._add_host_part(host_stages[number])
            else:
                for group in groups:
                    self._translator.add(group.nodes)
        self.aliases: dict[str, Value] = {}
        self._add_outputs(standalone)

        self.compilation = Compilation(flow, planner)
        self.executable = self.compilation.executable
        self.report = LayerReport(graph, placement, self._translator.non_views, self.compilation)
        self.layers = self.report.layers()

    @property
    def bytes_written(self) -> int:
        return sum(each.shares.total() for each in self.compilation.passes)

    def _set_operand(self, x: Value, operand: Operand | None) -> None:
        """Record where ``x`` lies. A value that only the host can hold has no operand."""
        if operand is not None:
            self._translator.operands[x] = operand

    def _add_host_part(self, stage: _HostStage) -> None:
        content = self.graph.extract(*stage).SerializeToString()
        inputs = {x.name: self._translator.operands.get(x) for x in stage.inputs}
        output_forms = {y.name: self._forms.get(y) for y in stage.outputs}
        outputs = self._flow.host(content, inputs, output_forms)
        for y in stage.outputs:
            self._set_operand(y, outputs[y.name])

    def _add_outputs(self, standalone: bool) -> None:
        operands = self._translator.operands
        # The first input or output that lies in each space. Later ones there are its reshapes.
        owners: dict[Space, Value] = {
            operands[x].view.space: x for x in self.graph.inputs.values() if x in operands
        }
        for name, y in dict(self.graph.outputs).items():
            if y.is_constant and not standalone:
                self.aliases[name] = y
            elif y.host_only_reason:
                if y.is_constant:
                    content = self.graph.constant_model(name, y).SerializeToString()
                    self._flow.host(content, {}, {name: None})
                self._flow.output(name, None)
            else:
                x = self._translator.operand(y)
                owner = owners.get(x.view.space)
                if owner is not None and not standalone and self._have_one_order(y, owner):
                    self.aliases[name] = owner
                else:
                    owners.setdefault(x.view.space, y)
                    self._flow.output(name, x, y.producer)

    def _have_one_order(self, a: Value, b: Value) -> bool:
        """Return whether two values in the same memory have the same elements in logical order."""
        return a is b or not (self._forms[a].channels_last or self._forms[b].channels_last)


def compile_model(
    model: ModelSource,
    *,
    engine: EngineLike = None,
    input_shapes: Mapping[str, Integers] | None = None,
    channels_last: bool = False,
    min_bytes: int | None = None,
    on_host: Iterable[str] = (),
) -> Executable:
    """Compile a model with no device. ``engine`` is a ``device.parameters`` or a manifest's path.

    The other arguments are a :class:`Session`'s.
    """
    return CompiledModel(
        model,
        planning_engine(engine),
        input_shapes=input_shapes,
        channels_last=channels_last,
        min_bytes=min_bytes,
        on_host=on_host,
        standalone=True,
    ).executable


def _host_names(on_host: Iterable[str]) -> set[str]:
    names = list(on_host) if isinstance(on_host, Iterable) else [on_host]
    if isinstance(on_host, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"on_host must be a list of names, not {show(on_host)}")
    return set(names)


def _require_known(names: Collection[str], graph: Graph) -> None:
    """Refuse a misspelt name. An operator need not be in the model."""
    known = {word for listed in graph.listing for word in (listed.name, listed.op_type)}
    for name in sorted(names):
        if name not in known and not onnx.defs.has(name) and not name.startswith("QLinear"):
            raise ValueError(f"on_host has {name!r}, which is no node of the model and no operator")


def _forms(values: Iterable[Value], channels_last: bool) -> dict[Value, Form]:
    return {
        x: Form(x.shape, x.dtype, channels_last and len(x.shape) == 4)
        for x in values
        if not x.host_only_reason
    }


def _best_as_nhwc(graph: Graph) -> set[Value]:
    """Return the rank-4 results that no view touches. Reshaping an NHWC tensor takes a copy."""
    views = [node for node in graph.nodes if node.operator in VIEWS]
    reshaped = {x for node in views for x in (*node.reads, *node.outputs)}
    return {y for node in graph.nodes for y in node.outputs if len(y.shape) == 4} - reshaped


def _host_stages(graph: Graph, stages: Sequence[list[Group]]) -> dict[int, _HostStage]:
    """Return the host's stages by their numbers."""
    hosts = {}
    read_later = {y for _, y in graph.outputs}
    for number, groups in reversed(list(enumerate(stages))):
        if is_host_stage(number):
            nodes = in_order(node for group in groups for node in group.nodes)
            outputs = [y for group in groups for y in group.outputs if y in read_later]
            hosts[number] = _HostStage(nodes, inputs_of(nodes), outputs)
        read_later.update(x for group in groups for x in group.inputs)
    return hosts
