"""Models as people really have them, and files that are no models."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.models.graphs import Builder, assert_equal, describe, reference
from support.models.random_graphs import random_graph
from support.models.sessions import check, check_model, host_parts, places, planned, session_of


def small():
    g = Builder()
    x = g.input((2, 3), name="image", declared=["batch", 3])
    return g, g.model(g.Transpose(g.Add(x, np.arange(600, dtype="f4").reshape(100, 2, 3))))


SHAPES = {"image": (2, 3)}
ONE = numpy_helper.from_array(np.int64([1]))


@pytest.mark.parametrize("opset", [9, 11, 13, 18])
def test_shape_arithmetic_folds(opset):
    g = Builder(opset)
    x = g.input((2, 6, 4), declared=["batch", "channels", 4])
    first, second, _ = g.Split(g.Shape(x), results=3, **{"num_outputs": 3} if opset > 17 else {})
    half = g.Cast(g.Div(g.Cast(second, to=TensorProto.FLOAT), np.float32(2)), to=TensorProto.INT64)
    shape = g.Concat(first, half, g.Constant(value=numpy_helper.from_array(np.int64([-1]))), axis=0)
    plan = check(g, g.Transpose(g.Reshape(x, shape)))
    assert [place for _, place in places(plan)] == ["constant"] * 7 + ["view", "logic"]


@pytest.mark.parametrize(
    ("opset", "build"),
    [
        (9, lambda g, shape: g.Slice(shape, starts=[0], ends=[3])),
        (9, lambda g, shape: g.Squeeze(g.Unsqueeze(shape, axes=[0]), axes=[0])),
        (11, lambda g, shape: g.ReduceProd(shape, axes=[0])),
        (13, lambda g, shape: g.ReduceProd(shape)),
        (
            13,
            lambda g, shape: g.Where(
                g.Equal(shape, [-1]), g.ConstantOfShape([3], value=ONE), shape
            ),
        ),
        (13, lambda g, shape: g.Gather(shape, g.Range(2, -1, -1))),
    ],
)
def test_old_and_new_forms_of_shape_arithmetic(opset, build):
    g = Builder(opset)
    x = g.input((2, 3, 4))
    plan = check(g, g.Transpose(g.Reshape(x, build(g, g.Shape(x)))))
    assert "host" not in {place for _, place in places(plan)}


@pytest.mark.parametrize("opset", [10, 13, 19])
def test_quantised_weights_are_constants(opset):
    g = Builder(opset)
    x = g.DequantizeLinear(g.input((2, 3), "u1"), np.float32(0.3), np.uint8(7))
    weights = g.DequantizeLinear(np.int8([[1, -2]] * 3), np.float32(0.25))
    bias = g.DequantizeLinear(np.int32([1000, -5]), np.float32(0.5))
    plan = check(g, g.Add(g.Max(g.Transpose(x), weights), bias))
    assert [place for _, place in places(plan)[:3]] == ["view", "constant", "constant"]
    assert host_parts(plan)[0].count("DequantizeLinear") == 3


def test_a_split_into_many_sizes():
    g = Builder()
    plan = check(g, *g.Split(g.input((60,)), [1, 3] * 15, results=30))
    assert places(plan) == [("Split", "logic")]


@pytest.mark.parametrize("declared", [["batch", 3], [-1, 3], [None, 3]])
def test_a_missing_shape_is_asked_for_by_name(declared):
    g = Builder()
    model = g.model(g.Neg(g.input((2, 3), name="image", declared=declared)))
    with pytest.raises(ValueError, match=r"input 'image' has the shape .* give its shape"):
        planned(model)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"image": (2, 4)}, r"\['batch', 3\], so it cannot be \[2, 4\]"),
        ({"image": (3,)}, "cannot be"),
        ({"image": (-1, 3)}, "cannot be"),
        ({"images": (2, 3)}, r"no input 'images'; it has \['image'\]"),
        ({"image": "2,3"}, "list of integers"),
        ([2, 3], "must map names"),
    ],
)
def test_a_wrong_shape_is_refused(shapes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        planned(small()[1], input_shapes=shapes)


def test_shapes_saved_for_another_input_are_ignored_and_the_model_is_left_alone():
    g = Builder()
    model = g.model(g.Transpose(g.Neg(g.input((5, 3), declared=["n", 3]))))
    wanted = reference(model, g.feeds)
    model.graph.value_info.append(describe("v0_0", "f4", (1, 3)))
    model.graph.output[0].CopyFrom(describe("v1_0", "f4", (3, 1)))
    saved = model.SerializeToString()
    assert_equal(session_of(model, input_shapes={"x0": (5, 3)}).run(None, g.feeds), wanted)
    assert model.SerializeToString() == saved


def test_weights_listed_as_inputs_and_nodes_out_of_order():
    g = Builder(9)
    model = g.model(g.Transpose(g.Add(g.Reshape(g.input((6,)), [2, 3]), np.float32([1]))))
    wanted = reference(model, g.feeds)
    model.ir_version = 3
    model.graph.input.extend([describe("w0", "i8", [2]), describe("w1", "f4", [1])])
    model.graph.node.reverse()
    session = session_of(model)
    assert_equal(session.run(None, g.feeds), wanted)
    assert places(session) == [("Transpose", "logic"), ("Add", "host"), ("Reshape", "view")]


def test_unnamed_and_twice_named_nodes():
    g = Builder()
    y = g.Transpose(g.Abs(g.Neg(g.Relu(g.input((2, 3)), name=""), name="twin"), name="twin"))
    session = session_of(g.model(y))
    assert [layer.name for layer in session.layers] == ["v0_0", "twin", "twin", "Transpose3"]
    assert_equal(session.run(None, g.feeds), [np.maximum(g.feeds["x0"], 0).T])


def test_inputs_constants_and_copies_as_outputs():
    g = Builder()
    x, weight = g.input((2, 3)), g.weight([1, 2])
    y = g.Neg(x)
    outputs = x, weight, g.Shape(x), g.Identity(x), y, g.Identity(y), g.Identity(g.Abs(x))
    plan = check(g, *outputs, g.Reshape(g.Relu(x), [2, 3]), g.Identity(weight))
    assert [name for name, _ in plan.graph.outputs[:7]] == list(outputs)
    assert [place for _, place in places(plan)] == [
        *("host", "constant", "view", "view", "host", "view", "host", "view", "constant")
    ]


def branch(op_type, name):
    node = helper.make_node(op_type, [name], [op_type], f"inner {op_type}")
    return helper.make_graph([node], op_type, [], [onnx.ValueInfoProto(name=op_type)])


def test_a_subgraph_is_the_hosts_and_reads_what_logic_wrote():
    g = Builder()
    x = g.Transpose(g.input((2, 3)))
    y = g.If(g.input((), bool), then_branch=branch("Neg", x), else_branch=branch("Abs", x))
    plan = check(g, g.Reshape(g.Transpose(y), g.Shape(y)))
    assert [place for _, place in places(plan)] == ["logic", "host", "logic", "constant", "view"]
    assert plan.layers[1].reason == "it has a subgraph"


def test_a_constant_condition_chooses_its_branch():
    g = Builder()
    x = g.input((2, 3))
    y = g.If(True, then_branch=branch("Transpose", x), else_branch=branch("Abs", x))
    assert places(check(g, y)) == [("If", "constant"), ("Transpose", "logic")]


@pytest.mark.parametrize(("declared", "place"), [(True, "logic"), (False, "host")])
def test_what_follows_a_custom_operator_needs_its_declared_shape(declared, place):
    g = Builder()
    y = g.Concat(g.input((2, 3)), domain="acme")
    model = g.model(g.Transpose(y))
    if declared:
        model.graph.value_info.append(describe(y, "f4", (2, 3)))
    plan = planned(model)
    assert places(plan) == [("Concat", "host"), ("Transpose", place)]
    assert "domain acme" in plan.layers[0].reason


def test_external_data(tmp_path):
    g, model = small()
    wanted, path = reference(model, g.feeds), tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights")
    assert_equal(session_of(path, input_shapes=SHAPES).run(None, g.feeds), wanted)
    with pytest.raises(ValueError, match="external data of 'w0' is not loaded"):
        planned(onnx.load(path, load_external_data=False), input_shapes=SHAPES)
    for damage in lambda file: file.write_bytes(b"short"), lambda file: file.unlink():
        damage(tmp_path / "weights")
        with pytest.raises(ValueError, match=r"cannot read the external data of .*m\.onnx"):
            planned(path, input_shapes=SHAPES)


def test_a_truncated_or_foreign_file_gets_one_line(tmp_path):
    whole, path = small()[1].SerializeToString(), tmp_path / "m.json"
    cuts = [
        whole[:length] for length in (0, 2, 50, len(whole) // 2, len(whole) - 6, len(whole) - 1)
    ]
    for content in *cuts, b"PK\3\4" + whole, b"\x80\2}q\0.":
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"^\S*m.json is not an ONNX model, or is truncated$"):
            planned(path, input_shapes=SHAPES)


def cycle(g, x):
    return g.Neg(g.Add(x, "v1_0"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Add(x, "ghost\n"), r"uses the tensor 'ghost\\n', which nothing defines"),
        (cycle, "form a cycle"),
        (lambda g, x: g.Concat(x, g.input((3, 4)), axis=0), "Concat node 'Concat0' is not valid"),
        (lambda g, x: g.Concat(x, x), "Concat node 'Concat0' is not valid"),
        (lambda g, x: g.Reshape(x, [5]), "Reshape node 'Reshape0' is not valid"),
        (
            lambda g, x: g.Gather(x, [2], name="\x1b[2J"),
            r"'\\x1b\[2J' is not valid: indices holds 2",
        ),
        (lambda g, x: g.Gather(g.Shape(x), [7], axis=0), "Gather node 'Gather1' is not valid"),
        (lambda g, x: g.Pad(x, [1] * 4, mode="mirror"), "mode must be one of"),
        (lambda g, x: g.Split(x, [1, 2], results=2)[0], "Split node 'Split0' is not valid"),
        (lambda g, x: g.Transpose(x, perm=[0]), "is not valid"),
    ],
)
def test_an_invalid_model_names_its_fault(build, message):
    g = Builder()
    with pytest.raises(ValueError, match=message) as caught:
        planned(g.model(build(g, g.input((2, 3)))))
    assert str(caught.value).isprintable()


def test_an_opset_from_the_future():
    g = Builder(1000)
    with pytest.raises(ValueError, match=r"uses opset 1000; onnx \S+ knows up to"):
        planned(g.model(g.Neg(g.input((1,)))))


def test_only_the_obsolete_forms_of_an_old_opset_go_to_the_host():
    g = Builder(6)
    x = g.Not(g.input((2, 3), bool))
    plan = planned(g.model(g.And(x, g.input((2,), bool), broadcast=1, axis=0)))
    assert [layer.reason for layer in plan.layers] == [None, "it has a form from before opset 7"]


@pytest.mark.parametrize(
    ("on_host", "inside"),
    [([], [("Add", "host"), ("Concat", "logic")]), (["Twice"], [("Twice", "host")])],
)
def test_a_local_function_is_inlined_unless_it_is_the_hosts(on_host, inside):
    g = Builder()
    model = g.model(g.Transpose(g.Twice(g.input((2, 3)), domain="local")))
    body = [
        helper.make_node("Add", ["x", "x"], ["sum"]),
        helper.make_node("Concat", ["sum", "x"], ["y"], axis=0),
    ]
    model.functions.append(
        helper.make_function("local", "Twice", ["x"], ["y"], body, model.opset_import[:1])
    )
    assert places(check_model(model, g.feeds, on_host=on_host)) == [*inside, ("Transpose", "logic")]


def test_a_name_that_is_not_utf8(tmp_path):
    g = Builder()
    content = g.model(g.Transpose(g.Neg(g.input((2, 3)), name="caf?"))).SerializeToString()
    (tmp_path / "m.onnx").write_bytes(content.replace(b"caf?", b"caf\xe9"))
    session = session_of(tmp_path / "m.onnx")
    assert_equal(session.run(None, g.feeds), [-g.feeds["x0"].T])
    assert session.layers[0].name == r"caf\xe9"
    (tmp_path / "m.onnx").write_bytes(content.replace(b"x0", b"x\xe9"))
    with pytest.raises(ValueError, match="a tensor whose name is not UTF-8"):
        planned(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.ConstantOfShape([10**6, 10**6]),
        lambda g: g.ConstantOfShape([4] * 25),
        lambda g: g.Expand(np.float32(1), g.Mul([10**3], [10**9])),
        lambda g: g.Range(np.float32(0), np.float32(1e12), np.float32(1)),
    ],
)
def test_folding_past_its_limit_is_refused_before_it_starts(build):
    g = Builder()
    with pytest.raises(ValueError, match=r"folding would compute .* the limit is 1,073,741,824"):
        planned(g.model(g.Add(g.input((1,)), g.ReduceSum(build(g)))))


def test_the_limit_of_folding_is_on_the_sum(monkeypatch):
    monkeypatch.setattr("streampe.model.folding.MAX_FOLDED_BYTES", 1000)
    g = Builder()
    with pytest.raises(ValueError, match="Abs node 'Abs2', folding would compute 1,200 bytes"):
        planned(g.model(g.Abs(g.Neg(g.ConstantOfShape([100])))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "a Git LFS pointer"),
        (b"\x14\0\0\0ORTM\0\0", "onnxruntime's own format"),
        *((form, "in text form") for form in ("onnxtxt", "textproto", "json")),
    ],
)
@pytest.mark.filterwarnings("ignore:.*experimental")
def test_a_file_that_is_mistaken_for_a_model_is_named(tmp_path, content, cause):
    path = tmp_path / "m.onnx"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        onnx.save(small()[1], path, format=content)
    with pytest.raises(ValueError, match=cause):
        planned(path, input_shapes=SHAPES)


def test_weights_behind_links_are_read_only_from_the_models_own_folders(tmp_path):
    g, model = small()
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    wanted = reference(model, g.feeds)
    blobs.mkdir()
    snapshot.mkdir()
    onnx.save(model, blobs / "m.onnx", save_as_external_data=True, location="weights")
    for name, blob in ("m.onnx", "1f"), ("weights", "2e"):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / blob))
    session = session_of(snapshot / "m.onnx", input_shapes=SHAPES)
    assert_equal(session.run(None, g.feeds), wanted)

    (snapshot / "weights").unlink()
    (snapshot / "weights").symlink_to((blobs / "2e").rename(tmp_path / "elsewhere"))
    with pytest.raises(ValueError, match="leads out of the model's folder; copy the file"):
        planned(snapshot / "m.onnx", input_shapes=SHAPES)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(indices):
    g = Builder()
    model = g.model(g.Concat(g.input((2, 3)), "sparse", axis=0))
    parts = (
        numpy_helper.from_array(np.float32([7, 9]), "sparse"),
        numpy_helper.from_array(np.int64(indices)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert places(check_model(model, g.feeds)) == [("Concat", "logic")]


def test_an_input_with_a_default_is_fed_if_its_shape_is_given():
    g = Builder()
    model = g.model(g.Concat(g.input((2,)), np.float32([1, 2]), axis=0))
    model.graph.input.append(describe("w0", "f4", [2]))
    both = {**g.feeds, "w0": np.float32([8, 9])}
    with pytest.raises(ValueError, match=r"'w0' has a default.*give its shape in input_shapes"):
        session_of(model).run(None, both)
    session = session_of(model, input_shapes={"w0": [2]})
    for feeds in both, g.feeds:
        assert_equal(session.run(None, feeds), reference(model, feeds))


def test_a_damaged_file_compiles_or_gets_one_line(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "m.onnx"
    refused = 0
    for seed in range(300):
        g, outputs = random_graph(seed % 40, length=5, quantised=seed % 2)
        content = bytearray(g.model(*outputs).SerializeToString())
        content[rng.integers(len(content))] = rng.choice([0, 1, 2, 7, 255])
        path.write_bytes(content)
        try:
            planned(path)
        except ValueError as error:
            refused += 1
            assert str(error).isprintable()
    assert 100 < refused < 300
