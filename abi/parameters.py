"""What an engine is built with, and the limits that every engine shares."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .cores import MAX_CORES, CoreParameters

__all__ = [
    "ABI_VERSION",
    "MAX_RANK",
    "MAX_TENSOR_BYTES",
    "OPERATORS",
    "UNITS",
    "EngineParameters",
]

ABI_VERSION = 1
"""Covers the register map, the descriptor format and the unit commands."""

COUNT_BITS = 28
"""Width of every length and count."""

MAX_TENSOR_BYTES = (1 << COUNT_BITS) - 1
MAX_RANK = 6
MAX_BURST_BEATS = 16
PAGE_BYTES = 4096
"""No AXI burst crosses a multiple of this."""

REGION_BYTES = 1 << 32
"""No tensor and no descriptor list crosses a multiple of this: only the low address bits count."""

OPERATORS = ("concat", "crop", "logical", "sequence_expand")
"""The units that the CONFIG register announces, and that every driver knows."""

EXTENSIONS = ("shuffle", "convert", "compare", "fixed_point")
"""The units that the CAPABILITIES register announces."""

EXTENDS = {"compare": "logical", "fixed_point": "convert"}
"""The names that give another unit more types."""

UNITS = OPERATORS + EXTENSIONS
"""What ``operators`` may list. The default engine has them all."""

LANES = (1, 2, 4, 8)
ELEMENT_BITS = (8, 16)
CONCAT_INPUTS = range(2, 9)
CROP_DIMENSIONS = range(1, MAX_RANK + 1)
DATA_WIDTHS = (64, 128)
ADDRESS_WIDTHS = range(32, 50)

LANE_BYTES = 2
"""The engine's units have 16-bit lanes."""

ENGINE_CROP_DIMENSIONS = 2
RING_SLACK_BEATS = 8
"""Beats of SequenceExpand's buffer that cannot hold the sequence being replayed."""


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise ``ValueError`` unless ``value`` is one of ``choices``, and of its type."""
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        if isinstance(choices, range):
            allowed = f"an integer from {choices[0]} to {choices[-1]}"
        else:
            allowed = "one of " + ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be {allowed}, not {value!r}")


@dataclass(frozen=True, init=False)
class EngineParameters:
    """The arguments of ``hdl.Engine``, checked, with the figures that follow from them.

    Each of ``cores`` may be given as ``dataclasses.asdict`` leaves it.
    """

    data_width: int
    address_width: int
    inputs: int
    operators: tuple[str, ...]
    cores: tuple[CoreParameters, ...]

    def __init__(
        self,
        *,
        data_width: int = 64,
        address_width: int = 32,
        inputs: int = 4,
        operators: Collection[str] = UNITS,
        cores: Iterable[CoreParameters | Mapping[str, Any]] = (),
    ) -> None:
        require_choice("data_width", data_width, DATA_WIDTHS)
        require_choice("address_width", address_width, ADDRESS_WIDTHS)
        require_choice("inputs", inputs, CONCAT_INPUTS)
        if isinstance(operators, str) or not operators:
            raise ValueError(f"operators must list some of {UNITS}, not {operators!r}")
        for operator in operators:
            require_choice("each of operators", operator, UNITS)
        for extension, unit in EXTENDS.items():
            if extension in operators and unit not in operators:
                raise ValueError(f"operators has {extension!r}, which needs {unit!r} too")
        vars(self).update(
            data_width=data_width,
            address_width=address_width,
            inputs=inputs,
            operators=tuple(name for name in UNITS if name in operators),
            cores=_checked_cores(cores),
        )

    @property
    def word_bytes(self) -> int:
        return self.data_width // 8

    @property
    def lanes(self) -> int:
        return self.word_bytes // LANE_BYTES

    @property
    def channels(self) -> int:
        """Read channels: one for each input of the unit that has the most."""
        if "concat" in self.operators:
            return self.inputs
        return 2 if {"logical", "sequence_expand"} & {*self.operators} else 1

    def require(self, unit: str, purpose: str) -> None:
        """Raise ``ValueError``, naming the build option, unless the engine has ``unit``."""
        if unit not in self.operators:
            needed = {*self.operators, unit, EXTENDS.get(unit, unit)}
            option = ",".join(name for name in UNITS if name in needed)
            raise ValueError(
                f"{purpose} needs the {unit} unit, which this engine lacks; "
                f"build one with --operators {option}"
            )

    def core(self, name: str | None = None) -> CoreParameters:
        """Return the core called ``name``, or the only one; else raise ``ValueError``."""
        if not self.cores:
            raise ValueError(
                "this engine has no core, or was opened without the manifest that describes it; "
                "build one with --core, simulate one with cores=, or give manifest="
            )
        if name is None and len(self.cores) == 1:
            return self.cores[0]
        names = [core.name for core in self.cores]
        require_choice("core", name, names)
        return self.cores[names.index(str(name))]

    @property
    def expand_depth(self) -> int:
        """The longest sequence, in lanes, that is replayed on chip: one block RAM per lane."""
        return (1024 - RING_SLACK_BEATS) * self.lanes


def _checked_cores(
    given: Iterable[CoreParameters | Mapping[str, Any]],
) -> tuple[CoreParameters, ...]:
    cores = tuple(CoreParameters.from_dict(c) if isinstance(c, Mapping) else c for c in given)
    if len(cores) > MAX_CORES:
        raise ValueError(f"an engine has at most {MAX_CORES} cores, not {len(cores)}")
    for number, core in enumerate(cores):
        if not isinstance(core, CoreParameters):
            raise TypeError(f"each of cores must be a CoreParameters, not {core!r}")
        for other in cores[:number]:
            if core.name == other.name or core.digest == other.digest:
                raise ValueError(
                    f"the cores {other.name!r} and {core.name!r} cannot be told apart; "
                    "give one of them another name"
                )
    return cores
