"""Run a plan with numpy in the engine's place, on the plan's own buffers."""

import numpy as np

from streampe.abi import EngineParameters
from streampe.driver.operators.nodes import Copy, Lookup
from streampe.model.homes import FROM_NHWC, TO_NHWC
from streampe.model.plan import HostStage, Plan

from .graphs import assert_equal, reference

MASKS = {
    **{op: getattr(np, f"logical_{op}") for op in ("and", "or", "xor")},
    "not": lambda x, _: np.logical_not(x),
    "less_than": np.less,
    "less_equal": np.less_equal,
    "greater_than": np.greater,
    "greater_equal": np.greater_equal,
    "equal": np.equal,
}


def planned(model, channels_last=False, input_shapes=None, **engine):
    return Plan(model, EngineParameters(**engine), input_shapes, channels_last)


def check(g, *outputs, channels_last=False):
    """Assert that the plan of ``g`` gives onnxruntime's bytes, and return it."""
    model = g.model(*outputs)
    plan = planned(model, channels_last, {name: x.shape for name, x in g.feeds.items()})
    assert_equal(Interpreter(plan).run(g.feeds), reference(model, g.feeds))
    return plan


class Interpreter:
    def __init__(self, plan):
        self.plan, self.loose = plan, {}
        self.buffers = [np.full(size, 0xA5, np.uint8) for size in plan.layout.sizes]
        for value in plan.constants:
            self.put(value, value.array())

    def run(self, feeds):
        graph = self.plan.graph
        for name, value in graph.inputs.items():
            self.put(value, feeds[name])
        for stage in self.plan.stages:
            if isinstance(stage, HostStage):
                part = graph.extract(stage.operations, stage.inputs, stage.outputs)
                results = reference(part, {x.name: self.get(x) for x in stage.inputs})
                for value, result in zip(stage.outputs, results):
                    self.put(value, result)
            else:
                for each in stage.passes:
                    self.execute(each.node)
        return [y.array() if y.is_constant else self.get(y) for _, y in graph.outputs]

    def get(self, value):
        return self.loose[value] if value.obstacle else self.stored(value).copy()

    def put(self, value, array):
        if value.obstacle:
            self.loose[value] = array
        else:
            self.stored(value)[...] = array

    def bytes(self, space):
        buffer, offset = self.plan.layout.places[space]
        found = self.buffers[buffer][offset : offset + space.nbytes]
        assert len(found) == space.nbytes
        return found

    def stored(self, value):
        home = self.plan.homes[value]
        flat = (
            self.bytes(home.space).view(value.dtype) if value.nbytes else np.empty(0, value.dtype)
        )
        if not home.channels_last:
            return flat.reshape(value.shape)
        return flat.reshape([value.shape[axis] for axis in TO_NHWC]).transpose(FROM_NHWC)

    def array(self, view):
        return np.ndarray(view.shape, view.dtype, self.bytes(view.space), view.offset, view.strides)

    def execute(self, node):
        if isinstance(node, Copy):
            for move in node.moves:
                self.move(move, node.quantization)
        elif isinstance(node, Lookup):
            source = self.array(node.source).view(np.uint8)
            rows = 0 if node.axis is None else np.indices(source.shape)[node.axis]
            self.array(node.target)[...] = node.tables[rows, source]
        else:
            y = self.array(node.y) if hasattr(node.y, "space") else node.y
            self.array(node.target)[...] = MASKS[node.op](self.array(node.x), y)

    def move(self, move, quantization):
        x, target = self.array(move.source), self.array(move.target)
        assert not np.shares_memory(x, target)
        for axis, pick in enumerate(move.picks):
            if pick is not None:
                indices = np.concatenate([positions(span) for span in pick])
                x = x.take(indices, axis)
                if (indices < 0).any():
                    np.moveaxis(x, axis, 0)[indices < 0] = np.frombuffer(move.fill, x.dtype)[0]
        assert x.shape == target.shape
        if quantization:
            limits = np.iinfo(target.dtype)
            x = np.rint(x.astype(float) / 2.0**quantization.exponent) + quantization.zero_point
            x = x.clip(limits.min, limits.max)
        with np.errstate(over="ignore"):
            target[...] = x


def positions(span):
    if span.start is None:
        return np.full(span.length, -1)
    return span.start + span.step * np.arange(span.length)
