"""Models on which onnx's rules, its reference evaluator and onnxruntime disagree."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support.models.graphs import Builder, reference
from support.models.sessions import check, check_model, host_parts, places, planned, session_of

f4 = np.float32


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("scale", "size"), [(0.65, 416), (0.9, 576), (1.001, 640)])
def test_a_resize_has_onnxruntimes_size_and_elements(mode, scale, size):
    g = Builder(13)
    y = g.Resize(g.input((1, 640), declared=[1, "w"]), "", f4([1, scale]), mode=mode)
    plan = check(g, g.Transpose(g.Add(y, g.input((1, size)))), g.Shape(y))
    assert plan.layers[0].place == ("logic" if mode == "nearest" else "host")
    assert plan.layers[2].place == "logic"


@pytest.mark.parametrize("opset", [17, 22])
def test_a_pool_whose_last_window_starts_in_the_padding(opset):
    g = Builder(opset)
    y = g.MaxPool(g.input((1, 1, 5)), ceil_mode=1, kernel_shape=[2], strides=[2], pads=[1, 1])
    assert places(check(g, g.Tile(y, [1, 2, 1])))[1] == ("Tile", "logic")


def test_a_branch_whose_size_onnx_gets_wrong():
    g = Builder(13)
    x, scales = g.input((640,), declared=["n"]), g.weight(f4([0.65]))

    def branch(name):
        node = helper.make_node("Resize", [x, "", scales], [name])
        return helper.make_graph([node], name, [], [onnx.ValueInfoProto(name=name)])

    y = g.If(g.input((), bool), then_branch=branch("a"), else_branch=branch("b"))
    check(g, g.Tile(y, [2]))


WEIGHTS = np.arange(8, dtype=f4).reshape(2, 2, 2)


@pytest.mark.parametrize(
    ("opset", "build"),
    [
        (11, lambda g: g.Softmax(WEIGHTS, axis=1)),
        (9, lambda g: g.BatchNormalization(WEIGHTS, *f4([[1, 2], [3, 4], [5, 6], [7, 8]]))),
        (14, lambda g: g.HardSwish(WEIGHTS)),
    ],
)
def test_onnxruntime_computes_the_constants(opset, build):
    g = Builder(opset)
    plan = check(g, g.Concat(build(g), g.input((2, 2, 2)), axis=0))
    assert plan.layers[0].place == "constant"


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.Bernoulli(np.full(200, 0.5, f4)),
        lambda g: g.Dropout(np.ones(200, f4), f4(0.5), True),
        lambda g: g.RandomUniform(shape=[200]),
    ],
)
def test_a_random_operator_is_not_folded(build):
    g = Builder(15)
    session = session_of(g.model(g.Concat(build(g), g.input((1,)), axis=0)))
    [first], [second] = (session.run(None, g.feeds) for _ in range(2))
    assert (first != second).any()


def test_sequences_in_an_old_opset():
    g = Builder(11)
    parts = g.SplitToSequence(g.input((6,)), [2, 4])
    pair = g.SequenceConstruct(g.input((3,)), g.input((3,)))
    check(g, g.SequenceAt(parts, 1), g.ConcatFromSequence(pair, axis=1, new_axis=1))


@pytest.mark.parametrize("kind", [TensorProto.BFLOAT16, TensorProto.STRING])
def test_a_type_that_numpy_lacks_passes_between_parts(kind):
    g = Builder()
    narrow = g.Cast(g.input((3,)), to=kind)
    moved = g.Slice(g.Cast(narrow, to=TensorProto.FLOAT), [0], [1])
    one = g.Cast(g.Sign(g.Abs(moved)), to=TensorProto.INT64)
    plan = check(g, g.Cast(g.Reshape(narrow, g.Mul(one, [3])), to=TensorProto.FLOAT))
    assert len(host_parts(plan)) == 2


def test_moves_after_one_of_onnxruntimes_own_operators_are_in_logic():
    g = Builder(13)
    x, scale, zero = g.input((1, 2, 2, 2), "u1"), f4(0.5), np.uint8(0)
    y = g.QLinearAdd(x, scale, zero, x, scale, zero, scale, zero, domain="com.microsoft")
    assert places(check(g, g.Transpose(y))) == [("QLinearAdd", "host"), ("Transpose", "logic")]


def test_a_chain_of_shapes_is_followed_in_one_pass(monkeypatch):
    calls, infer = [], onnx.shape_inference.infer_shapes
    monkeypatch.setattr(
        "onnx.shape_inference.infer_shapes", lambda *a, **k: calls.append(a) or infer(*a, **k)
    )
    g = Builder(13)
    x = g.input((2, 3))
    for _ in range(100):
        x = g.Reshape(x, g.Shape(g.GreaterOrEqual(x, x)))
    assert "host" not in {place for _, place in places(planned(g.model(x)))}
    assert len(calls) < 10


@pytest.mark.parametrize(
    ("opset", "build", "message"),
    [
        (19, lambda g: g.Relu(g.input((2,), "i2")), "Relu"),
        (
            19,
            lambda g: g.Conv(g.input((1, 2, 4, 4)), np.ones((1, 3, 1, 1), f4)),
            "Conv node 'Conv0'",
        ),
        (onnx.defs.onnx_opset_version(), lambda g: g.Neg(g.input((2,))), "[Oo]pset"),
    ],
)
def test_what_cannot_run_is_refused_when_the_session_is_made(opset, build, message):
    g = Builder(opset)
    model = g.model(build(g))
    try:
        reference(model, g.feeds)
    except Exception:
        with pytest.raises(ValueError, match=message):
            session_of(model)
    else:
        pytest.skip("this onnxruntime runs it")


def test_a_node_is_not_refused_because_ones_are_no_valid_argument():
    g = Builder()
    ratio = g.input(())
    g.feeds[ratio] = np.zeros((), f4)
    check(g, g.Dropout(g.input((4,)), ratio, np.array(True)))


def test_a_node_is_not_refused_because_ones_are_no_valid_indices():
    g = Builder()
    check(g, g.GatherElements(g.input((1,)), np.zeros(70_000, np.int64)))


def test_an_operator_from_a_domain_that_is_not_imported():
    g = Builder()
    model = g.model(g.Neg(g.input((1, 2))))
    model.graph.node[0].op_type, model.graph.node[0].domain = "Binarizer", "ai.onnx.ml"
    check_model(model, g.feeds)
