"""A network of any size, to show how planning time grows with the number of nodes."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import helper, numpy_helper

_SHAPE = 1, 16, 8, 8


def shuffles(nodes: int) -> onnx.ModelProto:
    """Return a chain of about ``nodes`` nodes: channel shuffles, with their shape arithmetic."""
    chain = []
    for k in range(nodes // 10):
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
    ends = [
        [helper.make_tensor_value_info(f"x{k}", onnx.TensorProto.FLOAT, _SHAPE)]
        for k in (0, nodes // 10)
    ]
    constants = [
        numpy_helper.from_array(np.array(values, np.int64), name)
        for name, values in (("plane", [2, 3]), ("groups", [2, -1]))
    ]
    graph = helper.make_graph(chain, "shuffles", ends[0], ends[1], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
