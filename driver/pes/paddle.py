"""The PEs whose parameters are Paddle Lite's, where those differ from the call's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.typing import DTypeLike

from ...abi.commands import COMPARE_TABLES, LOGICAL_TABLES
from ...abi.parameters import require_choice
from ...golden.rules.arguments import (
    Integers,
    Shape,
    dimension,
    integer,
    integers,
    is_list,
    require_parts,
    show,
)
from ...golden.rules.windows import caffe_window
from ..operators import Op, Operand, Operation, UnaryOp
from ..operators.cutting import ConcatOp, SliceOp, cropped, parts_of
from ..operators.masks import mask_operands, masked
from ..operators.sequences import SequenceExpandOp
from ..runtime.tensor import Tensor
from .pe import PE


@dataclass
class CaffeCropOp(UnaryOp):
    """A crop whose ``offsets`` and ``shape`` may start at ``axis``.

    Without a ``shape``, it keeps as much as the given output holds.
    """

    offsets: int | Integers = field(default_factory=list)
    shape: Integers | None = field(default_factory=list)
    axis: int = 2

    def describe(self, x: Operand) -> Operation:
        shape = self.shape
        if shape is None or (is_list(shape) and len(shape[:1]) == 0):
            if self.out is None:
                raise ValueError("shape must be set, or an output given whose shape serves")
            shape = _shape_of("output", self.out)
        return cropped(x, caffe_window(x.shape, self.axis, self.offsets, shape))


@dataclass
class PaddleSplitOp(UnaryOp):
    """A split into ``num`` equal parts, into ``sections``, or as the outputs' extents say."""

    many = True
    aliases: ClassVar = {"x": "input", "out": "outputs"}

    axis: int = 1
    num: int | None = 0
    sections: Integers | None = field(default_factory=list)

    @property
    def outputs(self) -> Any:
        return self.out

    @outputs.setter
    def outputs(self, outputs: Sequence[Tensor | None] | None) -> None:
        self.out = outputs

    def describe(self, x: Operand) -> Operation:
        axis = dimension("axis", self.axis, x.ndim)
        num = 0 if self.num is None else integer("num", self.num)
        if self.sections is not None and is_list(self.sections):
            require_parts("sections", self.sections)
        sections = () if self.sections is None else integers("sections", self.sections)
        if num and sections:
            raise ValueError(f"set num or sections, not both: {num} and {show(sections)}")
        if not num and not sections:
            given = [_shape_of(f"outputs[{k}]", y) for k, y in enumerate(self.given_outputs())]
            if not given:
                raise ValueError("num must be positive, not 0, unless sections or outputs are set")
            # An output that lacks the axis is refused later, when the shapes are compared.
            sections = tuple(shape[min(axis, len(shape) - 1)] for shape in given)
        return parts_of(x, num or sections, axis)


@dataclass
class LogicalOp(Op):
    """The mask that ``op`` names: "and", "or", "xor" or "not", or a compare such as "less_than"."""

    operand_fields = ("x", "y")
    aliases: ClassVar = {"out": "output"}

    op: str | None = None
    x: Tensor | None = None
    y: Tensor | float | None = None
    dtype: DTypeLike = bool

    def operands(self) -> dict[str, Any]:
        require_choice("op", self.op, [*LOGICAL_TABLES, *COMPARE_TABLES])
        if self.op == "not" and self.y is not None:
            raise ValueError(f'y must be None for op "not", not {show(self.y)}')
        return mask_operands(str(self.op), self.x, self.y)

    def describe(self, x: Operand, y: Operand | None = None) -> Operation:
        return masked(str(self.op), x, y or self.y, self.dtype)


class ConcatPE(PE[ConcatOp]):
    """Joins ``inputs`` along ``axis``."""

    _lists = ("inputs",)


class CropPE(PE[CaffeCropOp]):
    """Keeps ``shape`` elements from ``offsets`` on, given in full or from ``axis`` on."""


class SlicePE(PE[SliceOp]):
    """Keeps ``start:end:step`` along each of ``axes``, then drops the ``decrease_axis``."""

    _lists = ("axes", "starts", "ends", "decrease_axis")


class SplitPE(PE[PaddleSplitOp]):
    """Cuts ``input`` along ``axis``: into ``num`` equal parts, ``sections``, or the ``outputs``."""

    _lists = ("out",)


class SequenceExpandPE(PE[SequenceExpandOp]):
    """Writes each sequence of ``x`` as often as level ``ref_level`` of ``y_lod`` says."""

    _lists = ("y_lod",)


class LogicalPE(PE[LogicalOp]):
    """Makes a mask: "and", "or", "xor" or "not", or a compare such as "less_than"."""


def _shape_of(name: str, output: object) -> Shape:
    if not isinstance(output, Tensor):
        raise TypeError(f"{name} must be a tensor from device.tensor(), not {show(output)}")
    return output.shape
