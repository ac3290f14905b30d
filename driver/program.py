"""Several PEs behind one doorbell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..golden import shapes
from .pe import PE
from .task import Stage, Task
from .tensor import Tensor

if TYPE_CHECKING:
    from .device import Device

__all__ = ["Program"]


class Program(Task):
    """Runs ``pes`` as if one after another, with the same init, apply, dispatch and wait.

    A PE that touches what an earlier one writes, or overwrites what one reads, waits for it;
    the others overlap. When a PE replaces an output that no longer fits, the later PEs that
    read it are given the new one.
    """

    def __init__(self, device: Device, pes: Iterable[PE[Any]]) -> None:
        super().__init__(device)
        if not isinstance(pes, Iterable):
            raise TypeError(f"pes must be a list of PEs, not {shapes.show(pes)}")
        self._pes = tuple(pes)
        for k, pe in enumerate(self._pes):
            if not isinstance(pe, PE):
                raise TypeError(f"pes[{k}] must be a PE, not {shapes.show(pe)}")
            if pe.device is not device:
                raise ValueError(f"pes[{k}], a {type(pe).__name__}, belongs to another device")

    @property
    def pes(self) -> Sequence[PE[Any]]:
        return self._pes

    def _prepare_all(self) -> Iterator[Stage]:
        successors: dict[Tensor, Tensor] = {}
        for k, pe in enumerate(self._pes):
            name = f"{type(pe).__name__} pes[{k}]"
            _rewire(vars(pe.param), successors)
            try:
                operation = pe._prepare()
            except (TypeError, ValueError) as error:
                raise type(error)(f"{name}: {error}") from None
            outputs = pe._outputs()
            successors |= {
                old: outputs[at] for old, at in pe._replaced.items() if at < len(outputs)
            }
            yield Stage(pe, name, operation)


def _rewire(param: dict[str, Any], successors: dict[Tensor, Tensor]) -> None:
    def follow(value: object) -> object:
        return successors.get(value, value) if isinstance(value, Tensor) else value

    for key in param.keys() & {"input", "x", "y"}:
        param[key] = follow(param[key])
    inputs = param.get("inputs")
    if isinstance(inputs, list | tuple) and any(follow(x) is not x for x in inputs):
        param["inputs"] = [follow(x) for x in inputs]
