# amaranth: UnusedElaboratable=no
import numpy as np
import pytest

from streampe import golden
from streampe.abi.commands import UNIT_STATUS
from streampe.hdl import Concat, Crop, Logical
from streampe.hdl.adapters import FixedShape, Layer, VideoFraming
from streampe.hdl.adapters.wrapper import input_ports
from streampe.sim import StreamBench
from support.hdl.framings import as_beats, random_tensor, video


def run(fixed, streams, expected, stall, pixels=1):
    core = VideoFraming(fixed, pixels=pixels)
    bench = StreamBench(core, stall=stall)
    sources = [bench.source(port, beats) for port, beats in zip(input_ports(core), streams)]
    beats = [beat for frame in expected for beat in video(frame, pixels)]
    sink, status = bench.sink(core.o, beats=len(beats)), bench.probe(core.status)
    bench.run(max_cycles=5000)
    assert as_beats(sink.payloads) == beats
    faults = [name for bits in status for name, on in UNIT_STATUS.unpack(bits).items() if on]
    return sources[0].cycles, sink.cycles, faults


def streams_of(frames, pixels=1):
    return [[beat for frame in port for beat in video(frame, pixels)] for port in zip(*frames)]


@pytest.mark.parametrize(
    ("shapes", "axis", "lanes", "bits"),
    [
        ([(3, 5, 3), (3, 5, 1)], 2, 4, 8),
        ([(2, 3, 3), (2, 3, 3), (2, 3, 5)], -1, 4, 16),
        ([(3, 2, 3), (3, 5, 3)], 1, 4, 8),
        ([(1, 1, 1), (2, 1, 1)], 0, 2, 16),
    ],
)
def test_concat_joins_frames(rng, shapes, axis, lanes, bits):
    unit = Concat(inputs=len(shapes), lanes=lanes, element_bits=bits)
    frames = [[random_tensor(rng, shape, bits) for shape in shapes] for _ in range(3)]
    expected = [golden.concat(inputs, axis) for inputs in frames]
    assert run(FixedShape(unit, *shapes, axis=axis), streams_of(frames), expected, 0.4)[2] == []


@pytest.mark.parametrize(
    ("source", "offsets", "shape", "lanes"),
    [
        ((5, 7, 3), (1, 2, 0), (3, 3, 3), 4),
        ((1, 3, 4, 4), (0, 0, 1, 1), (1, 3, -1, 2), 2),
        ((4, 5), (3, 4), (1, 1), 1),
    ],
)
def test_crop_cuts_frames(rng, source, offsets, shape, lanes):
    def as_frame(x):
        return np.atleast_3d(x.reshape(x.shape[-3:]))

    fixed = FixedShape(Crop(dimensions=2, lanes=lanes), source, offsets=offsets, shape=shape)
    tensors = [random_tensor(rng, source) for _ in range(3)]
    expected = [as_frame(golden.crop(x, offsets, shape)) for x in tensors]
    assert run(fixed, streams_of([[as_frame(x)] for x in tensors]), expected, 0.4)[2] == []


def test_a_pixel_passes_on_every_clock(rng):
    rgb, alpha = random_tensor(rng, (8, 16, 3), 8), random_tensor(rng, (8, 16, 1), 8)
    concat = FixedShape(Concat(inputs=2, element_bits=8), rgb.shape, alpha.shape, axis=2)
    _, sent, _ = run(concat, streams_of([[rgb, alpha]]), [golden.concat([rgb, alpha], 2)], 0)
    assert sent[-1] - sent[4] == 8 * 16 - 5

    crop = FixedShape(Crop(element_bits=8), rgb.shape, offsets=(1, 1, 0), shape=(6, 14, 3))
    taken, _, _ = run(crop, streams_of([[rgb]]), [rgb[1:7, 1:15]], 0)
    assert taken[-1] - taken[8] == 8 * 16 - 9


@pytest.mark.parametrize(("pixels", "width", "kept"), [(2, 8, 4), (2, 7, 3), (4, 9, 6), (4, 3, 1)])
def test_several_pixels_a_clock_and_lines_that_end_within_a_beat(rng, pixels, width, kept):
    job = {"offsets": (1, 1, 0), "shape": (2, kept, 2)}
    frames = [random_tensor(rng, (3, width, 3), 12) for _ in range(3)]
    streams = streams_of([[x] for x in frames], pixels)
    expected = [golden.crop(x, **job) for x in frames]
    for core in (
        Layer(Crop, (3, width, 3), element_bits=12, pixels=pixels, **job),
        FixedShape(Crop(dimensions=3, element_bits=12), (3, width, 3), **job),
    ):
        assert run(core, streams, expected, 0.3, pixels)[2] == []


def lines(*rows):
    """Return a frame of one channel whose lines may differ in length."""
    return [
        {"data": [value], "user": x == y == 0, "last": x == len(row) - 1}
        for y, row in enumerate(rows)
        for x, value in enumerate(row)
    ]


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize(
    ("sent", "expected", "faults"),
    [
        (lines([1, 2, 3], [4, 5, 6])[2:], None, []),
        (lines([1], [4, 5, 6]), [[1, 0, 0], [4, 5, 6]], ["short"]),
        (lines([1, 2, 3], [4, 5]), [[1, 2, 3], [4, 5, 0]], ["short"]),
        (lines([1, 2, 3, 9, 9], [4, 5, 6]), [[1, 2, 3], [4, 5, 6]], ["long"]),
        (lines([1, 2, 3]), [[1, 2, 3], [0, 0, 0]], ["short"]),
        (lines([1, 2, 3])[:2], [[1, 2, 0], [0, 0, 0]], ["short"]),
        (lines([1, 2, 3], [4, 5, 6], [9, 9, 9]), [[1, 2, 3], [4, 5, 6]], ["long"]),
        (lines([1, 2, 3, 9, 9])[:4], [[1, 2, 3], [0, 0, 0]], ["long", "short"]),
    ],
    ids=[
        "joined-mid-frame",
        "short-line",
        "short-last-line",
        "long-line",
        "missing-line",
        "cut-off",
        "extra-line",
        "cut-off-in-a-long-line",
    ],
)
def test_the_frame_after_a_bad_one_is_right(sent, expected, faults, stall):
    good = [[11, 12, 13], [14, 15, 16]]
    fixed = FixedShape(Crop(dimensions=1, element_bits=8), (2, 3), offsets=(0, 0), shape=(2, 3))
    frames = [np.uint8(rows)[..., None] for rows in (expected, good) if rows]
    assert run(fixed, [sent + lines(*good)], frames, stall)[2] == faults


def test_refuses_what_is_no_video():
    with pytest.raises(TypeError, match="needs a FixedShape"):
        VideoFraming(Crop())
    with pytest.raises(TypeError, match="for units that take and give pixels, not Logical"):
        VideoFraming(FixedShape(Logical(), (2, 2, 1), op="not"))
    for shape in [(6,), (2, 4, 4, 3)]:
        with pytest.raises(ValueError, match=r"\(height, width, channels\)"):
            VideoFraming(FixedShape(Crop(), shape, offsets=[0] * len(shape), shape=shape))
