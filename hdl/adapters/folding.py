# amaranth: UnusedElaboratable=no
"""Fold a fixed job onto hardware that keeps up with given beats, however wide and uneven.

What happens within a beat or so is only wiring. For the rest, neighbouring elements that are never
parted become one wide element of a unit: a crop of an image's height and width moves whole pixels.
Such a group of elements is a *grain*. ``beats`` are the elements in a beat of each port, inputs
first, and ``spec`` is the job as ``describe_job`` gives it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import ceil, gcd, prod
from typing import Any

from ...abi.parameters import LANES
from ..parts.layouts import MAX_BEAT_BITS
from ..units.concat import Concat
from ..units.convert import Convert
from ..units.crop import Crop
from ..units.sequence_expand import SequenceExpand
from ..units.split import Split
from .chain import ChainStage
from .fixed import FixedShape, unit_parameters
from .jobs import Shape, sequences
from .rewire import Rewire
from .wrapper import element_widths

MAX_BEAT_ELEMENTS = 1024


def fold(spec: FixedShape, beats: Sequence[int]) -> list[ChainStage]:
    """Return cores that, one after another, do what ``spec`` does at ``beats`` on its ports."""
    return _FOLDS.get(type(spec.unit), _unfolded)(spec, beats)


def lanes_for(beat: int, grain: int = 1) -> int:
    """Return the fewest lanes of ``grain`` elements that hold a ``beat``, or else the most."""
    return next((lanes for lanes in LANES if lanes * grain >= beat), LANES[-1])


def grain_for(lengths: Sequence[int], beat: int) -> int:
    """Return how many elements to move as one: a divisor of ``lengths``, at best of ``beat``."""
    whole = gcd(*lengths)
    grains = [grain for grain in range(1, beat + 1) if whole % grain == 0]
    exact = gcd(whole, beat)
    return exact if LANES[-1] * exact >= beat else grains[-1]


def _unit(
    kind: type, shapes: Sequence[Shape], bits: int, grain: int, beat: int, **job: Any
) -> ChainStage:
    """Return a unit whose elements are ``grain`` of ours; ``shapes`` and ``job`` count those."""
    parameters = {"lanes": lanes_for(beat, grain), "element_bits": grain * bits}
    unit = kind(**unit_parameters(kind, shapes, job), **parameters)
    return ChainStage(
        FixedShape(unit, *shapes, **job), [prod(shape) * grain * bits for shape in shapes]
    )


def _unfolded(spec: FixedShape, beats: Sequence[int]) -> list[ChainStage]:
    """A unit that computes on its elements cannot join them into grains."""
    kind, widths = type(spec.unit), element_widths(spec)
    widest = max(beat * bits for beat, bits in zip(beats, widths))
    if kind is Convert:
        widest = max(widest, 32)  # a beat must hold an fp32 element
    unit = kind(lanes=lanes_for(widest, spec.element_bits))
    core = FixedShape(unit, *spec.input_shapes, **spec.arguments)
    return [ChainStage(core, [prod(shape) * widths[0] for shape in spec.input_shapes])]


def _rows_by_wire(rows: Sequence[int], beats: Sequence[int], grain: int, bits: int) -> int:
    """Return how many rows wires should move in a clock, or 0 if a unit does better.

    ``rows`` has each port's share of a row. The port with most beats per row sets the pace.
    """
    at_once = min(ceil(beat / row) for row, beat in zip(rows, beats))
    width = at_once * max(rows)
    beyond_a_unit = max(beats) > LANES[-1] * grain
    affordable = width <= MAX_BEAT_ELEMENTS and width * bits <= MAX_BEAT_BITS
    rows_fit_a_beat = max(rows) <= max(beats)
    return at_once if rows_fit_a_beat or (beyond_a_unit and affordable) else 0


def _interleaving(spec: FixedShape, beats: Sequence[int]) -> list[ChainStage]:
    """A Concat or a Split: each row of the whole is a segment of every part."""
    joins, bits = isinstance(spec.unit, Concat), spec.element_bits
    parts = spec.input_shapes if joins else spec.output_shapes
    segments = [prod(shape[spec.arguments["axis"] :]) for shape in parts]
    rows, row = prod(parts[0]) // segments[0], sum(segments)
    grain = grain_for(segments, max(beats))
    shares = [*segments, row] if joins else [row, *segments]
    at_once = _rows_by_wire(shares, beats, grain, bits)
    if not at_once:
        grains = [segment // grain for segment in segments]
        if joins:
            return [_unit(Concat, [(rows, n) for n in grains], bits, grain, max(beats), axis=1)]
        return [
            _unit(Split, [(rows, sum(grains))], bits, grain, max(beats), axis=1, sections=grains)
        ]

    # Where each part's elements lie in the whole. A Concat needs the inverse of that.
    in_whole = [
        [n * row + end - segment + at for n in range(at_once) for at in range(segment)]
        for segment, end in zip(segments, accumulate(segments))
    ]
    flat = [place for part in in_whole for place in part]
    places = [sorted(range(len(flat)), key=flat.__getitem__)] if joins else in_whole
    inputs = segments if joins else [row]
    core = Rewire(lanes=[at_once * n for n in inputs], places=places, element_bits=bits)
    return [ChainStage(core, [rows * n * bits for n in inputs])]


def _crop(spec: FixedShape, beats: Sequence[int]) -> list[ChainStage]:
    """Cut the innermost dimensions by wires while they are small, and the others in a Crop."""
    bits, beat = spec.element_bits, beats[0]
    spans = [*zip(spec.input_shapes[0], spec.arguments["offsets"], spec.output_shape)]
    stages: list[ChainStage] = []
    inner = 1
    while spans:
        # Take the innermost dimension, counted in elements: each of its steps has ``inner``.
        size, at, kept = (n * inner for n in spans[-1])
        outer = spans[:-1]
        spans, inner = outer, kept
        if kept == size:
            continue
        grain = grain_for([size, at, kept], beat)
        at_once = _rows_by_wire([size], [beat], grain, bits)
        if not at_once:
            sizes, offsets, shape = zip(*outer, (size // grain, at // grain, kept // grain))
            job = {"offsets": offsets, "shape": shape}
            return [*stages, _unit(Crop, [sizes], bits, grain, beat, **job)]
        places = [n * size + at + k for n in range(at_once) for k in range(kept)]
        core = Rewire(lanes=[at_once * size], places=[places], element_bits=bits)
        stages.append(ChainStage(core, [prod(span[0] for span in outer) * size * bits]))
        beat = at_once * kept
    return stages or [
        ChainStage(Rewire(lanes=[beat], places=[range(beat)], element_bits=bits), [inner * bits])
    ]


def _sequence_expand(spec: FixedShape, beats: Sequence[int]) -> list[ChainStage]:
    rows, *row = spec.input_shapes[0]
    grain = grain_for([prod(row)], max(beats))
    shapes, job = [(rows, prod(row) // grain)], spec.arguments
    repeated = [length for length, copies, _ in sequences(rows, **job) if copies > 1]
    unit = SequenceExpand(
        lanes=lanes_for(max(beats), grain),
        # Room for two lets a sequence arrive while the one before is repeated.
        depth=min(max(2 * max(repeated, default=0) * shapes[0][1], 1), spec.unit.depth),
        element_bits=grain * spec.element_bits,
    )
    return [ChainStage(FixedShape(unit, *shapes, **job), [rows * prod(row) * spec.element_bits])]


_FOLDS: dict[type, Callable[[FixedShape, Sequence[int]], list[ChainStage]]] = {
    Concat: _interleaving,
    Split: _interleaving,
    Crop: _crop,
    SequenceExpand: _sequence_expand,
}
