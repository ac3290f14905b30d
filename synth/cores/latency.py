"""Check a description's ``latency`` against the registers of its logic.

A wrong one would shift every result to another sample, with no fault.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

from ...abi.cores import MAX_LATENCY
from .netlist import READ, Net, Netlist


def require_latency(netlist: Netlist, source: str, target: str, latency: int) -> None:
    """Raise ``ValueError`` if ``target`` follows ``source``, but not by ``latency`` clocks."""
    reached = []
    for clocks, nets in enumerate(islice(_influence(netlist, source), MAX_LATENCY + 1)):
        if not nets.isdisjoint(netlist["outputs"][target]):
            reached.append(clocks)
        if reached and clocks >= latency:
            break
    if reached and latency not in reached:
        nearest = min(reached, key=lambda clocks: abs(clocks - latency))
        raise ValueError(f"latency is {latency}, but {target} follows {source} by {nearest} clocks")


def _influence(netlist: Netlist, source: str) -> Iterator[set[Net]]:
    """Yield, clock by clock, the nets that may depend on the first clock's ``source``."""
    nets = set(netlist["inputs"][source])
    written: set[int] = set()  # The memories that may hold something that depends on it.
    while nets or written:
        for gate in netlist["gates"]:
            reads_written = gate["kind"] == READ and gate["memory"] in written
            if reads_written or not nets.isdisjoint(chain(*gate["inputs"].values())):
                nets.update(gate["output"])
        yield nets
        for number, memory in enumerate(netlist["memories"]):
            ports = (chain(w["address"], w["data"], w["enable"]) for w in memory["writes"])
            if not nets.isdisjoint(chain(*ports)):
                written.add(number)
        nets = {
            output
            for register in netlist["registers"]
            for data, output in zip(register["data"], register["output"])
            if data in nets
        }
