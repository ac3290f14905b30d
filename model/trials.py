"""Run single nodes in onnxruntime: for constants, for sizes, and to see what a move does."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnxruntime import InferenceSession

from ..driver.operators.picks import FILL_POSITION
from ..golden.rules.arguments import Array
from . import runtime
from .submodels import elements, forget_shapes, reads, results, subgraphs, submodel

OLDEST_OPSET = 7
"""onnxruntime promises nothing for older ones."""

_IR_VERSION = 9
"""One that every supported onnxruntime reads."""

_EXACT_IN_FLOAT32 = 1 << 24
"""float32 holds every integer up to this."""


def schema(model: ir.Model, node: ir.Node) -> onnx.defs.OpSchema | None:
    """Return onnx's definition of the node's operator, in the model's opset."""
    key = node.op_type, model.opset_imports.get(node.domain, 0), node.domain
    return onnx.defs.get_schema(*key) if onnx.defs.has(*key) else None


def single_node_model(
    model: ir.Model, node: ir.Node, stored: Collection[ir.Value]
) -> onnx.ModelProto:
    """Return a model of ``node``, which holds the ``stored`` constants and takes the rest in order.

    Nodes that differ only in names give equal models. The opset is the oldest with this form of
    the operator, which onnxruntime may know even if the model's is too new.
    """
    inputs = [x for x in reads(node) if x not in stored]
    proto = submodel(model, [node], inputs, [], [x for x in reads(node) if x in stored])
    graph, proto.ir_version = proto.graph, _IR_VERSION
    graph.output.extend(onnx.ValueInfoProto(name=y.name) for y in results(node))
    if subgraphs(node):
        return proto
    if definition := schema(model, node):
        version = max(definition.since_version, min(model.opset_imports[node.domain], OLDEST_OPSET))
        del proto.opset_import[:]
        proto.opset_import.add(domain=node.domain, version=version)
    _anonymise(graph)
    return proto


def _anonymise(graph: onnx.GraphProto) -> None:
    """Drop the name of the graph's one node, and call its values v1, v2 and so on."""
    [only] = graph.node
    graph.name, only.name = "alone", ""
    only.ClearField("metadata_props")
    names = {"": ""}  # An optional input or output that is left out stays so.
    for value in (*graph.input, *graph.initializer, *graph.output):
        value.name = names.setdefault(value.name, f"v{len(names)}")
    only.input[:] = [names[name] for name in only.input]
    only.output[:] = [names[name] for name in only.output]


def start(proto: onnx.ModelProto) -> InferenceSession:
    return runtime.start(proto.SerializeToString(), runtime.unoptimised_options())


def run(session: InferenceSession, inputs: Sequence[Any]) -> list[Any]:
    return runtime.call(session, {x.name: fed for x, fed in zip(session.get_inputs(), inputs)})


def evaluate(model: ir.Model, node: ir.Node) -> list[Any]:
    """Return the results of a node whose inputs are constants."""
    proto = single_node_model(model, node, ())
    forget_shapes(proto.graph)
    return run(
        start(proto), [elements(x.const_value) for x in reads(node) if x.const_value is not None]
    )


def source_positions(
    model: ir.Model, node: ir.Node, operands: Mapping[ir.Value, tuple[int, ...]]
) -> list[Array]:
    """Return, for each element of each result of a move, which element it is a copy of.

    The elements of ``operands``, which have these shapes, are numbered from 0, one operand after
    another. An element that is filled in gets ``FILL_POSITION``, which is -1. So a Pad of three
    elements by one in front gives [-1, 0, 1, 2].
    """
    proto = single_node_model(model, node, [x for x in reads(node) if x not in operands])
    [only] = proto.graph.node
    # Remove the fill value, whether it is an attribute or an input.
    attributes = [x for x in only.attribute if x.name not in ("value", "extrapolation_value")]
    only.ClearField("attribute")
    only.attribute.extend(attributes)
    if node.op_type == "Pad" and len(only.input) > 2:
        only.input[2] = ""

    # Every fill value is now 0, so the count starts at 1. More kernels take float32 than int32.
    edges = list(accumulate(map(prod, operands.values()), initial=1))
    dtype = np.dtype(np.float32 if edges[-1] <= _EXACT_IN_FLOAT32 else np.int32)
    for x in proto.graph.input:
        x.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    numbered = {
        x: np.arange(first, end, dtype=dtype).reshape(shape)
        for (x, shape), first, end in zip(operands.items(), edges, edges[1:])
    }
    moved = run(start(proto), [numbered[x] for x in reads(node) if x in numbered])
    return [y.astype(np.int32) + FILL_POSITION for y in moved]
