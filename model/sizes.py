"""The types and shapes of a node's results.

Shape inference says whether a shape is fixed. What it is, onnxruntime shows by running the node
on ones, for its kernels round otherwise than onnx's rules do.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
import onnx
import onnx_ir as ir
from onnxruntime import InferenceSession

from ..abi import MAX_TENSOR_BYTES
from . import runtime, trials
from .submodels import (
    describe,
    forget_extents,
    nested_nodes,
    reads,
    results,
    static_shape,
    subgraphs,
)
from .text import complaint

_MAX_ARGUMENT = 16
_MAX_INDEX_ARGUMENT = 1 << 16
"""Larger constants are weights, whose elements decide no shape."""

_INDEX_TYPES = ir.DataType.INT32, ir.DataType.INT64


@dataclass
class NodeReport:
    """``values`` have the types and shapes of a node's results, as far as they are known."""

    values: list[ir.Value] = field(default_factory=list)
    has_run: bool = False
    """Whether onnxruntime has run the node, which is therefore valid."""
    fault: str | None = None
    """Why onnxruntime has a kernel for the node, and yet could not run it on any input."""


class SizeFinder:
    """Networks repeat their blocks, so most nodes get the report of an earlier one."""

    def __init__(self, model: ir.Model) -> None:
        self._model = model
        self._known: dict[bytes, NodeReport] = {}

    def annotate(self, node: ir.Node, *, run: bool = True) -> NodeReport:
        """Give the node's results their types and shapes. Without ``run``, onnx's."""
        is_defined = trials.schema(self._model, node) is not None
        if not all(x.type for x in reads(node)):
            for y in results(node) if is_defined else ():
                y.shape = None  # What the file says may date from another input shape.
            return NodeReport()
        arguments = [x for x in reads(node) if _is_argument(x)]
        proto = trials.alone(self._model, node, arguments)
        if not is_defined:  # Then only the file can say what the results are.
            for output, y in zip(proto.graph.output, results(node)):
                output.type.CopyFrom(ir.serde.serialize_value(y).type)
        key = bytes([run]) + proto.SerializeToString()
        if key not in self._known:
            inputs = [x for x in reads(node) if x not in arguments]
            self._known[key] = _examine(node, proto, inputs, is_defined, run)
        report = self._known[key]
        for y, found in zip(results(node), report.values):
            y.type, y.shape = found.type, found.shape
        return report


def _is_argument(x: ir.Value) -> bool:
    limit = _MAX_INDEX_ARGUMENT if x.dtype in _INDEX_TYPES else _MAX_ARGUMENT
    return x.const_value is not None and x.const_value.size <= limit


def _examine(
    node: ir.Node, proto: onnx.ModelProto, inputs: Sequence[ir.Value], is_defined: bool, run: bool
) -> NodeReport:
    objection = None
    try:
        outputs = _inferred(node, proto) if is_defined else proto.graph.output
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        objection, outputs = complaint(error), proto.graph.output
        forget_extents(proto.graph)
    report = NodeReport([ir.serde.deserialize_value_info_proto(y, ir.Value()) for y in outputs])
    if run or objection:
        is_accepted = _try(node, proto, inputs, report, objection is not None)
        if objection and not is_accepted:
            raise ValueError(f"{describe(node)} is not valid: {objection}")
    for y in report.values:
        if static_shape(y) is None:
            _forget_extents(y)
    return report


def _inferred(node: ir.Node, proto: onnx.ModelProto) -> Sequence[onnx.ValueInfoProto]:
    for tensor in proto.graph.initializer:
        if node.op_type == "Pad" and tensor.name in proto.graph.node[0].input[3:]:
            # Its axes may be int32, but onnx reads them as int64.
            axes = onnx.numpy_helper.to_array(tensor).astype("int64")
            tensor.CopyFrom(onnx.numpy_helper.from_array(axes, tensor.name))
    return onnx.shape_inference.infer_shapes(proto, strict_mode=True).graph.output


def _try(
    node: ir.Node,
    proto: onnx.ModelProto,
    inputs: Sequence[ir.Value],
    report: NodeReport,
    is_in_doubt: bool,
) -> bool:
    """Correct ``report`` by what onnxruntime says and does. Return whether it takes the node."""
    try:
        session = trials.start(proto)
    except runtime.OnnxRuntimeError:
        return False
    may_be_scalars = _adopt_inference(session, report.values)
    has_loop = any(each.op_type == "Loop" for each in (node, *nested_nodes(node)))
    if has_loop or (subgraphs(node) and not all(map(_is_small, inputs))):
        for y in report.values:  # A loop may never end on made-up inputs.
            _forget_extents(y)
        return True
    fixed = [y for y in report.values if static_shape(y) is not None]
    is_worth_a_run = fixed or may_be_scalars or is_in_doubt
    if not is_worth_a_run or not all(map(_is_small, (*inputs, *fixed))):
        return True
    try:
        # Of a node with branches, each is tried.
        for truth in (True, False) if subgraphs(node) else (True,):
            arrays = trials.run(session, [_ones(x, truth) for x in inputs])
            for y, array in zip(report.values, arrays):
                if subgraphs(node) and static_shape(y) != getattr(array, "shape", None):
                    _forget_extents(y)
                elif static_shape(y) is not None or (y in may_be_scalars and not array.ndim):
                    y.shape = ir.Shape(array.shape)
    except runtime.OnnxRuntimeError as error:
        if subgraphs(node):
            return True
        # Ones may be wrong as indices or lengths, but are never wrong as data.
        if not any(x.dtype in _INDEX_TYPES for x in inputs):
            report.fault = str(error)
        return False
    report.has_run = True
    return True


def _adopt_inference(session: InferenceSession, values: Sequence[ir.Value]) -> list[ir.Value]:
    """Fill in what onnxruntime infers, as it does for its own operators.

    It gives no extents both for a scalar and for an unknown rank. Return the values so left open.
    """
    may_be_scalars = []
    for y, output in zip(values, session.get_outputs()):
        if y.type is None and (name := runtime.element_name(output.type)):
            y.type = ir.TensorType(ir.DataType[name.upper()])
            if not output.shape:
                may_be_scalars.append(y)
        is_fixed = output.shape and all(isinstance(n, int) for n in output.shape)
        if is_fixed and isinstance(y.type, ir.TensorType) and static_shape(y) is None:
            y.shape = ir.Shape(output.shape)
    return may_be_scalars


def _forget_extents(y: ir.Value) -> None:
    """Keep the rank of a tensor. An extent that no run has shown may not be onnxruntime's."""
    is_ranked = y.shape is not None and isinstance(y.type, ir.TensorType)
    y.shape = ir.Shape([None] * len(y.shape or ())) if is_ranked else None


def nbytes(value: ir.Value) -> int:
    """Return the size of a tensor; 0 if that is not known."""
    shape, dtype = static_shape(value), value.dtype
    if shape is None or dtype is None:
        return 0
    return prod(shape) * dtype.numpy().itemsize


def _is_small(value: ir.Value) -> bool:
    return static_shape(value) is not None and nbytes(value) <= MAX_TENSOR_BYTES


def _ones(x: ir.Value, truth: bool) -> np.ndarray:
    assert x.dtype is not None and x.shape is not None
    one = {ir.DataType.BOOL: truth, ir.DataType.STRING: "1"}.get(x.dtype, 1)
    return np.full(x.shape.numpy(), one, x.dtype.numpy())
