"""Plug an accelerator of your own into a model: 1x1 convolutions on NHWC, in device memory.

numpy stands in for the accelerator. It reads and writes the session's tensors where they lie;
real hardware would be given each tensor's ``device_address``. Needs the onnx extra.
"""

from functools import partial

import numpy as np
import onnx
from onnx import numpy_helper

from streampe.driver import open_device
from streampe.model import OnnxRuntime, Session


class PointwiseHost:
    """Takes the parts that are nothing but 1x1 convolutions, and leaves the rest to the CPU."""

    def __init__(self):
        self.others, self.convolutions = OnnxRuntime(), 0

    def prepare(self, part):
        graph = part.model.graph
        weights = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
        if not all(self.takes(node, part, weights) for node in graph.node):
            return self.others.prepare(part)
        layers = [
            (part.inputs[node.input[0]], weights[node.input[1]], part.outputs[node.output[0]])
            for node in graph.node
        ]
        return partial(self.run, layers)

    @staticmethod
    def takes(node, part, weights):
        if node.op_type != "Conv" or node.attribute or len(node.input) != 2:
            return False
        (x, kernel), [y] = node.input, node.output
        pointwise = kernel in weights and weights[kernel].shape[2:] == (1, 1)
        return pointwise and x in part.inputs and y in part.outputs

    def run(self, layers):
        for x, kernel, y in layers:
            np.matmul(x.view(), kernel[:, :, 0, 0].T, out=y.view())  # Both views are (N, H, W, C).
            self.convolutions += 1


model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["" : 19]>
    neck (float[1, 8, 16, 16] fine, float[1, 16, 8, 8] coarse) => (float[1, 4, 16, 16] scores)
    <float[4] twice = {1, 1, 2, 2}> {
        narrow = Conv(coarse, reduce)
        large = Resize(narrow, , twice)
        both = Concat<axis = 1>(fine, large)
        logits = Conv(both, head)
        pixels = Transpose<perm = [0, 1, 3, 2]>(logits)
        scores = Relu(pixels)
    }
""")
rng = np.random.default_rng(0)
# Small whole numbers add up exactly, in any order.
reduce, head, fine, coarse = (
    rng.integers(-3, 4, shape).astype(np.float32)
    for shape in [(8, 16, 1, 1), (4, 16, 1, 1), (1, 8, 16, 16), (1, 16, 8, 8)]
)
model.graph.initializer.append(numpy_helper.from_array(reduce, "reduce"))
model.graph.initializer.append(numpy_helper.from_array(head, "head"))

with open_device("sim") as device:
    host = PointwiseHost()
    session = Session(model, device, channels_last=True, host=host)
    [scores] = session.run(None, {"fine": fine, "coarse": coarse})

large = np.einsum("nchw,kc->nkhw", coarse, reduce[:, :, 0, 0]).repeat(2, 2).repeat(2, 3)
logits = np.einsum("nchw,kc->nkwh", np.concatenate([fine, large], 1), head[:, :, 0, 0])
assert np.array_equal(scores, np.maximum(logits, 0)) and host.convolutions == 2
print(f"{scores.shape} matches numpy; {session.stats.cycles:,} cycles")
