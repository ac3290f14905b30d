"""Translate ONNX operators to the driver's, and say when the host must run one instead.

A translation takes the node and an operand for each tensor that it moves. The shapes of the
results are known by then, and not all of them are empty.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import onnx

from ..driver.operators import Op, Operand, Operation, masks, picked, rearranged
from ..driver.operators.converting import CopyOp, DequantizeOp, QuantizeOp
from ..driver.operators.cutting import ConcatOp, SplitOp
from ..driver.operators.picking import PadOp, TakeOp
from ..driver.operators.picks import FILL_POSITION
from ..driver.operators.rearranging import DepthToSpaceOp, SpaceToDepthOp, TileOp, TransposeOp
from ..golden.rules.arguments import Array, dimension
from ..golden.rules.conversions import BYTES, FLOATS, scale_exponent
from . import runtime, trials
from .graph import OnnxNode, Value
from .quantisers import ForHost, dequantiser_of, quantiser_of
from .submodels import subgraphs

Translation = Callable[..., Op | Operation | Operand]
"""One that returns its operand says that the node is only a view, in the node's own shape."""


def _slice(n: OnnxNode, x: Operand) -> Op:
    """The ends are not read: the result's shape says how many elements each axis keeps."""
    starts = n.argument("starts", (), index=1)
    axes = n.argument("axes", range(len(starts)), index=3)
    steps = n.argument("steps", [1] * len(starts), index=4)
    view = x.view
    for axis, start, step in zip(axes, starts, steps):
        at = dimension("axes", axis, x.ndim)
        first = int(start)
        if first < 0:
            first += x.shape[at]
        first = min(max(first, 0), x.shape[at] - 1)
        outer_axes = [slice(None)] * at
        view = view[(*outer_axes, slice(first, None, int(step)))]
        view = view[(*outer_axes, slice(n.shape[at]))]
    return CopyOp(Operand(view))


def _expand(n: OnnxNode, x: Operand) -> Op | Operand:
    return x if x.view.size == prod(n.shape) else CopyOp(Operand(x.view.broadcast_to(n.shape)))


def _pad(n: OnnxNode, x: Operand) -> Op:
    """A negative width crops, and that comes first."""
    widths = np.zeros((x.ndim, 2), np.int64)
    axes = [dimension("axes", at, x.ndim) for at in n.argument("axes", range(x.ndim), index=3)]
    widths[axes] = np.reshape(n.argument("pads", (), index=1), (2, -1)).T
    crops = zip(x.shape, np.maximum(-widths, 0).tolist())
    kept = x.view[tuple(slice(first, max(size - last, 0)) for size, (first, last) in crops)]
    widths = np.maximum(widths, 0)
    if not kept.size:  # Cropping more than there is takes from the padding.
        widths = np.array([(0, new - old) for old, new in zip(kept.shape, n.shape)])
    mode = n.argument("mode", "constant")
    fill: Any = n.fill("value", index=2)[()] if mode == "constant" else 0
    return PadOp(Operand(kept), widths, mode, fill)


def _resize(n: OnnxNode, x: Operand) -> Operation:
    if n.argument("mode", "nearest") != "nearest":
        raise ForHost("it interpolates; the engine resizes to the nearest element only")
    if "positions" not in n.origin.meta:
        n.origin.meta["positions"] = _nearest_positions(n, x.shape)
    positions = n.origin.meta["positions"]
    extrapolates = any(FILL_POSITION in along for along in positions.values())
    return picked(x, positions, n.fill("extrapolation_value").tobytes() if extrapolates else b"")


def _nearest_positions(n: OnnxNode, shape: tuple[int, ...]) -> dict[int, Array]:
    """Read from onnxruntime's own result which positions it takes along each axis."""
    try:
        [sources] = trials.source_positions(n.model, n.origin, {n.reads[0].origin: shape})
    except runtime.OnnxRuntimeError as error:
        raise ValueError(str(error)) from None
    if sources.shape != n.shape:
        raise ForHost("onnxruntime has no kernel for its type, and onnx gives it another size")
    # Read each axis along a line through one element that is a copy, and not a fill value.
    inside: list[int | slice] = [*map(int, np.unravel_index(sources.argmax(), sources.shape))]
    positions = {}
    for at, extent in enumerate(shape):
        line = sources[(*inside[:at], slice(None), *inside[at + 1 :])]
        along = line // prod(shape[at + 1 :]) % extent
        positions[at] = np.where(line == FILL_POSITION, FILL_POSITION, along)
    return positions


def _space_to_depth(n: OnnxNode, x: Operand) -> Op | Operation:
    op = SpaceToDepthOp(x, n.argument("blocksize"))
    if n.argument("mode", "DCR") == "DCR":
        return op
    squares = op.trace().results[0].source  # Batch, row and column in a square, channel, y, x.
    assert squares is not None
    return rearranged(x, squares.transpose((0, 3, 1, 2, 4, 5)), n.shape)


def _cast(n: OnnxNode, x: Operand) -> Op | Operand:
    dtype = n.outputs[0].dtype
    if dtype == x.dtype:
        return x
    if x.dtype not in FLOATS + BYTES or dtype not in FLOATS:
        raise ForHost(f"the engine does not cast {x.dtype} to {dtype}")
    return CopyOp(x, dtype=dtype)


def _quantize(n: OnnxNode, x: Operand) -> Op:
    scales, zero_points, axis = quantiser_of(n)
    if axis is not None:
        raise ForHost("it has a scale for each channel")
    try:
        scale_exponent(scales.item())
    except ValueError:
        raise ForHost("its scale is not a power of two") from None
    return QuantizeOp(x, scales.item(), zero_points.item(), dtype=zero_points.dtype)


def _dequantize(n: OnnxNode, x: Operand) -> Op:
    scales, zero_points, axis = dequantiser_of(n)
    return DequantizeOp(x, scales, zero_points, axis=axis or 0, dtype=n.outputs[0].dtype)


def _comparison(op: Callable[..., Op]) -> Translation:
    def translate(n: OnnxNode, x: Operand, y: Operand) -> Op:
        other = operands(n)[1]
        is_number = other.is_constant and prod(other.shape) == 1
        return op(x, other.array().item() if is_number else y)

    return translate


VIEWS = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")

QLINEAR_CONCAT = "com.microsoft.QLinearConcat"

MOVES: dict[str, Translation] = {
    **dict.fromkeys(VIEWS, lambda n, x: x),
    "Concat": lambda n, *parts: ConcatOp(parts, n.argument("axis")),
    "Split": lambda n, x: SplitOp(
        x, [y.shape[n.argument("axis", 0)] for y in n.outputs], n.argument("axis", 0)
    ),
    "Slice": _slice,
    "Transpose": lambda n, x: TransposeOp(x, n.argument("perm") or None),
    "Tile": lambda n, x: TileOp(x, n.argument("repeats", [1], index=1)),
    "Expand": _expand,
    "Gather": lambda n, x: TakeOp(
        x, np.ravel(n.argument("indices", index=1)), n.argument("axis", 0)
    ),
    "DepthToSpace": lambda n, x: DepthToSpaceOp(
        x, n.argument("blocksize"), n.argument("mode", "DCR")
    ),
    "SpaceToDepth": _space_to_depth,
    "Pad": _pad,
    "Resize": _resize,
    "Upsample": _resize,
}
"""Each element of their results is a copy, or a fill value. So they can move quantised bytes."""

_MASKS: dict[str, Translation] = {
    "Not": lambda n, x: masks.LogicalNotOp(x),
    "And": lambda n, x, y: masks.LogicalAndOp(x, y),
    "Or": lambda n, x, y: masks.LogicalOrOp(x, y),
    "Xor": lambda n, x, y: masks.LogicalXorOp(x, y),
    "Less": _comparison(masks.LessThanOp),
    "LessOrEqual": _comparison(masks.LessEqualOp),
    "Greater": _comparison(masks.GreaterThanOp),
    "GreaterOrEqual": _comparison(masks.GreaterEqualOp),
    "Equal": _comparison(masks.EqualOp),
}

_OTHERS: dict[str, Translation] = {
    "Cast": _cast,
    "CastLike": _cast,
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    QLINEAR_CONCAT: MOVES["Concat"],  # Its parts are first brought to the result's scale.
}


def translation(node: OnnxNode) -> Translation | None:
    return MOVES.get(node.operator) or _MASKS.get(node.operator) or _OTHERS.get(node.operator)


def operands(node: OnnxNode) -> list[Value]:
    """Return the tensors that the engine reads. All other inputs are arguments."""
    if node.operator == QLINEAR_CONCAT:
        # The result's scale and zero point come first, and each part is followed by its own.
        chosen = node.inputs[2::3]
    else:
        chosen = node.inputs if node.operator in ("Concat", *_MASKS) else node.inputs[:1]
    return [x for x in chosen if x is not None]


def require_translatable(node: OnnxNode) -> None:
    """Raise ``ForHost`` unless the engine has the operator, and its arguments are known."""
    origin = node.origin
    if translation(node) is None:
        if origin.domain:
            raise ForHost(f"a custom operator of domain {origin.domain}")
        raise ForHost(
            "it has a subgraph" if subgraphs(origin) else "the engine has no such operator"
        )
    if not origin.domain:
        opset = node.model.opset_imports.get("", 0)
        if not onnx.defs.has(origin.op_type, opset):
            raise ValueError(f"opset {opset} has no such operator")
        supported_form = onnx.defs.get_schema(origin.op_type, max(opset, trials.OLDEST_OPSET))
        if supported_form.since_version > opset:
            raise ForHost(f"it has a form from before opset {trials.OLDEST_OPSET}")
    moved = operands(node)
    arguments = [x for x in node.inputs if x is not None]
    for x in moved:
        arguments.remove(x)
    if node.operator != "CastLike" and not all(x.is_constant for x in arguments):
        raise ForHost("an argument, such as its indices or its shape, is known only at run time")
    for value in (*node.reads, *node.outputs):
        if value.host_only_reason:
            raise ForHost(value.host_only_reason)
