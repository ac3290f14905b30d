# amaranth: UnusedElaboratable=no
"""A unit with its command built in."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from math import prod
from operator import index
from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from ...abi.commands import MAX_ENTRY_LENGTH
from ...abi.parameters import MAX_TENSOR_BYTES
from ..parts.layouts import beat
from ..units.concat import Concat
from ..units.convert import Convert
from ..units.crop import Crop
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from ..units.shuffle import Shuffle
from ..units.split import Split
from . import jobs
from .link import regroup
from .repeater import Repeater
from .wrapper import Wrapper, input_ports, output_ports

JOBS: dict[type, Callable[..., jobs.FixedJob]] = {
    Concat: jobs.concat_job,
    Split: jobs.split_job,
    Crop: jobs.crop_job,
    Logical: jobs.logical_job,
    Shuffle: jobs.shuffle_job,
    Convert: jobs.convert_job,
    SequenceExpand: jobs.sequence_expand_job,
}


class FixedShape(Wrapper):
    """``unit`` doing one job over and over, so without ``cmd``. Shapes are in stream order.

    - ``Concat``: a shape for each input, and ``axis``.
    - ``Split``: a shape, ``axis``, and ``num`` or ``sections``, of which one may be -1.
    - ``Crop``: a shape, ``offsets`` and ``shape``.
    - ``Logical``, on fp16: x's shape, y's if it differs, ``op``, and optionally a ``scalar`` for
      y. With a scalar or ``"not"`` there is no port ``y``.
    - ``Shuffle``, with a built-in table: (tiles, elements in each), ``tile_out`` and ``step``.
    - ``Convert``: a shape, the names of the ``source`` and ``target`` types, and optionally
      ``abi.convert_command``'s options. A lane of each port is an element of its type.
    - ``SequenceExpand``: a shape, ``repeats`` (one number for all sequences, or one each), and
      optionally their ``lengths`` in rows; otherwise each row is a sequence.

    ``input_shapes`` and ``output_shapes`` say what the ports carry; ``output_shape`` is the first.
    Latency and throughput are the unit's.
    """

    def __init__(self, unit: Any, /, *input_shapes: Sequence[int], **arguments: Any) -> None:
        make = next((make for kind, make in JOBS.items() if isinstance(unit, kind)), None)
        if make is None:
            raise TypeError(f"unit must be a stream unit such as Crop(), not {type(unit).__name__}")
        shapes = [checked_shape(shape) for shape in input_shapes]
        try:
            inspect.signature(make).bind(unit, shapes, **arguments)
        except TypeError as error:
            raise TypeError(f"a fixed {type(unit).__name__}: {error}") from None
        job = make(unit, shapes, **arguments)
        self.input_shapes, self.output_shapes = job.input_shapes, job.output_shapes
        self.output_shape = job.output_shapes[0]
        if not prod(self.output_shape):
            raise ValueError(f"the output, of shape {self.output_shape}, would always be empty")

        self.unit, self.arguments = unit, arguments
        self._commands = job.commands
        width = unit.lanes * unit.element_bits
        bits_in, bits_out = job.element_bits or (unit.element_bits, unit.element_bits)
        taken, sent = beat(width // bits_in, bits_in), beat(width // bits_out, bits_out)
        super().__init__(
            unit, inputs=[taken] * len(job.input_shapes), outputs=[sent] * len(job.output_shapes)
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.unit = unit = self.unit
        m.submodules.commands = commands = Repeater(unit.cmd.payload.shape(), self._commands)
        wiring.connect(m, commands.o, unit.cmd)
        for outer, inner in zip(input_ports(self), input_ports(unit)):
            regroup(m, outer, inner)
        for outer, inner, shape in zip(output_ports(self), output_ports(unit), self.output_shapes):
            regroup(m, inner, outer, elements=prod(shape))
        m.d.comb += self.status.eq(unit.status)
        return m


def unit_parameters(
    kind: type, shapes: Sequence[Any], arguments: Mapping[str, Any]
) -> dict[str, int]:
    """Return the parameters of ``kind`` that follow from a job."""
    if kind is Concat:
        if len(shapes) < 2:
            raise ValueError("concat needs an input shape for each of at least 2 inputs")
        return {"inputs": len(shapes)}
    if kind is Split:
        return {"outputs": jobs.split_parts(arguments.get("num"), arguments.get("sections"))}
    if kind is Crop and shapes:
        spans = zip(shapes[0], arguments.get("offsets", ()), arguments.get("shape", ()))
        cropped = [size for size, offset, kept in spans if offset > 0 or kept not in (-1, size)]
        return {"dimensions": max(len(cropped), 1)}
    return {}


def describe_job(
    kind: type, shapes: Sequence[Any], element_bits: int, arguments: Mapping[str, Any]
) -> FixedShape:
    """Return a ``FixedShape`` that checks a job and gives its shapes, but is never built."""
    if not isinstance(kind, type) or kind not in JOBS or kind is Shuffle:
        raise TypeError(f"kind must be the class of a stream unit, such as Crop, not {kind!r}")
    parameters = unit_parameters(kind, [*map(checked_shape, shapes)], arguments)
    if "element_bits" in inspect.signature(kind).parameters:
        parameters["element_bits"] = element_bits
    if kind is SequenceExpand:
        parameters["depth"] = MAX_ENTRY_LENGTH - 1
    spec = FixedShape(kind(**parameters), *shapes, **arguments)
    if spec.element_bits != element_bits:
        raise ValueError(
            f"{kind.__name__} has {spec.element_bits}-bit elements, not {element_bits}"
        )
    return spec


def checked_shape(extents: Sequence[int]) -> jobs.Shape:
    try:
        shape = tuple(map(index, extents))
    except TypeError:
        raise TypeError(f"each input shape must be a tuple of integers, not {extents!r}") from None
    if not shape or min(shape) < 1:
        raise ValueError(f"an input shape needs extents of at least 1, not {shape}")
    if prod(shape) > MAX_TENSOR_BYTES:
        raise ValueError(f"an input has at most {MAX_TENSOR_BYTES:,} elements; {shape} has more")
    return shape
