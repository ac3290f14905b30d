"""Move elements within a beat, by wires alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..parts.fifo import SkidBuffer
from ..parts.layouts import STATUS, beat
from ..parts.stage import assign
from .wrapper import pass_through


class Rewire(wiring.Component):
    """Take a beat from each of ``i[k]`` at once, and give one to each of ``o[k]``.

    The inputs have ``lanes`` lanes each, numbered through from ``i[0]`` on. ``places[k]`` lists
    those that make up ``o[k]``. Two pixels of RGB and their alphas::

        rgbRGB and aA   leave as   rgbaRGBA   for places 0, 1, 2, 6, 3, 4, 5, 7

    Latency: one clock. Throughput: one beat per clock on every port. ``status`` stays zero.
    """

    status: data.View

    def __init__(
        self, *, lanes: Sequence[int], places: Sequence[Sequence[int]], element_bits: int
    ) -> None:
        self._places = places
        inputs = {f"i{k}": In(stream.Signature(beat(n, element_bits))) for k, n in enumerate(lanes)}
        outputs = {
            f"o{k}": Out(stream.Signature(beat(len(each), element_bits)))
            for k, each in enumerate(places)
        }
        super().__init__({**inputs, **outputs, "status": Out(STATUS)})
        self.i: list[stream.Interface] = [getattr(self, name) for name in inputs]
        self.o: list[stream.Interface] = [getattr(self, name) for name in outputs]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        buffers = [SkidBuffer(port.payload.shape()) for port in self.o]
        go = Cat(*(port.valid for port in self.i), *(buffer.i.ready for buffer in buffers)).all()
        m.d.comb += [port.ready.eq(go) for port in self.i]
        elements = [element for port in self.i for element in port.payload.data]
        keeps = [keep for port in self.i for keep in port.payload.keep]
        for k, (buffer, places) in enumerate(zip(buffers, self._places)):
            m.submodules[f"buffer{k}"] = buffer
            pass_through(m, self.o[k], buffer.o)
            m.d.comb += buffer.i.valid.eq(go)
            m.d.comb += assign(
                buffer.i.payload,
                data=Cat(elements[place] for place in places),
                keep=Cat(keeps[place] for place in places),
                last=self.i[0].payload.last,
            )
        return m
