"""The wires, switches and site pins of each type of tile, from Project X-Ray's database."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..database import Database

Delay = tuple[float, ...]
"""Nanoseconds in the fast corner, early and late, and then in the slow corner, early and late."""

FAST_EARLY, FAST_LATE, SLOW_EARLY, SLOW_LATE = range(4)
NO_DELAY: Delay = (0.0,) * 4

# FASM's names, by type of site. A RAMB36 is left out: the flow uses only its two RAMB18 halves.
_SITE_NAMES = {
    "SLICEL": "SLICEL_X{x_coord}",
    "SLICEM": "SLICEM_X{x_coord}",
    "FIFO18E1": "RAMB18_Y0",
    "RAMB18E1": "RAMB18_Y1",
    "BUFGCTRL": "BUFGCTRL.BUFGCTRL_{name}",
    "BUFHCE": "BUFHCE.BUFHCE_{name}",
    "TIEOFF": "TIEOFF",
    "PS7": "PS7",
}


class Link(NamedTuple):
    """The timing of a switch, or of a site's pin.

    Unless it is ``buffered``, its source also has to charge the wires beyond it.
    ``resistance`` times ``capacitance`` is in femtoseconds.
    """

    delay: Delay
    resistance: float
    capacitance: float
    buffered: bool = True


class SitePin(NamedTuple):
    wire: str
    link: Link


class TileWiring:
    """One type of tile. A switch is known by its destination and source, in that order.

    ``links`` has the switches, and the paths through sites that the database has timed.
    ``fixed`` has the sources that a wire has while none of its switches is on.
    ``pins`` is by site and name, and ``outputs`` has the site pin that drives a wire.
    """

    def __init__(self, name: str, database: Database) -> None:
        tile = database.read_json(f"tile_type_{name}.json")
        self.wires: dict[str, tuple[float, float]] = {
            wire: (float(values["res"]), float(values["cap"]))
            for wire, values in tile["wires"].items()
            if values
        }
        self.links: dict[tuple[str, str], Link] = {}
        sources = defaultdict(list)
        for pip in tile["pips"].values():
            ends, buffered = (pip["dst_wire"], pip["src_wire"]), not pip["is_pass_transistor"]
            self.links[ends] = _link(pip["src_to_dst"], buffered)
            if pip["is_directional"] == "0":
                self.links[ends[::-1]] = _link(pip["dst_to_src"], buffered)
            if pip["is_pseudo"] == "0":
                sources[pip["dst_wire"]].append(pip["src_wire"])
        self.fixed = _fixed_sources(name, database, sources)

        self.pins: dict[tuple[str, str], SitePin] = {}
        self.outputs: dict[str, tuple[str, str]] = {}
        for site in tile["sites"]:
            if site["type"] in _SITE_NAMES:
                self._add_site(site, database.read_json(f"site_type_{site['type']}.json"))

    def _add_site(self, site: Any, kind: Any) -> None:
        name = _SITE_NAMES[site["type"]].format(**site)
        for pin, values in site["site_pins"].items():
            if not values:
                continue
            wire, is_output = values["wire"], kind["site_pins"][pin]["direction"] == "OUT"
            # The lower half's pins have a FIFO's names, but its wires have a RAM's.
            pin_name = wire.rpartition("_")[2] if name.startswith("RAMB18") else pin
            key = name, pin_name
            self.pins[key] = SitePin(wire, _link(values))
            if is_output:
                self.outputs[wire] = key


def _link(values: Any, buffered: bool = True) -> Link:
    delay = tuple(map(float, values["delay"] or NO_DELAY))
    return Link(delay, float(values.get("res") or 0), float(values.get("in_cap") or 0), buffered)


def _fixed_sources(
    name: str, database: Database, sources: dict[str, list[str]]
) -> dict[str, Sequence[str]]:
    """Return what drives each wire with no bit set. ``sources`` has all that could."""
    listed, switched = defaultdict(list), set()
    through_sites = {pip for pip, kind in database.read_rows(f"ppips_{name}.db") if "hint" in kind}
    for feature, pattern in database.tile_type(name).features.items():
        wire, _, source = feature.partition(".")
        if pattern.ones:
            switched.add(wire)
        elif feature not in through_sites:
            listed[wire].append(source)
    # The database omits some connections that have no bits because there is no other choice.
    sole = {wire: only for wire, only in sources.items() if len(only) == 1 and wire not in switched}
    return {**sole, **listed}
