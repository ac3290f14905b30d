"""The ONNX operators that the engine takes, and when it cannot."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
import onnx

from ..driver.operators.nodes import Lookup, Mask, Node, Quantization
from ..driver.operators.view import View
from ..golden.rules.arguments import Array
from ..golden.rules.conversions import BYTES, FLOATS, dequantization, scale_exponent
from . import moves
from .excerpts import subgraphs
from .graph import Operation, Value
from .mosaic import Mosaic
from .pieces import Table


@dataclass(frozen=True)
class Fusing:
    """An operator that maps the mosaics of its ``operands`` to those of its results."""

    operands: tuple[Value, ...]
    apply: Callable[..., Iterable[Mosaic]]
    is_view: bool = False
    computes: bool = False


@dataclass(frozen=True)
class Writing:
    """An operator whose node writes its result. It takes the target's view, then the operands'."""

    operands: tuple[Value, ...]
    node: Callable[..., Node]
    is_view: bool = False
    computes: bool = True


Meaning = Fusing | Writing

_OLDEST_OPSET = 7
"""Operators that changed before it have their old forms run by the host."""


class ForHost(Exception):
    """The engine cannot run the node. The message is the reason that the user sees."""


def meaning(operation: Operation) -> Meaning:
    """Return what ``operation`` does, or raise ``ForHost``."""
    node = operation.node
    if node.domain:
        raise ForHost(f"a custom operator of domain {node.domain}")
    if node.op_type not in _OPERATORS:
        raise ForHost("it has a subgraph" if subgraphs(node) else "the engine has no such operator")
    if not onnx.defs.has(node.op_type, operation.opset):
        raise ValueError(f"opset {operation.opset} has no such operator")
    if _is_obsolete(operation):
        raise ForHost(f"it has a form from before opset {_OLDEST_OPSET}")
    variables = [x for x in operation.inputs[1:] if x is not None and not x.is_constant]
    if variables and node.op_type not in _SEVERAL_OPERANDS:
        raise ForHost("an argument, such as its indices or its shape, is known only at run time")
    for value in (*operation.reads, *operation.outputs):
        if value.obstacle:
            raise ForHost(value.obstacle)
    return _OPERATORS[node.op_type](operation)


def _is_obsolete(operation: Operation) -> bool:
    schema = onnx.defs.get_schema(operation.node.op_type, max(operation.opset, _OLDEST_OPSET))
    return schema.since_version > operation.opset


def _operands(operation: Operation) -> tuple[Value, ...]:
    inputs = operation.inputs[: None if operation.node.op_type in _SEVERAL_OPERANDS else 1]
    return tuple(x for x in inputs if x is not None)


def _move(apply: Callable[..., Iterable[Mosaic]], operation: Operation) -> Meaning:
    return Fusing(_operands(operation), partial(apply, operation), is_view=apply is moves.reshape)


def _pad(operation: Operation) -> Meaning:
    [x] = _operands(operation)
    crops = np.minimum(operation.argument("pads", (), index=1), 0).reshape(2, -1).sum(axis=0)
    axes = operation.argument("axes", range(len(x.shape)), index=3)
    if x.nbytes and all(x.shape[axis] + crop > 0 for axis, crop in zip(axes, crops)):
        return _move(moves.pad, operation)
    if operation.outputs[0].nbytes and operation.argument("mode", "constant") != "constant":
        raise ValueError("it keeps no element to pad with")
    fill = Value.constant(moves.element(operation.argument("value", 0, index=2), x.dtype))
    return Fusing((fill,), partial(moves.expand, operation))


def _resize(operation: Operation) -> Meaning:
    if operation.argument("mode", "nearest") != "nearest":
        raise ForHost("it interpolates; the engine resizes to the nearest element only")
    if operation.outputs[0].nbytes and not _operands(operation)[0].nbytes:
        raise ValueError("it has no element to resize")
    return _move(moves.resize, operation)


def _mask(op: str, operation: Operation) -> Meaning:
    x, *others = _operands(operation)
    if others and not (others[0].is_constant and prod(others[0].shape) == 1):
        return Writing((x, *others), lambda target, x, y: Mask(op, x, y, target))
    number = others[0].array().item() if others else None
    return Writing((x,), lambda target, x: Mask(op, x, number, target))


def _conversion(operation: Operation, how: Quantization | Table | None = None) -> Meaning:
    def apply(x: Mosaic) -> Iterator[Mosaic]:
        yield x.convert(operation.outputs[0].dtype, how)

    return Fusing(_operands(operation), apply, computes=True)


def _cast(operation: Operation) -> Meaning:
    [x], [y] = _operands(operation), operation.outputs
    if x.dtype not in FLOATS + BYTES or y.dtype not in FLOATS:
        raise ForHost(f"the engine does not cast {x.dtype} to {y.dtype}")
    return _conversion(operation)


def _scaling(operation: Operation) -> tuple[Array, Array]:
    """Return the scales and zero points: one of each, if all channels have the same."""
    if operation.argument("block_size"):
        raise ForHost("it has a scale for each block")
    scales, zeros = np.broadcast_arrays(
        np.ravel(operation.argument("scale", index=1)),
        np.ravel(operation.argument("zero_point", 0, index=2)),
    )
    same = (scales == scales[0]).all() and (zeros == zeros[0]).all()
    return (scales[:1], zeros[:1]) if same else (scales, zeros)


def _quantize(operation: Operation) -> Meaning:
    [x], [y], (scales, zeros) = _operands(operation), operation.outputs, _scaling(operation)
    if x.dtype not in FLOATS or y.dtype not in BYTES:
        raise ForHost(f"the engine does not quantise {x.dtype} to {y.dtype}")
    precision = operation.argument("precision")
    divides_in = onnx.helper.tensor_dtype_to_np_dtype(precision) if precision else scales.dtype
    if divides_in not in (x.dtype, np.float32):
        raise ForHost(f"it first rounds {x.dtype} to {divides_in}")
    if len(scales) > 1:
        raise ForHost("it has a scale for each channel")
    try:
        exponent = scale_exponent(float(scales[0]))
    except ValueError:
        raise ForHost("its scale is not a power of two") from None
    return _conversion(operation, Quantization(exponent, int(zeros[0]), "half_even"))


def _dequantize(operation: Operation) -> Meaning:
    [x], [y], (scales, zeros) = _operands(operation), operation.outputs, _scaling(operation)
    if x.dtype not in BYTES or y.dtype not in FLOATS:
        raise ForHost(f"the engine does not dequantise {x.dtype} to {y.dtype}")
    axis = operation.argument("axis", 1)
    mapping = dequantization(x.shape, x.dtype, scales, zeros, axis, y.dtype)
    tables = mapping.of(np.arange(256, dtype=np.uint8).view(x.dtype)[:, None]).T
    if mapping.axis is None:
        return _conversion(operation, Table(tables))

    def node(target: View, source: View) -> Node:
        return Lookup(source, target, tables, mapping.axis)

    return Writing((x,), node)


_MASKS = {
    "And": "and",
    "Or": "or",
    "Xor": "xor",
    "Not": "not",
    "Less": "less_than",
    "LessOrEqual": "less_equal",
    "Greater": "greater_than",
    "GreaterOrEqual": "greater_equal",
    "Equal": "equal",
}

_SEVERAL_OPERANDS = {"Concat", *_MASKS}
"""Of any other operator's inputs, all but the first are arguments and must be constant."""

_OPERATORS: dict[str, Callable[[Operation], Meaning]] = {
    **dict.fromkeys(
        ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"), partial(_move, moves.reshape)
    ),
    "Concat": partial(_move, moves.concat),
    "Split": partial(_move, moves.split),
    "Slice": partial(_move, moves.slice_),
    "Transpose": partial(_move, moves.transpose),
    "Tile": partial(_move, moves.tile),
    "Expand": partial(_move, moves.expand),
    "Gather": partial(_move, moves.gather),
    "DepthToSpace": partial(_move, moves.depth_to_space),
    "SpaceToDepth": partial(_move, moves.space_to_depth),
    "Pad": _pad,
    "Resize": _resize,
    "Upsample": _resize,
    "Cast": _cast,
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    **{name: partial(_mask, op) for name, op in _MASKS.items()},
}
