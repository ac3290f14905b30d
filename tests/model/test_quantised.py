"""Quantised models: the host gets whole layers with integer weights, and the engine moves bytes."""

import numpy as np
import onnx
import pytest

from streampe.abi import EngineParameters
from streampe.driver.planner.contents import HostPart
from support.models.graphs import Builder, reference
from support.models.random_graphs import random_graph
from support.models.sessions import check, host_parts, places, planned, session_of

f4 = np.float32
SHAPE, SIZE = (1, 4, 8, 8), 256
LAYER = ["DequantizeLinear", "DequantizeLinear", "Conv", "QuantizeLinear"]


def scaling(g, dtype="i1", channels=None):
    """Return a scale and a zero point, or one of each for each channel."""
    zero_points = g.rng.integers(0, 256, channels or ()).astype(dtype)
    return g.rng.uniform(0.02, 0.2, channels or ()).astype(f4), zero_points


def conv(g, x):
    weights = g.rng.integers(-127, 128, (4, 4, 1, 1)).astype("i1")
    return g.Conv(x, g.DequantizeLinear(weights, f4([0.004, 0.003, 0.005, 0.002]), axis=0))


def layer(g, x, scale, result):
    return g.QuantizeLinear(conv(g, g.DequantizeLinear(x, *scale)), *result)


def boundary_types(plan):
    parts = [stage for stage in plan.executable.stages if isinstance(stage, HostPart)]
    return {slot.form.dtype.name for part in parts for slot in part.inputs + part.outputs}


MOVES = {
    "concat": lambda g, x: g.Concat(
        x, g.DequantizeLinear(g.input(SHAPE, "u1"), *scaling(g, "u1")), axis=1
    ),
    "concat a constant": lambda g, x: g.Concat(x, g.rng.normal(0, 5, SHAPE).astype(f4), axis=2),
    "transpose": lambda g, x: g.Transpose(x, perm=[0, 1, 3, 2]),
    "split": lambda g, x: g.Split(x, [3, 5], axis=3, results=2)[1],
    "resize": lambda g, x: g.Resize(x, "", f4([1, 1, 1.5, 2])),
    "reflect": lambda g, x: g.Pad(x, [0, 0, 1, 2] * 2, mode="reflect"),
    "shuffle": lambda g, x: g.Reshape(g.Transpose(g.Reshape(x, [2, 2, 64]), perm=[1, 0, 2]), SHAPE),
    "gather": lambda g, x: g.Gather(x, [3, 0, 1], axis=1),
    "nothing": lambda g, x: x,
}


@pytest.mark.parametrize("per_channel", ["neither", "before", "after", "both"])
@pytest.mark.parametrize("move", MOVES)
def test_moves_between_two_scales_write_only_bytes(move, per_channel):
    g = Builder(seed=len(move))
    before = scaling(g, "i1", 4 if per_channel in ("before", "both") else None)
    channels = {"concat": 8, "gather": 3}.get(move, 4) if per_channel in ("after", "both") else None
    moved = MOVES[move](g, g.DequantizeLinear(g.input(SHAPE, "i1"), *before))
    plan = check(g, g.QuantizeLinear(moved, *scaling(g, "u1", channels)))
    assert not host_parts(plan)
    assert {y.dtype.itemsize for each in plan.compilation.passes for y in each.node.targets} == {1}


@pytest.mark.parametrize("fill", [0, 1.3, -np.inf])
def test_a_fill_value_is_quantised(fill):
    g = Builder()
    x = g.DequantizeLinear(g.input(SHAPE, "i1"), *scaling(g))
    assert not host_parts(
        check(g, g.QuantizeLinear(g.Pad(x, [0, 0, 1, 1] * 2, f4(fill)), *scaling(g)))
    )


def test_every_byte_at_many_scales_with_ties():
    g = Builder()
    x = g.input((256,), "u1")
    g.feeds[x] = np.arange(256, dtype="u1")
    pairs = [(scaling(g, "u1"), scaling(g, "i1")) for _ in range(40)]
    pairs += [((f4(s), np.uint8(3)), (f4(2 * s), np.int8(0))) for s in (0.1, 0.25, 0.3, 1e-30)]
    outputs = [g.QuantizeLinear(g.DequantizeLinear(x, *old), *new) for old, new in pairs]
    assert not host_parts(check(g, *outputs))


def test_tables_and_moves_fuse_into_one_pass():
    g = Builder()
    a, b, c = (scaling(g) for _ in range(3))
    x = g.Concat(*(g.DequantizeLinear(g.input((1, 4, 32, 32), "i1"), *s) for s in (a, b)), axis=1)
    x = g.Slice(g.DequantizeLinear(g.QuantizeLinear(x, *b), *b), [2], [7], [1])
    assert check(g, g.QuantizeLinear(x, *c)).bytes_written == 5 * 32 * 32


def test_at_one_scale_a_concat_of_layers_is_in_place_and_each_layer_is_whole():
    g = Builder()
    x, scale = g.input(SHAPE, "i1"), (f4(0.125), np.int8(3))
    parts = [g.DequantizeLinear(layer(g, x, scale, scale), *scale) for _ in range(2)]
    joined = g.QuantizeLinear(g.Concat(*parts, axis=0), *scale)
    plan = check(g, layer(g, joined, scale, scale))
    assert host_parts(plan) == [LAYER * 2, LAYER] and boundary_types(plan) == {"int8"}
    assert not plan.executable.runs
    for part in plan.executable.stages:
        weights = onnx.load_model_from_string(part.onnx).graph.initializer
        assert {w.data_type for w in weights if len(w.dims) == 4} == {onnx.TensorProto.INT8}


def test_a_dequantiser_is_repeated_in_each_part_that_reads_it():
    g = Builder()
    scale = scaling(g)
    x = g.DequantizeLinear(g.input(SHAPE, "i1"), *scale)
    first = g.DequantizeLinear(g.QuantizeLinear(conv(g, x), *scale), *scale)
    turned = g.QuantizeLinear(g.Transpose(first, perm=[0, 1, 3, 2]), *scale)
    plan = check(g, g.QuantizeLinear(g.Add(x, g.DequantizeLinear(turned, *scale)), *scale))
    assert len(host_parts(plan)) == 2 and boundary_types(plan) == {"int8"}


def test_moves_with_a_quantiser_on_one_side_only_are_bytes_too():
    g = Builder()
    scale = scaling(g)
    x = g.Pad(g.DequantizeLinear(g.input(SHAPE, "i1"), *scale), [0, 0, 1, 1] * 2)
    y = g.Transpose(g.Relu(conv(g, x)), perm=[0, 1, 3, 2])
    plan = check(g, g.QuantizeLinear(y, *scaling(g)))
    assert host_parts(plan) == [[*LAYER[:3], "Relu", "QuantizeLinear"]]
    assert boundary_types(plan) == {"int8"} and plan.bytes_written == 2 * 400
    assert sum(x.cycles for x in plan.layers) == sum(x.cycles for x in plan.compilation.passes)


def test_floats_that_another_reader_needs_are_not_quantised_early():
    g = Builder()
    y = g.Transpose(conv(g, g.input(SHAPE)))
    check(g, g.QuantizeLinear(y, *scaling(g)), g.Neg(y))


@pytest.mark.parametrize("dtype", ["i1", "u1"])
def test_qlinear_concat(dtype):
    g = Builder()
    result = scaling(g, dtype)
    parts = [
        each for scale in (scaling(g, dtype), result) for each in (g.input(SHAPE, dtype), *scale)
    ]
    plan = check(g, g.Transpose(g.QLinearConcat(*result, *parts, axis=1, domain="com.microsoft")))
    assert places(plan) == [("QLinearConcat", "logic"), ("Transpose", "logic")]


def test_qlinear_concat_copies_a_part_of_its_own_scale_even_if_that_overflows():
    g = Builder()
    scale = f4(1e38), np.int8(0)
    parts = [each for _ in range(2) for each in (g.input(SHAPE, "i1"), *scale)]
    check(g, g.QLinearConcat(*scale, *parts, axis=1, domain="com.microsoft"))


@pytest.mark.parametrize("choice", [{"on_host": ["Transpose"]}, {"min_bytes": SIZE + 1}])
def test_a_move_that_the_host_keeps_comes_with_its_quantisers(choice):
    g = Builder()
    a, b = scaling(g), scaling(g)
    x = g.DequantizeLinear(layer(g, g.input(SHAPE, "i1"), a, a), *a)
    plan = check(
        g, layer(g, g.QuantizeLinear(g.Transpose(x, perm=[0, 1, 3, 2]), *b), b, a), **choice
    )
    assert host_parts(plan) == [[*LAYER, "DequantizeLinear", "Transpose", "QuantizeLinear", *LAYER]]
    assert {each.place for each in plan.layers} == {"host", "constant"}


def test_an_engine_without_tables_still_moves_bytes_at_one_scale():
    g = Builder()
    a, b = scaling(g), scaling(g)
    x = g.DequantizeLinear(g.input(SHAPE, "i1"), *a)
    model = g.model(*(g.QuantizeLinear(g.Tile(x, [2, 1, 1, 1]), *scale) for scale in (a, b)))
    plan = planned(model, EngineParameters(operators=["concat"]))
    assert [place for _, place in places(plan)[1:3]] == ["logic", "view"]
    assert places(plan)[-1] == ("QuantizeLinear", "host")


@pytest.mark.parametrize("channels_last", [False, True])
def test_random_quantised_graphs_equal_onnxruntime(channels_last):
    for seed in range(1 if channels_last else 0, 60, 2):
        g, outputs = random_graph(seed, quantised=True)
        check(g, *outputs, channels_last=channels_last, min_bytes=2000 if seed % 3 == 0 else 0)


def test_the_default_host_runs_what_onnxruntimes_optimiser_rejects():
    for seed in range(0, 60, 2):
        g, outputs = random_graph(seed, quantised=True)
        model = g.model(*outputs)
        session = session_of(model, host=None, min_bytes=2000 if seed % 3 == 0 else 0)
        results = session.run(None, g.feeds)
        assert [y.shape for y in results] == [y.shape for y in reference(model, g.feeds)]
