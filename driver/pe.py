"""What every processing element shares: its parameters, and the care of its outputs."""

from __future__ import annotations

import weakref
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from ..abi import EngineParameters
from ..abi.descriptors import Step
from ..golden import shapes
from ..golden.shapes import Lod, Scale
from .form import Form
from .hazards import Ranges
from .memory import Memory
from .plan import View
from .task import Stage, Task
from .tensor import Tensor

if TYPE_CHECKING:
    from .device import Device

__all__ = ["PE"]


@dataclass(eq=False)
class Param:
    """A PE's parameters. They are checked together, by ``init`` and ``apply``."""

    def __setattr__(self, name: str, value: object) -> None:
        names = [each.name for each in fields(self)]
        if name not in names:
            raise AttributeError(f"param has no {name!r}; it has {', '.join(names)}")
        super().__setattr__(name, value)


@dataclass(frozen=True)
class Result:
    """What an output must be. A given output may differ in being aligned or not."""

    form: Form
    lod: Lod = field(default_factory=list)
    scale: Scale | None = None


@dataclass(frozen=True)
class Operation:
    """What a PE's parameters mean, once they are checked."""

    inputs: dict[str, Tensor]
    results: list[Result]
    plan: Callable[[Sequence[View], EngineParameters], list[Step]]
    """Returns the steps, given a view of each output."""
    planned_lod: Lod | None = None
    """An input's LoD, if the steps depend on it."""


P = TypeVar("P", bound=Param)


class PE(Task, Generic[P]):
    """One operator. Set ``param``, here or afterwards, then call init, apply and dispatch."""

    _param_type: ClassVar[Callable[[], Any]]

    def __init__(self, device: Device, **param: Any) -> None:
        super().__init__(device)
        self._param: P = type(self)._param_type()
        for name, value in param.items():
            setattr(self._param, name, value)
        self._allocated: weakref.WeakSet[Tensor] = weakref.WeakSet()
        self._replaced: weakref.WeakKeyDictionary[Tensor, int] = weakref.WeakKeyDictionary()
        """Outputs that no longer fitted, each with its position. A program follows these."""

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and name in vars(self._param):
            raise AttributeError(f"{name} is a parameter: set param.{name}")
        super().__setattr__(name, value)

    @property
    def param(self) -> P:
        return self._param

    @abstractmethod
    def _describe(self) -> Operation:
        """Check the parameters, apart from the outputs, without changing anything."""

    def _given_outputs(self, count: int) -> dict[str, object]:
        """Return what ``param`` holds for each of ``count`` outputs, by name."""
        return {"output": vars(self._param)["output"]}

    def _outputs(self) -> list[Tensor]:
        return [vars(self._param)["output"]]

    def _set_outputs(self, outputs: list[Tensor]) -> None:
        (vars(self._param)["output"],) = outputs

    def _prepare_all(self) -> list[Stage]:
        return [Stage(self, type(self).__name__, self._prepare())]

    def _prepare(self) -> Operation:
        """Check the parameters and provide the outputs. A failure changes nothing."""
        operation = self._describe()
        given = self._given_outputs(len(operation.results))
        kept = {
            name: self._keep(name, output, result.form)
            for (name, output), result in zip(given.items(), operation.results)
        }
        _require_apart(operation.inputs, kept)

        outputs = []
        for tensor, result in zip(kept.values(), operation.results):
            outputs.append(tensor or self._device._empty(result.form))
        for position, (old, new) in enumerate(zip(given.values(), outputs)):
            if old is not new:
                self._allocated.add(new)
                if isinstance(old, Tensor):
                    self._replaced[old] = position
        self._set_outputs(outputs)
        self._annotate(operation)
        return operation

    def _annotate(self, operation: Operation) -> None:
        for tensor, result in zip(self._outputs(), operation.results):
            tensor._annotate(result.lod, result.scale)

    def _tensor(self, name: str, value: object) -> Tensor:
        if not isinstance(value, Tensor):
            raise TypeError(
                f"{name} must be a tensor from device.tensor(), not {shapes.show(value)}"
            )
        if value._runner is not self._runner:
            raise ValueError(f"{name}, {value!r}, belongs to another device")
        return value

    def _is_own(self, output: object) -> bool:
        return isinstance(output, Tensor) and output in self._allocated

    def _keep(self, name: str, output: object, form: Form) -> Tensor | None:
        """Return ``output`` if it fits, and None if a new one is to be allocated."""
        if output is None:
            return None
        tensor = self._tensor(name, output)
        if self._is_own(tensor):
            return tensor if tensor._form == form else None
        shapes.common_type({"the result": form.dtype, name: tensor.dtype})
        if replace(tensor._form, aligned=False) != replace(form, aligned=False):
            raise ValueError(
                f"{name} is {tensor._form}, but the result is {form}; "
                "give one of that shape and layout, or None to have one allocated"
            )
        tensor._require_writable(name)
        return tensor


def _require_apart(inputs: dict[str, Tensor], outputs: dict[str, Tensor | None]) -> None:
    used = Ranges()
    seen: dict[str, Memory] = {}
    for name, tensor in (*inputs.items(), *outputs.items()):
        if tensor is None or tensor._memory is None:
            continue
        if name in outputs and used.overlaps(tensor._memory):
            other = next(key for key, memory in seen.items() if tensor._memory.overlaps(memory))
            raise ValueError(f"{name}, {tensor!r}, overlaps {other}")
        used.add(tensor._memory)
        seen[name] = tensor._memory
