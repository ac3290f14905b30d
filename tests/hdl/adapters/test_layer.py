# amaranth: UnusedElaboratable=no
import numpy as np
import pytest

from streampe.abi.commands import UNIT_STATUS
from streampe.hdl import Concat, Crop, Logical, SequenceExpand, Split
from streampe.hdl.adapters import Layer, Pad, Transpose, Upsample
from streampe.hdl.adapters.lines import LineBuffer
from streampe.hdl.adapters.wrapper import input_ports, output_ports
from streampe.sim import StreamBench
from support.hdl.framings import as_beats, counted, kept, packet, random_tensor


def run(layer, model, rng, stall):
    """Require ``model``'s results of two tensors. Return the cycles of each port's beats."""
    bits, count = layer.element_bits, len(layer.input_shapes)
    tensors = [[random_tensor(rng, shape, bits) for shape in layer.input_shapes] for _ in range(2)]
    bench = StreamBench(layer, stall=stall)
    sources = [
        bench.source(port, [beat for x in xs for beat in counted(x, lanes)])
        for port, xs, lanes in zip(input_ports(layer), zip(*tensors), layer.beats)
    ]
    expected = [
        [beat for y in ys for beat in packet(y, lanes)]
        for ys, lanes in zip(zip(*(model(*xs) for xs in tensors)), layer.beats[count:])
    ]
    sinks = [bench.sink(port, packets=2) for port in output_ports(layer)]
    status = bench.probe(layer.status)
    bench.run(max_cycles=5000, linger=16)
    assert [kept(as_beats(sink.payloads)) for sink in sinks] == [*map(kept, expected)]
    assert not any(status)
    return [monitor.cycles for monitor in sources + sinks]


def random_job(rng, kind):
    """Return shapes, arguments, a numpy model and the number of ports."""
    shape = [*rng.integers(1, [4, 5]).tolist(), int(rng.choice([1, 2, 3, 4, 6, 12]))]
    axis, extents = int(rng.integers(-3, 3)), rng.integers(1, 7, rng.integers(2, 4)).tolist()
    parts = [tuple(np.where(np.arange(3) == axis % 3, n, shape).tolist()) for n in extents]
    if kind is Concat:
        return parts, {"axis": axis}, lambda *xs: [np.concatenate(xs, axis)], len(parts) + 1
    if kind is Split:
        shape[axis], cuts = sum(extents), np.cumsum(extents)[:-1]
        job = {"axis": axis, "sections": extents}
        return [shape], job, lambda x: np.split(x, cuts, axis), len(parts) + 1
    if kind is Crop:
        offsets = rng.integers(shape) * rng.integers(2, size=3)
        ends = np.where(rng.integers(2, size=3), shape, rng.integers(offsets, shape) + 1)
        job = {"offsets": offsets.tolist(), "shape": (ends - offsets).tolist()}
        return [shape], job, lambda x: [x[tuple(map(slice, offsets, ends))]], 2
    if kind is Transpose:
        axes = rng.permutation(3).tolist()
        return [shape], {"axes": axes}, lambda x: [x.transpose(axes)], 2
    if kind is Upsample:
        a, b, c = factors = rng.integers(1, [3, 4, 3]).tolist()
        return (
            [shape],
            {"factors": factors},
            lambda x: [x.repeat(a, 0).repeat(b, 1).repeat(c, 2)],
            2,
        )
    if kind is Pad:
        widths = (rng.integers(4, size=(3, 2)) * rng.integers(2, size=(3, 1))).tolist()
        mode = str(rng.choice(["constant", "constant", "edge", "reflect", "wrap"]))
        job, fill = ({key: 1} if mode == "constant" else {} for key in ("value", "constant_values"))
        job |= {"pad_width": widths, "mode": mode}
        return [shape], job, lambda x: [np.pad(x, widths, mode, **fill)], 2
    repeats = [2, *rng.integers(0, 3, shape[0] - 1).tolist()]
    return [shape], {"repeats": repeats}, lambda x: [np.repeat(x, repeats, 0)], 2


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [Concat, Split, Crop, SequenceExpand, Transpose, Pad, Upsample])
def test_any_beats_give_numpys_result(kind, seed):
    rng = np.random.default_rng([seed, len(kind.__name__)])
    shapes, job, model, ports = random_job(rng, kind)
    beats = rng.choice([1, 2, 3, 4, 6, 12, 19], ports).tolist()
    layer = Layer(kind, *shapes, element_bits=int(rng.choice([1, 2, 4, 10])), beats=beats, **job)
    run(layer, model, rng, stall=0.3)


@pytest.mark.parametrize(
    ("shapes", "axis", "beats"),
    [
        ([(12, 3), (12, 61)], 1, (3, 61, 64)),
        ([(12, 3), (12, 61)], 1, (3, 61, 16)),
        ([(32, 3), (32, 1)], 1, (12, 4, 16)),
        ([(4, 3, 19), (4, 2, 19)], 1, 19),
        ([(6, 64), (6, 32)], 1, 16),
    ],
)
def test_a_concat_sends_a_beat_on_every_clock(rng, shapes, axis, beats):
    layer = Layer(Concat, *shapes, element_bits=4, beats=beats, axis=axis)
    sent = run(layer, lambda *xs: [np.concatenate(xs, axis)], rng, stall=0)[-1]
    assert set(np.diff(np.reshape(sent, (2, -1))).flat) == {1}


def test_a_crop_of_channels_and_of_pixels_takes_a_beat_on_every_clock(rng):
    window = {"offsets": (1, 3, 0), "shape": (4, 70, 3)}
    layer = Layer(Crop, (6, 80, 4), element_bits=2, beats=(32, 24), **window)
    taken = run(layer, lambda x: [x[1:5, 3:73, :3]], rng, stall=0)[0]
    assert taken[-1] - taken[0] <= len(taken) + 16


@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
def test_a_border_may_be_wider_than_the_tensor(rng, mode):
    widths = [(2, 1), (7, 5)]
    layer = Layer(Pad, (1, 3), element_bits=8, beats=4, pad_width=widths, mode=mode)
    run(layer, lambda x: [np.pad(x, widths, mode)], rng, stall=0)


def test_a_move_goes_on_after_its_command_has_run_out(rng, monkeypatch):
    monkeypatch.setattr("streampe.hdl.adapters.tiles.MAX_TENSOR_BYTES", 24)
    run(Layer(Transpose, (4, 6), beats=2, axes=(1, 0)), lambda x: [x.T], rng, stall=0.3)


def test_a_move_reports_a_short_or_long_packet_and_recovers(rng):
    move, x = Transpose((2, 3, 4), axes=(1, 0, 2)), random_tensor(rng, (2, 3, 4))
    bench = StreamBench(move, stall=0.3)
    bench.source(move.i, [*packet(x.flat[:22], 4), *packet(np.append(x, x), 4), *packet(x, 4)])
    sink, status = bench.sink(move.o, packets=3), bench.probe(move.status)
    bench.run(max_cycles=2000)
    padded = np.pad(x.flat[:22], (0, 2)).reshape(x.shape)
    expected = [beat for y in (padded, x, x) for beat in packet(y.transpose(1, 0, 2), 4)]
    assert as_beats(sink.payloads) == expected
    assert [*filter(None, status)] == [UNIT_STATUS.mask("short"), UNIT_STATUS.mask("long")]


def test_logical_takes_whole_pixels(rng):
    layer = Layer(Logical, (4, 11), (4, 1), pixels=1, op="or")
    assert layer.beats == (11, 1, 11)
    run(layer, lambda x, y: [np.float16(np.logical_or(x, y))], rng, stall=0.3)


def test_refuses_what_is_no_layer():
    with pytest.raises(TypeError, match="class of a stream unit"):
        Layer(Crop(), (4,), beats=1, offsets=[0], shape=[1])
    with pytest.raises(ValueError, match="either beats or pixels"):
        Layer(Crop, (4,), offsets=[0], shape=[1])
    with pytest.raises(ValueError, match="16-bit elements, not 4"):
        Layer(Logical, (4,), element_bits=4, beats=1, op="not")


@pytest.mark.parametrize(
    ("shape", "widths", "mode", "beat"),
    [
        ((9, 12, 3), [(1, 1), (1, 1), (0, 0)], "reflect", 3),
        ((2, 17, 4), [(0, 0), (3, 2), (1, 0)], "edge", 2),
        ((30,), [(0, 4)], "reflect", 1),
        ((5, 65), [(1, 0), (0, 0)], "reflect", 2),
        ((7, 24), [(1, 1), (0, 0)], "edge", 2),  # The last row's number is a power of two.
    ],
)
def test_a_border_from_a_line_buffer_is_right_and_keeps_the_rate(rng, shape, widths, mode, beat):
    def layer():
        return Layer(Pad, shape, element_bits=8, beats=beat, pad_width=widths, mode=mode)

    assert isinstance(layer()._stages[0].core, LineBuffer)
    run(layer(), lambda x: [np.pad(x, widths, mode)], rng, stall=0.3)
    sent = run(layer(), lambda x: [np.pad(x, widths, mode)], rng, stall=0)[-1]
    second = len(sent) // 2
    assert sent[-1] - sent[second - 1] <= second * (1.03 if shape[-1] % beat else 1)
