"""AMD's video framing: whole pixels in a beat, ``user`` starts a frame, ``last`` ends a line."""

from __future__ import annotations

from math import ceil, prod
from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import require_choice
from ..parts.fifo import SkidBuffer
from ..parts.layouts import STATUS, any_status, beat
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from .fixed import FixedShape
from .layer import Layer, require_beat
from .link import link
from .moves import FixedMove
from .wrapper import Wrapper, element_widths, input_ports, output_ports, pass_through

PIXELS = (1, 2, 4, 8)


class Frame(NamedTuple):
    """A port's frames, and the ``pixels`` in each of its beats."""

    element_bits: int
    pixels: int
    height: int
    width: int
    channels: int = 1

    @classmethod
    def of(cls, shape: tuple[int, ...], element_bits: int, pixels: int) -> Frame:
        if len(shape) < 2 or prod(shape[:-3]) != 1:
            raise ValueError(
                "video frames have the shape (height, width), (height, width, channels) "
                f"or (1, height, width, channels), not {shape}"
            )
        return cls(element_bits, pixels, *shape[-3:])

    @property
    def line_bits(self) -> int:
        return self.width * self.channels * self.element_bits

    @property
    def video_beat(self) -> data.StructLayout:
        elements = data.ArrayLayout(self.element_bits, self.pixels * self.channels)
        return data.StructLayout({"data": elements, "user": 1, "last": 1})

    @property
    def packet_beat(self) -> data.StructLayout:
        return beat(self.pixels * self.channels, self.element_bits)

    @property
    def tail(self) -> int:
        """The elements in a line's last beat."""
        return (self.width % self.pixels or self.pixels) * self.channels

    def scan(self, m: Module, step: Value) -> tuple[Value, Value, Value]:
        """Count beats; tell whether this one starts the frame, ends a line, ends the frame."""
        beats = ceil(self.width / self.pixels)
        x, y = Signal(range(beats)), Signal(range(self.height))
        first, line_end = Signal(init=1), x == beats - 1
        frame_end = line_end & (y == self.height - 1)
        with m.If(step):
            m.d.sync += [x.eq(Mux(line_end, 0, x + 1)), first.eq(frame_end)]
            with m.If(line_end):
                m.d.sync += y.eq(Mux(frame_end, 0, y + 1))
        return first, line_end, frame_end


class FrameReader(wiring.Component):
    """Turn each video frame into a packet of exactly ``frame``'s size; each line starts a beat.

    Zeros complete a line or frame that ends early, and pixels beyond its end are dropped; each
    pulses ``status``. What comes before the first start of frame is dropped silently.

    Latency: one clock. Throughput: one beat per clock.
    """

    i: stream.Interface
    o: stream.Interface
    status: data.View

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        super().__init__(
            {
                "i": In(stream.Signature(frame.video_beat)),
                "o": Out(stream.Signature(frame.packet_beat)),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.entry = entry = SkidBuffer(self.i.payload.shape())
        pass_through(m, self.i, entry.i)
        pixels, pixel = entry.o, entry.o.payload
        sent = self.o.valid & self.o.ready
        first, line_end, frame_end = self._frame.scan(m, sent)

        line_short, line_long, padding, dropping = Signal(), Signal(), Signal(), Signal()
        next_frame = pixels.valid & pixel.user & ~first
        m.d.comb += [
            padding.eq(line_short | next_frame),
            dropping.eq(pixels.valid & ~padding & ~pixel.user & (first | line_long)),
            self.o.valid.eq(padding | (pixels.valid & ~dropping)),
            self.o.payload.data.eq(Mux(padding, 0, pixel.data)),
            self.o.payload.keep.eq(Mux(line_end, (1 << self._frame.tail) - 1, -1)),
            self.o.payload.last.eq(frame_end),
            pixels.ready.eq(dropping | (self.o.ready & ~padding)),
        ]
        with m.If(sent):
            m.d.sync += [
                line_short.eq(~line_end & (line_short | (~padding & pixel.last))),
                line_long.eq(line_end & ~padding & ~pixel.last),
            ]
        with m.If(dropping & pixel.last):
            m.d.sync += line_long.eq(0)

        # Report each stretch of padding or dropping once, and none before the first frame.
        padded, dropped = Signal(), Signal(init=1)
        with m.If(sent):
            m.d.sync += [padded.eq(padding), dropped.eq(0)]
        with m.If(dropping):
            m.d.sync += dropped.eq(1)
        m.d.sync += [
            self.status.short.eq(sent & padding & ~padded),
            self.status.long.eq(dropping & ~dropped),
        ]
        return m


class FrameWriter(wiring.Component):
    """Mark the start of each frame and the end of each line in a stream of whole frames.

    Each line comes in beats of its own, and zeros fill its last.

    Latency: one clock. Throughput: one beat per clock.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        super().__init__(
            {
                "i": In(stream.Signature(frame.packet_beat)),
                "o": Out(stream.Signature(frame.video_beat)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.out = out = SkidBuffer(self.o.payload.shape())
        pass_through(m, self.o, out.o)
        first, line_end, _ = self._frame.scan(m, self.i.valid & self.i.ready)
        m.d.comb += [
            out.i.payload.data.eq(self.i.payload.data),
            out.i.payload.user.eq(first),
            out.i.payload.last.eq(line_end),
            out.i.valid.eq(self.i.valid),
            self.i.ready.eq(out.i.ready),
        ]
        with m.If(line_end):
            m.d.comb += Cat(list(out.i.payload.data)[self._frame.tail :]).eq(0)
        return m


class VideoFraming(Wrapper):
    """A ``FixedShape``, ``FixedMove`` or ``Layer`` on video: (height, width, channels) frames.

    Each port's ``data`` is ``pixels`` pixels of its own frame, the leftmost and channel 0 lowest.
    A line starts a new beat. A frame of the wrong size is padded or cut line by line and pulses
    ``status``; the next one is in step.

    Latency: at most four clocks more than the core's.
    Throughput: one beat per clock, while the core's own beats are as wide.
    """

    def __init__(self, core: FixedShape | FixedMove | Layer, /, *, pixels: int = 1) -> None:
        if not isinstance(core, FixedShape | FixedMove | Layer):
            raise TypeError(f"video framing needs a FixedShape or Layer, not {type(core).__name__}")
        kind = core.kind if isinstance(core, Layer) else type(getattr(core, "unit", core))
        if issubclass(kind, Logical | SequenceExpand):
            raise TypeError(
                f"video framing is for units that take and give pixels, not {kind.__name__}"
            )
        require_choice("pixels", pixels, PIXELS)
        self.core, self.pixels = core, pixels
        shapes, count = [*core.input_shapes, *core.output_shapes], len(core.input_shapes)
        frames = [Frame.of(*port, pixels) for port in zip(shapes, element_widths(core))]
        for frame in frames:
            require_beat(pixels * frame.channels, frame.element_bits)
        self._inputs, self._outputs = frames[:count], frames[count:]
        super().__init__(
            core,
            inputs=[frame.video_beat for frame in self._inputs],
            outputs=[frame.video_beat for frame in self._outputs],
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        statuses = [core.status]
        for k, (frame, inner) in enumerate(zip(self._inputs, input_ports(core))):
            m.submodules[f"reader{k}"] = reader = FrameReader(frame)
            pass_through(m, input_ports(self)[k], reader.i)
            link(m, f"pack{k}", reader.o, inner, bits=frame.line_bits, rows_in=True)
            statuses.append(reader.status)
        for k, (frame, inner) in enumerate(zip(self._outputs, output_ports(core))):
            m.submodules[f"writer{k}"] = writer = FrameWriter(frame)
            link(m, f"unpack{k}", inner, writer.i, bits=frame.line_bits, rows_out=True)
            pass_through(m, output_ports(self)[k], writer.o)
        m.d.comb += self.status.eq(any_status(*statuses))
        return m
