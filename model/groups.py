"""Decide who runs each node, and which nodes must stay together."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..driver.operators import Form, Operand
from ..driver.operators.nodes import Copy
from ..driver.planner import Dataflow, Planner
from ..driver.text import printable
from .graph import Graph, OnnxNode, Value
from .operators import MOVES, operands, require_translatable
from .quantisers import ForHost
from .translator import Translator

_NAMED_IN_ON_HOST = "on_host names it"
IN_A_QUANTISED_LAYER = "it belongs to a quantised layer of the host's"


@dataclass(eq=False)
class Group:
    """Nodes that run together, all on the host or all in logic. Others read only the last one.

    Most groups are one node. Larger ones make integers, not floats, pass between groups:

        DequantizeLinear, Conv                        a quantised layer, on the host
        DequantizeLinear, Transpose, QuantizeLinear   a move of bytes, in logic

    A dequantiser with several readers may be in several groups.
    """

    nodes: Sequence[OnnxNode]
    host_reason: str | None = None
    """Why the host runs it; None if the engine does."""

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self.nodes[-1].outputs

    @property
    def inputs(self) -> list[Value]:
        return inputs_of(self.nodes)


def inputs_of(nodes: Collection[OnnxNode]) -> list[Value]:
    """Return the values, other than constants, that ``nodes`` read from other nodes."""
    made = {y for node in nodes for y in node.outputs}
    reads = dict.fromkeys(x for node in nodes for x in node.reads)
    return [x for x in reads if x not in made and not x.is_constant]


def form_groups(graph: Graph, planner: Planner, on_host: Collection[str]) -> dict[OnnxNode, Group]:
    """Return the group that each node ends, in the order of the nodes."""
    groups: dict[OnnxNode, Group] = {}
    for node in graph.nodes:
        if node.name in on_host or node.origin.op_type in on_host:
            groups[node] = Group([node], _NAMED_IN_ON_HOST)
        elif (nodes := _move_of_bytes(node, groups)) and _why_not_in_logic(nodes, planner) is None:
            groups[node] = Group(nodes)
        else:
            groups[node] = Group([node], _why_not_in_logic([node], planner))
    _keep_quantised_layers_whole(graph, groups)
    return groups


def _move_of_bytes(last: OnnxNode, groups: Mapping[OnnxNode, Group]) -> list[OnnxNode]:
    """Return the nodes up to ``last``, if they dequantise, only move, and then quantise."""
    if last.operator != "QuantizeLinear":
        return []
    moves, leaves = moves_before(last.reads[0], groups)
    producers = [x.producer for x in leaves if not x.is_constant]
    dequantisers = [
        node
        for node in producers
        if node
        and node.operator == "DequantizeLinear"
        and groups[node].host_reason != _NAMED_IN_ON_HOST
    ]
    if not producers or dequantisers != producers:
        return []
    return in_order([*dequantisers, *moves, last])


def moves_before(y: Value, groups: Mapping[OnnxNode, Group]) -> tuple[list[OnnxNode], list[Value]]:
    """Return the engine's moves that make ``y``, and the values that they start from."""
    moves: set[OnnxNode] = set()
    leaves: dict[Value, None] = {}
    pending = [y]
    while pending:
        x = pending.pop()
        if x.producer is None or x.producer.operator not in MOVES or groups[x.producer].host_reason:
            leaves[x] = None
        elif x.producer not in moves:
            moves.add(x.producer)
            pending += operands(x.producer)
    return in_order(moves), list(leaves)


def in_order(nodes: Iterable[OnnxNode]) -> list[OnnxNode]:
    return sorted(set(nodes), key=lambda node: node.number)


def _why_not_in_logic(nodes: Sequence[OnnxNode], planner: Planner) -> str | None:
    """Translate ``nodes`` by themselves, and return why the engine cannot run them."""
    last, flow = nodes[-1], Dataflow(planner.engine)
    try:
        for each in nodes:
            require_translatable(each)
        translator = Translator(flow, {})
        translator.operands |= {x: Operand.of(Form(x.shape, x.dtype)) for x in inputs_of(nodes)}
        translator.add(nodes)
    except ForHost as reason:
        return printable(reason)
    except (ValueError, TypeError, IndexError) as error:
        if last.report.has_run:  # So it is valid, and past some limit of the engine's.
            return printable(error)
        raise ValueError(f"{last} is not valid: {printable(error)}") from None
    try:
        # Every engine can copy. For other work, the planner raises if the unit is missing.
        for _, node, _ in flow.work:
            if not isinstance(node, Copy) or any(move.converts for move in node.moves):
                planner.plan(node)
    except ValueError as error:
        return printable(error)
    return None


def _keep_quantised_layers_whole(graph: Graph, groups: dict[OnnxNode, Group]) -> None:
    """Give the host the dequantisers before each of its layers, and the quantiser after it."""
    dequantised = host_nodes_after_dequantisers(graph, groups)
    for node, group in groups.items():
        if node.operator == "QuantizeLinear" and node.reads[0].producer in dequantised:
            group.host_reason = IN_A_QUANTISED_LAYER
    for node in host_nodes_reading_integers(graph, groups):
        producers = (x.producer for x in node.reads if x.producer)
        dequantisers = [each for each in producers if each.operator == "DequantizeLinear"]
        groups[node].nodes = in_order([*dequantisers, node])


def host_nodes_after_dequantisers(graph: Graph, groups: Mapping[OnnxNode, Group]) -> set[OnnxNode]:
    """Return the host's nodes that compute in floats on what has been dequantised."""
    found: set[OnnxNode] = set()
    for node in graph.nodes:
        is_dequantised = any(
            graph.is_quantised_weight(x)
            or x.producer in found
            or (x.producer and x.producer.operator == "DequantizeLinear")
            for x in node.reads
        )
        if is_dequantised and groups[node].host_reason and node.operator != "QuantizeLinear":
            found.add(node)
    return found


def host_nodes_reading_integers(graph: Graph, groups: Mapping[OnnxNode, Group]) -> set[OnnxNode]:
    """Return the host's nodes that are to get integers, and dequantise them themselves.

    For its other nodes, the engine dequantises the model's inputs.
    """
    return _in_quantised_layers(graph, groups) | _downstream_of_host(graph, groups)


def _in_quantised_layers(graph: Graph, groups: Mapping[OnnxNode, Group]) -> set[OnnxNode]:
    """Return the host's nodes that quantise or have quantised weights, and those that feed them."""
    found: set[OnnxNode] = set()
    feeding_found: set[OnnxNode | None] = set()
    for node in reversed(graph.nodes):
        has_weights = any(map(graph.is_quantised_weight, node.reads))
        is_quantised = has_weights or node.operator == "QuantizeLinear"
        if groups[node].host_reason and (is_quantised or node in feeding_found):
            found.add(node)
            feeding_found.update(x.producer for x in node.reads)
    return found


def _downstream_of_host(graph: Graph, groups: Mapping[OnnxNode, Group]) -> set[OnnxNode]:
    """Return the host's nodes that depend, directly or not, on another node of the host's."""
    downstream: set[OnnxNode] = set()
    on_host = {node for node in graph.nodes if groups[node].host_reason}
    for node in graph.nodes:
        if any(x.producer in on_host or x.producer in downstream for x in node.reads):
            downstream.add(node)
    return downstream & on_host
