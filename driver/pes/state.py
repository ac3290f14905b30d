"""An operator on a device: its tensors are checked, and its outputs provided."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from ...golden.rules.arguments import common_type, show
from ..operators import Op, Operand, Operation, Result
from ..runtime.pool import Pool
from ..runtime.tensor import Tensor
from ..operators.view import Space, View
from .labels import Ledger

_MOST_PAIRS = 1 << 18
"""The interleaved pairs of tensors that are told apart, in a few seconds, for one operator."""

clock = count()
"""Orders the replacements of outputs, and the looks that programs take at them."""


@dataclass(frozen=True)
class Prepared:
    """A stage as it was when it was checked."""

    inputs: dict[str, Tensor]
    operands: list[Operand]
    operation: Operation
    outputs: list[Tensor]


class Stage:
    """Keeps the outputs that it has allocated for as long as they fit."""

    def __init__(self, pool: Pool, op: Op[Any], title: str) -> None:
        self._pool, self.op, self.title = pool, op, title
        self.signature = object()
        """Stands for the stage in its outputs' labels, which must not keep it alive."""
        self._allocated: weakref.WeakSet[Tensor] = weakref.WeakSet()
        self.replaced: weakref.WeakKeyDictionary[Space, tuple[int, int]]
        self.replaced = weakref.WeakKeyDictionary()
        """Outputs that no longer fitted, each with its position and the time by ``clock``."""

    def prepare(self, ledger: Ledger) -> Prepared:
        """Check the operator and provide its outputs. A failure changes nothing."""
        op = self.op
        named = ((op.aliases.get(name, name), x) for name, x in op.operands().items())
        inputs = {name: self._tensor(name, x) for name, x in named}
        operands = [ledger.read(name, x) for name, x in inputs.items()]
        operation = op.describe(*operands)
        results, given = operation.results, op.given_outputs()
        if len(given) != len(results) and not all(y is None or self._owns(y) for y in given):
            raise ValueError(
                f"outputs has {len(given)} tensors, but there are {len(results)} parts"
            )

        mixes = any(x.form is None for x in operands)
        kept: dict[str, Tensor | None] = {}
        for k, result in enumerate(results):
            name = f"outputs[{k}]" if op.many else "output"
            kept[name] = self._keep(name, given[k] if k < len(given) else None, result, mixes)
        _require_apart(inputs, {name: y for name, y in kept.items() if y is not None})
        outputs = [
            Tensor._for_result(self._pool, result.form) if y is None else y
            for y, result in zip(kept.values(), results)
        ]

        self._allocated.update(new for new, old in zip(outputs, kept.values()) if old is None)
        for k, old in enumerate(given):
            if old is not None and (k >= len(outputs) or old is not outputs[k]):
                self.replaced[old._view.space] = k, next(clock)
        if given != outputs:
            op.set_outputs(outputs)
        self.label(ledger, operation, outputs)
        return Prepared(inputs, operands, operation, outputs)

    def label(self, ledger: Ledger, operation: Operation, outputs: list[Tensor]) -> None:
        for output, result in zip(outputs, operation.results):
            ledger.write(output, result, self.signature)

    def _tensor(self, name: str, value: object) -> Tensor:
        if not isinstance(value, Tensor):
            hint = "; if it is another PE's output, call that PE's init() first" * (value is None)
            raise TypeError(
                f"{name} must be a tensor from device.tensor(), not {show(value)}{hint}"
            )
        if value._runner is not self._pool.runner:
            raise ValueError(f"{name}, {value!r}, belongs to another device")
        return value

    def _owns(self, output: object) -> bool:
        return isinstance(output, Tensor) and output in self._allocated

    def _keep(self, name: str, output: object, result: Result, mixes: bool) -> Tensor | None:
        """Return ``output`` if it fits, and None if a new one is to be allocated."""
        if output is None:
            return None
        tensor, form = self._tensor(name, output), result.form
        if self._owns(tensor):
            return tensor if tensor._form == form else None
        common_type({"the result": form.dtype, name: tensor.dtype})
        any_layout = mixes or result.any_layout or tensor._origin is not None
        if tensor.shape != form.shape or not (
            any_layout or tensor.channels_last == form.channels_last
        ):
            raise ValueError(
                f"{name} is {tensor._form}, but the result is {form}; "
                "give one of that shape and layout, or None to have one allocated"
            )
        tensor._require_writable(name)
        return tensor


def _require_apart(inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> None:
    """Sweep the addresses upwards, and look closely only at tensors whose extents meet."""
    if not outputs:
        return
    bus, pairs = Space(0), 0
    named = [(name, x, False) for x, name in {x: name for name, x in inputs.items()}.items()]
    named += [(name, y, True) for name, y in outputs.items()]
    passing: dict[bool, list[tuple[int, str, Tensor]]] = {False: [], True: []}
    for name, tensor, written in sorted(named, key=lambda each: each[1]._extent):
        if not tensor.size:
            continue
        low, high = tensor._extent
        for kind in (True, False) if written else (True,):
            passing[kind] = [each for each in passing[kind] if each[0] > low]
            for _, other_name, other in passing[kind]:
                pairs += 1
                if pairs > _MOST_PAIRS:
                    raise ValueError(
                        f"too many tensors interleave with {name} to rule out an overlap; "
                        f"the limit is {_MOST_PAIRS:,} pairs"
                    )
                if _footprint(tensor, bus).overlaps(_footprint(other, bus)):
                    first, second = (name, other_name) if written else (other_name, name)
                    raise ValueError(f"{first}, {outputs[first]!r}, overlaps {second}")
        passing[written].append((high, name, tensor))


def _footprint(tensor: Tensor, bus: Space) -> View:
    """Return the bytes that a tensor takes, padding included, as a view of the whole bus."""
    view = tensor._view
    if tensor._origin is None:
        view = View.dense(bus, (tensor.nbytes // view.dtype.itemsize,), view.dtype)
    return replace(view, space=bus, offset=tensor.device_address)
