"""A unit with its command built in."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from math import prod
from operator import index
from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from ..units.concat import Concat
from ..units.crop import Crop
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from . import jobs
from .repeater import Repeater
from .wrapper import Wrapper, input_ports, pass_through

JOBS: dict[type, Callable[..., jobs.Job]] = {
    Concat: jobs.concat_job,
    Crop: jobs.crop_job,
    Logical: jobs.logical_job,
    SequenceExpand: jobs.sequence_expand_job,
}


class FixedShape(Wrapper):
    """``unit`` doing one job over and over, so without ``cmd``. Shapes are in stream order.

    - ``Concat``: a shape for each input, and ``axis``.
    - ``Crop``: a shape, ``offsets`` and ``shape``.
    - ``Logical``, on fp16: x's shape, y's if it differs, ``op``, and optionally a ``scalar`` for
      y. With a scalar or ``"not"`` there is no port ``y``.
    - ``SequenceExpand``: a shape, ``repeats`` (one number for all sequences, or one each), and
      optionally their ``lengths`` in rows; otherwise each row is a sequence.

    ``input_shapes`` and ``output_shape`` say what the ports carry.
    Latency and throughput are the unit's.
    """

    def __init__(self, unit: Any, /, *input_shapes: Sequence[int], **arguments: Any) -> None:
        make = next((make for kind, make in JOBS.items() if isinstance(unit, kind)), None)
        if make is None:
            raise TypeError(f"unit must be a stream unit such as Crop(), not {type(unit).__name__}")
        shapes = [_shape(shape) for shape in input_shapes]
        try:
            inspect.signature(make).bind(unit, shapes, **arguments)
        except TypeError as error:
            raise TypeError(f"a fixed {type(unit).__name__}: {error}") from None
        job = make(unit, shapes, **arguments)
        if not prod(job.output_shape):
            raise ValueError(f"the output, of shape {job.output_shape}, would always be empty")

        self.unit, self.arguments = unit, arguments
        self.input_shapes, self.output_shape = job.input_shapes, job.output_shape
        self._commands = [int(command) for command in job.commands]
        payload = unit.o.payload.shape()
        super().__init__(unit, inputs=[payload] * len(job.input_shapes), output=payload, cmd=False)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.unit = unit = self.unit
        m.submodules.commands = commands = Repeater(unit.cmd.payload.shape(), self._commands)
        wiring.connect(m, commands.o, unit.cmd)
        for outer, inner in zip([self.o, *input_ports(self)], [unit.o, *input_ports(unit)]):
            pass_through(m, outer, inner)
        m.d.comb += self.status.eq(unit.status)
        return m


def _shape(extents: Sequence[int]) -> jobs.Shape:
    try:
        shape = tuple(map(index, extents))
    except TypeError:
        raise TypeError(f"each input shape must be a tuple of integers, not {extents!r}") from None
    if not shape or min(shape) < 1:
        raise ValueError(f"an input shape needs extents of at least 1, not {shape}")
    return shape
