"""Gather nextpnr's packed cells into the items that the placer moves."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from .sites import Ability

LANES = "ABCD"

ControlSet = tuple[str | bool | None, ...]
"""What the flip-flops of a slice share: enable, reset, and whether that waits for the clock."""


class Cell(NamedTuple):
    """A packed cell, as pack.py.jinja describes it.

    ``kind`` is its type in nextpnr, such as SLICE_FFX, and ``was`` its type in Yosys's netlist,
    such as FDRE. ``inputs`` and ``outputs`` have the net on each port. Only the processor and the
    clock buffer have a ``bel`` yet. ``pins`` has the place in the grid of tiles of each of the
    processor's ports.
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
    """An item: cells that move together.

    ``cells`` are by their part of the site, such as ``A6LUT``. An item that does not fill its slice
    gets a lane only at the end, so its parts are ``6LUT`` and ``FF``.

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
    return [*gatherer.whole_items(), *gatherer.lane_items()]


class _Gatherer:
    """Takes cells out of ``_free``, which has those that are in no item yet."""

    def __init__(self, cells: dict[str, Cell]) -> None:
        self._cells = cells
        self._free = dict(sorted(cells.items()))
        self._drivers = {net: name for name in cells for net in cells[name].outputs.values()}
        self._users: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, cell in self._free.items():
            for port, net in cell.inputs.items():
                self._users[net].append((name, port))

    def whole_items(self) -> Iterator[Placeable]:
        for name in self._free_of_type("RAMB18E1"):
            yield self._take(Placeable(ItemSlot.WHOLE, {"RAMB18E1": name}, Ability.BLOCK_RAM))
        for name in self._free_of_type("CARRY4"):
            if "CIN" not in self._cells[name].inputs:
                yield from self._chain(name)
        yield from self._memories()
        for name in self._free_of_type("MUXF8"):
            upper, lower = self._driver(name, "1"), self._driver(name, "0")
            parts = self._mux(upper, "F7AMUX", "AB") | self._mux(lower, "F7BMUX", "CD")
            yield self._take(Placeable(ItemSlot.WHOLE, {"F8MUX": name, **parts}))
        for name in self._free_of_type("MUXF7"):
            yield self._take(Placeable(ItemSlot.WHOLE, self._mux(name, "F7AMUX", "AB")))

    def lane_items(self) -> Iterator[Placeable]:
        for name in self._free_of_type("LUT"):
            output = self._cells[name].outputs.get("O6")
            yield self._take(Placeable(ItemSlot.LUT, {"6LUT": name}), {"FF": output})
        for name in self._free_of_type("FD"):
            control_set = self._control_set(name)
            yield self._take(Placeable(ItemSlot.FLIP_FLOP, {"FF": name}, control_set=control_set))

    def _free_of_type(self, prefix: str) -> list[str]:
        return [name for name, cell in self._free.items() if cell.was.startswith(prefix)]

    def _driver(self, name: str, port: str) -> str:
        return self._drivers[self._cells[name].inputs[port]]

    def _control_set(self, name: str) -> ControlSet:
        cell = self._cells[name]
        return cell.inputs.get("CE"), cell.inputs.get("SR"), cell.was in ("FDRE", "FDSE")

    def _take(self, item: Placeable, nets: Mapping[str, str | None] | None = None) -> Placeable:
        """Mark the cells of ``item`` as used, after adding flip-flops that store its ``nets``.

        ``nets`` has the net that a flip-flop at each part could store. An item has one control set,
        so only the flip-flops with the commonest one join it.
        """
        candidates = [
            (part, name)
            for part, net in (nets or {}).items()
            for name, port in self._users[net or ""]
            if port == "D" and name in self._free
        ]
        if control_sets := Counter(self._control_set(name) for _, name in candidates):
            [(item.control_set, _)] = control_sets.most_common(1)
        for part, name in candidates:
            if self._control_set(name) == item.control_set:
                item.cells.setdefault(part, name)
        for name in item.cells.values():
            del self._free[name]
        return item

    def _chain(self, first: str) -> Iterator[Placeable]:
        """Yield an item for each CARRY4 from ``first`` up, with the LUTs that feed it."""
        names = [first]
        while users := self._users[self._cells[names[-1]].outputs.get("CO3", "")]:
            following, _ = users[0]
            names.append(following)
        for name in names:
            carry = self._cells[name]
            height = len(names) if name == first else 0
            item = Placeable(ItemSlot.WHOLE, {"CARRY4": name}, height=height)
            for bit, lane in enumerate(LANES):
                for port, lut in (f"S{bit}", "6LUT"), (f"DI{bit}", "5LUT"):
                    if port in carry.inputs:
                        item.cells[lane + lut] = self._driver(name, port)
            sums = {f"{lane}FF": carry.outputs.get(f"O{bit}") for bit, lane in enumerate(LANES)}
            yield self._take(item, sums)

    def _memories(self) -> Iterator[Placeable]:
        for luts in *self._lut_rams(), *self._shift_registers():
            nets = {}
            for part, name in luts.items():
                lane = part[0]
                for net in self._cells[name].outputs.values():
                    if part.endswith("6LUT"):
                        nets[f"{lane}FF"] = net
                    # A lane's second flip-flop and its O5 have one way out between them.
                    elif len(self._users[net]) == 1:
                        nets[f"{lane}5FF"] = net
            yield self._take(Placeable(ItemSlot.WHOLE, luts, Ability.MEMORY), nets)

    def _lut_rams(self) -> list[dict[str, str]]:
        """Return the cells of each LUT RAM, by part.

        nextpnr calls lane C's LUT ``ram/DPR2``, or its two halves ``ram/DPR2_0`` and ``_1``.
        """
        rams: dict[str, dict[str, str]] = defaultdict(dict)
        for name in self._free_of_type("RAMD"):
            [(ram, lane)] = re.findall(r"(.*)/DPR(\d)(?:_\d)?$", name)
            lut = "5LUT" if name.endswith("_0") else "6LUT"
            rams[ram][LANES[int(lane)] + lut] = name
        return list(rams.values())

    def _shift_registers(self) -> list[dict[str, str]]:
        """Return shift registers by part, up to four to a slice, which has one write enable."""
        by_enable: dict[str | None, list[str]] = defaultdict(list)
        for name in self._free_of_type("SRL"):
            by_enable[self._cells[name].inputs.get("WE")].append(name)
        slices = []
        for names in by_enable.values():
            for start in range(0, len(names), len(LANES)):
                slices.append({f"{lane}6LUT": name for lane, name in zip(LANES, names[start:])})
        return slices

    def _mux(self, name: str, part: str, lanes: str) -> dict[str, str]:
        """Return, by part, a MUXF7 and the LUTs that drive its inputs 1 and 0 from ``lanes``."""
        parts = {part: name}
        for lane, port in zip(lanes, ("1", "0")):
            if port in self._cells[name].inputs:
                parts[f"{lane}6LUT"] = self._driver(name, port)
        return parts
