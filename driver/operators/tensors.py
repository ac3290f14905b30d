"""How an operator gets its inputs and outputs: the same for a call, a PE and a traced call."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ...golden.rules.arguments import Array, array_and_type, common_type, require_rank
from ...golden.rules.scales import Scale, concat_scale
from .declaration import Op
from .form import Form
from .labels import Label, LabelState
from .operation import Result
from .symbolic import SymbolicTensor
from .view import Space, View

T = TypeVar("T", bound=SymbolicTensor)

_MOST_PAIRS = 1 << 18
"""The most pairs of interleaved tensors that one operator checks for overlap: a few seconds."""


class _Access(NamedTuple):
    """A tensor that an operator reads or writes, with the addresses that it spans."""

    name: str
    tensor: SymbolicTensor
    is_output: bool
    low: int
    high: int


class TensorOwner(ABC, Generic[T]):
    """A device's memory, or a trace."""

    @abstractmethod
    def owned(self, name: str, value: object) -> T:
        """Return ``value`` if it is a tensor of this owner's; else raise, naming ``name``."""

    @abstractmethod
    def for_result(self, form: Form) -> T:
        """Return a new tensor that the engine may write."""


def call_inputs(op: Op, owner: TensorOwner[T], place: Callable[[Form, Array], T]) -> dict[str, T]:
    """Return a call's operands by name. ``place`` gives a tensor for each array among them.

    An array takes the layout of the tensors beside it.
    """
    operands = op.operands()
    arrays: dict[int, tuple[Array, np.dtype[Any]]] = {}
    tensors = []
    for name, x in operands.items():
        if isinstance(x, SymbolicTensor):
            tensors.append(owner.owned(op.aliases.get(name, name), x))
        elif id(x) not in arrays:
            arrays[id(x)] = array_and_type(name, x)
    if not arrays:
        return operands

    channels_last = any(x.channels_last for x in tensors)
    rank = max([x.ndim for x in tensors] + [x.ndim for x, _ in arrays.values()])
    placed = {}
    for key, (array, dtype) in arrays.items():
        if op.broadcasts:
            array = array[(None,) * (rank - array.ndim) + (...,)]
        require_rank("the tensor", array.shape)
        placed[key] = place(Form(array.shape, dtype, channels_last and array.ndim == 4), array)
    return {name: placed.get(id(x), x) for name, x in operands.items()}


def provide_outputs(
    op: Op,
    inputs: Mapping[str, T],
    results: Sequence[Result],
    owner: TensorOwner[T],
    replaceable: Container[T] = (),
) -> list[T]:
    """Return a tensor for each result: the one that ``op`` gives, or else a new one.

    A given one that does not fit is an error, unless it is ``replaceable``.
    """
    given = op.given_outputs()
    if not given or (given[0] is None and not op.many):
        return [owner.for_result(result.form) for result in results]
    some_are_fixed = any(y is not None and not _is_among(y, replaceable) for y in given)
    if some_are_fixed and len(given) != len(results):
        raise ValueError(f"outputs has {len(given)} tensors, but there are {len(results)} parts")

    kept: dict[int, T] = {}
    names = {}
    for k, (output, result) in enumerate(zip(given, results)):
        if output is None:
            continue
        names[k] = f"outputs[{k}]" if op.many else "output"
        tensor = owner.owned(names[k], output)
        if not _is_among(tensor, replaceable):
            reads_a_view = any(x._is_view for x in inputs.values())
            _require_fit(names[k], tensor, result, reads_a_view)
            kept[k] = tensor
        elif tensor._form == result.form:
            kept[k] = tensor
    if kept:
        require_apart(
            {op.aliases.get(name, name): x for name, x in inputs.items()},
            {names[k]: y for k, y in kept.items()},
        )
    return [kept[k] if k in kept else owner.for_result(r.form) for k, r in enumerate(results)]


def new_labels(
    output: SymbolicTensor, result: Result, old_scale: Callable[[], Scale | None]
) -> list[tuple[Label, object]]:
    """Return the labels that change when ``result`` is written to ``output``, with their values."""
    if not output._is_part:
        return [(output._lod, result.lod), (output._scale, result.scale)]
    if not output.size:
        return []
    # The labels also describe what is not overwritten.
    scale = output._scale, concat_scale([old_scale(), result.scale], output.dtype)
    return [(output._lod, result.lod), scale] if result.lod else [scale]


def set_labels(output: SymbolicTensor, result: Result) -> None:
    """Label what a call has written. Unlike a PE, a call does not record itself as the author."""
    for label, value in new_labels(output, result, lambda: output.scale):
        label.set(LabelState(value))


def require_apart(
    inputs: Mapping[str, SymbolicTensor], outputs: Mapping[str, SymbolicTensor]
) -> None:
    """Refuse an output that shares a byte with any other of these tensors.

    It sweeps the addresses upwards, and looks closely only at tensors whose extents meet.
    """
    input_names = {x: name for name, x in inputs.items()}  # A tensor may be given twice.
    accesses = [_Access(name, x, False, *x._extent) for x, name in input_names.items()]
    accesses += [_Access(name, y, True, *y._extent) for name, y in outputs.items()]
    bus, pairs = Space(0), 0
    # The tensors that began below the sweep's address, and may reach past it.
    open_inputs: list[_Access] = []
    open_outputs: list[_Access] = []
    for access in sorted(accesses, key=lambda each: (each.low, each.high)):
        if not access.tensor.size:
            continue
        open_outputs = [each for each in open_outputs if each.high > access.low]
        if access.is_output:
            open_inputs = [each for each in open_inputs if each.high > access.low]
        for other in (open_outputs + open_inputs) if access.is_output else open_outputs:
            pairs += 1
            if pairs > _MOST_PAIRS:
                raise ValueError(
                    f"too many tensors interleave with {access.name} to rule out an overlap; "
                    f"the limit is {_MOST_PAIRS:,} pairs"
                )
            if _footprint(access.tensor, bus).overlaps(_footprint(other.tensor, bus)):
                output, second = (access, other) if access.is_output else (other, access)
                raise ValueError(f"{output.name}, {output.tensor!r}, overlaps {second.name}")
        if access.is_output:
            open_outputs.append(access)
        else:
            open_inputs.append(access)


def _is_among(value: object, tensors: Container[T]) -> bool:
    return isinstance(value, SymbolicTensor) and value in tensors


def _require_fit(name: str, output: SymbolicTensor, result: Result, reads_a_view: bool) -> None:
    form = result.form
    common_type({"the result": form.dtype, name: output.dtype})
    any_layout = reads_a_view or result.any_layout or output._is_view
    if output.shape != form.shape or not (any_layout or output.channels_last == form.channels_last):
        raise ValueError(
            f"{name} is {output._form}, but the result is {form}; "
            "give one of that shape and layout, or None to have one allocated"
        )
    output._require_writable(name)


def _footprint(tensor: SymbolicTensor, bus: Space) -> View:
    """Return the bytes that a tensor takes, padding included, as a view of the whole bus."""
    view = tensor._view
    if not tensor._is_view:
        view = View.dense(bus, (tensor.nbytes // view.dtype.itemsize,), view.dtype)
    return replace(view, space=bus, offset=tensor._base + view.offset)
