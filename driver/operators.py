"""The processing elements: each operator's parameters, and how they lead to a plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy.typing as npt

from ..abi import EngineParameters
from ..abi.commands import COMPARE_TABLES, LOGICAL_TABLES
from ..abi.descriptors import Step
from ..abi.parameters import require_choice
from ..golden import shapes
from ..golden.shapes import Integers, Lod, LodLike, Window
from .form import Form
from .pe import PE, Operation, Param, Result
from .plan import View, plan_concat, plan_logical, plan_select, plan_sequence_expand
from .tensor import Tensor

__all__ = ["ConcatPE", "CropPE", "LogicalPE", "SequenceExpandPE", "SlicePE", "SplitPE"]

MAX_SEQUENCES = 1 << 22
"""The most sequences in a result's LoD, which the host holds as a list."""


@dataclass(eq=False)
class ConcatParam(Param):
    inputs: Sequence[Tensor] = field(default_factory=list)
    output: Tensor | None = None
    axis: int = 0


class ConcatPE(PE[ConcatParam]):
    """Joins ``inputs`` along ``axis``."""

    _param_type = ConcatParam

    def _describe(self) -> Operation:
        given = self.param.inputs
        if not isinstance(given, list | tuple):
            raise TypeError(f"inputs must be a list of tensors, not {shapes.show(given)}")
        inputs = {f"inputs[{k}]": self._tensor(f"inputs[{k}]", x) for k, x in enumerate(given)}
        shape = shapes.concat_shape([x.shape for x in given], self.param.axis)
        axis = shapes.dimension("axis", self.param.axis, len(shape))
        dtype = shapes.common_type({name: x.dtype for name, x in inputs.items()})
        form = Form(shape, dtype, *_layout(inputs))
        lods = [shapes.check_lod(f"the lod of {name}", x.lod) for name, x in inputs.items()]
        scale = shapes.concat_scale([x.scale for x in given])

        def plan(outputs: Sequence[View], engine: EngineParameters) -> list[Step]:
            views = [x._view for x in inputs.values()]
            return plan_concat(views, outputs[0], form.order.index(axis), engine)

        return Operation(inputs, [Result(form, shapes.concat_lod(lods, axis), scale)], plan)


@dataclass(eq=False)
class CropParam(Param):
    input: Tensor | None = None
    output: Tensor | None = None
    axis: int = 2
    offsets: int | Integers = field(default_factory=list)
    shape: Integers | None = field(default_factory=list)


class CropPE(PE[CropParam]):
    """Keeps ``shape`` elements from ``offsets`` on, given in full or from ``axis`` on."""

    _param_type = CropParam

    def _describe(self) -> Operation:
        param = self.param
        x, shape = self._tensor("input", param.input), param.shape
        if shape is None or (shapes.is_list(shape) and len(shape) == 0):
            if param.output is None:
                raise ValueError("shape must be set, or an output given whose shape serves")
            shape = self._tensor("output", param.output).shape
        window = shapes.caffe_window(x.shape, param.axis, param.offsets, shape)
        return _selection(x, [window], keeps_lod=False)


@dataclass(eq=False)
class SliceParam(Param):
    input: Tensor | None = None
    output: Tensor | None = None
    axes: Integers = field(default_factory=list)
    starts: Integers = field(default_factory=list)
    ends: Integers = field(default_factory=list)
    steps: Integers | None = None
    decrease_axis: Integers | None = field(default_factory=list)


class SlicePE(PE[SliceParam]):
    """Keeps ``start:end:step`` along each of ``axes``, then drops the ``decrease_axis``."""

    _param_type = SliceParam

    def _describe(self) -> Operation:
        param = self.param
        x = self._tensor("input", param.input)
        window = shapes.slice_window(x.shape, param.axes, param.starts, param.ends, param.steps)
        full = shapes.window_shape(window)
        shape = shapes.decreased_shape(full, param.decrease_axis)
        if shape == full:
            return _selection(x, [window], keeps_lod=full[0] == x.shape[0])

        def plan(outputs: Sequence[View], engine: EngineParameters) -> list[Step]:
            # Only rank 4 can be channels_last, so the elements are stored in logical order.
            dense = View.of(outputs[0].address, full, x.dtype.itemsize)
            stored = x._form.stored
            output = replace(dense, shape=stored(dense.shape), strides=stored(dense.strides))
            return plan_select(x._view, stored(window), output, engine)

        lod = _lod(x) if shape[0] == full[0] == x.shape[0] else []
        return Operation({"input": x}, [Result(Form(shape, x.dtype), lod, x.scale)], plan)


@dataclass(eq=False)
class SplitParam(Param):
    input: Tensor | None = None
    outputs: Sequence[Tensor | None] | None = field(default_factory=list)
    axis: int = 1
    num: int | None = 0
    sections: Integers | None = field(default_factory=list)


class SplitPE(PE[SplitParam]):
    """Cuts ``input`` along ``axis``: into ``num`` equal parts, ``sections``, or the ``outputs``."""

    _param_type = SplitParam

    def _describe(self) -> Operation:
        param = self.param
        x = self._tensor("input", param.input)
        axis = shapes.dimension("axis", param.axis, len(x.shape))
        num = 0 if param.num is None else shapes.integer("num", param.num)
        sections = () if param.sections is None else shapes.integers("sections", param.sections)
        if num and sections:
            raise ValueError(f"set num or sections, not both: {num} and {list(sections)}")
        if not num and not sections:
            outputs = [self._tensor(f"outputs[{k}]", y) for k, y in enumerate(self._listed())]
            if not outputs:
                raise ValueError("num must be positive, not 0, unless sections or outputs are set")
            # An output of too low a rank is refused with the other misfits.
            sections = tuple(y.shape[min(axis, len(y.shape) - 1)] for y in outputs)
        return _selection(x, shapes.split_windows(x.shape, num or sections, axis), axis != 0)

    def _listed(self) -> list[Tensor | None]:
        outputs = self.param.outputs
        if outputs is not None and not isinstance(outputs, list | tuple):
            raise TypeError(f"outputs must be a list of tensors, not {shapes.show(outputs)}")
        return list(outputs or [])

    def _given_outputs(self, count: int) -> dict[str, object]:
        outputs = self._listed()
        if len(outputs) != count and not all(y is None or self._is_own(y) for y in outputs):
            raise ValueError(f"outputs has {len(outputs)} tensors, but there are {count} parts")
        return {f"outputs[{k}]": y for k, y in zip(range(count), outputs + [None] * count)}

    def _outputs(self) -> list[Tensor]:
        return [y for y in self._listed() if y is not None]

    def _set_outputs(self, outputs: list[Tensor]) -> None:
        if outputs != self._listed():
            self.param.outputs = outputs


@dataclass(eq=False)
class LogicalParam(Param):
    op: str | None = None
    x: Tensor | None = None
    y: Tensor | float | None = None
    output: Tensor | None = None
    dtype: npt.DTypeLike = bool


class LogicalPE(PE[LogicalParam]):
    """Makes a mask: "and", "or", "xor" or "not", or a compare such as "less_than"."""

    _param_type = LogicalParam

    def _describe(self) -> Operation:
        param = self.param
        require_choice("op", param.op, [*LOGICAL_TABLES, *COMPARE_TABLES])
        op, x = str(param.op), self._tensor("x", param.x)
        inputs = {"x": x}
        number = shapes.threshold(param.y) if op in COMPARE_TABLES else None
        if op == "not" and param.y is not None:
            raise ValueError(f'y must be None for op "not", not {shapes.show(param.y)}')
        if op != "not" and number is None:
            inputs["y"] = self._tensor("y", param.y)
        if op in COMPARE_TABLES:
            shapes.require_float16("x", x.dtype)
        shapes.common_type({name: each.dtype for name, each in inputs.items()})
        shape = shapes.broadcast_shape(*(each.shape for each in inputs.values()))
        form = Form(shape, shapes.mask_type(param.dtype), *_layout(inputs))

        def plan(outputs: Sequence[View], engine: EngineParameters) -> list[Step]:
            first, *second = (
                replace(t._form, shape=(1,) * (len(shape) - len(t.shape)) + t.shape).view(
                    t.device_address
                )
                for t in inputs.values()
            )
            y = second[0] if second else number
            return plan_logical(op, first, y, outputs[0], engine, floating=x.dtype.kind == "f")

        return Operation(inputs, [Result(form)], plan)


@dataclass(eq=False)
class SequenceExpandParam(Param):
    x: Tensor | None = None
    y_lod: LodLike = field(default_factory=list)
    ref_level: int = -1
    output: Tensor | None = None


class SequenceExpandPE(PE[SequenceExpandParam]):
    """Writes each sequence of ``x`` as often as level ``ref_level`` of ``y_lod`` says."""

    _param_type = SequenceExpandParam

    def _describe(self) -> Operation:
        x = self._tensor("x", self.param.x)
        expansion = shapes.expansion(x.shape, self.param.y_lod, self.param.ref_level, x.lod)
        form = replace(x._form, shape=expansion.shape)
        if expansion.has_lod and (copies := int(expansion.repeats.sum())) > MAX_SEQUENCES:
            raise ValueError(
                f"y_lod asks for {copies:,} sequences; the limit of a LoD is {MAX_SEQUENCES:,}"
            )

        def plan(outputs: Sequence[View], engine: EngineParameters) -> list[Step]:
            lengths, repeats = expansion.lengths, expansion.repeats
            return plan_sequence_expand(x._view, lengths, repeats, outputs[0], engine)

        return Operation({"x": x}, [Result(form, expansion.lod(), x.scale)], plan, _lod(x))


def _lod(x: Tensor) -> Lod:
    """Return a copy of a LoD that the user may have edited in place."""
    return shapes.check_lod("the input's lod", x.lod)


def _layout(inputs: dict[str, Tensor]) -> tuple[bool, bool]:
    """Return whether the result is channels_last, and whether it is aligned."""
    (first, x), *others = inputs.items()
    for name, other in others:
        if other.channels_last != x.channels_last:
            raise ValueError(
                f"mixed layouts: {name} has channels_last={other.channels_last}, "
                f"but {first} has channels_last={x.channels_last}"
            )
    return x.channels_last, any(each.aligned for each in inputs.values())


def _selection(x: Tensor, windows: list[Window], keeps_lod: bool) -> Operation:
    def plan(outputs: Sequence[View], engine: EngineParameters) -> list[Step]:
        return [
            step
            for window, output in zip(windows, outputs)
            for step in plan_select(x._view, x._form.stored(window), output, engine)
        ]

    lod = _lod(x) if keeps_lod else []
    forms = (replace(x._form, shape=shapes.window_shape(window)) for window in windows)
    return Operation({"input": x}, [Result(form, lod, x.scale) for form in forms], plan)
