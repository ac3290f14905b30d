"""Carry a quantiser across the moves between it and a layer of the host's, so that bytes move.

Dequantise, move, compute becomes dequantise, move, *quantise, dequantise*, compute. Compute, move,
quantise becomes compute, *quantise, dequantise*, move, quantise. At one scale the new pair changes
no result, and the moves then lie between two quantisers like any others.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from .graph import Graph, OnnxNode, Value
from .groups import Group, after_integers, moves_before, taking_integers
from .operators import MOVES, operands
from .quantisers import ForHost, Quantiser, dequantiser_of, quantiser_of, tables

_FLOAT32 = np.dtype(np.float32)


class _Pair(NamedTuple):
    """A quantiser and a dequantiser of ``domain``, to go between ``value`` and ``readers``."""

    value: Value
    readers: Sequence[OnnxNode]
    quantiser: Quantiser
    domain: str


def propagate_quantisers(graph: Graph, groups: Mapping[OnnxNode, Group]) -> bool:
    """Return whether ``graph`` has changed."""
    readers: dict[Value, list[OnnxNode]] = defaultdict(list)
    for node in graph.nodes:
        for x in node.reads:
            readers[x].append(node)
    quantised, dequantised = taking_integers(graph, groups), after_integers(graph, groups)
    pairs: list[_Pair] = []
    for x, nodes in readers.items():
        if x.dtype != _FLOAT32 or x.maker is None or x.maker.operator not in MOVES:
            continue
        quantisers = [node for node in nodes if node.operator == "QuantizeLinear"]
        layers = [n for n in nodes if n in quantised and n not in quantisers and x in n.inputs]
        try:
            if layers:
                pairs += _after_moves(x, layers, groups)
            elif nodes == quantisers[:1] and len(groups[nodes[0]].nodes) == 1:
                pairs += _before_moves(nodes[0], groups, readers, dequantised)
        except ForHost:
            continue
    for pair in pairs:
        graph.insert(_nodes(graph, pair), pair.value, pair.readers)
    graph.sort()
    return bool(pairs)


def _after_moves(
    x: Value, layers: Sequence[OnnxNode], groups: Mapping[OnnxNode, Group]
) -> list[_Pair]:
    """Return the pair for ``x``, if all its elements were dequantised at one scale."""
    moves, leaves = moves_before(x, groups)
    makers = [y.maker for y in leaves if y.maker and y.maker.operator == "DequantizeLinear"]
    if len(makers) < len(leaves) or any(groups[node].reason for node in makers):
        return []
    first, *others = map(dequantiser_of, makers)
    if not _is_lossless(first) or not all(map(first.equals, others)) or any(map(_fills, moves)):
        return []
    return [_Pair(x, layers, first, makers[0].origin.domain)]


def _before_moves(
    last: OnnxNode,
    groups: Mapping[OnnxNode, Group],
    readers: Mapping[Value, list[OnnxNode]],
    dequantised: set[OnnxNode],
) -> list[_Pair]:
    """Return a pair for each of the host's results that is moved only for ``last`` to quantise."""
    if not last.report.has_run or not all(x.is_constant for x in last.reads[1:]):
        return []
    moves, leaves = moves_before(last.reads[0], groups)
    inside, quantiser = {*moves, last}, quantiser_of(last)
    for y in (y for node in moves for y in node.outputs):
        if y.origin.is_graph_output() or not inside.issuperset(readers.get(y, ())):
            return []
    floats = [x for x in leaves if not x.is_constant]
    floats = [x for x in floats if not x.maker or x.maker.operator != "DequantizeLinear"]
    makers = [x.maker for x in floats if x.maker and groups[x.maker].reason]
    # The engine can quantise by a power of two, so the host takes that only for a layer's sake.
    is_hosts = groups[last].reason or dequantised.issuperset(makers)
    if len(makers) < len(floats) or not is_hosts or not _is_lossless(quantiser):
        return []
    return [
        _Pair(x, [node for node in moves if x in operands(node)], quantiser, last.origin.domain)
        for x in floats
    ]


def _is_lossless(quantiser: Quantiser) -> bool:
    """Return whether it has one scale, and gives back every byte that it has dequantised."""
    is_plain = quantiser.axis is None and quantiser.scales[0] > 0
    return bool(is_plain) and tables(quantiser, _FLOAT32, quantiser) is None


def _fills(node: OnnxNode) -> bool:
    """Return whether a move may add an element other than 0, which every scale has."""
    if node.operator == "Pad":
        return any(node.fill("value", index=2).tobytes())
    return any(node.fill("extrapolation_value").tobytes())


def _nodes(graph: Graph, pair: _Pair) -> list[ir.Node]:
    x, _, quantiser, domain = pair

    def constant(role: str, array: np.ndarray) -> ir.Value:
        tensor = ir.tensor(array.reshape(()))
        return ir.val(graph.new_name(f"{x.name}_{role}"), tensor.dtype, (), const_value=tensor)

    scale, zero = constant("scale", quantiser.scales), constant("zero_point", quantiser.zero_points)
    integers = ir.val(graph.new_name(f"{x.name}_quantised"), zero.dtype, x.shape)
    floats = ir.val(graph.new_name(f"{x.name}_dequantised"), scale.dtype, x.shape)
    return [
        ir.node("QuantizeLinear", [x.origin, scale, zero], domain=domain, outputs=[integers]),
        ir.node("DequantizeLinear", [integers, scale, zero], domain=domain, outputs=[floats]),
    ]
