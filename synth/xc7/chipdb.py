"""Give nextpnr's chip database the delays that the sign-off charges.

nextpnr prices every pin of a slice at 20 ps and does not time the PS7 at all. In Project X-Ray a
LUT's pins take from 0 to 0.54 ns, an output multiplexer 0.2 ns, and the PS7's ports up to 1.5 ns.
Told so, the router gives critical nets the fast pins and wires. It also loses the cascade wires
between block RAMs, which would lead it through tiles that are powered down. The sign-off reads none
of this, so a mistake here cannot pass unseen.

The file is a tree of little-endian records, declared in nextpnr's ``himbaechel/chipdb.h``. A
pointer is an offset from its own position, so longer lists can be appended to the file.
"""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

MAGIC, VERSION = 0x00CA7CA7, 6


class _List(NamedTuple):
    """Where a record has a list's pointer and then its length, and the bytes in each item."""

    offset: int
    item_bytes: int


# Of the chip. A plain number is a field's offset in its record, in bytes.
_MAGIC_FIELD, _VERSION_FIELD, _NAME_TABLE = 0, 4, 76
_TILE_TYPES, _SPEED_GRADES = _List(28, 40), _List(68, 32)
# Of the name table.
_NAMES = _List(4, 4)
# Of a tile type.
_BELS, _WIRES, _PIPS = _List(4, 36), _List(12, 48), _List(20, 24)
# Of a wire.
_PIPS_INTO, _PIPS_OUT_OF = _List(24, 4), _List(32, 4)
# Of a bel, and of one of its pins.
_BEL_TYPE, _BEL_PINS = 4, _List(24, 12)
_PIN_WIRE = 4
# Of a pip, and three of its kinds.
_PIP_SOURCE, _PIP_KIND, _PIP_CLASS = 0, 12, 16
_SITE_EXIT, _LUT_PERMUTATION, _LUT_ROUTE_THROUGH = 2, 4, 5
# Of a speed grade, of one of its cell types, and of a pin of that, with the flag for a clock.
_PIP_CLASSES, _CELL_TYPES = _List(4, 52), _List(20, 12)
_CELL_PINS = _List(4, 24)
_CLOCKED_ARCS = _List(16, 56)
_IS_CLOCK = 1
# Of a clocked arc.
_SETUP, _CLOCK_TO_OUTPUT = 8, 40

_LUT_PS, _OUTPUT_MULTIPLEXER_PS = 124, 209
_FLIP_FLOP_PS = {
    "AQ": (_CLOCK_TO_OUTPUT, 480),
    "AFFMUX_OUT": (_SETUP, 50),
    "CEUSEDMUX_OUT": (_SETUP, 205),
    "SRUSEDMUX_OUT": (_SETUP, 480),
}
"""By the wire on the pin, since the pins' own names are known only inside nextpnr. Each figure lies
between a SLICEL's and a SLICEM's."""


class ProcessorPort(NamedTuple):
    """The timing of one of the PS7's buses, in the slow corner."""

    clock: str
    setup_ps: int = 0
    to_output_ps: int = 0


def processor_ports(xray: Path) -> dict[str, ProcessorPort]:
    sdf = (xray / "timings/PSS2.sdf").read_text()
    slowest = r".*::([\d.]+)\)\)"
    ports = {}
    for clock, bus, ns in re.findall(rf"IOPATH (\w+ACLK) (\w+) {slowest}", sdf):
        ports[bus] = ProcessorPort(clock, to_output_ps=round(1000 * float(ns)))
    for bus, clock, ns in re.findall(rf"SETUP (\w+) \(posedge (\w+ACLK)\){slowest}", sdf):
        ports[bus] = ProcessorPort(clock, setup_ps=round(1000 * float(ns)))
    return ports


def calibrated(chipdb: Path, xray: Path) -> bytes:
    """Return ``chipdb`` with the delays in the folder ``xray``; as it is, if of another version."""
    chip = _Chip(chipdb.read_bytes())
    magic, version = chip.number(chip.root + _MAGIC_FIELD), chip.number(chip.root + _VERSION_FIELD)
    if magic == MAGIC and version == VERSION:
        _time_slice_pins(chip, xray)
        _time_flip_flops(chip)
        _time_processor(chip, xray)
        _close_ram_cascades(chip)
    return bytes(chip.data)


class _Chip:
    """The file's bytes. A record is known by its position in them, and most begin with a name."""

    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        self.root = self.target(0)

    def number(self, at: int) -> int:
        return int.from_bytes(self.data[at : at + 4], "little", signed=True)

    def write(self, at: int, content: bytes) -> None:
        self.data[at : at + len(content)] = content

    def target(self, at: int) -> int:
        return at + self.number(at)

    def items(self, record: int, field: _List) -> range:
        first, count = self.target(record + field.offset), self.number(record + field.offset + 4)
        return range(first, first + count * field.item_bytes, field.item_bytes)

    def point(self, record: int, field: _List, first: int, count: int) -> None:
        at = record + field.offset
        self.write(at, _numbers(first - at, count))

    def replace(self, record: int, field: _List, items: Sequence[bytes]) -> range:
        """Give ``record`` a new list at the end of the file, and return its items."""
        self.data += bytes(-len(self.data) % 4)
        self.point(record, field, len(self.data), len(items))
        self.data += b"".join(item.ljust(field.item_bytes, b"\0") for item in items)
        return self.items(record, field)

    def name(self, at: int) -> str:
        """Return the name whose number is stored there, or "" for one built into nextpnr."""
        table = self.target(self.root + _NAME_TABLE)
        index = self.number(at) - self.number(table)
        if index < 0:
            return ""
        start = self.target(self.items(table, _NAMES)[index])
        return self.data[start : self.data.index(0, start)].decode()

    @property
    def grade(self) -> int:
        return self.items(self.root, _SPEED_GRADES)[0]

    def bels(self, wanted: str) -> Iterator[tuple[int, dict[str, int]]]:
        """Yield the type of each bel of that name, and its pins' names by their wires' names."""
        for tile in self.items(self.root, _TILE_TYPES):
            wires = self.items(tile, _WIRES)
            for bel in self.items(tile, _BELS):
                if self.name(bel).endswith(f".{wanted}"):
                    pins = {}
                    for pin in self.items(bel, _BEL_PINS):
                        wire = wires[self.number(pin + _PIN_WIRE)]
                        _, _, name_in_site = self.name(wire).partition(".")
                        pins[name_in_site] = self.number(pin)
                    yield self.number(bel + _BEL_TYPE), pins


def _numbers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _delay(picoseconds: int) -> bytes:
    """Return the least and the most delay in the fast corner, and in the slow."""
    return _numbers(*[picoseconds] * 4)


def _time_slice_pins(chip: _Chip, xray: Path) -> None:
    """Give a timing class of its own to each pip into a LUT, or out of an output multiplexer."""
    pin_ps = {
        pin["wire"]: round(1000 * float(pin["delay"][-1]))
        for path in xray.glob("tile_type_CLBL*.json")
        for site in json.loads(path.read_bytes())["sites"]
        for pin in site["site_pins"].values()
    }
    classes = [
        bytes(chip.data[at : at + _PIP_CLASSES.item_bytes])
        for at in chip.items(chip.grade, _PIP_CLASSES)
    ]
    for tile in chip.items(chip.root, _TILE_TYPES):
        wires = chip.items(tile, _WIRES)
        for pip in chip.items(tile, _PIPS):
            kind = chip.number(pip + _PIP_KIND)
            if kind not in (_LUT_PERMUTATION, _LUT_ROUTE_THROUGH, _SITE_EXIT):
                continue
            source = chip.name(wires[chip.number(pip + _PIP_SOURCE)])
            if kind == _LUT_PERMUTATION:
                delay = pin_ps[source]
            elif kind == _LUT_ROUTE_THROUGH:
                delay = pin_ps[source] + _LUT_PS
            elif re.search(r"\.[A-D]MUX$", source):
                delay = _OUTPUT_MULTIPLEXER_PS
            else:
                continue
            chip.write(pip + _PIP_CLASS, _numbers(len(classes)))
            classes.append(_delay(delay))
    chip.replace(chip.grade, _PIP_CLASSES, classes)


def _time_flip_flops(chip: _Chip) -> None:
    kind, pins = next(chip.bels("AFF"))
    figures = {pins[wire]: figure for wire, figure in _FLIP_FLOP_PS.items()}
    (cell,) = (at for at in chip.items(chip.grade, _CELL_TYPES) if chip.number(at) == kind)
    for pin in chip.items(cell, _CELL_PINS):
        for arc in chip.items(pin, _CLOCKED_ARCS):
            offset, picoseconds = figures[chip.number(pin)]
            chip.write(arc + offset, _delay(picoseconds))


def _time_processor(chip: _Chip, xray: Path) -> None:
    """Add the PS7 as a type of cell whose AXI ports are registers."""
    kind, pins = next(chip.bels("PS7"))
    ports, arcs = processor_ports(xray), {}
    for wire, pin in pins.items():
        if port := ports.get(wire.rstrip("0123456789")):
            arcs[pin] = _clocked_arc(pins[port.clock], port)
    clocks = {pins[port.clock] for port in ports.values()}

    # nextpnr searches both lists by bisection, so they stay sorted.
    old = {
        chip.number(at): chip.items(at, _CELL_PINS) for at in chip.items(chip.grade, _CELL_TYPES)
    }
    for cell in chip.replace(chip.grade, _CELL_TYPES, [*map(_numbers, sorted({*old, kind}))]):
        if chip.number(cell) != kind:
            kept = old[chip.number(cell)]
            chip.point(cell, _CELL_PINS, kept.start, len(kept))
            continue
        timed = [
            _numbers(pin, _IS_CLOCK if pin in clocks else 0) for pin in sorted({*arcs, *clocks})
        ]
        for pin in chip.replace(cell, _CELL_PINS, timed):
            if arc := arcs.get(chip.number(pin)):
                chip.replace(pin, _CLOCKED_ARCS, [arc])


def _clocked_arc(clock_pin: int, port: ProcessorPort) -> bytes:
    rising_edge, hold_ps = 0, 0
    delays = _delay(port.setup_ps) + _delay(hold_ps) + _delay(port.to_output_ps)
    return _numbers(clock_pin, rising_edge) + delays


def _close_ram_cascades(chip: _Chip) -> None:
    """Take each pip that touches a cascade wire out of the lists of both of its wires."""
    for tile in chip.items(chip.root, _TILE_TYPES):
        wires = chip.items(tile, _WIRES)
        closed = {
            chip.number(pip)
            for wire in wires
            if chip.name(wire).startswith("BRAM_CASC")
            for field in (_PIPS_INTO, _PIPS_OUT_OF)
            for pip in chip.items(wire, field)
        }
        if not closed:
            continue
        for wire in wires:
            for field in _PIPS_INTO, _PIPS_OUT_OF:
                pips = [chip.number(at) for at in chip.items(wire, field)]
                if closed.intersection(pips):
                    chip.replace(wire, field, [_numbers(pip) for pip in pips if pip not in closed])
