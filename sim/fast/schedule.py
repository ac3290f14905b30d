"""Order a netlist so that a clock computes only what has an effect in it.

Each gate goes into the innermost scope that holds all its users, where a scope is one arm of a
multiplexer or the body of an enable. So most of an idle unit costs one test for each enable:

    with m.If(go):                          if (r1) {
        m.d.sync += total.eq(total + x)       const auto n7 = cell_add<8, false>(r2, r3);
                                              r2 = n7;
                                            }
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from .netlist import MUX, CellNetlist, Level, LogicCell, Net, RegisterCell, UnsupportedDesign

MAX_DEPTH = 48
"""Compilers limit the nesting of braces."""


@dataclass(eq=False)
class Scope:
    """Gates that are computed under one condition. ``path`` leads to it from the top level."""

    path: tuple[Scope, ...] = field(default=(), repr=False)
    gates: list[LogicCell] = field(default_factory=list)

    def common(self, other: Scope) -> Scope | None:
        """Return the innermost scope that holds both, unless that is the top level."""
        return next((a for a, b in reversed([*zip(self.path, other.path)]) if a is b), None)

    def child(self) -> Scope:
        child = Scope()
        child.path = (*self.path, child)
        return child


@dataclass(eq=False)
class Bank:
    """The registers that share an enable. ``before`` are the top-level gates that they need."""

    enable: Level | None
    body: Scope
    registers: list[RegisterCell] = field(default_factory=list)
    before: list[LogicCell] = field(default_factory=list)

    @property
    def inputs(self) -> list[Net]:
        data = chain(*(register.data for register in self.registers))
        return [*data, self.enable.net] if self.enable else [*data]


class EvaluationOrder:
    """``first`` runs, then each of ``banks``, then ``resets``. ``arms`` are the multiplexers'."""

    def __init__(self, netlist: CellNetlist) -> None:
        self.arms: dict[LogicCell, tuple[Scope, Scope]] = {}
        self.resets: dict[Level, list[RegisterCell]] = defaultdict(list)
        self._top = Scope()
        self._gates = {net: gate for gate in netlist.gates for net in gate.output}
        self._registers = {net: each for each in netlist.registers for net in each.output}
        self._scopes: dict[LogicCell, Scope] = {}
        self._done: set[LogicCell] = set()

        banks: dict[object, Bank] = {}
        for each in netlist.registers:
            bank = banks.setdefault(each.enable or each, Bank(each.enable, self._top.child()))
            bank.registers.append(each)
            self._use(each.data, bank.body if each.enable else self._top)
            if each.reset:
                self.resets[each.reset].append(each)
        early = [*chain(*netlist.outputs.values()), *(reset.net for reset in self.resets)]
        self._use([*early, *(bank.enable.net for bank in banks.values() if bank.enable)], self._top)
        self._assign_scopes(netlist.gates)

        self.first = self._lay_out(early)
        self.banks = _readers_first({bank: self._reads(bank.inputs) for bank in banks.values()})
        for bank in self.banks:
            bank.before = self._lay_out(bank.inputs)

    def _sources(self, nets: Iterable[Net]) -> list[LogicCell]:
        return [*dict.fromkeys(filter(None, map(self._gates.get, nets)))]

    def _use(self, nets: Iterable[Net], scope: Scope) -> None:
        for gate in self._sources(nets):
            self._scopes[gate] = scope.common(self._scopes.get(gate, scope)) or self._top

    def _assign_scopes(self, gates: Iterable[LogicCell]) -> None:
        sorter = TopologicalSorter({gate: self._sources(chain(*gate.operands)) for gate in gates})
        try:
            order = [*sorter.static_order()]
        except CycleError:
            raise UnsupportedDesign("a loop between multi-bit cells") from None
        for gate in filter(self._scopes.__contains__, reversed(order)):
            scope = self._scopes[gate]
            scopes = [scope] * len(gate.operands)
            if gate.function == MUX and len(scope.path) < MAX_DEPTH:
                scopes[1:] = self.arms[gate] = scope.child(), scope.child()
            for operand, scope in zip(gate.operands, scopes):
                self._use(operand, scope)

    def _cone(self, nets: Iterable[Net], seen: set[LogicCell]) -> Iterator[LogicCell]:
        """Yield the gates behind ``nets``, each soon after its sources; add them to ``seen``."""
        stack = [(gate, False) for gate in self._sources(nets)]
        while stack:
            gate, expanded = stack.pop()
            if expanded:
                yield gate
            elif gate not in seen:
                seen.add(gate)
                stack += [(gate, True), *((x, False) for x in self._sources(chain(*gate.operands)))]

    def _reads(self, nets: list[Net]) -> set[RegisterCell]:
        operands = (
            operand for gate in self._cone(nets, set(self._done)) for operand in gate.operands
        )
        return set(filter(None, map(self._registers.get, chain(nets, *operands))))

    def _lay_out(self, nets: Iterable[Net]) -> list[LogicCell]:
        """Put the gates that ``nets`` still need into their scopes, and return the top level's."""
        for gate in self._cone(nets, self._done):
            self._scopes[gate].gates.append(gate)
        gates, self._top.gates = self._top.gates, []
        return gates


def _readers_first(reads: dict[Bank, set[RegisterCell]]) -> list[Bank]:
    """Registers change in place, so each that a later bank reads costs a copy. Keep those few."""
    owners = {register: bank for bank in reads for register in bank.registers}
    foreign = {bank: registers.difference(bank.registers) for bank, registers in reads.items()}
    readers = Counter(chain(*foreign.values()))
    copies = {bank: sum(register in readers for register in bank.registers) for bank in reads}
    order = []
    while copies:
        order.append(bank := min(copies, key=copies.__getitem__))
        del copies[bank]
        for register in foreign[bank]:
            readers[register] -= 1
            if not readers[register] and owners[register] in copies:
                copies[owners[register]] -= 1
    return order
