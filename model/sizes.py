"""The types and shapes of a node's results.

onnx's shape inference says whether a shape is fixed. The shape itself comes from running the node
in onnxruntime on tensors of ones, because its kernels and onnx's rules round sizes differently.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod

import numpy as np
import onnx
import onnx_ir as ir
from onnxruntime import InferenceSession

from ..abi import MAX_TENSOR_BYTES
from ..driver.text import complaint
from ..golden.rules.arguments import Array
from . import runtime, trials
from .submodels import (
    describe,
    elements,
    forget_shapes,
    nested_nodes,
    reads,
    results,
    static_shape,
    subgraphs,
)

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
    """Finds the sizes of nodes' results, with a cache, since networks repeat their blocks."""

    def __init__(self, model: ir.Model) -> None:
        self._model = model
        self._cache: dict[tuple[bool, bytes], NodeReport] = {}

    def annotate(self, node: ir.Node, *, run: bool = True) -> NodeReport:
        """Give the node's results their types and shapes. Without ``run``, only infer them."""
        is_defined = trials.schema(self._model, node) is not None
        if not all(x.type for x in reads(node)):
            if is_defined:
                for y in results(node):
                    y.shape = None  # What the file says may date from another input shape.
            return NodeReport()
        arguments = [x for x in reads(node) if _is_argument(x)]
        proto = trials.single_node_model(self._model, node, arguments)
        if not is_defined:  # Then only the file can say what the results are.
            for output, y in zip(proto.graph.output, results(node)):
                output.type.CopyFrom(ir.serde.serialize_value(y).type)
        key = run, proto.SerializeToString()
        if key not in self._cache:
            self._cache[key] = self._examine(node, proto, is_defined, run)
        report = self._cache[key]
        for y, found in zip(results(node), report.values):
            y.type, y.shape = found.type, found.shape
        return report

    def _examine(
        self, node: ir.Node, proto: onnx.ModelProto, is_defined: bool, run: bool
    ) -> NodeReport:
        try:
            report = NodeReport(_values(_inferred(node, proto) if is_defined else proto))
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            try:
                return self._examine_rejected(node)
            except runtime.OnnxRuntimeError:
                raise ValueError(f"{describe(node)} is not valid: {complaint(error)}") from None
        if run:
            with suppress(runtime.OnnxRuntimeError):  # Without a kernel, onnx's inference stands.
                _correct_by_onnxruntime(report, node, trials.start(proto))
        for y in report.values:
            if static_shape(y) is None:
                _forget_extents(y)
        return report

    def _examine_rejected(self, node: ir.Node) -> NodeReport:
        """Ask onnxruntime about a node that onnx rejects. Its kernels accept more than onnx."""
        proto = trials.single_node_model(self._model, node, ())
        forget_shapes(proto.graph)
        session, report = trials.start(proto), NodeReport(_values(proto))
        _adopt_inference(session, report.values)
        if all(map(_fits_in_memory, reads(node))) and not subgraphs(node):
            trials.run(session, [_sample(x) for x in reads(node)])
        for y in report.values:
            y.shape = None
        return report


def _is_argument(x: ir.Value) -> bool:
    limit = _MAX_INDEX_ARGUMENT if x.dtype in _INDEX_TYPES else _MAX_ARGUMENT
    return x.const_value is not None and x.const_value.size <= limit


def _values(proto: onnx.ModelProto) -> list[ir.Value]:
    return [ir.serde.deserialize_value_info_proto(y, ir.Value()) for y in proto.graph.output]


def _inferred(node: ir.Node, proto: onnx.ModelProto) -> onnx.ModelProto:
    for tensor in proto.graph.initializer:
        if node.op_type == "Pad" and tensor.name in proto.graph.node[0].input[3:]:
            # Its axes may be int32, but onnx reads them as int64.
            axes = onnx.numpy_helper.to_array(tensor).astype("int64")
            tensor.CopyFrom(onnx.numpy_helper.from_array(axes, tensor.name))
    return onnx.shape_inference.infer_shapes(proto, strict_mode=True)


def _correct_by_onnxruntime(report: NodeReport, node: ir.Node, session: InferenceSession) -> None:
    """Put into ``report`` what onnxruntime infers for the node, and what a run shows."""
    may_be_scalars = _adopt_inference(session, report.values)
    inputs = [x for x in reads(node) if not _is_argument(x)]
    fixed = [y for y in report.values if static_shape(y) is not None]
    can_run = all(map(_fits_in_memory, (*inputs, *fixed)))
    if subgraphs(node):
        # A loop may never end on made-up inputs.
        can_run &= all(each.op_type != "Loop" for each in (node, *nested_nodes(node)))
        branches = _shapes_of_both_branches(session, inputs) if fixed and can_run else []
        for k, y in enumerate(report.values):  # A shape is fixed only if both branches give it.
            if {shapes[k] for shapes in branches} != {static_shape(y)}:
                _forget_extents(y)
    elif can_run and (fixed or may_be_scalars):
        try:
            arrays = trials.run(session, [_sample(x) for x in inputs])
        except runtime.OnnxRuntimeError as error:
            # Ones may be wrong as indices or as an argument, but are never wrong as data.
            is_data = all(x is node.inputs[0] or x.const_value is not None for x in inputs)
            if is_data and not any(x.dtype in _INDEX_TYPES for x in inputs):
                report.fault = str(error)
            return
        report.has_run = True
        for y, array in zip(report.values, arrays):
            if y in fixed or (y in may_be_scalars and not array.ndim):
                y.shape = ir.Shape(array.shape)


def _shapes_of_both_branches(
    session: InferenceSession, inputs: Sequence[ir.Value]
) -> list[list[tuple[int, ...] | None]]:
    try:
        runs = [trials.run(session, [_sample(x, truth) for x in inputs]) for truth in (True, False)]
    except runtime.OnnxRuntimeError:
        return []
    return [[getattr(y, "shape", None) for y in arrays] for arrays in runs]


def _adopt_inference(session: InferenceSession, values: Sequence[ir.Value]) -> list[ir.Value]:
    """Fill in what onnxruntime infers, as it does for its own operators.

    It reports an empty shape both for a scalar and for an unknown rank. Return the values with one.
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


def _fits_in_memory(value: ir.Value) -> bool:
    return static_shape(value) is not None and nbytes(value) <= MAX_TENSOR_BYTES


def _sample(x: ir.Value, truth: bool = True) -> Array:
    """Return an argument's elements, or else ones. A boolean tensor is filled with ``truth``."""
    if x.const_value is not None and _is_argument(x):
        return elements(x.const_value)
    assert x.dtype is not None and x.shape is not None
    one = {ir.DataType.BOOL: truth, ir.DataType.STRING: "1"}.get(x.dtype, 1)
    return np.full(x.shape.numpy(), one, x.dtype.numpy())
