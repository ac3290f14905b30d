"""Pipeline registers without the boilerplate."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data


def stage(m: Module, name: str, valid: Any, *, advance: Any = None, **values: Any) -> Any:
    """Register ``valid`` and ``values``; return them as attributes. A list becomes an array.

    With ``advance`` the stage moves only while that is high. Without, it moves on every clock
    and keeps the last valid values.
    """
    registers = {key: _register(f"{name}_{key}", value) for key, value in values.items()}
    result = SimpleNamespace(valid=Signal(name=f"{name}_valid"), **registers)
    with m.If(1 if advance is None else advance):
        m.d.sync += result.valid.eq(valid)
    with m.If(valid if advance is None else advance):
        for key, value in values.items():
            if isinstance(value, list):
                m.d.sync += [slot.eq(item) for slot, item in zip(registers[key], value)]
            else:
                m.d.sync += registers[key].eq(value)
    return result


def carry(previous: Any, *names: str) -> dict[str, Any]:
    """Return the named attributes of a stage or struct, to pass on unchanged to the next stage."""
    return {name: getattr(previous, name) for name in names}


def _register(name: str, value: Any) -> Any:
    if isinstance(value, list):
        width = max(len(Value.cast(item)) for item in value)
        return Signal(data.ArrayLayout(width, len(value)), name=name, reset_less=True)
    return Signal(value.shape(), name=name, reset_less=True)


def assign(target: Any, **values: Any) -> list[Any]:
    """Return the statements that give each named field of ``target`` its value."""
    return [getattr(target, name).eq(value) for name, value in values.items()]
