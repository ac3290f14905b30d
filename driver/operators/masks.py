"""Operators that make masks: bool, or float16 1.0 and 0.0."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.typing import DTypeLike

from ...abi.commands import COMPARE_TABLES
from ...golden.rules.arguments import common_type
from ...golden.rules.masks import broadcast_shape, comparison, mask_type, threshold
from .declaration import Op, TensorLike, UnaryOp
from .draw import Draw
from .nodes import Mask
from .operation import Operand, Operation, Result, common_form
from .view import View


@dataclass
class LogicalNotOp(UnaryOp):
    """True where ``x`` is zero."""

    dtype: DTypeLike = field(default=bool, kw_only=True)

    def describe(self, x: Operand) -> Operation:
        return masked("not", x, None, self.dtype)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        return {"x": draw.array(), "dtype": draw.pick(["bool", "float16"])}


@dataclass
class _BinaryMaskOp(Op):
    operand_fields = ("x", "y")
    aliases: ClassVar = {"out": "output"}
    broadcasts = True

    x: TensorLike
    y: TensorLike
    dtype: DTypeLike = field(default=bool, kw_only=True)

    def operands(self) -> dict[str, Any]:
        return mask_operands(self.name.removeprefix("logical_"), self.x, self.y)

    def arguments(self) -> dict[str, Any]:
        number = {} if "y" in self.operands() else {"y": self.y}
        return super().arguments() | number

    def describe(self, x: Operand, y: Operand | None = None) -> Operation:
        return masked(self.name.removeprefix("logical_"), x, y or self.y, self.dtype)

    @classmethod
    def example(cls, draw: Draw) -> dict[str, Any]:
        shape, compares = draw.shape(), cls.name in COMPARE_TABLES
        dtype = draw.dtype

        def operand() -> Any:
            kept = [draw.pick([1, size]) for size in shape[draw.number(0, len(shape) - 1) :]]
            return draw.array(draw.pick([shape, kept]), dtype)

        y = draw.array([1], dtype)[0].item() if compares and draw.chance(0.3) else operand()
        return {"x": operand(), "y": y, "dtype": draw.pick(["bool", "float16"])}


class LogicalAndOp(_BinaryMaskOp):
    """True where both are true."""


class LogicalOrOp(_BinaryMaskOp):
    """True where either is true."""


class LogicalXorOp(_BinaryMaskOp):
    """True where exactly one is true."""


class LessThanOp(_BinaryMaskOp):
    """True where ``x < y``; ``y`` may be a number."""


class LessEqualOp(_BinaryMaskOp):
    """True where ``x <= y``; ``y`` may be a number."""


class GreaterThanOp(_BinaryMaskOp):
    """True where ``x > y``; ``y`` may be a number."""


class GreaterEqualOp(_BinaryMaskOp):
    """True where ``x >= y``; ``y`` may be a number."""


class EqualOp(_BinaryMaskOp):
    """True where ``x == y``; ``y`` may be a number."""


class NotEqualOp(_BinaryMaskOp):
    """True where ``x != y``; ``y`` may be a number."""


def is_mask(declaration: type[Op]) -> bool:
    return issubclass(declaration, LogicalNotOp | _BinaryMaskOp)


def mask_operands(op: str, x: object, y: object) -> dict[str, Any]:
    """Return the operands of ``op``. A number to compare with is an argument, not an operand."""
    alone = op == "not" or (op in COMPARE_TABLES and threshold(y) is not None)
    return {"x": x} if alone else {"x": x, "y": y}


def masked(op: str, x: Operand, y: object, dtype: DTypeLike) -> Operation:
    """Return the mask of ``op``, where ``y`` is an operand, a number or None."""
    operands = {"x": x, "y": y} if isinstance(y, Operand) else {"x": x}
    common_type({name: each.dtype for name, each in operands.items()})
    shape = broadcast_shape(*(each.shape for each in operands.values()))
    result = Result(common_form(operands, shape, mask_type(dtype)))
    first = x.view.broadcast_to(shape)
    second: View | float | None = None
    if isinstance(y, Operand):
        second = y.view.broadcast_to(shape)
    elif op in COMPARE_TABLES:
        op, second = comparison(op, x.dtype, y)
    return Operation([result], lambda target: [Mask(op, first, second, target)])
