"""Paddle Lite's processing elements, and programs of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import MISSING, fields
from typing import Any, ClassVar, Generic, TypeVar, get_args

from ...golden.rules.arguments import show
from ..device import Device
from ..operators import Op
from .state import OpState
from .task import Task

__all__ = ["PE", "Program"]

OpType = TypeVar("OpType", bound=Op)


class PE(Task, Generic[OpType]):
    """One operator. Set ``param``, here or afterwards, then call init, apply and dispatch.

    ``class FlipPE(PE[FlipOp])`` is all that it takes to declare one.
    """

    _op_type: ClassVar[type[Any]]
    _lists: ClassVar[tuple[str, ...]] = ()
    """The parameters that start as empty lists. Others that have no default start as None."""

    def __init_subclass__(cls) -> None:
        """Take the operator's type from the argument of ``PE[...]``."""
        super().__init_subclass__()
        for base in vars(cls).get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, Op):
                    cls._op_type = argument

    def __init__(self, device: Device, **param: Any) -> None:
        required: dict[str, object] = {
            each.name: None
            for each in fields(self._op_type)
            if each.default is MISSING and each.default_factory is MISSING
        }
        self._param: OpType = self._op_type(**(required | {name: [] for name in self._lists}))
        for name, value in param.items():
            setattr(self._param, name, value)
        self._device = _require_device(device)
        super().__init__(device._pool, [OpState(device._pool, self._param, type(self).__name__)])

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and name in self._param.parameters():
            raise AttributeError(f"{name} is a parameter: set param.{name}")
        super().__setattr__(name, value)

    @property
    def device(self) -> Device:
        return self._device

    @property
    def param(self) -> OpType:
        return self._param


class Program(Task):
    """Runs ``pes`` as if one after another, with the same init, apply, dispatch and wait.

    A PE that touches what an earlier one writes, or overwrites what one reads, waits for it;
    the others overlap. When a PE replaces an output that no longer fits, the later PEs that
    use it, or a view of it, are given the new one.
    """

    def __init__(self, device: Device, pes: Iterable[PE[Any]]) -> None:
        self._device = _require_device(device)
        if not isinstance(pes, Iterable):
            raise TypeError(f"pes must be a list of PEs, not {show(pes)}")
        self._pes = tuple(pes)
        for k, pe in enumerate(self._pes):
            if not isinstance(pe, PE):
                raise TypeError(f"pes[{k}] must be a PE, not {show(pe)}")
            if pe.device is not device:
                raise ValueError(f"pes[{k}], a {type(pe).__name__}, belongs to another device")
        super().__init__(device._pool, [pe._states[0] for pe in self._pes], numbered=True)

    @property
    def device(self) -> Device:
        return self._device

    @property
    def pes(self) -> Sequence[PE[Any]]:
        return self._pes


def _require_device(device: object) -> Device:
    if not isinstance(device, Device):
        raise TypeError(f"device must come from open_device(), not {show(device)}")
    return device
