# amaranth: UnusedElaboratable=no
"""A fixed job between other people's layers, where each port has a beat of its own."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from numbers import Integral
from typing import Any

from amaranth import Module

from ...abi.parameters import require_choice
from ..parts.layouts import MAX_BEAT_BITS, beat
from .chain import add_chain
from .count import counted_inputs
from .fixed import FixedShape, describe_job
from .folding import MAX_BEAT_ELEMENTS, fold
from .moves import FixedMove, Pad, Transpose, Upsample
from .packetizer import bare_beat
from .wrapper import Wrapper, element_widths, output_ports


class Layer(Wrapper):
    """What ``FixedShape(kind(...), ...)`` does, framed by count, as FINN's and hls4ml's layers are.

    ``kind`` is a unit's class, or ``Transpose``, ``Pad`` or ``Upsample``.
    ``beats`` gives the elements in a beat: one number for all ports, or one for each input and
    then each output. ``pixels`` instead gives each port that many times its innermost extent.
    Elements lie side by side, the first lowest. The layer builds the hardware that its beats need.

    Throughput: a beat per clock on the busiest port, within the limits in ``docs/export.md``.
    """

    def __init__(
        self,
        kind: type[Any],
        /,
        *input_shapes: Sequence[int],
        element_bits: int = 16,
        beats: int | Sequence[int] | None = None,
        pixels: int | None = None,
        **arguments: Any,
    ) -> None:
        spec: FixedShape | FixedMove
        if kind in (Transpose, Pad, Upsample):
            spec = kind(*input_shapes, element_bits=element_bits, **arguments)
        else:
            spec = describe_job(kind, input_shapes, element_bits, arguments)
        self.kind, self.arguments = kind, arguments
        self.input_shapes, self.output_shapes = spec.input_shapes, spec.output_shapes
        self.beats = _beats([*self.input_shapes, *self.output_shapes], beats, pixels)
        ports, count = [*zip(self.beats, element_widths(spec))], len(self.input_shapes)
        for port in ports:
            require_beat(*port)
        self._stages = (
            spec.fold(*self.beats) if isinstance(spec, FixedMove) else fold(spec, self.beats)
        )
        super().__init__(
            spec,
            inputs=[bare_beat(*port) for port in ports[:count]],
            outputs=[beat(*port) for port in ports[count:]],
        )
        self.lanes = max(self.beats)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sources, sinks = counted_inputs(m, self, self.input_shapes), output_ports(self)
        bits = [prod(shape) * element_widths(self)[-1] for shape in self.output_shapes]
        m.d.comb += self.status.eq(add_chain(m, sources, self._stages, sinks, bits))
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
    if len(given) == 1:
        given *= len(shapes)
    return tuple(map(int, given))
