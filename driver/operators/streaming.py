"""The operator that runs a user's own core."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...abi import CoreParameters, EngineParameters
from .declaration import UnaryOp
from .form import Form
from .labels import NO_LOD
from .nodes import Stream
from .operation import Operand, Operation, Result


@dataclass
class StreamOp(UnaryOp):
    """Send the samples of ``x`` through ``core``, in logical order. A sole core needs no name."""

    needs_core = True

    core: str | None = None

    def describe_for(self, engine: EngineParameters, *operands: Operand) -> Operation:
        return self.describe(*operands, core=engine.core(self.core))

    def describe(self, x: Operand, *, core: CoreParameters) -> Operation:
        taken, given = core.input, core.output
        if x.dtype != taken.dtype:
            held = "" if taken.type == taken.dtype else f", which holds its {taken.type}"
            raise TypeError(
                f"x has type {x.dtype}, but the core {core.name!r} takes {taken.dtype}{held}"
            )
        batch = x.shape[: max(x.ndim - len(taken.shape), 0)]
        if x.shape != (*batch, *taken.shape):
            raise ValueError(
                f"x has shape {x.shape}, but the core {core.name!r} takes samples of shape "
                f"{taken.shape} in the last dimensions"
            )
        form = Form((*batch, *given.shape) or (1,), np.dtype(given.dtype))
        result = Result(form, x.lod if batch else NO_LOD, any_layout=True)
        return Operation([result], lambda target: [Stream(x.view, target, core)])
