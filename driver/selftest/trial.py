"""One use of an operator, for the selftest and the soak to check against its model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...golden.rules.arguments import Array
from ...golden.rules.lod import Lod
from ..operators import Op

Placer = Callable[[Array, Lod], Any]
"""Makes a tensor, or an ``Operand``, of an array and its LoD."""


@dataclass(frozen=True)
class Trial:
    """An operator with ``arguments`` such as its ``example`` gives."""

    declaration: type[Op]
    arguments: dict[str, Any]

    def expected(self, model: Callable[..., Any]) -> list[Array]:
        """Return the results of the golden ``model``, without any LoD beside them."""
        result = model(**self.arguments)
        result = result[0] if isinstance(result, tuple) else result
        return result if self.declaration.many else [result]

    def op(self, place: Placer) -> Op:
        """Return the operator, with ``place`` applied to each array among its operands."""
        arguments = dict(self.arguments)
        lod = arguments.pop("x_lod", [])
        op = self.declaration(**arguments)
        operands = op.operands().items()
        op.set_operands({name: place(np.asarray(x), lod) for name, x in operands})
        return op
