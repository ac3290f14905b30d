"""A folded model: nodes on values whose shapes are known wherever they can be."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx_ir as ir

from ..abi import MAX_TENSOR_BYTES
from ..driver.text import printable
from ..golden.rules.arguments import Array, Integers, Shape, element_type
from . import files, submodels
from .folding import Folding, inline_functions
from .sizes import NodeReport


class Value:
    """An edge of the graph. ``shape`` and ``dtype`` are valid unless ``host_only_reason``."""

    def __init__(self, origin: ir.Value) -> None:
        self.origin, self.name = origin, str(origin.name)
        self.is_constant = origin.const_value is not None
        self.producer: OnnxNode | None = None
        self.shape: Shape = ()
        self.dtype: np.dtype[Any] = np.dtype(object)
        self.host_only_reason = self._read_shape_and_dtype()
        """Why it cannot lie in device memory, if so. Hosts keep such values in ``Part.loose``."""

    def _read_shape_and_dtype(self) -> str | None:
        """Set ``shape`` and ``dtype``, or return why the engine cannot hold the value."""
        kind, shape = self.origin.type, submodels.static_shape(self.origin)
        if kind is not None and not isinstance(kind, ir.TensorType):
            return "a value is not a tensor"
        if kind is None or shape is None:
            return "a shape is known only at run time"
        self.shape = shape
        try:
            self.dtype = element_type("dtype", kind.dtype.numpy())
        except TypeError:
            return f"the engine has no type {kind.dtype.name.lower()}"
        if max((self.nbytes, *self.shape)) > MAX_TENSOR_BYTES:
            return f"a tensor is past the limit of {MAX_TENSOR_BYTES:,} bytes"
        return None

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def array(self) -> Array:
        """Return a constant's elements."""
        assert self.origin.const_value is not None
        return submodels.elements(self.origin.const_value)


@dataclass(eq=False, repr=False)
class OnnxNode:
    """A node that is left after folding. ``reads`` includes what its subgraphs read."""

    model: ir.Model
    origin: ir.Node
    name: str
    number: int
    """Its place in an order in which the nodes can run."""
    inputs: tuple[Value | None, ...]
    reads: tuple[Value, ...]
    outputs: tuple[Value, ...]
    report: NodeReport
    encode: Callable[[Array], Array] = np.asarray
    """Applied to a fill value. For a move of quantised bytes, it quantises the value."""

    def __str__(self) -> str:
        return f"{printable(self.origin.op_type)} node {self.name!r}"

    @property
    def operator(self) -> str:
        return submodels.operator(self.origin)

    @property
    def shape(self) -> Shape:
        """That of the first result."""
        return self.outputs[0].shape

    def argument(self, name: str, default: Any = None, *, index: int | None = None) -> Any:
        """Return the attribute ``name`` or, as later opsets have it, the input at ``index``."""
        if name in self.origin.attributes:
            return self.origin.attributes[name].value
        value = self.inputs[index] if index is not None and index < len(self.inputs) else None
        return default if value is None or not prod(value.shape) else value.array()

    def fill(self, name: str, *, index: int | None = None) -> Array:
        """Return an argument, by default 0, as one element of the result."""
        value = np.ravel(self.argument(name, 0, index=index))[:1].astype(self.outputs[0].dtype)
        return self.encode(value).reshape(())


class ListedNode(NamedTuple):
    """A node of the file. Without a ``node``, folding has made it a constant or a view."""

    name: str
    op_type: str
    node: OnnxNode | None
    is_constant: bool


class Graph:
    """Loads and folds a model. ``nodes`` come after those that they read from."""

    def __init__(
        self,
        source: files.ModelSource,
        input_shapes: Mapping[str, Integers],
        on_host: Collection[str] = (),
    ) -> None:
        self._model = model = files.load(source)
        self.defaults = files.separate_weights(model, input_shapes)
        """What the inputs that need not be fed hold."""
        files.fix_input_shapes(model, input_shapes)
        inline_functions(model, on_host)
        input_names = [str(x.name) for x in model.graph.inputs]
        output_names = [str(y.name) for y in model.graph.outputs]
        names = {node: submodels.label(node) for node in model.graph}
        folding = Folding(model)
        names |= {node: submodels.label(node) for node in folding.from_branches}

        self._values: dict[ir.Value, Value] = {}
        self._weight_nodes = {node.outputs[0]: node for node in folding.weight_nodes}
        self.inputs = dict(zip(input_names, map(self._value, model.graph.inputs)))
        self.outputs = list(zip(output_names, map(self._value, model.graph.outputs)))
        nodes = {
            node: self._node(node, names.get(node) or submodels.label(node), number, report)
            for number, (node, report) in enumerate(folding.remaining.items())
        }
        self.nodes = list(nodes.values())
        self.listing = []
        for node, name in names.items():
            is_view = node in folding.bypassed and not self._value(node.inputs[0]).is_constant
            is_constant = node not in nodes and not is_view
            self.listing.append(ListedNode(name, str(node.op_type), nodes.get(node), is_constant))

    def _value(self, origin: ir.Value | None) -> Value:
        assert origin is not None
        if origin not in self._values:
            self._values[origin] = Value(origin)
        return self._values[origin]

    def _inputs_and_reads(
        self, origin: ir.Node
    ) -> tuple[tuple[Value | None, ...], tuple[Value, ...]]:
        inputs = tuple(None if x is None else self._value(x) for x in origin.inputs)
        return inputs, tuple(map(self._value, submodels.reads(origin)))

    def _node(self, origin: ir.Node, name: str, number: int, report: NodeReport) -> OnnxNode:
        inputs, reads = self._inputs_and_reads(origin)
        outputs = tuple(map(self._value, submodels.results(origin)))
        node = OnnxNode(self._model, origin, name, number, inputs, reads, outputs, report)
        for y in outputs:
            y.producer = node
        return node

    def new_name(self, name: str) -> str:
        """Return ``name``, with as many underscores after it as make it unique."""
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    @cached_property
    def _names(self) -> set[str]:
        nodes = self._model.graph.all_nodes()
        return {str(x.name) for node in nodes for x in (*node.inputs, *node.outputs) if x}

    def insert(self, chain: Sequence[ir.Node], x: Value, readers: Iterable[OnnxNode]) -> None:
        """Put ``chain`` between a node's result ``x`` and its ``readers``.

        The new nodes are taken to be valid. Call :meth:`sort` afterwards.
        """
        assert x.producer is not None
        for origin in chain:
            name, report = submodels.label(origin), NodeReport(has_run=True)
            self.nodes.append(self._node(origin, name, x.producer.number, report))
        for node in readers:
            for index, each in enumerate(node.inputs):
                if each is x:
                    node.origin.replace_input_with(index, chain[-1].outputs[0])
            node.inputs, node.reads = self._inputs_and_reads(node.origin)

    def sort(self) -> None:
        self.nodes.sort(key=lambda node: node.number)
        for number, node in enumerate(self.nodes):
            node.number = number

    def is_quantised_weight(self, value: Value) -> bool:
        return value.origin in self._weight_nodes

    def extract(
        self, nodes: Iterable[OnnxNode], inputs: Iterable[Value], outputs: Collection[Value]
    ) -> onnx.ModelProto:
        """Return ``nodes`` as a model of their own. Quantised weights stay integers."""
        ordered: dict[ir.Node, None] = {}
        weights: dict[ir.Value, None] = {}

        def add(node: ir.Node) -> None:
            for x in submodels.reads(node):
                if x in self._weight_nodes:
                    add(self._weight_nodes[x])
                elif x.const_value is not None:
                    weights[x] = None
            ordered[node] = None

        for node in nodes:
            add(node.origin)
        results = dict.fromkeys(y.origin for y in outputs)
        sources = [x.origin for x in inputs]
        model = submodels.submodel(self._model, list(ordered), sources, results, weights)
        model.graph.value_info.extend(
            ir.serde.serialize_value(y)
            for node in ordered
            for y in submodels.results(node)
            if y not in results and submodels.static_shape(y) is not None
        )
        return model

    def constant_model(self, name: str, constant: Value) -> onnx.ModelProto:
        """Return a model that gives ``constant`` as its output ``name``."""
        assert constant.origin.const_value is not None
        weight = ir.val(f"{name}.value", const_value=constant.origin.const_value)
        node = ir.node("Identity", [weight], outputs=[ir.val(name, type=constant.origin.type)])
        return submodels.submodel(self._model, [node], [], node.outputs, [weight])
