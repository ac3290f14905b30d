"""Every plan gives numpy's bytes and touches no others, on every kind of engine and memory."""

from dataclasses import replace

import numpy as np
import pytest

from streampe.abi import OPERATORS
from streampe.abi.descriptors import Operator
from streampe.driver import open_device
from streampe.driver.operators.nodes import Copy, Expand, Mask, Move
from streampe.driver.operators.view import View
from streampe.driver.planner import plan
from support.hdl.rig import ENGINES
from support.jobs import random_moves
from support.jobs.guarded import open_compiled
from support.jobs.nodes import array_of, copy_of, dense, looked_up, padded, remade, run_node

BUILDS = {**ENGINES, "four units": {"operators": OPERATORS}}


@pytest.fixture(scope="module", params=BUILDS)
def device(request):
    with open_compiled(**BUILDS[request.param]) as device:
        yield device


def vary_memory(device, seed):
    """Give every second job a memory that stalls and answers when it likes."""
    stall, jitter = (0.3, 20) if seed % 2 else (0.0, 0)
    latencies = {"read_latency": 1 + seed * 7 % 90, "write_latency": 1 + seed * 11 % 60}
    device.backend.configure(stall=stall, jitter=jitter, seed=seed, **latencies)


def needs(device, unit):
    if unit not in device.parameters.operators:
        pytest.skip(f"this engine has no {unit}")


@pytest.mark.parametrize("kind", random_moves.KINDS)
def test_moves(device, kind):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        vary_memory(device, seed)
        node = kind(rng, int(2 ** rng.uniform(4, 13.5)), misaligned=seed % 3 == 0)
        run_node(device, node, scratch=seed != 4)


@pytest.mark.parametrize("kind", ["permutation", "pad", "concat", "split"])
def test_moves_in_amaranths_simulator(kind):
    with open_device("amaranth", progress=False) as device:
        vary_memory(device, 1)
        for seed in range(50):
            node = getattr(random_moves, kind)(np.random.default_rng(seed), 200, misaligned=True)
            operators = [step.operator for step in plan(node, device.parameters).steps]
            if operators == [Operator.SHUFFLE]:
                run_node(device, node)
                return
    pytest.fail("no seed gives a move of one step through Shuffle")


@pytest.mark.parametrize("kind", random_moves.KINDS)
def test_moves_that_convert(device, kind):
    needs(device, "convert")
    for seed in range(6):
        rng = np.random.default_rng(seed)
        vary_memory(device, seed)
        node, spaces = kind(rng, int(2 ** rng.uniform(4, 12))), {}
        size = node.moves[0].source.dtype.itemsize
        types = {1: ("i1", "f4" if seed % 2 else "f2"), 2: ("f2", "f4"), 4: ("f4", "f2")}[size]

        def retyped(view, dtype, spaces=spaces, size=size):
            grown = np.dtype(dtype).itemsize
            space = replace(view.space, nbytes=view.space.nbytes // size * grown)
            strides = tuple(stride // size * grown for stride in view.strides)
            space, offset = spaces.setdefault(view.space, space), view.offset // size * grown
            return View(space, offset, view.shape, strides, np.dtype(dtype))

        moves = (
            replace(
                move, source=retyped(move.source, types[0]), target=retyped(move.target, types[1])
            )
            for move in node.moves
        )
        run_node(device, Copy(tuple(moves)))


def test_more_axes_than_a_pattern_has_loops(device):
    x = dense([2, 3, 2, 2, 3, 2, 2, 2, 3, 2], "u2")
    run_node(device, copy_of(remade(x, np.transpose)))
    wide = dense([2, 3, 2, 2, 3, 2, 2, 2, 70], "u1")
    run_node(device, copy_of(remade(wide, lambda a: a.transpose(*range(7, -1, -1), 8))))


@pytest.mark.parametrize("length", [1, 63, 1009, 4099])
def test_a_fill_of_any_length(device, length):
    run_node(device, padded(dense([3], "u2"), [(length, 0)], "constant"))


def strided(rng, shape, dtype):
    """Return a view of ``shape`` whose axes lie in memory in any order, some with gaps."""
    order = rng.permutation(len(shape)) if rng.random() < 0.6 else np.arange(len(shape))
    stored = dense((np.array(shape) + (rng.random(len(shape)) < 0.2))[order], dtype)
    return remade(stored, lambda a: a.transpose(np.argsort(order))[tuple(map(slice, shape))])


def look_up(node, memories):
    [move] = node.moves
    x, tables = array_of(move.source, memories[move.source.space]), move.conversion
    channel = 0 if tables.axis is None else np.indices(x.shape)[tables.axis]
    array_of(move.target, memories[move.target.space])[...] = tables.entries[channel, x]


@pytest.mark.parametrize("axis", [None, 0, 7])
def test_a_lookup_with_more_axes_than_a_pattern_has_loops(device, rng, axis):
    needs(device, "shuffle")
    x = remade(dense([2] * 8, "u1"), np.transpose)
    tables = rng.integers(0, 1 << 16, (1 if axis is None else 2, 256)).astype("u2")
    run_node(device, looked_up(x, dense(x.shape, "u2"), tables, axis), look_up, scratch=False)


def test_lookups(device):
    needs(device, "shuffle")
    for seed in range(30):
        rng = np.random.default_rng(seed)
        vary_memory(device, seed)
        shape = rng.integers(1, [4, rng.choice([5, 24]), 12, 12]).tolist()
        axis, dtype = [None, 1, 1, 3][seed % 4], np.dtype(("u1", "u2", "u4")[seed % 3])
        count = 1 if axis is None else shape[axis]
        tables = np.frombuffer(rng.bytes(count * 256 * dtype.itemsize), dtype).reshape(count, 256)
        run_node(
            device,
            looked_up(strided(rng, shape, "u1"), strided(rng, shape, dtype), tables, axis),
            look_up,
        )


def test_masks(device):
    def apply(node, memories):
        x, y, out = (array_of(v, memories[v.space]) for v in (node.x, node.y, node.target))
        out[...] = x < y if node.op == "less_than" else np.logical_xor(x, y)

    for seed in range(20):
        rng = np.random.default_rng(seed)
        vary_memory(device, seed)
        shape = rng.integers(1, [30, 30, 5]).tolist()
        x, y = (
            remade(
                strided(rng, np.where(rng.random(3) < 0.3, 1, shape), "f2"),
                lambda a, shape=shape: np.broadcast_to(a, shape),
            )
            for _ in "xy"
        )
        op = "xor" if seed % 2 else "less_than"
        run_node(device, Mask(op, x, y, strided(rng, shape, bool)), apply)


def test_expands(device):
    def apply(node, memories):
        x, starts = array_of(node.source, memories[node.source.space]), np.cumsum(node.lengths)
        parts = [part for part, n in zip(np.split(x, starts), node.repeats) for _ in range(n)]
        array_of(node.target, memories[node.target.space])[...] = np.concatenate(parts)

    for seed in range(24):
        rng = np.random.default_rng(seed)
        vary_memory(device, seed)
        period = rng.choice([1, 3, 40])
        lengths = np.resize(rng.integers(1, 4, period), 40)
        repeats = np.resize(
            [2, *rng.integers(0, 4, period - 1) * (rng.random(period - 1) < 0.4)], 40
        )
        inner = rng.integers(1, rng.choice([3, 14]), 2).tolist()
        dtype = ("u1", "u2", "u4")[seed % 3]
        x, y = (strided(rng, [n, *inner], dtype) for n in (lengths.sum(), lengths @ repeats))
        run_node(device, Expand(x, y, lengths, repeats), apply)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
@pytest.mark.parametrize("rows", [1, 50])
def test_padding_is_zeroed(device, order, rows):
    stored = dense([rows, 64], "u1")
    target = remade(stored, lambda a: a[:, :45].reshape(rows, 15, 3))
    x = remade(dense(np.array(target.shape)[[*order]], "u1"), lambda a: a.transpose(order))
    run_node(device, Copy((Move(x, target),), zeros=(remade(stored, lambda a: a[:, 45:]),)))
