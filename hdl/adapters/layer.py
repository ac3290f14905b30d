"""A fixed job between other people's layers, where each port has a beat of its own."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from numbers import Integral
from typing import Any

from amaranth import Module

from ...abi.parameters import require_choice
from ..parts.layouts import MAX_BEAT_BITS, any_status, beat
from .count import bare_beat, fixed_packets
from .fixed import FixedShape, model_of
from .folding import MAX_BEAT_ELEMENTS, fold
from .link import link
from .wrapper import Wrapper, element_widths, input_ports, output_ports


class Layer(Wrapper):
    """What ``FixedShape(kind(...), ...)`` does, framed by count, as FINN's and hls4ml's layers are.

    ``beats`` gives the elements in a beat: one number for all ports, or one for each input and
    then each output. ``pixels`` instead gives each port that many times its innermost extent.
    Elements lie side by side, the first lowest. The layer builds the hardware that its beats need.

    Throughput: a beat per clock on the busiest port, within the limits in ``docs/export.md``.
    """

    def __init__(
        self,
        kind: type,
        /,
        *input_shapes: Sequence[int],
        element_bits: int = 16,
        beats: int | Sequence[int] | None = None,
        pixels: int | None = None,
        **arguments: Any,
    ) -> None:
        model = model_of(kind, input_shapes, element_bits, arguments)
        self.kind, self.arguments = kind, arguments
        self.input_shapes, self.output_shapes = model.input_shapes, model.output_shapes
        self.beats = _beats([*self.input_shapes, *self.output_shapes], beats, pixels)
        ports, count = [*zip(self.beats, element_widths(model))], len(self.input_shapes)
        for port in ports:
            require_beat(*port)
        self._stages = fold(model, self.beats)
        super().__init__(
            model,
            inputs=[bare_beat(*port) for port in ports[:count]],
            outputs=[beat(*port) for port in ports[count:]],
        )
        self.lanes = max(self.beats)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sources = fixed_packets(m, self, self.input_shapes)
        for n, (core, input_bits) in enumerate(self._stages):
            m.submodules[f"stage{n}"] = core
            for k, (source, sink) in enumerate(zip(sources, input_ports(core))):
                link(m, f"into{n}_{k}", source, sink, bits=input_bits[k])
            sources = output_ports(core)
        for k, (source, sink) in enumerate(zip(sources, output_ports(self))):
            bits = prod(self.output_shapes[k]) * len(sink.payload.data[0])
            link(m, f"out{k}", source, sink, bits=bits)
        units = [core for core, _ in self._stages if isinstance(core, FixedShape)]
        if units:
            m.d.comb += self.status.eq(any_status(*(unit.status for unit in units)))
        return m


def require_beat(elements: int, element_bits: int) -> None:
    if elements > MAX_BEAT_ELEMENTS or elements * element_bits > MAX_BEAT_BITS:
        raise ValueError(
            f"a beat holds at most {MAX_BEAT_ELEMENTS:,} elements and {MAX_BEAT_BITS:,} bits, "
            f"not {elements:,} elements of {element_bits} bits"
        )


def _beats(shapes: Sequence[Sequence[int]], beats: Any, pixels: int | None) -> tuple[int, ...]:
    if (beats is None) == (pixels is None):
        raise ValueError("a layer needs either beats or pixels")
    if pixels is not None:
        require_choice("pixels", pixels, range(1, MAX_BEAT_ELEMENTS + 1))
        return tuple(pixels * shape[-1] for shape in shapes)
    given = [*beats] if isinstance(beats, Sequence) else [beats]
    if not all(isinstance(n, Integral) and int(n) > 0 for n in given):
        raise ValueError(f"beats must be whole numbers above zero, not {beats!r}")
    if len(given) not in (1, len(shapes)):
        raise ValueError(
            f"beats must hold one number, or one for each of the {len(shapes)} ports, "
            f"inputs first; not {len(given)}"
        )
    return tuple(map(int, given * (len(shapes) // len(given))))
