"""Fold constants and shape arithmetic, in one pass over the nodes. onnxruntime computes them."""

from __future__ import annotations

import logging
from collections.abc import Collection
from functools import partial
from math import prod

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import InlinePass, NameFixPass

from ..driver.text import complaint
from . import runtime, trials
from .sizes import NodeReport, SizeFinder, nbytes
from .submodels import describe, label, operator, reads, results, static_shape, subgraphs

MAX_FOLDED_BYTES = 1 << 30
"""The most that folding may compute for one model."""

_RANDOM = {
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial", "Dropout"),
}
_TRAINING_BY_DEFAULT = range(7)
"""The opsets in which a Dropout is random unless it has ``is_test``."""

# Keep Python from printing onnx_ir's warnings. The layers' reasons show what it could not do.
logging.getLogger("onnx_ir").addHandler(logging.NullHandler())


def inline_functions(model: ir.Model, on_host: Collection[str]) -> None:
    """Put the nodes of local functions in place of their calls, except those for the host."""
    kept = {
        node.op_identifier()
        for node in model.graph
        if label(node) in on_host or node.op_type in on_host
    }

    def can_inline(function: ir.Function) -> bool:
        opsets = function.opset_imports.items()
        agrees = all(model.opset_imports.get(domain, n) == n for domain, n in opsets)
        return agrees and function.identifier() not in kept

    if model.functions:
        try:
            InlinePass(can_inline)(model)
        except (ir.passes.PassError, ir.passes.InvariantError, ValueError) as error:
            cause = complaint(error.__cause__ or error)
            raise ValueError(f"the model's functions are not valid: {cause}") from None


class Folding:
    """Sorts the nodes of ``model``, and gives each value its type, shape and constant elements.

    No node is rewritten. An If with a constant condition is replaced by its branch, and a node that
    changes nothing is bypassed: its readers read its input.
    """

    def __init__(self, model: ir.Model) -> None:
        self.remaining: dict[ir.Node, NodeReport] = {}
        """The nodes that must still run, in order."""
        self.bypassed: set[ir.Node] = set()
        self.from_branches: list[ir.Node] = []
        self.weight_nodes: list[ir.Node] = []
        """The nodes that dequantise weights, or reorder the result. Host parts include them."""
        self._model, self._sizes = model, SizeFinder(model)
        self._folded_bytes = 0
        try:
            model.graph.sort()
        except ValueError:
            raise ValueError("the model's nodes form a cycle") from None
        for node in model.graph:  # This visits the nodes of a branch too, once they are put in.
            self._visit(node)
        NameFixPass()(model)

    def _visit(self, node: ir.Node) -> None:
        if self._fold_without_running(node) or self._inline_branch(node):
            return
        is_constant = self._may_compute(node)
        report = self._sizes.annotate(node, run=not is_constant or _handles_weights(node))
        if self._changes_nothing(node) and not node.outputs[0].is_graph_output():
            ir.convenience.replace_all_uses_with(node.outputs[0], node.inputs[0])  # type: ignore[arg-type]
            self.bypassed.add(node)
        elif is_constant and report.has_run and _handles_weights(node):
            self._defer(node)
        elif not is_constant:
            self.remaining[node] = report
        elif not self._compute(node):
            self.remaining[node] = self._sizes.annotate(node)

    def _fold_without_running(self, node: ir.Node) -> bool:
        """Fold a Constant, or the Shape or Size of a fixed shape. Return whether it was one."""
        op, tensor = operator(node), None
        if op == "Constant" and len(node.outputs) == len(node.attributes) == 1:
            tensor = ir.convenience.get_const_tensor(node.outputs[0])
        elif op in ("Shape", "Size") and len(reads(node)) == 1:
            tensor = _shape_or_size(node)
        if tensor is not None:
            _set_constant(node.outputs[0], tensor)
        return tensor is not None

    def _inline_branch(self, node: ir.Node) -> bool:
        """Replace an If of constant condition by its branch. Return whether it was one."""
        condition = node.inputs[0] if operator(node) == "If" and node.inputs else None
        if condition is None or condition.const_value is None or condition.const_value.size != 1:
            return False
        name = "then_branch" if condition.const_value.numpy().item() else "else_branch"
        if name not in node.attributes:
            return False
        branch = node.attributes[name].as_graph()
        body, copies = list(branch), []
        outputs: list[ir.Value] = []
        for y in branch.outputs:
            # Each output of the If needs a value of its own, made by a node that is put in.
            if y in outputs or y.producer() not in body:
                copies.append(ir.node("Identity", [y]))
                y = copies[-1].outputs[0]
            outputs.append(y)
        for weight in branch.initializers.values():
            assert weight.const_value is not None
            _set_constant(weight, weight.const_value)
        branch.outputs.clear()
        branch.initializers.clear()
        branch.remove(body)
        ir.convenience.replace_nodes_and_values(
            self._model.graph, node, [node], body + copies, node.outputs, outputs
        )
        self.from_branches += body
        return True

    def _may_compute(self, node: ir.Node) -> bool:
        is_standard = operator(node) == node.op_type or trials.schema(self._model, node)
        is_random = node.op_type in _RANDOM and not self._is_inference_dropout(node)
        has_constants = all(x.const_value is not None for x in reads(node))
        return bool(is_standard) and has_constants and not is_random and not subgraphs(node)

    def _is_inference_dropout(self, node: ir.Node) -> bool:
        if operator(node) != "Dropout":
            return False
        if self._model.opset_imports[""] in _TRAINING_BY_DEFAULT:
            return bool(node.attributes.get_int("is_test"))
        # The third input is optional, and must be a constant false.
        training_modes = [x.const_value for x in node.inputs[2:] if x is not None]
        return all(mode is not None and not mode.numpy().any() for mode in training_modes)

    def _changes_nothing(self, node: ir.Node) -> bool:
        if not node.inputs or node.inputs[0] is None or not node.outputs:
            return False
        op, x = operator(node), node.inputs[0]
        y, *masks = node.outputs
        if op == "Identity" or self._is_inference_dropout(node):
            return not any(mask.uses() or mask.is_graph_output() for mask in masks)
        shape = static_shape(x)
        if shape is None or shape != static_shape(y) or x.type != y.type:
            return False
        is_concat_of_one = op == "Concat" and len(node.inputs) == 1
        return op in ("Cast", "CastLike", "Reshape", "Expand") or is_concat_of_one

    def _defer(self, node: ir.Node) -> None:
        """Make a constant that is computed only if the engine or another constant needs it."""
        [y] = results(node)
        assert y.dtype is not None and y.shape is not None
        y.const_value = ir.LazyTensor(
            partial(self._compute_weights, node), y.dtype, y.shape, cache=True
        )
        self.weight_nodes.append(node)

    def _compute_weights(self, node: ir.Node) -> ir.TensorProtocol:
        self._count_bytes(node, nbytes(node.outputs[0]))
        try:
            return ir.tensor(trials.evaluate(self._model, node)[0])
        except runtime.OnnxRuntimeError as error:
            raise ValueError(f"{describe(node)} is not valid: {error}") from None

    def _compute(self, node: ir.Node) -> bool:
        """Make the node's results constants. Return False if onnxruntime cannot compute them."""
        if not all(isinstance(y.type, ir.TensorType | None) for y in results(node)):
            return False
        expected = sum(map(nbytes, results(node)))
        self._count_bytes(node, expected)
        try:
            arrays = trials.evaluate(self._model, node)
        except runtime.OnnxRuntimeError:
            return False
        if not all(isinstance(array, np.ndarray) for array in arrays):
            return False
        self._count_bytes(node, sum(array.nbytes for array in arrays) - expected)
        for y, array in zip(results(node), arrays):
            _set_constant(y, ir.serde.deserialize_tensor(onnx.numpy_helper.from_array(array)))
        return True

    def _count_bytes(self, node: ir.Node, size: int) -> None:
        self._folded_bytes += size
        if self._folded_bytes > MAX_FOLDED_BYTES:
            raise ValueError(
                f"with {describe(node)}, folding would compute {self._folded_bytes:,} bytes of "
                f"constants; the limit is {MAX_FOLDED_BYTES:,}"
            )


def _shape_or_size(node: ir.Node) -> ir.TensorProtocol | None:
    if (shape := static_shape(reads(node)[0])) is None:
        return None
    kept = shape[node.attributes.get_int("start") : node.attributes.get_int("end")]
    return ir.tensor(np.array(kept if node.op_type == "Shape" else prod(shape), np.int64))


def _handles_weights(node: ir.Node) -> bool:
    """Return whether a node is a DequantizeLinear, or a Transpose or Reshape of its result."""
    if operator(node) in ("Transpose", "Reshape") and reads(node):
        producer = reads(node)[0].producer()
        return producer is not None and operator(producer) == "DequantizeLinear"
    return operator(node) == "DequantizeLinear"


def _set_constant(value: ir.Value, tensor: ir.TensorProtocol) -> None:
    value.const_value = tensor
    value.type, value.shape = ir.TensorType(tensor.dtype), ir.Shape(tensor.shape.numpy())
