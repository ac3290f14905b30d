"""What a PE remembers of its operator between one init() or apply() and the next."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from itertools import count

from ..operators import Op, Operand, Operation, Space
from ..operators.tensors import provide_outputs
from ..runtime.pool import Pool
from ..runtime.tensor import Tensor
from .labels import PendingLabels

clock = count()
"""A logical clock, which tells whether an output was replaced before or after a check."""


@dataclass(frozen=True)
class CheckedOp:
    """An operator as it was when it was checked."""

    inputs: dict[str, Tensor]
    operands: list[Operand]
    operation: Operation
    outputs: list[Tensor]


class OpState:
    """A PE's operator, with the outputs that the PE allocated. Those are reused while they fit."""

    def __init__(self, pool: Pool, op: Op, title: str) -> None:
        self._pool, self.op, self.title = pool, op, title
        self._author = object()
        """A token for this PE in its outputs' labels: a reference would keep the PE alive."""
        self._allocated: weakref.WeakSet[Tensor] = weakref.WeakSet()
        self.replaced: weakref.WeakKeyDictionary[Space, tuple[int, int]]
        self.replaced = weakref.WeakKeyDictionary()
        """Outputs that no longer fitted, each with its position and the time by ``clock``."""

    def check(self, labels: PendingLabels) -> CheckedOp:
        """Check the operator and provide its outputs. A failure changes nothing."""
        op = self.op
        named = ((op.aliases.get(name, name), x) for name, x in op.operands().items())
        inputs = {name: self._pool.owned(name, x) for name, x in named}
        op.require_host_arguments()
        operands = [labels.read(name, x) for name, x in inputs.items()]
        operation = self.describe(operands)
        given = op.given_outputs()
        outputs = provide_outputs(op, inputs, operation.results, self._pool, self._allocated)

        for k, new in enumerate(outputs):
            if k >= len(given) or given[k] is not new:
                self._allocated.add(new)
        for k, old in enumerate(given):
            if old is not None and (k >= len(outputs) or old is not outputs[k]):
                self.replaced[old._view.space] = k, next(clock)
        if given != outputs:
            op.set_outputs(outputs)
        self.label_outputs(labels, operation, outputs)
        return CheckedOp(inputs, operands, operation, outputs)

    def describe(self, operands: list[Operand]) -> Operation:
        return self.op.describe_for(self._pool.runner.parameters, *operands)

    def label_outputs(
        self, labels: PendingLabels, operation: Operation, outputs: list[Tensor]
    ) -> None:
        for output, result in zip(outputs, operation.results):
            labels.write(output, result, self._author)
