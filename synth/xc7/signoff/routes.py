"""Follow the switches that are on, from each site's input back to the output that drives it."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...tools import ToolError
from ..database import Database
from ..fasm import Feature
from .circuit import Pin
from .tiles import NO_DELAY, Delay, Link, SitePin, TileWiring

_FEMTOSECONDS_PER_NS = 1e6

_NO_LINK = Link(NO_DELAY, 0.0, 0.0)

_CLOCK_ENABLES = ("ENABLE_BUFFER.{source}", "{source}_ACTIVE")
"""Where a tile has such a feature for a switch's source, the switch works only with it."""


@dataclass(eq=False, slots=True)
class RouteNode:
    """One conductor, which is a wire in each tile that it crosses.

    ``link`` is what drives it: a switch from ``parent``, or else the site pin ``driver``.
    """

    resistance: float = 0.0
    capacitance: float = 0.0
    driver: Pin | None = None
    parent: RouteNode | None = None
    link: Link = _NO_LINK
    children: list[RouteNode] = field(default_factory=list)
    delay: Delay | None = None


class Routes:
    """The interconnect of a chip with ``features`` on. Two drivers of a node are an error."""

    def __init__(self, features: Iterable[Feature], database: Database) -> None:
        self._database, self._grid = database, database.grid
        self._tile_at = {(tile["grid_x"], tile["grid_y"]): n for n, tile in self._grid.items()}
        self._wirings: dict[str, TileWiring] = {}
        self._nodes: dict[tuple[str, str], RouteNode] = {}
        self._neighbours = _read_neighbours(database)

        self.features: dict[str, set[str]] = defaultdict(set)
        self._switches: dict[tuple[str, str], list[str]] = defaultdict(list)
        for tile, name in sorted(features):
            self.features[tile].add(name)
            wire, _, source = name.partition(".")
            if (wire, source) in self.wiring(tile).links:
                self._switches[tile, wire].append(source)
        # Even a switch that leads nowhere is a load, and may be a short.
        for tile, wire in list(self._switches):
            self._node(tile, wire)

    def wiring(self, tile: str) -> TileWiring:
        if (kind := self._grid[tile]["type"]) not in self._wirings:
            self._wirings[kind] = TileWiring(kind, self._database)
        return self._wirings[kind]

    def is_input(self, pin: Pin) -> bool:
        wiring = self.wiring(pin.tile)
        site_pin = wiring.pins.get((pin.site, pin.name))
        return site_pin is not None and site_pin.wire not in wiring.outputs

    def node_at(self, pin: Pin) -> RouteNode:
        return self._node(pin.tile, self._site_pin(pin).wire)

    def delay_to(self, pin: Pin) -> Delay:
        """Return the delay from the driver of an input. Ask only once every pin has been traced."""
        return add(self.delay_at(self.node_at(pin)), self._site_pin(pin).link.delay)

    def delay_at(self, node: RouteNode) -> Delay:
        """Return the delay from the driver: each link's own, plus the Elmore delay of the wires."""
        if node.delay is None:
            load = _load(node)
            charging = node.link.resistance * load + node.resistance * (load - node.capacitance / 2)
            before = self.delay_at(node.parent) if node.parent else NO_DELAY
            charging_ns = charging / _FEMTOSECONDS_PER_NS
            node.delay = tuple(ns + charging_ns for ns in add(before, node.link.delay))
        return node.delay

    def _site_pin(self, pin: Pin) -> SitePin:
        return self.wiring(pin.tile).pins[pin.site, pin.name]

    def _node(self, tile: str, wire: str) -> RouteNode:
        if (tile, wire) not in self._nodes:
            node, wires = RouteNode(), self._wires_joined_to(tile, wire)
            self._nodes.update(dict.fromkeys(wires, node))
            self._connect(node, wires)
        return self._nodes[tile, wire]

    def _wires_joined_to(self, tile: str, wire: str) -> list[tuple[str, str]]:
        found, seen = [(tile, wire)], {(tile, wire)}
        for tile, wire in found:  # The list grows as the search goes on.
            place = self._grid[tile]
            for right, down, kind, theirs in self._neighbours.get((place["type"], wire), ()):
                other = self._tile_at.get((place["grid_x"] + right, place["grid_y"] + down))
                if other and self._grid[other]["type"] == kind and (other, theirs) not in seen:
                    seen.add((other, theirs))
                    found.append((other, theirs))
        return found

    def _connect(self, node: RouteNode, wires: list[tuple[str, str]]) -> None:
        """Add up the resistance and capacitance of ``wires``, and find what drives them."""
        outputs, switched, fixed = [], [], []
        for tile, wire in wires:
            wiring = self.wiring(tile)
            resistance, capacitance = wiring.wires.get(wire, (0.0, 0.0))
            node.resistance += resistance
            node.capacitance += capacitance
            if wire in wiring.outputs:
                outputs.append(Pin(tile, *wiring.outputs[wire]))
            switched += [(tile, wire, source) for source in self._switches.get((tile, wire), ())]
            fixed += [(tile, wire, source) for source in wiring.fixed.get(wire, ())]

        if not outputs and not switched:
            switched = [
                (tile, wire, source)
                for tile, wire, source in fixed
                if self._node(tile, source).driver
            ]
        if len(outputs) + len(switched) > 1:
            names = " and ".join(".".join(each) for each in [*outputs, *switched])
            raise ToolError(f"one wire has several drivers: {names}")
        if outputs:
            node.driver = outputs[0]
            node.link = self._site_pin(outputs[0]).link
        elif switched:
            tile, wire, source = switched[0]
            parent = self._node(tile, source)
            if parent.driver and self._is_enabled(tile, source):
                node.driver, node.parent = parent.driver, parent
                node.link = self.wiring(tile).links[wire, source]
                parent.children.append(node)

    def _is_enabled(self, tile: str, source: str) -> bool:
        known = self._database.tile_type(self._grid[tile]["type"]).features
        enables = (enable.format(source=source) for enable in _CLOCK_ENABLES)
        return all(enable in self.features[tile] for enable in enables if enable in known)


def _read_neighbours(database: Database) -> dict[tuple[str, str], list[tuple[int, int, str, str]]]:
    """Return where a wire goes on, by type of tile and wire: right, down, type of tile and wire."""
    neighbours = defaultdict(list)
    for border in database.read_json("{die}/tileconn.json"):
        here, there = border["tile_types"]
        right, down = border["grid_deltas"]
        for ours, theirs in border["wire_pairs"]:
            neighbours[here, ours].append((right, down, there, theirs))
            neighbours[there, theirs].append((-right, -down, here, ours))
    return neighbours


def _load(node: RouteNode) -> float:
    """Return the capacitance that must be charged from ``node`` to the next buffers."""
    return node.capacitance + sum(
        child.link.capacitance if child.link.buffered else _load(child) for child in node.children
    )


def add(first: Delay, second: Delay) -> Delay:
    return tuple(map(operator.add, first, second))
