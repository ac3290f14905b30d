"""Fusion, stages and memory."""

import numpy as np
import pytest
from onnx import TensorProto

from streampe.benchmark.networks import shuffles
from streampe.driver.planner import plans
from streampe.driver.planner.contents import EngineRun, HostPart
from support.models.graphs import Builder, shuffle_units
from support.models.sessions import check, host_parts, planned

SHAPE = 1, 16, 12, 12
NBYTES = 4 * 16 * 12 * 12


def notes(plan):
    return {layer.name: layer.note for layer in plan.layers if layer.place == "logic"}


def test_a_chain_is_one_pass_that_its_last_move_pays_for():
    g = Builder()
    x = g.Concat(g.input(SHAPE), g.input(SHAPE), axis=1, name="join")
    x = g.Transpose(g.Reshape(x, [2, 16, 12, 12]), perm=[1, 0, 2, 3], name="mix")
    x = g.Slice(g.Reshape(x, [32, 144]), [0], [16], name="half")
    plan = check(g, g.Flatten(x, axis=0))
    assert len(plan.compilation.passes) == 1 and plan.bytes_written == NBYTES
    assert notes(plan) == {"join": "fused into half", "mix": "fused into half", "half": None}
    assert [layer.name for layer in plan.layers if layer.cycles] == ["half"]
    assert [layer.place for layer in plan.layers].count("view") == 3


def test_conversions_fuse_with_moves():
    g = Builder()
    planes = g.DequantizeLinear(g.input((1, 3, 8, 64), "u1"), np.float32(0.1))
    joined = g.Concat(planes, g.Cast(g.input((1, 1, 8, 64), "f2"), to=TensorProto.FLOAT), axis=1)
    assert check(g, joined).bytes_written == 4 * 4 * 8 * 64


def test_shufflenet_writes_only_what_the_host_and_the_user_read():
    g = Builder()
    plan = check(g, shuffle_units(g, g.input((1, 16, 32, 32)), (1, 16, 32, 32), 3))
    assert plan.bytes_written == (3 * 8 + 16) * 32 * 32 * 4


@pytest.mark.parametrize(("readers", "written"), [(1, 2), (4, 9)])
def test_fusion_stops_where_it_would_be_slower(readers, written):
    """Fused, each reader would go through all of the source for an eighth of it."""
    g = Builder()
    sparse = g.Slice(g.input((8 * 4096,)), [0], [8 * 4096], [0], [8])
    plan = check(g, *(g.Concat(sparse, g.input((4096,)), axis=0) for _ in range(readers)))
    assert plan.bytes_written == written * 4 * 4096


def test_what_a_later_stage_reads_is_written_if_that_is_faster():
    g = Builder()
    x = g.input((8 * 4096,))
    sparse = g.Slice(g.Slice(x, [0], [8 * 4096], [0], [2]), [0], [4 * 4096], [0], [4])
    y = g.input((1,))
    for _ in range(4):
        y = g.ReduceMax(g.Concat(y, sparse, axis=0))
    assert check(g, y).bytes_written == 4 * (4096 + 4 * 4097)


def test_the_parts_of_a_split_share_a_pass():
    g = Builder()
    plan = check(g, *g.Split(g.input((100, 4)), axis=1, num_outputs=4, results=4))
    [each] = plan.compilation.passes
    assert len(each.node.moves) == 4 and plan.layers[0].cycles == each.cycles


def test_the_host_writes_a_concat_and_reads_a_split_in_place():
    g = Builder()
    x = g.input(SHAPE)
    joined = g.Concat(g.Neg(x), g.Abs(x), axis=1, name="join")
    parts = g.Split(g.Relu(joined), [8, 24], axis=1, results=2, name="part")
    plan = check(g, *map(g.Neg, parts))
    assert notes(plan) == {"join": "in place", "part": "in place"} and not plan.compilation.passes


@pytest.mark.parametrize("channels", [1, 3])
def test_nothing_lies_in_place_at_the_cost_of_its_alignment(channels):
    g = Builder()
    x = g.input((1, channels, 3, 3))
    plan = check(g, g.Neg(g.Concat(g.Neg(x), g.Abs(x), axis=1)))
    assert plan.bytes_written == 2 * 36 * channels


def test_an_nhwc_host_makes_a_transpose_free_and_a_flatten_a_copy():
    g = Builder()
    x = g.Neg(g.input(SHAPE))
    pixels = g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1], name="pixels"), [-1, 16])
    plan = check(g, g.Abs(pixels), g.Abs(g.Flatten(x, name="flat")), channels_last=True)
    assert notes(plan) == {"pixels": "in place", "flat": None}


def test_branches_share_stages():
    g = Builder()
    x = g.input(SHAPE)
    branches = [g.Neg(g.Transpose(g.Abs(g.Pad(x, [0, 0, k, k] * 2)))) for k in (1, 2, 3)]
    stages = check(g, *branches).executable.stages
    assert [type(stage) for stage in stages] == [EngineRun, HostPart] * 2


def test_a_node_that_no_output_needs_does_not_run():
    g = Builder()
    x = g.input(SHAPE)
    g.Relu(g.Transpose(x, name="spare"))
    plan = check(g, g.Neg(x))
    assert notes(plan) == {"spare": "unused"}
    assert host_parts(plan) == [["Neg"]] and not plan.executable.runs


def test_buffers_are_reused_by_lifetime():
    g = Builder()
    x = first = g.input(SHAPE)
    for _ in range(10):
        x = g.Neg(g.Transpose(x, perm=[0, 1, 3, 2]))
    assert check(g, g.Add(x, first)).executable.buffers == (NBYTES,) * 4


def test_a_long_chain_of_concats_keeps_its_moves_in_proportion():
    g = Builder()
    x = part = g.input((2, 1))
    for _ in range(300):
        x = g.Concat(x, part, axis=1)
    assert sum(len(each.node.moves) for each in check(g, x).compilation.passes) < 700


def test_repeated_blocks_are_planned_once(monkeypatch):
    calls, plan = [], plans.plan
    monkeypatch.setattr(plans, "plan", lambda *a, **k: calls.append(a) or plan(*a, **k))
    planned(shuffles(100))
    few = len(calls)
    planned(shuffles(300))
    assert len(calls) == 2 * few > 0


def cut_by_a_transpose(g, shape):
    return g.Relu(g.Transpose(g.Neg(g.input(shape)), name="cut"))


@pytest.mark.parametrize(
    ("min_bytes", "parts"),
    [(0, [["Neg"], ["Relu"]]), (32, [["Neg"], ["Relu"]]), (33, [["Neg", "Transpose", "Relu"]])],
)
def test_a_small_move_does_not_cut_the_hosts_part(min_bytes, parts):
    g = Builder()
    plan = check(g, cut_by_a_transpose(g, (2, 4)), min_bytes=min_bytes)
    assert host_parts(plan) == parts and len(plan.executable.runs) == len(parts) - 1
    assert ("min_bytes" in (plan.layers[1].reason or "")) == (len(parts) == 1)


def test_min_bytes_leaves_other_moves_in_logic():
    g = Builder()
    first = g.Neg(g.Transpose(g.input((2, 4)), name="before"))
    cut = g.Relu(g.Transpose(first, name="cut"))
    outputs = g.Transpose(cut, name="after"), g.Tile(first, [1000, 1], name="aside")
    plan = check(g, *outputs, min_bytes=1000)
    assert set(notes(plan)) == {"before", "after", "aside"}
    assert host_parts(plan) == [["Neg", "Transpose", "Relu"]]


def test_moves_that_share_a_doorbell_count_together():
    g = Builder()
    y = g.Add(*(g.Transpose(g.Neg(g.input((2, 4)))) for _ in range(2)))
    assert [len(planned(g.model(y), min_bytes=n).executable.runs) for n in (64, 65)] == [1, 0]


@pytest.mark.parametrize("name", ["cut", "Transpose"])
def test_on_host_takes_nodes_and_operators(name):
    g = Builder()
    plan = check(g, g.Tile(cut_by_a_transpose(g, (2, 4)), [1, 2]), on_host=[name, "DepthToSpace"])
    assert host_parts(plan) == [["Neg", "Transpose", "Relu"]]
    assert plan.layers[1].reason == "on_host names it" and plan.layers[3].place == "logic"


def test_a_node_that_changes_nothing_does_not_cut_a_part():
    g = Builder()
    x = g.Dropout(g.Identity(g.Neg(g.input((2, 4)))))
    plan = check(g, g.Relu(g.Reshape(g.Cast(x, to=TensorProto.FLOAT), [2, 4])))
    assert host_parts(plan) == [["Neg", "Relu"]]


def test_outputs_that_repeat_something_cost_nothing():
    g = Builder()
    x = g.input((2, 4))
    y = g.Neg(x)
    plan = check(g, x, g.Flatten(x, axis=0), y, g.Reshape(y, [8]), g.weight([1]))
    assert not plan.executable.runs
