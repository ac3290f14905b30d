"""ONNX networks for the benchmark, built here with seeded weights."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_SHAPE = 1, 16, 8, 8


def shuffles(nodes: int) -> onnx.ModelProto:
    """Return a chain of about ``nodes`` nodes: channel shuffles, with their shape arithmetic."""
    chain = []
    blocks = nodes // 10  # Each has the ten nodes below.
    for k in range(blocks):
        x, y = f"x{k}", f"x{k + 1}"
        chain += [
            helper.make_node("Shape", [x], [f"shape{k}"]),
            helper.make_node("Gather", [f"shape{k}", "plane"], [f"plane{k}"]),
            helper.make_node("Concat", ["groups", f"plane{k}"], [f"grouped{k}"], axis=0),
            helper.make_node("Reshape", [x, f"grouped{k}"], [f"a{k}"]),
            helper.make_node("Transpose", [f"a{k}"], [f"b{k}"], perm=[1, 0, 2, 3]),
            helper.make_node("Reshape", [f"b{k}", f"shape{k}"], [f"c{k}"]),
            helper.make_node("Split", [f"c{k}"], [f"left{k}", f"right{k}"], axis=1),
            helper.make_node("Relu", [f"left{k}"], [f"d{k}"]),
            helper.make_node("Neg", [f"right{k}"], [f"e{k}"]),
            helper.make_node("Concat", [f"d{k}", f"e{k}"], [y], axis=1),
        ]
    first = helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, _SHAPE)
    last = helper.make_tensor_value_info(f"x{blocks}", onnx.TensorProto.FLOAT, _SHAPE)
    constants = [
        numpy_helper.from_array(np.array(values, np.int64), name)
        for name, values in (("plane", [2, 3]), ("groups", [2, -1]))
    ]
    graph = helper.make_graph(chain, "shuffles", [first], [last], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def detector(*, int8: bool) -> onnx.ModelProto:
    """Return a small detector: ShuffleNet's units at three scales, a neck, and a head for each.

    With ``int8`` it is in QDQ form: every layer reads dequantised tensors and quantises its result.
    """
    net = _NetworkBuilder(int8)
    channels, side = 24, 128
    x = net.conv(net.rounded("image"), 3, channels, kernel_size=3, stride=2)
    levels = []
    for width in 48, 96, 192:
        x = net.conv(x, channels, width, kernel_size=3, stride=2)
        channels, side = width, side // 2
        for _ in range(2):
            x = net.shuffle_unit(x, channels, side)
        levels.append((x, channels))
    heads = []
    for finer, width in reversed(levels[:-1]):
        larger = net.move("Resize", x, "", net.constant(np.array([1, 1, 2, 2], np.float32)))
        x = net.conv(net.move("Concat", finer, larger, axis=1), width + channels, 64)
        channels = 64
        pixels = net.move("Transpose", net.conv(x, channels, 16), perm=[0, 2, 3, 1])
        heads.append(net.move("Reshape", pixels, net.integers(1, -1, 16)))
    boxes = onnx.ValueInfoProto(name=net.move("Concat", *heads, axis=1))
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, (1, 3, 256, 256))
    graph = helper.make_graph(net.nodes, "detector", [image], [boxes], net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


class _NetworkBuilder:
    """Methods take and return the names of float tensors."""

    def __init__(self, int8: bool) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self._int8, self._rng = int8, np.random.default_rng(0)
        self._scales: dict[str, str] = {}

    def constant(self, array: Any) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op_type, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def rounded(self, x: str, scale: str | None = None) -> str:
        """Quantise and dequantise, by default at a new scale."""
        if not self._int8:
            return x
        scale = scale or self.constant(np.float32(self._rng.uniform(0.02, 0.04)))
        arguments = scale, self.constant(np.uint8(0))
        y = self.node("DequantizeLinear", self.node("QuantizeLinear", x, *arguments), *arguments)
        self._scales[y] = scale
        return y

    def move(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a move. As quantising tools do, give it the scale of its first operand."""
        return self.rounded(self.node(op_type, *inputs, **attributes), self._scales.get(inputs[0]))

    def conv(
        self, x: str, in_channels: int, out_channels: int, kernel_size: int = 1, stride: int = 1
    ) -> str:
        """Add a convolution and a Relu, which an unsigned quantiser does by itself."""
        shape = out_channels, in_channels, kernel_size, kernel_size
        steps = self._rng.integers(-127, 128, shape).astype(np.int8)
        # He initialisation keeps activations near 1: 52 is the steps' deviation, 74, over root 2.
        scale = np.float32(1 / (52 * kernel_size * in_channels**0.5))
        if self._int8:
            arguments = map(self.constant, (steps, scale, np.int8(0)))
            kernel = self.node("DequantizeLinear", *arguments)
        else:
            kernel = self.constant(steps * scale)
        y = self.node("Conv", x, kernel, strides=[stride] * 2, pads=[kernel_size // 2] * 4)
        return self.rounded(y) if self._int8 else self.node("Relu", y)

    def shuffle_unit(self, x: str, channels: int, side: int) -> str:
        half = channels // 2

        def half_from(first: int) -> str:
            start, end, axis = self.integers(first), self.integers(first + half), self.integers(1)
            return self.move("Slice", x, start, end, axis)

        kept, branch = half_from(0), half_from(half)
        branch = self.conv(self.conv(branch, half, half), half, half, kernel_size=3)
        joined = self.move("Concat", kept, branch, axis=1)
        groups = self.move("Reshape", joined, self.integers(2, half, side, side))
        mixed = self.move("Transpose", groups, perm=[1, 0, 2, 3])
        return self.move("Reshape", mixed, self.integers(1, channels, side, side))
