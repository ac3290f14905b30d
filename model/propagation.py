"""Carry a quantiser across the moves between it and a layer of the host's, so that bytes move.

A QuantizeLinear (Q) and a DequantizeLinear (DQ) are inserted, after the moves or before them:

    DQ, Pad, Conv         becomes   DQ, Pad, [Q, DQ], Conv
    Conv, Transpose, Q    becomes   Conv, [Q, DQ], Transpose, Q

The new pair has the scale of the existing node, so it changes no result. The moves then lie between
a DQ and a Q, and the engine runs all three as one move of bytes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from .graph import Graph, OnnxNode, Value
from .groups import Group, host_nodes_after_dequantisers, host_nodes_reading_integers, moves_before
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
    integer_readers = host_nodes_reading_integers(graph, groups)
    dequantised = host_nodes_after_dequantisers(graph, groups)
    pairs: list[_Pair] = []
    for x, nodes in readers.items():
        if x.dtype != _FLOAT32 or x.producer is None or x.producer.operator not in MOVES:
            continue
        quantisers = [node for node in nodes if node.operator == "QuantizeLinear"]
        layers = [
            n for n in nodes if n in integer_readers and n not in quantisers and x in n.inputs
        ]
        is_only_quantised = len(nodes) == len(quantisers) == 1
        try:
            if layers:
                pairs += _pairs_after_moves(x, layers, groups)
            elif is_only_quantised and len(groups[nodes[0]].nodes) == 1:
                pairs += _pairs_before_moves(nodes[0], groups, readers, dequantised)
        except ForHost:
            continue
    for pair in pairs:
        graph.insert(_pair_nodes(graph, pair), pair.value, pair.readers)
    graph.sort()
    return bool(pairs)


def _pairs_after_moves(
    x: Value, layers: Sequence[OnnxNode], groups: Mapping[OnnxNode, Group]
) -> list[_Pair]:
    """Return the pair for ``x``, if all its elements were dequantised at one scale."""
    moves, leaves = moves_before(x, groups)
    producers = [
        y.producer for y in leaves if y.producer and y.producer.operator == "DequantizeLinear"
    ]
    if len(producers) < len(leaves) or any(groups[node].host_reason for node in producers):
        return []
    first, *others = map(dequantiser_of, producers)
    has_one_scale = _is_lossless(first) and all(map(first.equals, others))
    if not has_one_scale or any(map(_has_nonzero_fill, moves)):
        return []
    return [_Pair(x, layers, first, producers[0].origin.domain)]


def _pairs_before_moves(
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
    floats = [x for x in floats if not x.producer or x.producer.operator != "DequantizeLinear"]
    producers = [x.producer for x in floats if x.producer and groups[x.producer].host_reason]
    # If the engine can run ``last``, the host quantises only to complete a quantised layer.
    host_quantises = groups[last].host_reason or dequantised.issuperset(producers)
    if len(producers) < len(floats) or not host_quantises or not _is_lossless(quantiser):
        return []
    return [
        _Pair(x, [node for node in moves if x in operands(node)], quantiser, last.origin.domain)
        for x in floats
    ]


def _is_lossless(quantiser: Quantiser) -> bool:
    """Return whether it has one scale, and gives back every byte that it has dequantised."""
    if quantiser.axis is not None or quantiser.scales[0] <= 0:
        return False
    return tables(quantiser, _FLOAT32, quantiser) is None


def _has_nonzero_fill(node: OnnxNode) -> bool:
    """Return whether a move may add an element other than 0. Only 0 is exact at every scale."""
    if node.operator == "Pad":
        return any(node.fill("value", index=2).tobytes())
    return any(node.fill("extrapolation_value").tobytes())


def _pair_nodes(graph: Graph, pair: _Pair) -> list[ir.Node]:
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
