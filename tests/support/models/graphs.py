"""Build small ONNX models, and ask onnxruntime what they give."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Builder:
    """``g.Concat(a, b, axis=1)`` adds a node. Arrays and lists among its inputs become weights."""

    def __init__(self, opset=19, seed=0):
        self.opset, self.rng = opset, np.random.default_rng(seed)
        self.nodes, self.inputs, self.weights, self.feeds = [], [], [], {}

    def input(self, shape, dtype=np.float32, name=None, declared=None):
        name, dtype = name or f"x{len(self.inputs)}", np.dtype(dtype)
        self.inputs.append(describe(name, dtype, shape if declared is None else declared))
        if dtype.kind == "f":
            array = self.rng.normal(0, 50, shape)
        else:
            array = self.rng.integers(0, 2 if dtype.kind == "b" else 256, shape)
        self.feeds[name] = np.asarray(array).astype(dtype)
        return name

    def weight(self, value):
        if isinstance(value, str):
            return value
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op_type):
        def add(*inputs, results=1, name=None, **attributes):
            number = len(self.nodes)
            outputs = [f"v{number}_{k}" for k in range(results)]
            name = f"{op_type}{number}" if name is None else name
            inputs = [self.weight(x) for x in inputs]
            self.nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))
            return outputs[0] if results == 1 else outputs

        return add

    def model(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.weights)
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [
            helper.make_opsetid("", self.opset),
            *(helper.make_opsetid(d, 1) for d in domains),
        ]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def describe(name, dtype, shape):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def plain_options():
    """onnxruntime's fused kernels round otherwise than its plain ones."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return options


def reference(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString(), plain_options()).run(None, feeds)


def assert_equal(results, wanted):
    for got, want in zip(results, wanted, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert got.tobytes() == want.tobytes()


def shuffle_units(g, x, shape, count):
    """ShuffleNet V2's units, as PyTorch exports them. Neg stands for the convolutions."""
    _, channels, height, width = shape
    for _ in range(count):
        pairs = g.Transpose(g.Reshape(x, [channels // 2, 2, height * width]), perm=[1, 0, 2])
        halves = g.Reshape(pairs, [2, 1, channels // 2, height, width])
        x = g.Concat(g.Gather(halves, 0), g.Neg(g.Gather(halves, 1)), axis=1)
    return x
