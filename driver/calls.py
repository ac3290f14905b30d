"""The one-call forms of the operators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from numpy.typing import ArrayLike, DTypeLike

from ..golden import shapes
from ..golden.shapes import Array, Integers, LodLike
from .form import Form
from .operators import ConcatPE, CropPE, LogicalPE, SequenceExpandPE, SlicePE, SplitPE
from .pe import PE
from .tensor import Tensor

if TYPE_CHECKING:
    from .device import Device

Operand = Tensor | ArrayLike


class Calls(ABC):
    """Each call plans, runs and waits. It takes tensors or arrays, and returns a new tensor.

    An array takes the layout of the tensors beside it.
    """

    def concat(self, inputs: Sequence[Operand], axis: int = 0) -> Tensor:
        """Join ``inputs`` along ``axis``."""
        if not isinstance(inputs, list | tuple):
            raise TypeError(
                f"inputs must be a list of tensors or arrays, not {shapes.show(inputs)}"
            )
        call = _Call(self, {f"inputs[{k}]": x for k, x in enumerate(inputs)})
        return call.run(ConcatPE, inputs=call.tensors, axis=axis)[0]

    def crop(self, x: Operand, offsets: Integers, shape: Integers) -> Tensor:
        """Keep ``shape`` elements from ``offsets`` on. An extent of -1 keeps the rest."""
        call = _Call(self, {"x": x})
        shapes.crop_window(call.tensors[0].shape, offsets, shape)  # The PE also takes short forms.
        return call.run(CropPE, input=call.tensors[0], offsets=offsets, shape=shape)[0]

    def slice(
        self,
        x: Operand,
        axes: Integers,
        starts: Integers,
        ends: Integers,
        steps: Integers | None = None,
        decrease_axis: Integers | None = None,
    ) -> Tensor:
        """Keep ``start:end:step`` along each of ``axes``, then drop the ``decrease_axis``."""
        call = _Call(self, {"x": x})
        bounds = {"axes": axes, "starts": starts, "ends": ends, "steps": steps}
        return call.run(SlicePE, input=call.tensors[0], decrease_axis=decrease_axis, **bounds)[0]

    def split(self, x: Operand, num_or_sections: int | Integers, axis: int = 0) -> list[Tensor]:
        """Cut ``x`` into a number of equal parts, or into sections, of which one may be -1."""
        call = _Call(self, {"x": x})
        windows = shapes.split_windows(call.tensors[0].shape, num_or_sections, axis)
        sections = [len(window[axis]) for window in windows]
        return call.run(SplitPE, input=call.tensors[0], sections=sections, axis=axis)

    def sequence_expand(self, x: Operand, y_lod: LodLike, ref_level: int = -1) -> Tensor:
        """Write each sequence of ``x`` as often as level ``ref_level`` of ``y_lod`` says."""
        call = _Call(self, {"x": x})
        return call.run(SequenceExpandPE, x=call.tensors[0], y_lod=y_lod, ref_level=ref_level)[0]

    def logical_and(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where both are true."""
        return self._mask("and", dtype, x=x, y=y)

    def logical_or(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where either is true."""
        return self._mask("or", dtype, x=x, y=y)

    def logical_xor(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where exactly one is true."""
        return self._mask("xor", dtype, x=x, y=y)

    def logical_not(self, x: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where ``x`` is zero."""
        return self._mask("not", dtype, x=x)

    def less_than(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where float16 ``x < y``; ``y`` may be a number."""
        return self._compare("less_than", x, y, dtype)

    def less_equal(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where float16 ``x <= y``; ``y`` may be a number."""
        return self._compare("less_equal", x, y, dtype)

    def greater_than(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where float16 ``x > y``; ``y`` may be a number."""
        return self._compare("greater_than", x, y, dtype)

    def greater_equal(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where float16 ``x >= y``; ``y`` may be a number."""
        return self._compare("greater_equal", x, y, dtype)

    def equal(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where float16 ``x == y``; ``y`` may be a number."""
        return self._compare("equal", x, y, dtype)

    def not_equal(self, x: Operand, y: Operand, *, dtype: DTypeLike = bool) -> Tensor:
        """True where float16 ``x != y``; ``y`` may be a number."""
        return self._compare("not_equal", x, y, dtype)

    @abstractmethod
    def _allocate(self, form: Form) -> Tensor:
        """Return a tensor that must be written before it is used."""

    def _mask(self, op: str, dtype: DTypeLike, **operands: Operand) -> Tensor:
        call = _Call(self, operands, broadcast=len(operands) > 1)
        return call.run(LogicalPE, op=op, dtype=dtype, **dict(zip(operands, call.tensors)))[0]

    def _compare(self, op: str, x: Operand, y: Operand, dtype: DTypeLike) -> Tensor:
        if shapes.threshold(y) is None:
            return self._mask(op, dtype, x=x, y=y)
        call = _Call(self, {"x": x})
        return call.run(LogicalPE, op=op, dtype=dtype, x=call.tensors[0], y=y)[0]


class _Call:
    """Gives each array a tensor, but copies nothing in until the parameters have been checked."""

    def __init__(self, device: Calls, operands: dict[str, Operand], broadcast: bool = False):
        self._device = cast("Device", device)
        given = [x for x in operands.values() if isinstance(x, Tensor)]
        channels_last = any(x.channels_last for x in given)
        values: dict[int, Tensor | Array] = {}
        for name, x in operands.items():
            values[id(x)] = x if isinstance(x, Tensor) else shapes.as_array(name, x)
        rank = len(shapes.broadcast_shape(*(x.shape for x in values.values()))) if broadcast else 0

        self._uploads: list[tuple[Tensor, Array]] = []
        tensors: dict[int, Tensor] = {}
        for key, value in values.items():
            if isinstance(value, Tensor):
                tensors[key] = value
                continue
            array = value[(None,) * (rank - value.ndim)] if value.ndim < rank else value
            form = Form(array.shape, array.dtype, channels_last and array.ndim == 4)
            tensors[key] = device._allocate(form)
            self._uploads.append((tensors[key], array))
        self.tensors = [tensors[id(x)] for x in operands.values()]

    def run(self, pe_type: type[PE[Any]], **param: Any) -> list[Tensor]:
        pe = pe_type(self._device, **param)
        pe.apply()
        for tensor, array in self._uploads:
            tensor.write(array)
        pe.dispatch()
        return pe._outputs()
