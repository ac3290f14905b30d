"""A folded model: operations on values whose shapes are known wherever they can be."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from ..abi import MAX_TENSOR_BYTES
from ..abi.parameters import require_choice
from ..golden.rules.arguments import Array, Integers, Shape, element_type
from . import files, folding
from .excerpts import excerpt, label, operands
from .text import printable


class Value:
    """What flows along an edge. ``shape`` and ``dtype`` hold unless there is an ``obstacle``."""

    def __init__(self, origin: ir.Value) -> None:
        self.origin, self.name = origin, str(origin.name)
        self.is_constant = origin.const_value is not None
        self.shape: Shape = ()
        self.dtype: np.dtype[Any] = np.dtype(object)
        self.obstacle = self._examine()
        """Why it cannot lie in device memory."""

    @classmethod
    def constant(cls, array: Array) -> Value:
        tensor = ir.tensor(array)
        return cls(ir.val("", tensor.dtype, array.shape, const_value=tensor))

    def _examine(self) -> str | None:
        kind, shape = self.origin.type, self.origin.shape
        if kind is not None and not isinstance(kind, ir.TensorType):
            return "a value is not a tensor"
        if (
            kind is None
            or shape is None
            or not shape.is_static()
            or min(shape.numpy(), default=0) < 0
        ):
            return "a shape is known only at run time"
        self.shape = shape.numpy()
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
        return self.origin.const_value.numpy()


@dataclass(frozen=True, eq=False)
class Operation:
    """A node that is left after folding. ``reads`` includes what its subgraphs read."""

    node: ir.Node
    name: str
    opset: int
    inputs: tuple[Value | None, ...]
    reads: tuple[Value, ...]
    outputs: tuple[Value, ...]

    def __str__(self) -> str:
        return f"{printable(self.node.op_type)} node {self.name!r}"

    def argument(self, name: str, default: Any = None, *, index: int | None = None) -> Any:
        """Return the attribute ``name`` or, as later opsets have it, the input at ``index``."""
        if name in self.node.attributes:
            return self.node.attributes[name].value
        value = self.inputs[index] if index is not None and index < len(self.inputs) else None
        return default if value is None or not prod(value.shape) else value.array()

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        chosen: str = self.argument(name, default)
        require_choice(name, chosen, choices)
        return chosen


@dataclass(frozen=True)
class Row:
    """A node of the file, and what became of it: an operation, or else a constant or a view."""

    name: str
    op_type: str
    operation: Operation | None
    is_constant: bool = False


class Graph:
    """Loads and folds a model. ``operations`` come after those that they read from."""

    def __init__(self, source: files.ModelSource, input_shapes: Mapping[str, Integers]) -> None:
        self._model = model = files.load(source)
        files.fix_input_shapes(model, input_shapes)
        self._values: dict[ir.Value, Value] = {}
        input_names = [str(x.name) for x in model.graph.inputs]
        output_names = [str(x.name) for x in model.graph.outputs]
        listed = {node: (label(node), [x.name for x in node.outputs]) for node in model.graph}
        folding.fold(model)

        self.inputs = dict(zip(input_names, map(self._value, model.graph.inputs)))
        self.outputs = list(zip(output_names, map(self._value, model.graph.outputs)))
        heirs = self._heirs({node: results for node, (_, results) in listed.items()})
        names = {heirs[node]: name for node, (name, _) in listed.items() if node in heirs}
        operations = {
            node: self._operation(node, names.get(node) or label(node))
            for node in model.graph
            if any(x.const_value is None for x in node.outputs if x.name)
        }
        self.operations = list(operations.values())
        variables = {value.name for operation in self.operations for value in operation.outputs}
        self.rows: list[Row] = []
        for node, (name, results) in listed.items():
            operation = operations.get(heirs.get(node, node))
            is_constant = not operation and (variables.isdisjoint(results) or node.op_type == "If")
            self.rows.append(Row(name, str(node.op_type), operation, is_constant))
        # These come from the branch that a constant condition chose.
        self.rows += [
            Row(operation.name, str(node.op_type), operation)
            for node, operation in operations.items()
            if node not in names and node.op_type != "Identity"
        ]

    def _heirs(self, listed: Mapping[ir.Node, Sequence[str | None]]) -> dict[ir.Node, ir.Node]:
        """Map each node of the file to itself, or to the simpler one that folding made of it."""
        made = {node.outputs[0].name: node for node in self._model.graph if node not in listed}
        return {
            node: node if node.graph is not None else made[results[0]]
            for node, results in listed.items()
            if node.graph is not None or (results[0] in made and node.op_type != "If")
        }

    def _value(self, origin: ir.Value) -> Value:
        if origin not in self._values:
            self._values[origin] = Value(origin)
        return self._values[origin]

    def _operation(self, node: ir.Node, name: str) -> Operation:
        return Operation(
            node,
            name,
            self._model.opset_imports.get(node.domain, 0),
            tuple(None if x is None else self._value(x) for x in node.inputs),
            tuple(map(self._value, dict.fromkeys(operands(node)))),
            tuple(self._value(x) for x in node.outputs if x.name),
        )

    def extract(
        self, operations: Sequence[Operation], inputs: Iterable[Value], outputs: Iterable[Value]
    ) -> onnx.ModelProto:
        """Return ``operations`` as a model of their own, with their weights."""
        results = dict.fromkeys(outputs)
        reads = dict.fromkeys(x for operation in operations for x in operation.reads)
        model = excerpt(
            self._model,
            [operation.node for operation in operations],
            [x.origin for x in inputs],
            [y.origin for y in results],
            [x.origin for x in reads if x.is_constant],
        )
        model.graph.value_info.extend(
            ir.serde.serialize_value(y.origin)
            for operation in operations
            for y in operation.outputs
            if y not in results and not y.obstacle
        )
        return model
