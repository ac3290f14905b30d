"""Operators on the sequences that a LoD marks."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

from ...golden.rules import lod
from ...golden.rules.lod import LodLike
from .declaration import UnaryOp
from .draw import Draw
from .labels import FrozenLod
from .nodes import Expand
from .operation import Operand, Operation, Result

MAX_SEQUENCES = 1 << 22
"""The most sequences in a result's LoD, which the host holds as a list."""


@dataclass
class SequenceExpandOp(UnaryOp):
    """Write each sequence of ``x`` as often as level ``ref_level`` of ``y_lod`` says."""

    aliases: ClassVar = {"out": "output"}
    plans_by_lod = True

    y_lod: LodLike
    ref_level: int = -1

    def describe(self, x: Operand) -> Operation:
        expansion = lod.expansion(x.shape, self.y_lod, self.ref_level, x.lod.levels)
        form, lengths, repeats = x.form_for(expansion.shape), expansion.lengths, expansion.repeats
        if expansion.has_lod and (copies := int(repeats.sum())) > MAX_SEQUENCES:
            raise ValueError(
                f"y_lod asks for {copies:,} sequences; the limit of a LoD is {MAX_SEQUENCES:,}"
            )
        result = Result(form, FrozenLod.of(expansion.lod()), x.scale)
        return Operation([result], lambda target: [Expand(x.view, target, lengths, repeats)])

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        """The golden model takes ``x_lod`` as it is; for the call, it is the LoD of ``x``."""
        x, x_lod = draw.array(draw.shape(range(2, 7))), []
        if draw.chance(0.6):
            cuts = (draw.number(0, len(x)) for _ in range(draw.number(0, 6)))
            x_lod = [sorted([0, len(x), *cuts])]
        most = draw.pick([1, 3, 11])
        repeats = (draw.number(0, most) for _ in (x_lod[0][1:] if x_lod else x))
        return {"x": x, "y_lod": [list(accumulate(repeats, initial=0))], "x_lod": x_lod}
