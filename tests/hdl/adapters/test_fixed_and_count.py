# amaranth: UnusedElaboratable=no
import re

import numpy as np
import pytest

from streampe import abi, golden
from streampe.hdl import Concat, Crop, Logical, SequenceExpand
from streampe.hdl.adapters import CountFraming, FixedShape
from streampe.hdl.adapters.wrapper import input_ports
from streampe.sim import StreamBench
from support.hdl.framings import as_beats, counted, kept, packet, random_tensor


def expand(x, repeats, lengths=None):
    x_lod = None if lengths is None else [[0, *np.cumsum(lengths)]]
    return golden.sequence_expand(x, [[0, *np.cumsum(repeats)]], x_lod=x_lod)[0]


FIXED = {
    "concat": (
        lambda: FixedShape(Concat(inputs=3), (5, 3), (5, 1), (5, 6), axis=-1),
        lambda *xs: golden.concat(xs, -1),
    ),
    "concat-bytes": (
        lambda: FixedShape(Concat(inputs=2, lanes=8, element_bits=8), (1, 1), (9, 1), axis=0),
        lambda *xs: golden.concat(xs, 0),
    ),
    "crop": (
        lambda: FixedShape(Crop(dimensions=3), (5, 5, 3), offsets=(1, 2, 1), shape=(3, -1, 1)),
        lambda x: golden.crop(x, (1, 2, 1), (3, -1, 1)),
    ),
    "crop-one-lane": (
        lambda: FixedShape(Crop(dimensions=1, lanes=1), (8,), offsets=(2,), shape=(3,)),
        lambda x: golden.crop(x, (2,), (3,)),
    ),
    "xor": (lambda: FixedShape(Logical(), (3, 7), op="xor"), golden.logical_xor),
    "not": (lambda: FixedShape(Logical(lanes=2), (3, 7), op="not"), golden.logical_not),
    "and-held": (lambda: FixedShape(Logical(), (5, 3), (5, 1), op="and"), golden.logical_and),
    "threshold": (
        lambda: FixedShape(Logical(), (22,), op="greater_than", scalar=0.5),
        lambda x: x > np.float16(0.5),
    ),
    "expand": (
        lambda: FixedShape(SequenceExpand(depth=16), (6, 3), repeats=[2, 0, 3], lengths=[1, 2, 3]),
        lambda x: expand(x, [2, 0, 3], [1, 2, 3]),
    ),
    "expand-rows": (
        lambda: FixedShape(SequenceExpand(depth=16), (5, 3), repeats=2),
        lambda x: expand(x, [2] * 5),
    ),
}


def run(core, frames, frame, expected, stall, commands=None):
    bench = StreamBench(core, stall=stall)
    if commands is not None:
        bench.source(core.cmd, commands)
    for k, port in enumerate(input_ports(core)):
        tensors = [inputs[k] for inputs in frames if k < len(inputs)]
        bench.source(port, [beat for tensor in tensors for beat in frame(tensor, core.lanes)])
    expected = [np.float16(x) if x.dtype == bool else x for x in expected if x.size]
    sink, status = bench.sink(core.o, packets=len(expected)), bench.probe(core.status)
    bench.run(max_cycles=5000)
    assert kept(as_beats(sink.payloads)) == kept(
        [beat for tensor in expected for beat in packet(tensor, core.lanes)]
    )
    return sink.cycles, [bits for bits in status if bits]


@pytest.mark.parametrize("framing", ["packet", "count"])
@pytest.mark.parametrize("name", FIXED)
def test_a_fixed_shape_serves_tensor_after_tensor(rng, name, framing):
    make, model = FIXED[name]
    fixed = make()
    core, frame = (fixed, packet) if framing == "packet" else (CountFraming(fixed), counted)
    frames = [
        [random_tensor(rng, shape, core.element_bits) for shape in fixed.input_shapes]
        for _ in range(3)
    ]
    expected = [model(*inputs) for inputs in frames]
    assert "cmd" not in core.signature.members
    assert len(input_ports(core)) == len(frames[0])
    assert fixed.output_shape == expected[0].shape
    assert run(core, frames, frame, expected, stall=0.4)[1] == []


def test_a_fixed_shape_reports_a_short_packet_and_recovers(rng):
    core = FixedShape(Crop(dimensions=1), (4, 4), offsets=(1, 0), shape=(3, 4))
    short, whole = random_tensor(rng, (3, 4)), random_tensor(rng, (4, 4))
    expected = [np.vstack([short[1:], np.zeros((1, 4), np.float16)]), whole[1:]]
    _, faults = run(core, [[short], [whole]], packet, expected, stall=0.3)
    assert faults == [abi.commands.UNIT_STATUS.mask("short")]


def test_count_framing_costs_no_throughput(rng):
    frames = [[random_tensor(rng, (30, 3)), random_tensor(rng, (30, 1))] for _ in range(3)]
    expected = [golden.concat(inputs, 1) for inputs in frames]
    commands = [abi.concat_command([(30, 3), (30, 1)], 1, inputs=2)] * 3
    bare, _ = run(Concat(inputs=2), frames, packet, expected, 0, commands)
    framed, _ = run(CountFraming(Concat(inputs=2)), frames, counted, expected, 0, commands)
    assert framed[-1] - framed[0] <= bare[-1] - bare[0]


def concat_jobs(rng):
    for shapes in [
        [(3, 3), (3, 1), (3, 5)],
        [(2, 2)],
        [(4, 0), (4, 1), (4, 4)],
        [(0, 1)],
        [(1, 1)],
    ]:
        xs = [random_tensor(rng, shape) for shape in shapes]
        yield [abi.concat_command(shapes, 1, inputs=3)], xs, golden.concat(xs, 1)


def crop_jobs(rng):
    for shape, at, size in [((5, 3), (1, 1), (3, 2)), ((4,), (1,), (0,)), ((2, 4), (1, 0), (1, 4))]:
        x = random_tensor(rng, shape)
        yield [abi.crop_command(shape, at, size, dimensions=2)], [x], golden.crop(x, at, size)


def logical_jobs(rng):
    x, y, held = (random_tensor(rng, shape) for shape in [(5, 3), (5, 3), (5, 1)])
    yield [abi.logical_command("or", x.shape)], [x, y], golden.logical_or(x, y)
    yield [abi.logical_command("not", x.shape)], [x], golden.logical_not(x)
    yield [abi.logical_command("xor", x.shape, hold=3)], [x, held], golden.logical_xor(x, held)


def expand_jobs(rng):
    for repeats in [[2, 0, 1], [3], [1, 2, 2, 0, 0]]:
        x = random_tensor(rng, (len(repeats), 3))
        yield abi.sequence_expand_commands([3] * len(x), repeats), [x], expand(x, repeats)


@pytest.mark.parametrize("stall", [0, 0.6])
@pytest.mark.parametrize(
    ("make", "jobs"),
    [
        (lambda: Concat(inputs=3), concat_jobs),
        (lambda: Crop(dimensions=2), crop_jobs),
        (Logical, logical_jobs),
        (lambda: SequenceExpand(depth=16), expand_jobs),
    ],
    ids=["concat", "crop", "logical", "sequence_expand"],
)
def test_count_framing_takes_its_counts_from_each_command(rng, make, jobs, stall):
    commands, frames, expected = zip(*jobs(rng), *jobs(rng))
    beats = [word for words in commands for word in words]
    assert run(CountFraming(make()), frames, counted, expected, stall, beats)[1] == []


@pytest.mark.parametrize(
    ("unit", "shapes", "arguments", "cause"),
    [
        (Concat, [(2, 3)] * 2, {"axis": 0}, "takes 4 input shapes, not 2"),
        (Concat, [(2, 3)] * 4, {}, "'axis'"),
        (Concat, [(2, 3)] * 4, {"axis": 2}, "axis must lie in"),
        (Concat, [(2, 3)] * 3 + [(2, 0)], {"axis": 1}, "at least 1, not (2, 0)"),
        (Crop, [4], {"offsets": [0], "shape": [1]}, "tuple of integers, not 4"),
        (Crop, [(4,)], {"offsets": [0], "shape": [1], "op": "or"}, "'op'"),
        (Crop, [(4,)], {"offsets": [4], "shape": [-1]}, "always be empty"),
        (Crop, [(4,)], {"offsets": [2], "shape": [3]}, "does not fit"),
        (Logical, [(2, 3), (1, 3)], {"op": "and"}, "innermost extents 1; not (1, 3)"),
        (Logical, [(2, 3)] * 2, {"op": "not"}, "takes 1 input shape, not 2"),
        (Logical, [(2, 3)], {"op": "not", "scalar": 1}, "takes no scalar"),
        (Logical, [(2, 3)], {"op": "or", "scalar": "1"}, "scalar must be a number"),
        (Logical, [(2, 3)], {"op": "nand"}, "'nand'"),
        (SequenceExpand, [(3, 2)], {"repeats": [1, 2]}, "each of the 3 sequences"),
        (SequenceExpand, [(3, 2)], {"repeats": [0]}, "always be empty"),
        (SequenceExpand, [(3, 2)], {"repeats": [2], "lengths": [2]}, "has 3 rows"),
        (SequenceExpand, [(1, 2049)], {"repeats": [2]}, "depth is only 2,048"),
        (object, [(1,)], {}, "must be a stream unit"),
    ],
)
def test_a_job_that_cannot_be_fixed_is_refused(unit, shapes, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=re.escape(cause)):
        FixedShape(unit(), *shapes, **arguments)
