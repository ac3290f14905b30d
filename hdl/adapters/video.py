"""AMD's video framing: a pixel a beat, ``user`` starts a frame, ``last`` ends a line."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..parts.fifo import SkidBuffer
from ..parts.layouts import STATUS, any_status, beat
from ..units.concat import Concat
from ..units.crop import Crop
from .fixed import FixedShape
from .gearbox import Gearbox
from .wrapper import Wrapper, input_ports, pass_through


class Frame(NamedTuple):
    height: int
    width: int
    channels: int = 1

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Frame:
        if len(shape) < 2 or prod(shape[:-3]) != 1:
            raise ValueError(
                "video frames have the shape (height, width), (height, width, channels) "
                f"or (1, height, width, channels), not {shape}"
            )
        return cls(*shape[-3:])

    def pixel(self, element_bits: int) -> data.StructLayout:
        channels = data.ArrayLayout(element_bits, self.channels)
        return data.StructLayout({"data": channels, "user": 1, "last": 1})

    def scan(self, m: Module, step: Value) -> tuple[Value, Value, Value]:
        """Count pixels; tell whether this one starts the frame, ends a line, ends the frame."""
        x, y = Signal(range(self.width)), Signal(range(self.height))
        first, line_end = Signal(init=1), x == self.width - 1
        frame_end = line_end & (y == self.height - 1)
        with m.If(step):
            m.d.sync += [x.eq(Mux(line_end, 0, x + 1)), first.eq(frame_end)]
            with m.If(line_end):
                m.d.sync += y.eq(Mux(frame_end, 0, y + 1))
        return first, line_end, frame_end


class FrameReader(wiring.Component):
    """Turn each video frame into a packet of exactly ``frame``'s size, one pixel a beat.

    Zeros complete a line or frame that ends early, and pixels beyond its end are dropped; each
    pulses ``status``. What comes before the first start of frame is dropped silently.

    Latency: one clock. Throughput: one pixel per clock.
    """

    i: Any
    o: Any
    status: Any

    def __init__(self, frame: Frame, element_bits: int) -> None:
        self._frame = frame
        super().__init__(
            {
                "i": In(stream.Signature(frame.pixel(element_bits))),
                "o": Out(stream.Signature(beat(frame.channels, element_bits))),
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
            self.o.valid.eq(padding | pixels.valid & ~dropping),
            self.o.payload.data.eq(Mux(padding, 0, pixel.data)),
            self.o.payload.keep.eq(-1),
            self.o.payload.last.eq(frame_end),
            pixels.ready.eq(dropping | self.o.ready & ~padding),
        ]
        with m.If(sent):
            m.d.sync += [
                line_short.eq(~line_end & (line_short | ~padding & pixel.last)),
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

    Latency: one clock. Throughput: one pixel per clock.
    """

    i: Any
    o: Any

    def __init__(self, frame: Frame, element_bits: int) -> None:
        self._frame = frame
        super().__init__(
            {
                "i": In(stream.Signature(beat(frame.channels, element_bits))),
                "o": Out(stream.Signature(frame.pixel(element_bits))),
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
        return m


class VideoFraming(Wrapper):
    """A ``FixedShape`` Concat or Crop on video streams of (height, width, channels) frames.

    Each port's ``data`` is one pixel of its own frame, channel 0 lowest. A frame of the wrong
    size is padded or cut line by line and pulses ``status``; the next one is in step.

    Latency: four clocks more than the unit's. Throughput: one pixel per clock while the unit has
    as many lanes as the widest pixel has channels, and otherwise ``lanes`` channels per clock.
    """

    def __init__(self, core: FixedShape, /) -> None:
        if not isinstance(core, FixedShape):
            raise TypeError(f"video framing needs a FixedShape, not {type(core).__name__}")
        if not isinstance(core.unit, Concat | Crop):
            raise TypeError(f"video framing is for Concat and Crop, not {type(core.unit).__name__}")
        self.core = core
        self._inputs = [Frame.of(shape) for shape in core.input_shapes]
        self._output = Frame.of(core.output_shape)
        super().__init__(
            core,
            inputs=[frame.pixel(core.element_bits) for frame in self._inputs],
            output=self._output.pixel(core.element_bits),
            cmd=False,
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        statuses, bits = [core.status], self.element_bits
        for k, (outer, inner) in enumerate(zip(input_ports(self), input_ports(core))):
            m.submodules[f"reader{k}"] = reader = FrameReader(self._inputs[k], bits)
            m.submodules[f"pack{k}"] = pack = Gearbox(
                lanes_in=self._inputs[k].channels, lanes_out=self.lanes, element_bits=bits
            )
            pass_through(m, outer, reader.i)
            wiring.connect(m, reader.o, pack.i)
            wiring.connect(m, pack.o, inner)
            statuses.append(reader.status)

        m.submodules.unpack = unpack = Gearbox(
            lanes_in=self.lanes, lanes_out=self._output.channels, element_bits=bits
        )
        m.submodules.writer = writer = FrameWriter(self._output, bits)
        wiring.connect(m, core.o, unpack.i)
        wiring.connect(m, unpack.o, writer.i)
        pass_through(m, self.o, writer.o)
        m.d.comb += self.status.eq(any_status(*statuses))
        return m
