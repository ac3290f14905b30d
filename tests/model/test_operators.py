"""Each operator means what it means to ONNX, in every opset."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

from streampe.abi import EngineParameters
from streampe.driver.operators.rearranging import FlipOp
from streampe.model.operators import MOVES
from support.models.graphs import Builder, assert_equal, describe
from support.models.random_graphs import random_graph
from support.models.sessions import check, places, planned, session_of

f4, NONE = np.float32, np.float32([])
LAST = np.iinfo(np.int64).max

IN_LOGIC = {
    "slice by attributes": (
        9,
        lambda g, x: g.Slice(x, starts=[1, -3], ends=[LAST, -1], axes=[1, 3]),
    ),
    "slice backwards": (13, lambda g, x: g.Slice(x, [LAST, -1], [-LAST, 0], [-1, 2], [-2, -1])),
    "slice to nothing": (13, lambda g, x: g.Slice(x, [3], [1], [1])),
    "split by attribute": (9, lambda g, x: g.Split(x, axis=1, split=[3, 5], results=2)[1]),
    "split evenly": (11, lambda g, x: g.Split(x, axis=-1, results=3)[1]),
    "transpose all": (9, lambda g, x: g.Transpose(x)),
    "concat a constant": (9, lambda g, x: g.Concat(np.ones((2, 1, 4, 6), f4), x, x, axis=1)),
    "concat nothing": (13, lambda g, x: g.Concat(x, g.input((2, 0, 4, 6)), x, axis=1)),
    "pad by attributes": (9, lambda g, x: g.Pad(x, pads=[0, 0, 1, 2, 0, 1, 0, 3], value=1.5)),
    "pad and crop": (13, lambda g, x: g.Pad(x, [0, -1, 1, -2, 0, 0, -1, 2], mode="reflect")),
    "pad some axes": (19, lambda g, x: g.Pad(x, [1, 2, 3, 4], "", [-1, 1], mode="wrap")),
    "pad an empty tensor": (
        13,
        lambda g, x: g.Concat(x, g.Pad(g.input((0, 8, 4, 6)), [1] + [0] * 7, f4(3)), axis=0),
    ),
    "upsample by attribute": (7, lambda g, x: g.Upsample(x, scales=[1.0, 1.0, 2.0, 3.0])),
    "upsample": (9, lambda g, x: g.Upsample(x, f4([1, 1, 2, 1.5]))),
    "resize without modes": (10, lambda g, x: g.Resize(x, f4([1, 1, 0.75, 2.5]))),
    "resize some axes": (
        19,
        lambda g, x: g.Resize(
            x, "", "", [9, 9], axes=[3, 2], keep_aspect_ratio_policy="not_larger"
        ),
    ),
    "tile": (9, lambda g, x: g.Tile(x, [1, 2, 1, 3])),
    "expand past rank 6": (13, lambda g, x: g.Expand(x, [2, 1, 3, 1, 1, 1, 1])),
    "gather a matrix": (13, lambda g, x: g.Gather(x, [[5, 0, -1], [2, 2, 3]], axis=1)),
    "gather a scalar": (9, lambda g, x: g.Gather(g.Reshape(x, [-1]), 7)),
    "depth to space": (9, lambda g, x: g.DepthToSpace(x, blocksize=2)),
    "pixel shuffle": (13, lambda g, x: g.DepthToSpace(x, blocksize=2, mode="CRD")),
    "space to depth": (9, lambda g, x: g.SpaceToDepth(x, blocksize=2)),
    "compare with a number": (13, lambda g, x: g.GreaterOrEqual(x, f4(2))),
    "compare a number": (13, lambda g, x: g.Less(f4(2), x)),
    "mask": (13, lambda g, x: g.Xor(g.Not(g.input((4, 1), bool)), g.Less(x, g.input((6,))))),
    "cast there and back": (
        13,
        lambda g, x: g.Cast(g.Transpose(g.Cast(x, to=TensorProto.FLOAT16)), to=TensorProto.FLOAT),
    ),
    "quantise": (13, lambda g, x: g.QuantizeLinear(x, f4(0.25), np.int8(-3))),
    "dequantise": (13, lambda g, x: g.DequantizeLinear(g.QuantizeLinear(x, f4(2)), f4(0.3))),
    "dequantise channels": (
        13,
        lambda g, x: g.DequantizeLinear(
            g.input((1, 2, 4, 3), "i1"), f4([0.1, 7]), np.int8([-5, 9])
        ),
    ),
}

FOR_HOST = {
    "no such operator": lambda g, x: g.Relu(x),
    "it interpolates": lambda g, x: g.Resize(x, "", f4([1, 1, 2, 2]), mode="linear"),
    "known only at run time": lambda g, x: g.Gather(x, g.input((2,), "i8"), axis=-1),
    "a shape is known only": lambda g, x: g.Transpose(g.NonZero(x)),
    "cast float32 to int32": lambda g, x: g.Cast(x, to=TensorProto.INT32),
    "not a power of two": lambda g, x: g.QuantizeLinear(x, f4(0.3)),
    "scale for each channel": lambda g, x: g.QuantizeLinear(
        x, f4([1, 2]), np.uint8([0, 0]), axis=0
    ),
    "no type string": lambda g, x: g.Transpose(g.Cast(x, to=TensorProto.STRING)),
    "not a tensor": lambda g, x: g.Identity(g.SplitToSequence(x)),
    "past the limit of 268,435,455": lambda g, x: g.Tile(x, [1000, 1000, 1000, 1]),
}


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("case", IN_LOGIC)
def test_operator_between_host_nodes(case, channels_last):
    opset, build = IN_LOGIC[case]
    g = Builder(opset)
    y = build(g, g.Neg(g.input((2, 8, 4, 6))))
    plan = check(g, y, g.Cast(y, to=TensorProto.DOUBLE), channels_last=channels_last)
    assert plan.layers[0].place == "host"
    assert "host" not in {layer.place for layer in plan.layers[1:-1]}


@pytest.mark.parametrize("reason", FOR_HOST)
def test_the_host_gets_the_rest_with_the_reason(reason):
    g = Builder()
    y = FOR_HOST[reason](g, g.input((2, 8, 4, 6)))
    layer = planned(g.model(y)).layers[-1]
    assert layer.place == "host" and reason in layer.reason


def test_an_engine_without_the_unit_names_the_build_option():
    g = Builder()
    y = g.Cast(g.Transpose(g.input((2, 3))), to=TensorProto.FLOAT16)
    transpose, cast = planned(g.model(y), EngineParameters(operators=["concat"])).layers
    assert (transpose.place, cast.place) == ("logic", "host")
    assert "--operators concat,convert" in cast.reason


@pytest.mark.parametrize(
    "coordinates",
    [
        *("asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
        *("tf_half_pixel_for_nn", "align_corners", "tf_crop_and_resize"),
    ],
)
def test_resize_in_every_mode(coordinates):
    g = Builder(11 if coordinates == "tf_half_pixel_for_nn" else 19)
    roundings = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    # In float32, 14 to 16 and 28 to 38 just miss a tie.
    sizes = (14, 16), (28, 38), (9, 4), (5, 15), (6, 1), (1, 3)
    outputs = [
        g.Resize(
            g.input((old,)),
            f4([-0.25, 1.25]),
            NONE,
            [new],
            coordinate_transformation_mode=coordinates,
            nearest_mode=rounding,
            extrapolation_value=7.0,
        )
        for rounding, (old, new) in product(roundings, sizes)
    ]
    assert {layer.place for layer in check(g, *outputs).layers} == {"logic"}


def test_pads_that_onnxruntime_refuses():
    g = Builder()
    x = g.input((3,))
    session = session_of(
        g.model(g.Pad(x, [-4, 2], f4(7)), g.Pad(x, [-1, 2], "", np.int32([-1]), mode="edge"))
    )
    assert_equal(session.run(None, {x: f4([1, 2, 3])}), [f4([7]), f4([2, 3, 3, 3])])


def test_split_of_11_into_3_gives_4_4_3():
    g = Builder(18)
    plan = check(g, *g.Split(g.input((11,)), num_outputs=3, results=3))
    assert [y.shape[0] for _, y in plan.graph.outputs] == [4, 4, 3]


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_random_graphs_equal_onnxruntime(first):
    for seed in range(first, first + 40):
        g, outputs = random_graph(seed)
        check(g, *outputs, channels_last=seed % 2 == 1)


def test_a_declared_move_needs_one_line_for_onnx(monkeypatch):
    monkeypatch.setitem(MOVES, "acme.Flip", lambda n, x: FlipOp(x, n.argument("axis")))
    g = Builder()
    y = g.Flip(g.input((2, 3)), axis=1, domain="acme")
    model = g.model(g.Transpose(y))
    model.graph.value_info.append(describe(y, "f4", (2, 3)))
    session = session_of(model)
    assert_equal(session.run(None, g.feeds), [g.feeds["x0"][:, ::-1].T])
    assert session.layers[0].note == "fused into Transpose1"


def test_a_resize_by_odd_ratios_plans_its_rows_once():
    g = Builder()
    plan = planned(g.model(g.Resize(g.input((1, 3, 375, 500)), "", "", [1, 3, 800, 1067])))
    assert places(plan) == [("Resize", "logic")]
    assert len(plan.executable.runs[0].names) < 100


def test_a_move_past_the_engines_limit_is_the_hosts():
    """In float32, onnxruntime's coordinates become irregular along so long an axis."""
    g = Builder()
    [layer] = planned(g.model(g.Resize(g.input((10**7,), "u1"), "", f4([2])))).layers
    assert layer.place == "host" and "limit" in layer.reason
