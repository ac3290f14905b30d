"""A netlist as plain Amaranth, which every simulator and toolchain takes like our own logic."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from math import gcd
from typing import Any

from amaranth.hdl import Cat, Const, Module, Signal, Value
from amaranth.lib import memory

from .cells import OPERATORS
from .netlist import READ, Bits, MemoryRecord, Net, Netlist


def rebuild(m: Module, netlist: Netlist, inputs: Mapping[str, Value]) -> dict[str, Value]:
    """Add ``netlist`` to ``m``, fed by ``inputs``, and return its outputs.

    Its registers are in ``sync``, but take no reset from the domain: the netlist has its own.
    """
    wires = _Wires(netlist)
    for name, bits in netlist["inputs"].items():
        m.d.comb += wires.declare(bits).eq(inputs[name])
    registers = [
        (wires.declare(each["output"], init=each["initial"], reset_less=True), each["data"])
        for each in netlist["registers"]
    ]
    memories = [
        # Amaranth gives a memory of one word an address of no bits, which not every tool takes.
        memory.Memory(shape=each["width"], depth=max(len(each["words"]), 2), init=each["words"])
        for each in netlist["memories"]
    ]

    for gate in netlist["gates"]:
        operands = [
            wires.value(bits, signed=pin in gate["signed"])
            for pin, bits in sorted(gate["inputs"].items())
        ]
        if gate["kind"] == READ:
            port = memories[gate["memory"]].read_port(domain="comb")
            m.d.comb += port.addr.eq(_index(netlist["memories"][gate["memory"]], operands[0]))
            result = port.data
        else:
            result = OPERATORS[gate["kind"]](len(gate["output"]), *operands)
        m.d.comb += wires.declare(gate["output"]).eq(result)

    m.d.sync += [register.eq(wires.value(data)) for register, data in registers]
    for number, (described, storage) in enumerate(zip(netlist["memories"], memories)):
        m.submodules[f"{plain_name(described['name'])}_{number}"] = storage
        _add_writes(m, described, storage, wires)
    for name, bits in wires.undeclared():
        m.d.comb += Signal(len(bits), name=name).eq(wires.value(bits))
    return {name: wires.value(bits) for name, bits in netlist["outputs"].items()}


def plain_name(name: str) -> str:
    """Return a name that is safe in Verilog, C++ and waveforms, and that Amaranth shows."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or "signal"


class _Wires:
    """The signal and bit that carry each net."""

    def __init__(self, netlist: Netlist) -> None:
        self._places: dict[Net, tuple[Signal, int]] = {}
        self._names = {tuple(bits): plain_name(name) for name, bits in netlist["wires"].items()}

    def declare(self, bits: Bits, **options: Any) -> Signal:
        signal = Signal(len(bits), name=self._names.pop(tuple(bits), ""), **options)
        self._places.update((net, (signal, bit)) for bit, net in enumerate(bits))
        return signal

    def undeclared(self) -> Iterator[tuple[str, Bits]]:
        """Yield the designer's wires that are not the whole of one signal."""
        return ((name, list(bits)) for bits, name in self._names.items())

    def value(self, bits: Bits, *, signed: bool = False) -> Value:
        pieces = list(self._pieces(bits))
        if len(pieces) == 1 and isinstance(pieces[0], Const) and signed:
            return Const(pieces[0].value, pieces[0].as_signed().shape())
        value = pieces[0] if len(pieces) == 1 else Cat(pieces)
        return value.as_signed() if signed and bits else value

    def _pieces(self, bits: Bits) -> Iterator[Value]:
        """Yield ``bits`` as the fewest slices of signals, and constants."""

        def run_of(item: tuple[int, Net]) -> tuple[int, int] | None:
            """Give consecutive bits of a signal the same key, and constants None."""
            position, net = item
            if net not in self._places:
                return None
            signal, bit = self._places[net]
            return id(signal), bit - position

        for run, items in groupby(enumerate(bits), run_of):
            nets = [net for _, net in items]
            if run is not None:
                signal, start = self._places[nets[0]]
                yield signal if len(nets) == len(signal) else signal[start : start + len(nets)]
            else:
                yield Const(sum(1 << n for n, net in enumerate(nets) if net == "1"), len(nets))


def _index(described: MemoryRecord, address: Value) -> Value:
    return (address - described["offset"])[: len(address)] if described["offset"] else address


def _add_writes(m: Module, described: MemoryRecord, storage: memory.Memory, wires: _Wires) -> None:
    writes = described["writes"]
    # Yosys has an enable for each bit. Find the widest lanes whose bits all share theirs.
    runs = (len(list(run)) for write in writes for _, run in groupby(write["enable"]))
    granule = gcd(described["width"], *runs)
    addresses = [wires.value(write["address"]) for write in writes]
    enables = [wires.value(write["enable"][::granule]) for write in writes]
    for number, (write, address, enable) in enumerate(zip(writes, addresses, enables)):
        port, index = storage.write_port(granularity=granule), _index(described, address)
        # Amaranth leaves it open which of two writes to one word wins, so the earlier gives way.
        overwritten = [
            later_enable & (later == address).replicate(len(enable))
            for later, later_enable in zip(addresses[number + 1 :], enables[number + 1 :])
            if _may_be_equal(address, later)
        ]
        m.d.comb += [port.addr.eq(index), port.data.eq(wires.value(write["data"]))]
        lane_enables = []
        for lane, is_enabled in enumerate(enable):
            is_overwritten = Cat(later[lane] for later in overwritten).any()
            lane_enables.append(is_enabled & ~is_overwritten)
        is_in_range = ~index[len(port.addr) :].any()
        with m.If(is_in_range):
            m.d.comb += port.en.eq(Cat(lane_enables))


def _may_be_equal(a: Value, b: Value) -> bool:
    if isinstance(a, Const) and isinstance(b, Const):
        return a.value == b.value
    return True
