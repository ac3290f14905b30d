"""A model's nodes by themselves: what they are called, what they read, and a model of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import onnx
import onnx_ir as ir

from ..driver.text import printable
from ..golden.rules.arguments import Array

_FIRST_IR_WITH_PLAIN_WEIGHTS = 4
"""Before this version of the format, every weight had to be listed as an input too."""

_ALSO_IN_MICROSOFT_DOMAIN = ("QuantizeLinear", "DequantizeLinear")
"""onnxruntime has these in its own domain too, with the same meaning."""


def operator(node: ir.Node) -> str:
    """Return the node's operator, with its domain in front unless it is ONNX's."""
    is_alias = node.domain == "com.microsoft" and node.op_type in _ALSO_IN_MICROSOFT_DOMAIN
    return node.op_type if is_alias or not node.domain else f"{node.domain}.{node.op_type}"


def label(node: ir.Node) -> str:
    """Return the node's name or, if it has none, that of its first result."""
    return str(node.name or next((value.name for value in node.outputs if value.name), ""))


def describe(node: ir.Node) -> str:
    """Name a node in an error."""
    return f"{printable(node.op_type)} node {label(node)!r}"


def reads(node: ir.Node) -> list[ir.Value]:
    """Return once each value that the node reads, also from within its subgraphs."""
    found = [x for x in node.inputs if x is not None]
    for graph in subgraphs(node):
        found += [x for inner in graph for x in reads(inner) if x.graph is not graph]
    return list(dict.fromkeys(found))


def results(node: ir.Node) -> list[ir.Value]:
    return [y for y in node.outputs if y.name]


def subgraphs(node: ir.Node) -> list[ir.Graph]:
    return [x.as_graph() for x in node.attributes.values() if x.type == ir.AttributeType.GRAPH]


def nested_nodes(node: ir.Node) -> Iterator[ir.Node]:
    for graph in subgraphs(node):
        yield from graph.all_nodes()


def static_shape(value: ir.Value) -> tuple[int, ...] | None:
    """Return the shape of a tensor, if all of it is known."""
    shape = value.shape
    if not isinstance(value.type, ir.TensorType) or shape is None or not shape.is_static():
        return None
    return shape.numpy() if min(shape.numpy(), default=0) >= 0 else None


def elements(tensor: ir.TensorProtocol) -> Array:
    """Return a tensor as onnxruntime would: with strings as Python's."""
    if tensor.dtype == ir.DataType.STRING:
        return onnx.numpy_helper.to_array(ir.serde.serialize_tensor(tensor))
    return tensor.numpy()


def submodel(
    model: ir.Model,
    nodes: Sequence[ir.Node],
    inputs: Iterable[ir.Value],
    outputs: Iterable[ir.Value],
    weights: Iterable[ir.Value],
) -> onnx.ModelProto:
    """Return some of the nodes of ``model`` as a model of their own."""
    proto = onnx.ModelProto(ir_version=max(model.ir_version, _FIRST_IR_WITH_PLAIN_WEIGHTS))
    proto.opset_import.extend(onnx.helper.make_opsetid(*row) for row in model.opset_imports.items())
    if any(node.domain or subgraphs(node) for node in nodes):
        proto.functions.extend(map(ir.serde.serialize_function, model.functions.values()))
    graph = proto.graph
    graph.name = f"the part from {describe(nodes[0])}"
    for node in nodes:
        try:
            graph.node.append(ir.serde.serialize_node(node))
        except ir.serde.SerdeError:
            raise ValueError(f"{describe(node)} is not valid: it has a damaged attribute") from None
    graph.input.extend(map(ir.serde.serialize_value, inputs))
    graph.output.extend(map(ir.serde.serialize_value, outputs))
    for value in weights:
        assert value.const_value is not None
        ir.serde.serialize_tensor_into(graph.initializer.add(), value.const_value)
        graph.initializer[-1].name = str(value.name)
    return proto


def forget_shapes(graph: onnx.GraphProto) -> None:
    """Declare types alone. onnxruntime then leaves it to its kernels to check the shapes."""
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
