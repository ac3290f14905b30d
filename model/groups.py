"""Decide who runs each node, and which nodes must stay together."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..driver.operators import Form, Operand
from ..driver.operators.nodes import Copy
from ..driver.planner import Dataflow, Planner
from .graph import Graph, OnnxNode, Value
from .operators import MOVES, operands, require_translatable
from .quantisers import ForHost
from .text import printable
from .translator import Translator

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
            groups[node] = Group([node], "on_host names it")
        elif node.operator == "QuantizeLinear" and (before := _moves_before(node, groups)):
            groups[node] = _requantising([*before, node], planner)
        else:
            groups[node] = Group([node], _objection([node], planner))
    _keep_quantised_layers_whole(graph, groups)
    return groups


def _requantising(nodes: Sequence[OnnxNode], planner: Planner) -> Group:
    """Return a move of bytes if the engine can do that, or else the quantiser alone."""
    if _objection(nodes, planner) is None:
        return Group(nodes)
    return Group(nodes[-1:], _objection(nodes[-1:], planner))


def _moves_before(last: OnnxNode, groups: dict[OnnxNode, Group]) -> list[OnnxNode]:
    """Return the nodes that make what ``last`` reads, if they only dequantise and then move."""
    found: set[OnnxNode] = set()
    pending = [last.reads[0]]
    while pending:
        x = pending.pop()
        if x.is_constant or x.maker in found:
            continue
        if x.maker is None or groups[x.maker].reason:
            return []
        if x.maker.operator in MOVES:
            pending += operands(x.maker)
        elif x.maker.operator != "DequantizeLinear":
            return []
        found.add(x.maker)
    return in_order(found)


def in_order(nodes: Iterable[OnnxNode]) -> list[OnnxNode]:
    return sorted(set(nodes), key=lambda node: node.number)


def _objection(nodes: Sequence[OnnxNode], planner: Planner) -> str | None:
    """Translate ``nodes`` by themselves, and return why the engine cannot run them."""
    last, flow = nodes[-1], Dataflow(planner.engine)
    try:
        require_translatable(last)
        translator = Translator(flow, {})
        translator.operands |= {x: Operand.of(Form(x.shape, x.dtype)) for x in inputs_of(nodes)}
        translator.add(nodes)
    except ForHost as reason:
        return printable(reason)
    except (ValueError, TypeError) as error:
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
    after_integers: set[OnnxNode] = set()
    for node, group in groups.items():
        is_dequantised = any(
            graph.is_quantised_weight(x)
            or (x.maker and x.maker.operator == "DequantizeLinear")
            or (x.maker in after_integers and x.maker.operator != "QuantizeLinear")
            for x in node.reads
        )
        if group.reason and is_dequantised:
            after_integers.add(node)
        elif node.operator == "QuantizeLinear" and node.reads[0].maker in after_integers:
            groups[node] = Group([node], IN_A_QUANTISED_LAYER)
            after_integers.add(node)

    before_integers: set[OnnxNode | None] = set()
    for node in reversed(graph.nodes):
        has_weights = any(map(graph.is_quantised_weight, node.reads))
        is_quantised = node.operator == "QuantizeLinear" or node in before_integers or has_weights
        if is_quantised and node in after_integers:
            makers = [x.maker for x in node.reads if x.maker]
            before_integers.update(makers)
            dequantisers = [each for each in makers if each.operator == "DequantizeLinear"]
            groups[node].nodes = in_order([*dequantisers, node])
