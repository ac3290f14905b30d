"""Add nodes to the driver's dataflow: one at a time, or a quantised group as a move of bytes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..driver.operators import Form, Op, Operand, Operation, Result
from ..driver.operators.converting import LookupOp
from ..driver.operators.operation import writable_as
from ..driver.planner import Dataflow
from ..golden.rules.arguments import Array
from .graph import OnnxNode, Value
from .operators import QLINEAR_CONCAT, operands, translation
from .quantisers import Quantiser, dequantiser_of, quantiser_of, quantisers_before_moves, tables


class Translator:
    """Adds nodes to ``flow``, and records in ``operands`` where each value lies.

    ``forms`` has the values that the host or the user touches, which must be whole tensors.
    Of the others, those in ``channels_last`` are NHWC if the planner chooses to write them.
    """

    def __init__(
        self, flow: Dataflow, forms: Mapping[Value, Form], channels_last: Collection[Value] = ()
    ) -> None:
        self.operands: dict[Value, Operand] = {}
        self.non_views: set[OnnxNode] = set()
        """The nodes that are more than a view."""
        self._flow, self._forms, self._channels_last = flow, forms, channels_last

    def operand(self, x: Value) -> Operand:
        if x not in self.operands:
            self.operands[x] = self._constant(x.array())
        return self.operands[x]

    def add(self, nodes: Sequence[OnnxNode]) -> None:
        """Add one node; or dequantisers, the moves after them and a last node that quantises."""
        last = nodes[-1]
        if len(nodes) > 1:
            results = [self._requantised_moves(nodes)]
        elif last.operator == QLINEAR_CONCAT:
            results = self._apply(last, self._at_one_scale(last))
        else:
            results = self._apply(last, [self.operand(x) for x in operands(last)])
        for y, result in zip(last.outputs, results, strict=True):
            form = self._forms.get(y)
            self.operands[y] = result if form is None else self._flow.stored(last, result, form)

    def _form(self, y: Value, dtype: np.dtype[Any]) -> Form:
        return Form(y.shape, dtype, y in self._channels_last)

    def _constant(self, array: Array) -> Operand:
        return self._flow.constant(array, Form(array.shape, array.dtype))

    def _apply(
        self,
        node: OnnxNode,
        sources: Sequence[Operand],
        dtype: np.dtype[Any] | None = None,
        encode: Callable[[Array], Array] = np.asarray,
    ) -> list[Operand]:
        """Add a node on ``sources``, and return its results.

        For a move of quantised bytes, ``dtype`` is their type and ``encode`` quantises a fill.
        """
        forms = [self._form(y, dtype or y.dtype) for y in node.outputs]
        if not any(form.nbytes for form in forms):
            return [Operand.of(form) for form in forms]
        translate = translation(node)
        assert translate is not None
        made = translate(replace(node, encode=encode), *map(_at_least_1d, sources))
        if isinstance(made, Operand):
            return [self._reshaped(node, sources[0], forms[0])]
        self.non_views.add(node)
        if dtype is None:
            forms = [self._forms.get(y, form) for y, form in zip(node.outputs, forms)]
        return self._emit(node, made, forms)

    def _emit(self, node: OnnxNode, made: Op | Operation, forms: Sequence[Form]) -> list[Operand]:
        """Add an operation, and return its results, reshaped to ``forms``."""
        operation = made.trace(self._flow.engine) if isinstance(made, Op) else made
        outputs = [Operand.of(form) for form in forms]
        shapes = [result.form.shape for result in operation.results]
        targets = [writable_as(y.view, shape) for y, shape in zip(outputs, shapes, strict=True)]
        self._flow.add(node, operation.nodes([Operand(view) for view, _ in targets]))
        self._flow.add(node, [copy for _, copies in targets for copy in copies])
        return outputs

    def _reshaped(self, node: OnnxNode, x: Operand, form: Form) -> Operand:
        if x.shape == form.shape:
            return x
        if (view := x.view.reshaped(form.shape)) is not None:
            return Operand(view)
        [copy] = self._flow.apply(node, Operation([Result(form, source=x.view)]))
        return copy

    def _rescaled(
        self, node: OnnxNode, x: Operand, old: Quantiser, floats: np.dtype[Any], new: Quantiser
    ) -> Operand:
        if (found := tables(old, floats, new)) is None:
            return x
        self.non_views.add(node)
        entries, axis = found
        form = Form(x.shape, new.zero_points.dtype, _is_nhwc(x))
        [y] = self._emit(node, LookupOp(_at_least_1d(x), entries, axis=axis), [form])
        return y

    def _at_one_scale(self, node: OnnxNode) -> list[Operand]:
        """Return the parts of a QLinearConcat, each at the result's scale.

        Its inputs are the result's scale and zero point, then each part, its scale and zero point.
        """

        def quantiser(scale_index: int, dtype: np.dtype[Any]) -> Quantiser:
            scale = node.argument("", 0, index=scale_index)
            zero_point = node.argument("", 0, index=scale_index + 1)
            return Quantiser.of(scale, zero_point, dtype, None)

        new, parts = quantiser(0, node.outputs[0].dtype), []
        for k, x in enumerate(operands(node)):
            old, part = quantiser(3 * k + 3, x.dtype), self.operand(x)
            if not old.equals(new):
                part = self._rescaled(node, part, old, np.dtype(np.float32), new)
            parts.append(part)
        return parts

    def _requantised_moves(self, nodes: Sequence[OnnxNode]) -> Operand:
        """Add dequantisers, moves and a quantiser, without ever making floats.

        Quantising commutes with a move. So each source is first brought to the final scale, by a
        table that dequantises and quantises, and then the bytes are moved.
        """
        *before, last = nodes
        after = quantiser_of(last)
        moves = {node: operands(node) for node in before if node.operator != "DequantizeLinear"}
        quantised = {}
        for x, new in quantisers_before_moves(moves, last.reads[0], after).items():
            if x.producer is None:
                quantised[x] = self._constant(new.quantise(x.array(), new.axis))
            else:
                source, old = self.operand(x.producer.reads[0]), dequantiser_of(x.producer)
                quantised[x] = self._rescaled(x.producer, source, old, x.dtype, new)
        for node, values in moves.items():
            sources = [quantised[x] for x in values]
            moved = self._apply(node, sources, last.outputs[0].dtype, after.quantise_fill)
            quantised.update(zip(node.outputs, moved))
        return quantised[last.reads[0]]


def _is_nhwc(x: Operand) -> bool:
    return x.form is not None and x.form.channels_last


def _at_least_1d(x: Operand) -> Operand:
    """Return ``x`` as a bare view. The driver's operators take no scalars."""
    return Operand(x.view if x.ndim else x.view[None])
