"""Exported fixed shapes in Icarus, against numpy: each framing and packing, and its rate."""

from functools import partial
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
    """``beats`` has each port's elements, or for video its pixels. ``clocks`` is per tensor."""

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
        *(16, [3, 61, 64], joined(-1), 20),
    ),
    "hls4ml-crop": Core(
        "crop --framing count --pixels 1 --input-shape 4,5,19 --offsets 1,1,2 --shape 3,3,11",
        *(8, [19, 11], lambda x: [x[1:, 1:4, 2:13]], 20 + 3),
    ),
    "finn-concat": Core(
        "concat --framing count --beats 6,3,3 --input-shape 8,12 8,6 --axis 1",
        *(2, [6, 3, 3], joined(1), 48 + 3),
    ),
    "finn-split": Core(
        "split --framing count --pixels 1 --input-shape 8,8 --axis 1 --sections 3,5",
        *(4, [8, 3, 5], lambda x: np.split(x, [3], 1), 8),
    ),
    "video-concat": Core(
        "concat --framing video --pixels 2 --input-shape 3,8,3 3,8,1 --axis 2",
        *(10, [2] * 3, joined(2), 12),
    ),
    "video-crop": Core(
        "crop --framing video --pixels 4 --input-shape 4,12,3 --offsets 1,3,0 --shape 3,8,3",
        *(12, [4] * 2, lambda x: [x[1:, 3:11]], 12 + 3),
    ),
    "split": Core(
        "split --input-shape 2,2,6 --axis 2 --num 2",
        *(16, [4] * 3, lambda x: np.split(x, 2, 2), 6 + 3),
    ),
    "logical": Core(
        "logical --framing count --op and --input-shape 5,3 --lanes 2",
        *(16, [2] * 3, lambda x, y: [np.float16(np.logical_and(x, y))], 8 + 3),
    ),
    "quantize": Core(
        "convert --input-shape 5,7 --from float16 --to int8 --scale 0.5 --rounding half_up",
        *((16, 8), [4, 8], lambda x: [golden.quantize(x, 0.5, rounding="half_up")], 9 + DRAIN),
    ),
    "to-fixed": Core(
        "convert --input-shape 5,7 --from float16 --to int16 --scale 0.0625 --rounding floor",
        16,
        [4, 4],
        lambda x: [golden.quantize(x, 0.0625, dtype="int16", rounding="floor")],
        9 + DRAIN,
    ),
    "from-fixed": Core(
        "convert --input-shape 5,7 --from int32 --to float16 --scale 0.0000152587890625",
        *((32, 16), [2, 4], lambda x: [golden.dequantize(x.view("i4"), 2**-16)], 18 + DRAIN),
    ),
    "transpose": Core(
        "transpose --input-shape 5,5,7 --axes 0,2,1",
        *(16, [4, 4], lambda x: [x.transpose(0, 2, 1)], 44 + 44 + FixedMove.GAP),
    ),
    "planes": Core(
        "transpose --input-shape 4,8,3 --axes 2,0,1",
        *(8, [4, 4], lambda x: [x.transpose(2, 0, 1)], 24 + 1),
    ),
    "pad": Core(
        "pad --input-shape 6,6,3 --pad-width 1,1,2,0,0,1 --value -3",
        8,
        [4, 4],
        lambda x: [np.pad(x, [(1, 1), (2, 0), (0, 1)], constant_values=253)],
        64 + 3,
    ),
    "video-reflect": Core(
        "pad --framing video --pixels 2 --input-shape 9,8,3 --pad-width 0,0,3,1,0,0 --mode reflect",
        *(
            10,
            [2, 2],
            lambda x: [np.pad(x, [(0, 0), (3, 1), (0, 0)], "reflect")],
            54,
        ),
    ),
    "hls4ml-upsample": Core(
        "upsample --framing count --pixels 1 --input-shape 5,6,19 --factors 2,3,1",
        *(4, [19, 19], lambda x: [x.repeat(2, 0).repeat(3, 1)], 180),
    ),
    "video-convert": Core(
        "convert --framing video --input-shape 3,5,3 --from uint8 --to float32",
        *((8, 32), [1, 1], lambda x: [np.float32(x)], 15 + DRAIN),
    ),
    "sequence_expand": Core(
        "sequence_expand --input-shape 3,5 --repeats 2,0,3 --depth 8 --lanes 8",
        *(16, [8] * 2, lambda x: [np.repeat(x, [2, 0, 3], 0)], 6 + 4),
    ),
}


@pytest.mark.parametrize("name", CORES)
def test_a_core_equals_numpy_with_stalls_and_keeps_its_rate_without(tmp_path, rng, name):
    command, bits, beats, model, clocks = CORES[name]
    bits, bits_out = bits if isinstance(bits, tuple) else (bits, bits)
    words = [*command.split(), *["--element-bits", str(bits)] * (bits == bits_out != 16)]
    assert main(["export", *words, "--name", "core", "-o", str(tmp_path)]) == 0
    ports = ports_of((tmp_path / "core.v").read_text())
    buses, shapes = buses_of(ports, "s"), words[words.index("--input-shape") + 1 :]
    shapes = [[*map(int, shapes[k * shapes[1][0].isdigit()].split(","))] for k in range(len(buses))]
    frame_in, frame_out = (
        (video, video) if "video" in words else (counted if "count" in words else packet, packet)
    )

    tensors = [[random_tensor(rng, shape, bits) for shape in shapes] for _ in range(TENSORS)]
    inputs = {
        bus: to_pins([beat for x in xs for beat in frame_in(x, n)], bits)
        for bus, xs, n in zip(buses, zip(*tensors), beats)
    }
    expected = [
        to_pins(
            [beat for y in ys for beat in frame_out(y, n)],
            bits_out,
        )
        for ys, n in zip(zip(*(model(*xs) for xs in tensors)), beats[len(buses) :])
    ]
    run = partial(simulate, tmp_path, "core", ports, ["core.v"], inputs, sum(map(len, expected)))
    # cocotb's default standard, under which Icarus may never wake an `always @*`.
    stalled, free = run(standard="-g2012"), run(stalls=False)
    assert (stalled.beats, stalled.status) == (free.beats, free.status) == (expected, 0)
    for cycles in free.cycles:
        assert cycles[-1] - cycles[-1 - len(cycles) // TENSORS] <= clocks
