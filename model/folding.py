"""Fold constants and shape arithmetic with onnxscript, over onnx's own shape inference."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from math import prod

import numpy as np
import onnx
import onnx_ir as ir
from onnx.reference.ops import load_op
from onnx_ir.passes.common import NameFixPass
from onnxscript.optimizer import fold_constants

from . import runtime
from .excerpts import describe, excerpt, operands
from .text import complaint

MAX_FOLDED_BYTES = 1 << 30
"""The most that folding may compute for one model."""

_MAX_ARGUMENT_SIZE = 1 << 16
"""Shape inference is shown no larger constant: those are weights."""

# Python would print their warnings. What they leave undone shows in the layers' reasons.
for _library in "onnx_ir", "onnxscript":
    logging.getLogger(_library).addHandler(logging.NullHandler())


def fold(model: ir.Model) -> None:
    """Sort the nodes, replace what is constant, and give every value the shape that follows."""
    try:
        model.graph.sort()
    except ValueError:
        raise ValueError("the model's nodes form a cycle") from None
    for node in model.graph:
        if _is_defined(model, node):  # What the file says may date from another input shape.
            for value in node.outputs:
                value.type = value.shape = None
    budget = _Budget(model)
    while True:
        try:
            fold_constants(
                model,
                onnx_shape_inference=True,
                output_size_limit=MAX_FOLDED_BYTES,
                should_fold=budget.admit,
            )
        except RuntimeError as error:
            cause = complaint(error.__cause__ or error)
            raise ValueError(f"cannot fold the model: {complaint(error)}: {cause}") from None
        learned = [_infer(model, node) for node in model.graph if not _are_static(node.outputs)]
        if not any(learned):
            break
    NameFixPass()(model)


class _Budget:
    """Is asked before each node with constant inputs is computed."""

    def __init__(self, model: ir.Model) -> None:
        self.model, self.spent = model, 0

    def admit(self, node: ir.Node) -> bool:
        results = [value for value in node.outputs if value.name]
        if any(value.shape is None or value.const_value is not None for value in results):
            return False
        for value in results:
            extents = [n for n in value.shape or () if isinstance(n, int)]
            self.spent += int(prod(extents) * _itemsize(value))
        if self.spent > MAX_FOLDED_BYTES:
            raise ValueError(
                f"with {describe(node)}, folding would compute {self.spent:,} bytes of constants; "
                f"the limit is {MAX_FOLDED_BYTES:,}"
            )
        for value in operands(node):
            value.meta.clear()  # The folder's record of ancestors grows quadratically in a chain.
        if len(node.outputs) == 1 and _has_reference(self.model, node):
            return True
        self._evaluate(node, results)
        return False

    def _evaluate(self, node: ir.Node, results: Sequence[ir.Value]) -> None:
        """Have onnxruntime compute what the folder cannot: a Split, or an old DequantizeLinear."""
        alone = excerpt(self.model, [node], [], results, dict.fromkeys(operands(node)))
        try:
            arrays = runtime.start(alone, runtime.frugal_options()).run(None, {})
        except Exception:  # The node stays, and is placed like any other.
            return
        for value, array in zip(results, arrays):
            if isinstance(array, np.ndarray):
                value.const_value = ir.tensor(array, value.dtype, value.name)
                value.shape = ir.Shape(array.shape)


def _has_reference(model: ir.Model, node: ir.Node) -> bool:
    try:
        load_op(node.domain, node.op_type, model.opset_imports[node.domain])
    except (RuntimeError, ValueError):
        return False
    return True


def _itemsize(value: ir.Value) -> float:
    return 8 if value.dtype in (None, ir.DataType.STRING) else value.dtype.itemsize


def _are_static(values: Iterable[ir.Value]) -> bool:
    return all(x.shape is not None and x.shape.is_static() for x in values if x.name)


def _is_defined(model: ir.Model, node: ir.Node) -> bool:
    version = model.opset_imports.get(node.domain, 0)
    return node.op_identifier() in model.functions or onnx.defs.has(
        node.op_type, version, node.domain
    )


def _infer(model: ir.Model, node: ir.Node) -> bool:
    """Ask onnx where the folder does not: about subgraphs, functions, long arguments and errors.

    Return whether that fixed the node's shapes.
    """
    reads, results = list(dict.fromkeys(operands(node))), [y for y in node.outputs if y.name]
    is_hopeless = not _are_static(reads) and all(y.type for y in results)
    if is_hopeless or not _is_defined(model, node) or not all(x.type for x in reads):
        return False
    arguments = [
        x for x in reads if x.const_value is not None and x.const_value.size <= _MAX_ARGUMENT_SIZE
    ]
    alone = excerpt(model, [node], [x for x in reads if x not in arguments], [], arguments)
    for tensor in alone.graph.initializer:
        if node.op_type == "Pad" and tensor.name in alone.graph.node[0].input[3:]:
            # Its axes may be int32, but onnx reads them as int64.
            axes = onnx.numpy_helper.to_array(tensor).astype("int64")
            tensor.CopyFrom(onnx.numpy_helper.from_array(axes, tensor.name))
    try:
        inferred = onnx.shape_inference.infer_shapes(alone, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise ValueError(f"{describe(node)} is not valid: {complaint(error)}") from None
    types = {info.name: info.type for info in inferred.graph.value_info}
    for y in results:
        if y.name in types:
            y.type = ir.serde.deserialize_type_proto_for_type(types[y.name])
            y.shape = ir.serde.deserialize_type_proto_for_shape(types[y.name])
    return _are_static(results)
