"""Exported fixed shapes in Icarus, against numpy: each framing and packing, and its rate."""

from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pytest

from streampe import golden
from streampe.cli import main
from streampe.hdl import Convert
from streampe.hdl.adapters.moves import FixedMove
from support.hdl.framings import counted, packet, random_tensor, video
from support.hdl.icarus import buses_of, ports_of, simulate, to_pins

pytestmark = pytest.mark.synth

TENSORS = 3
DRAIN = Convert.LATENCY + 3


class Core(NamedTuple):
    """``bits`` are an element's, or a pair for input and output. ``clocks`` is per tensor.

    ``beats`` has the elements in a beat of each port, or for video the pixels.
    """

    command: str
    bits: int | tuple
    beats: list
    model: object
    clocks: int


def joined(axis):
    return lambda *xs: [np.concatenate(xs, axis)]


CORES = {
    "hls4ml-concat": Core(
        "concat --framing count --pixels 1 --input-shape 4,5,3 4,5,61 --axis -1",
        bits=16,
        beats=[3, 61, 64],
        model=joined(-1),
        clocks=20,
    ),
    "hls4ml-crop": Core(
        "crop --framing count --pixels 1 --input-shape 4,5,19 --offsets 1,1,2 --shape 3,3,11",
        bits=8,
        beats=[19, 11],
        model=lambda x: [x[1:, 1:4, 2:13]],
        clocks=20 + 3,
    ),
    "finn-concat": Core(
        "concat --framing count --beats 6,3,3 --input-shape 8,12 8,6 --axis 1",
        bits=2,
        beats=[6, 3, 3],
        model=joined(1),
        clocks=48 + 3,
    ),
    "finn-split": Core(
        "split --framing count --pixels 1 --input-shape 8,8 --axis 1 --sections 3,5",
        bits=4,
        beats=[8, 3, 5],
        model=lambda x: np.split(x, [3], 1),
        clocks=8,
    ),
    "video-concat": Core(
        "concat --framing video --pixels 2 --input-shape 3,8,3 3,8,1 --axis 2",
        bits=10,
        beats=[2] * 3,
        model=joined(2),
        clocks=12,
    ),
    "video-crop": Core(
        "crop --framing video --pixels 4 --input-shape 4,12,3 --offsets 1,3,0 --shape 3,8,3",
        bits=12,
        beats=[4] * 2,
        model=lambda x: [x[1:, 3:11]],
        clocks=12 + 3,
    ),
    "split": Core(
        "split --input-shape 2,2,6 --axis 2 --num 2",
        bits=16,
        beats=[4] * 3,
        model=lambda x: np.split(x, 2, 2),
        clocks=6 + 3,
    ),
    "logical": Core(
        "logical --framing count --op and --input-shape 5,3 --lanes 2",
        bits=16,
        beats=[2] * 3,
        model=lambda x, y: [np.float16(np.logical_and(x, y))],
        clocks=8 + 3,
    ),
    "quantize": Core(
        "convert --input-shape 5,7 --from float16 --to int8 --scale 0.5 --rounding half_up",
        bits=(16, 8),
        beats=[4, 8],
        model=lambda x: [golden.quantize(x, 0.5, rounding="half_up")],
        clocks=9 + DRAIN,
    ),
    "to-fixed": Core(
        "convert --input-shape 5,7 --from float16 --to int16 --scale 0.0625 --rounding floor",
        bits=16,
        beats=[4, 4],
        model=lambda x: [golden.quantize(x, 0.0625, dtype="int16", rounding="floor")],
        clocks=9 + DRAIN,
    ),
    "from-fixed": Core(
        "convert --input-shape 5,7 --from int32 --to float16 --scale 0.0000152587890625",
        bits=(32, 16),
        beats=[2, 4],
        model=lambda x: [golden.dequantize(x.view("i4"), 2**-16)],
        clocks=18 + DRAIN,
    ),
    "transpose": Core(
        "transpose --input-shape 5,5,7 --axes 0,2,1",
        bits=16,
        beats=[4, 4],
        model=lambda x: [x.transpose(0, 2, 1)],
        clocks=44 + 44 + FixedMove.GAP,
    ),
    "planes": Core(
        "transpose --input-shape 4,8,3 --axes 2,0,1",
        bits=8,
        beats=[4, 4],
        model=lambda x: [x.transpose(2, 0, 1)],
        clocks=24 + 1,
    ),
    "pad": Core(
        "pad --input-shape 6,6,3 --pad-width 1,1,2,0,0,1 --value -3",
        bits=8,
        beats=[4, 4],
        model=lambda x: [np.pad(x, [(1, 1), (2, 0), (0, 1)], constant_values=253)],
        clocks=64 + 3,
    ),
    "video-reflect": Core(
        "pad --framing video --pixels 2 --input-shape 9,8,3 --pad-width 0,0,3,1,0,0 --mode reflect",
        bits=10,
        beats=[2, 2],
        model=lambda x: [np.pad(x, [(0, 0), (3, 1), (0, 0)], "reflect")],
        clocks=54,
    ),
    "hls4ml-upsample": Core(
        "upsample --framing count --pixels 1 --input-shape 5,6,19 --factors 2,3,1",
        bits=4,
        beats=[19, 19],
        model=lambda x: [x.repeat(2, 0).repeat(3, 1)],
        clocks=180,
    ),
    "video-convert": Core(
        "convert --framing video --input-shape 3,5,3 --from uint8 --to float32",
        bits=(8, 32),
        beats=[1, 1],
        model=lambda x: [np.float32(x)],
        clocks=15 + DRAIN,
    ),
    "sequence_expand": Core(
        "sequence_expand --input-shape 3,5 --repeats 2,0,3 --depth 8 --lanes 8",
        bits=16,
        beats=[8] * 2,
        model=lambda x: [np.repeat(x, [2, 0, 3], 0)],
        clocks=6 + 4,
    ),
}


def input_shapes(words, inputs):
    """Return the shapes after --input-shape. If there is only one, every input has it."""
    following = words[words.index("--input-shape") + 1 :]
    texts = takewhile(lambda word: not word.startswith("--"), following)
    shapes = [[int(extent) for extent in text.split(",")] for text in texts]
    return shapes * inputs if len(shapes) == 1 else shapes


@pytest.mark.parametrize("name", CORES)
def test_a_core_equals_numpy_with_stalls_and_keeps_its_rate_without(tmp_path, rng, name):
    command, bits, beats, model, clocks = CORES[name]
    bits, bits_out = bits if isinstance(bits, tuple) else (bits, bits)
    words = command.split()
    if bits == bits_out and bits != 16:
        words += ["--element-bits", str(bits)]
    assert main(["export", *words, "--name", "core", "-o", str(tmp_path)]) == 0
    ports = ports_of((tmp_path / "core.v").read_text())
    buses = buses_of(ports, "s")
    shapes = input_shapes(words, len(buses))
    if "video" in words:
        frame_in, frame_out = video, video
    else:
        frame_in = counted if "count" in words else packet
        frame_out = packet

    tensors = [[random_tensor(rng, shape, bits) for shape in shapes] for _ in range(TENSORS)]
    inputs = {
        bus: to_pins([beat for x in xs for beat in frame_in(x, n)], bits)
        for bus, xs, n in zip(buses, zip(*tensors), beats)
    }
    results = [model(*xs) for xs in tensors]
    expected = [
        to_pins([beat for y in ys for beat in frame_out(y, n)], bits_out)
        for ys, n in zip(zip(*results), beats[len(buses) :])
    ]
    run = partial(simulate, tmp_path, "core", ports, ["core.v"], inputs, sum(map(len, expected)))
    # cocotb's default standard, under which Icarus may never wake an `always @*`.
    stalled, free = run(standard="-g2012"), run(stalls=False)
    assert (stalled.beats, stalled.status) == (free.beats, free.status) == (expected, 0)
    for cycles in free.cycles:
        beats_per_tensor = len(cycles) // TENSORS
        assert cycles[-1] - cycles[-1 - beats_per_tensor] <= clocks
