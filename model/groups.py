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

_NAMED = "on_host names it"
IN_A_QUANTISED_LAYER = "it belongs to a quantised layer of the host's"


@dataclass(eq=False)
class Group:
    """A node, last in ``nodes``, with those before it that run wherever it does.

    These are there to keep integers, not floats, between the groups: a dequantiser is in the group
    of each quantised layer that reads it, and so are the moves before a quantiser.
    """

    nodes: Sequence[OnnxNode]
    reason: str | None = None
    """Why the host runs it."""

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self.nodes[-1].outputs

    @property
    def inputs(self) -> list[Value]:
        return inputs_of(self.nodes)


def inputs_of(nodes: Collection[OnnxNode]) -> list[Value]:
    """Return the variables that ``nodes`` take from others."""
    made = {y for node in nodes for y in node.outputs}
    reads = dict.fromkeys(x for node in nodes for x in node.reads)
    return [x for x in reads if x not in made and not x.is_constant]


def form_groups(graph: Graph, planner: Planner, on_host: Collection[str]) -> dict[OnnxNode, Group]:
    """Return the group that each node ends, in the order of the nodes."""
    groups: dict[OnnxNode, Group] = {}
    for node in graph.nodes:
        if node.name in on_host or node.origin.op_type in on_host:
            groups[node] = Group([node], _NAMED)
        elif (nodes := _move_of_bytes(node, groups)) and _objection(nodes, planner) is None:
            groups[node] = Group(nodes)
        else:
            groups[node] = Group([node], _objection([node], planner))
    _keep_quantised_layers_whole(graph, groups)
    return groups


def _move_of_bytes(last: OnnxNode, groups: Mapping[OnnxNode, Group]) -> list[OnnxNode]:
    """Return the nodes up to ``last``, if they dequantise, only move, and then quantise."""
    if last.operator != "QuantizeLinear":
        return []
    moves, leaves = moves_before(last.reads[0], groups)
    makers = [x.maker for x in leaves if not x.is_constant]
    dequantisers = [
        node
        for node in makers
        if node and node.operator == "DequantizeLinear" and groups[node].reason != _NAMED
    ]
    is_whole = makers and dequantisers == makers
    return in_order([*dequantisers, *moves, last]) if is_whole else []


def moves_before(y: Value, groups: Mapping[OnnxNode, Group]) -> tuple[list[OnnxNode], list[Value]]:
    """Return the engine's moves that make ``y``, and the values that they start from."""
    moves: set[OnnxNode] = set()
    leaves: dict[Value, None] = {}
    pending = [y]
    while pending:
        x = pending.pop()
        if x.maker is None or x.maker.operator not in MOVES or groups[x.maker].reason:
            leaves[x] = None
        elif x.maker not in moves:
            moves.add(x.maker)
            pending += operands(x.maker)
    return in_order(moves), list(leaves)


def in_order(nodes: Iterable[OnnxNode]) -> list[OnnxNode]:
    return sorted(set(nodes), key=lambda node: node.number)


def _objection(nodes: Sequence[OnnxNode], planner: Planner) -> str | None:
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
        # Every engine moves elements. Whether this one has the unit to compute, the planner knows.
        for _, node, _ in flow.work:
            if not isinstance(node, Copy) or any(move.converts for move in node.moves):
                planner.plan(node)
    except ValueError as error:
        return printable(error)
    return None


def _keep_quantised_layers_whole(graph: Graph, groups: dict[OnnxNode, Group]) -> None:
    """Give the host each layer of its own together with its dequantisers and its quantiser."""
    dequantised = after_integers(graph, groups)
    for node, group in groups.items():
        if node.operator == "QuantizeLinear" and node.reads[0].maker in dequantised:
            group.reason = IN_A_QUANTISED_LAYER
    for node in taking_integers(graph, groups):
        makers = (x.maker for x in node.reads if x.maker)
        dequantisers = [each for each in makers if each.operator == "DequantizeLinear"]
        groups[node].nodes = in_order([*dequantisers, node])


def after_integers(graph: Graph, groups: Mapping[OnnxNode, Group]) -> set[OnnxNode]:
    """Return the host's nodes that compute in floats on what has been dequantised."""
    found: set[OnnxNode] = set()
    for node in graph.nodes:
        is_dequantised = any(
            graph.is_quantised_weight(x)
            or x.maker in found
            or (x.maker and x.maker.operator == "DequantizeLinear")
            for x in node.reads
        )
        if is_dequantised and groups[node].reason and node.operator != "QuantizeLinear":
            found.add(node)
    return found


def taking_integers(graph: Graph, groups: Mapping[OnnxNode, Group]) -> set[OnnxNode]:
    """Return the host's nodes that are to get integers, and dequantise them themselves.

    They have quantised weights, lead to a quantiser of the host's, or come after one of its parts.
    For the others, the engine dequantises the model's inputs.
    """
    found: set[OnnxNode] = set()
    leading_to_integers: set[OnnxNode | None] = set()
    for node in reversed(graph.nodes):
        has_weights = any(map(graph.is_quantised_weight, node.reads))
        is_quantised = has_weights or node.operator == "QuantizeLinear"
        if groups[node].reason and (is_quantised or node in leading_to_integers):
            found.add(node)
            leading_to_integers.update(x.maker for x in node.reads)
    from_host: set[OnnxNode] = set()
    for node in graph.nodes:
        is_later = any(x.maker in from_host for x in node.reads)
        if is_later or groups[node].reason:
            from_host.add(node)
        if is_later and groups[node].reason:
            found.add(node)
    return found
