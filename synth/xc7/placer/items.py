"""Gather nextpnr's packed cells into the items that the placer moves."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from .sites import Ability

LANES = "ABCD"

ControlSet = tuple[str | bool | None, ...]
"""What the flip-flops of a slice share: enable, reset, and whether that waits for the clock."""


class Cell(NamedTuple):
    """A cell of nextpnr's, which ``was`` some type in the netlist. Ports map to nets' names.

    Only the processor and the clock buffer have a ``bel`` yet. ``pins`` has the processor's ports'
    places in the grid of tiles.
    """

    kind: str
    was: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    bel: str | None
    pins: dict[str, list[int]]


class ItemSlot(IntEnum):
    """A slice holds one ``WHOLE`` item, or four of each of the others. The values are problem.h's.

    A ``LUT`` may come with a flip-flop that it drives. A lone ``FLIP_FLOP`` takes a bypass input.
    """

    LUT = 0
    FLIP_FLOP = 4
    WHOLE = 8


@dataclass
class Placeable:
    """``cells`` are by their part of the site: ``A6LUT``, or ``6LUT`` while the lane is open.

    A carry chain is an item for each slice. The lowest has the chain's ``height``, and the rest 0.
    """

    slot: ItemSlot
    cells: dict[str, str] = field(default_factory=dict)
    needs: Ability = Ability.LOGIC
    height: int = 1
    control_set: ControlSet | None = None


def gather(cells: dict[str, Cell]) -> list[Placeable]:
    """Return items that hold every cell of a slice or a block RAM."""
    gatherer = _Gatherer(cells)
    return [*gatherer.whole_items(), *gatherer.loose_items()]


class _Gatherer:
    def __init__(self, cells: dict[str, Cell]) -> None:
        self._cells, self._free = cells, dict(sorted(cells.items()))
        self._drivers = {net: name for name in cells for net in cells[name].outputs.values()}
        self._users: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, cell in self._free.items():
            for port, net in cell.inputs.items():
                self._users[net].append((name, port))

    def whole_items(self) -> Iterator[Placeable]:
        for name in self._named("RAMB18E1"):
            yield self._take(Placeable(ItemSlot.WHOLE, {"RAMB18E1": name}, Ability.BLOCK_RAM))
        for name in self._named("CARRY4"):
            if "CIN" not in self._cells[name].inputs:
                yield from self._chain(name)
        yield from self._memories()
        for name in self._named("MUXF8"):
            upper, lower = (self._driver(name, port) for port in "10")
            parts = self._mux(upper, "F7AMUX", "AB") | self._mux(lower, "F7BMUX", "CD")
            yield self._take(Placeable(ItemSlot.WHOLE, {"F8MUX": name, **parts}))
        for name in self._named("MUXF7"):
            yield self._take(Placeable(ItemSlot.WHOLE, self._mux(name, "F7AMUX", "AB")))

    def loose_items(self) -> Iterator[Placeable]:
        for name in self._named("LUT"):
            yield self._take(
                Placeable(ItemSlot.LUT, {"6LUT": name}), FF=self._cells[name].outputs.get("O6")
            )
        for name in self._named("FD"):
            yield self._take(
                Placeable(ItemSlot.FLIP_FLOP, {"FF": name}, control_set=self._control_set(name))
            )

    def _named(self, was: str) -> list[str]:
        return [name for name, cell in self._free.items() if cell.was.startswith(was)]

    def _driver(self, name: str, port: str) -> str:
        return self._drivers[self._cells[name].inputs[port]]

    def _control_set(self, name: str) -> ControlSet:
        cell = self._cells[name]
        return cell.inputs.get("CE"), cell.inputs.get("SR"), cell.was in ("FDRE", "FDSE")

    def _take(self, item: Placeable, **nets: str | None) -> Placeable:
        """Add to ``item``, at each named part, a flip-flop that stores that net, if one can be."""
        stores = [
            (part, name)
            for part, net in nets.items()
            for name, port in self._users[net or ""]
            if port == "D" and name in self._free
        ]
        if sets := Counter(self._control_set(name) for _, name in stores):
            [(item.control_set, _)] = sets.most_common(1)
        for part, name in stores:
            if self._control_set(name) == item.control_set:
                item.cells.setdefault(part, name)
        for name in item.cells.values():
            del self._free[name]
        return item

    def _chain(self, first: str) -> Iterator[Placeable]:
        names = [first]
        while users := self._users[self._cells[names[-1]].outputs.get("CO3", "")]:
            names.append(users[0][0])
        for name in names:
            carry = self._cells[name]
            item = Placeable(
                ItemSlot.WHOLE, {"CARRY4": name}, height=len(names) if name == first else 0
            )
            for bit, lane in enumerate(LANES):
                for port, lut in (f"S{bit}", "6LUT"), (f"DI{bit}", "5LUT"):
                    if port in carry.inputs:
                        item.cells[lane + lut] = self._driver(name, port)
            sums = {f"{lane}FF": carry.outputs.get(f"O{bit}") for bit, lane in enumerate(LANES)}
            yield self._take(item, **sums)

    def _memories(self) -> Iterator[Placeable]:
        """Yield each LUT RAM, and shift registers four at a time: a slice has one write enable."""
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        for name in self._named("RAMD"):
            [(ram, lane)] = re.findall(r"(.*)/DPR(\d)(?:_\d)?$", name)
            lut = "5LUT" if name.endswith("_0") else "6LUT"
            groups[ram][LANES[int(lane)] + lut] = name
        shifters: dict[str | None, list[str]] = defaultdict(list)
        for name in self._named("SRL"):
            shifters[self._cells[name].inputs.get("WE")].append(name)
        for names in shifters.values():
            for start in range(0, len(names), len(LANES)):
                groups[names[start]] = {f"{n}6LUT": name for n, name in zip(LANES, names[start:])}

        for luts in groups.values():
            nets = {}
            for part, name in luts.items():
                for net in self._cells[name].outputs.values():
                    # A lane's second flip-flop and its O5 have one way out between them.
                    if part.endswith("6LUT"):
                        nets[f"{part[0]}FF"] = net
                    elif len(self._users[net]) == 1:
                        nets[f"{part[0]}5FF"] = net
            yield self._take(Placeable(ItemSlot.WHOLE, luts, Ability.MEMORY), **nets)

    def _mux(self, name: str, part: str, lanes: str) -> dict[str, str]:
        ports = self._cells[name].inputs
        luts = {
            f"{n}6LUT": self._driver(name, port) for n, port in zip(lanes, "10") if port in ports
        }
        return {part: name, **luts}
