"""A PE for every operator: Paddle Lite's own where there is one, else one made from the call."""

from __future__ import annotations

from types import new_class
from typing import Any

from ..operators import Op
from ..operators.calls import CALLS
from ..operators.masks import is_mask
from .paddle import ConcatPE, CropPE, LogicalPE, SequenceExpandPE, SlicePE, SplitPE
from .pe import PE


def _pe_for(declaration: type[Op]) -> type[PE[Any]]:
    name = declaration.__name__.removesuffix("Op") + "PE"
    members = {"__doc__": declaration.__doc__, "__module__": "streampe.driver"}
    base = PE[declaration]  # type: ignore[valid-type]
    return new_class(name, (base,), exec_body=lambda body: body.update(members))


_GENERATED = [_pe_for(declaration) for declaration in CALLS.values() if not is_mask(declaration)]
_PADDLE: list[type[PE[Any]]] = [
    ConcatPE,
    CropPE,
    LogicalPE,
    SequenceExpandPE,
    SlicePE,
    SplitPE,
]

PES = {pe.__name__: pe for pe in _GENERATED + _PADDLE}
"""By name. ``LogicalPE`` serves every mask."""
