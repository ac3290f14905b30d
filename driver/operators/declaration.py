"""What an operator is declared as."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from ...abi import EngineParameters
from ...golden.rules.arguments import show
from .draw import Draw
from .operation import Operand, Operation
from .symbolic import SymbolicTensor

TensorLike = SymbolicTensor | Operand | ArrayLike
"""A call takes tensors and arrays, a PE tensors, and :meth:`Op.trace` operands."""

_WORD_BOUNDARY = re.compile("(?<=.)(?=[A-Z])")
"""Matches before each capital but a leading one."""


@dataclass
class Op(ABC):
    """An operator with its arguments. A subclass is a dataclass, and the only declaration needed.

    Its fields are the signature of its call, the ``param`` of its PE and the flags of its command.
    Nothing is checked until :meth:`describe`, whose result must follow from them and the operands.
    """

    name: ClassVar[str]
    """The name of the call and of the golden model: "depth_to_space" for ``DepthToSpaceOp``."""
    operand_fields: ClassVar[tuple[str, ...]] = ("x",)
    """The fields that take tensors."""
    aliases: ClassVar[dict[str, str]] = {"x": "input", "out": "output"}
    """What a PE calls some fields."""
    many: ClassVar[bool] = False
    """Whether there is a list of results."""
    broadcasts: ClassVar[bool] = False
    """Whether an array among the operands is given their common rank."""
    plans_by_lod: ClassVar[bool] = False
    """Whether what is moved depends on an operand's LoD."""
    needs_core: ClassVar[bool] = False
    """Whether it runs a user's core, and so has no golden model and means nothing without one."""

    out: Any = field(default=None, kw_only=True)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = _WORD_BOUNDARY.sub("_", cls.__name__.removesuffix("Op")).lower()

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__dataclass_fields__ and name not in self.aliases.values():
            raise AttributeError(f"param has no {name!r}; it has {', '.join(self.parameters())}")
        super().__setattr__(name, value)

    @property
    def output(self) -> Any:
        return self.out

    @output.setter
    def output(self, output: Any) -> None:
        self.out = output

    @output.deleter
    def output(self) -> None:
        del self.out

    @classmethod
    def parameters(cls) -> list[str]:
        """Return the names that a PE's ``param`` has."""
        out, first, *rest = (cls.aliases.get(each.name, each.name) for each in fields(cls))
        return [first, out, *rest]

    @abstractmethod
    def describe(self, *operands: Any, **_: Any) -> Operation:
        """Check the arguments, and say what is to be done, given an :class:`Operand` for each."""

    def describe_for(self, engine: EngineParameters, *operands: Operand) -> Operation:
        """As :meth:`describe`. An operator overrides this if it needs to know the engine."""
        return self.describe(*operands)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        """Return random keyword arguments, good for the call and for the golden model."""
        return {"x": draw.array()}

    def trace(self, engine: EngineParameters | None = None) -> Operation:
        """Describe an operator whose tensors are :class:`Operand` objects, without a device."""
        return self.describe_for(engine or EngineParameters(), *self.operands().values())

    def operands(self) -> dict[str, Any]:
        """Return the operands by name, as they were given: nothing is checked yet."""
        return {name: getattr(self, name) for name in self.operand_fields}

    def set_operands(self, operands: dict[str, Any]) -> None:
        vars(self).update(operands)

    def arguments(self) -> dict[str, Any]:
        """Return by name the fields that are neither operands nor outputs."""
        tensors = ("out", *self.operand_fields)
        return {name: value for name, value in vars(self).items() if name not in tensors}

    def require_host_arguments(self) -> None:
        """Refuse a tensor as an argument: a plan would keep what it holds now."""
        for name, value in self.arguments().items():
            items = value if isinstance(value, list | tuple) else [value]
            if any(issubclass(kind, SymbolicTensor) for kind in set(map(type, items))):
                raise TypeError(
                    f"{name} is fixed when the run is planned, so it cannot be a tensor, as "
                    f"{show(value)} is; give the array from numpy()"
                )

    def given_outputs(self) -> list[Any]:
        """Return the outputs as they were given, with None where one is to be allocated."""
        if not self.many:
            return [self.out]
        if self.out is not None and not isinstance(self.out, list | tuple):
            raise TypeError(f"outputs must be a list of tensors, not {show(self.out)}")
        return list(self.out or [])

    def set_outputs(self, outputs: Sequence[SymbolicTensor | None]) -> None:
        vars(self)["out"] = list(outputs) if self.many else outputs[0]


@dataclass
class UnaryOp(Op):
    """An operator on one tensor, which its PE calls ``input``."""

    x: TensorLike

    @property
    def input(self) -> Any:
        return self.x

    @input.setter
    def input(self, x: Any) -> None:
        self.x = x
