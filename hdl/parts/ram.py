"""Memories with one write port and one read port."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Shape, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from .internals import expose

LUT_RAM_WORDS = 64
"""One LUT holds a bit of so many words. A memory no deeper would waste a block RAM."""


class Ram(wiring.Component):
    """``depth`` words in LUTs, read combinationally.

    ``write``, ``write_address``, ``write_data``: in, store a word at the end of this clock.
    ``read_address``: in.
    ``read_data``: out, the word at that address.

    Latency: none for a read, one clock for a write. Throughput: a write and a read per clock.
    """

    write: Signal
    write_address: Signal
    write_data: Any
    read_address: Signal
    read_data: Any

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        self._width, self._depth = Shape.cast(shape).width, depth
        super().__init__(_ports(shape, depth))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if self._depth == 1:
            word = Signal(self._width, reset_less=True)
            with m.If(self.write):
                m.d.sync += word.eq(self.write_data)
            m.d.comb += self.read_data.eq(word)
            return m

        m.submodules.words = words = memory.Memory(
            shape=self._width, depth=self._depth, init=[], attrs={"ram_style": "distributed"}
        )
        write, read = words.write_port(), words.read_port(domain="comb")
        m.d.comb += _wire(self, write, read)
        expose(self, words=words)
        return m


class BlockRam(wiring.Component):
    """``depth`` words behind a clocked read port, which every tool maps to block RAM.

    ``write``, ``write_address``, ``write_data``: in, store a word at the end of this clock.
    ``read``, ``read_address``: in, fetch a word. ``read`` is high unless it is driven.
    ``read_data``: out, the word last fetched. Ignore it after reading the word that was being
        written: synthesis adds no logic to settle that race.

    Latency: one clock. Throughput: a write and a read per clock.
    """

    write: Signal
    write_address: Signal
    write_data: Any
    read: Signal
    read_address: Signal
    read_data: Any

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        self._width, self._depth = Shape.cast(shape).width, depth
        super().__init__({**_ports(shape, depth), "read": In(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        style = "block" if self._depth > LUT_RAM_WORDS else "distributed"
        m.submodules.words = words = memory.Memory(
            shape=self._width,
            depth=self._depth,
            init=[],
            attrs={"ram_style": style, "no_rw_check": 1},
        )
        write, read = words.write_port(), words.read_port()
        m.d.comb += [*_wire(self, write, read), read.en.eq(self.read)]
        expose(self, words=words)
        return m


def _ports(shape: ShapeLike, depth: int) -> dict[str, wiring.Member]:
    return {
        "write": In(1),
        "write_address": In(range(depth)),
        "write_data": In(shape),
        "read_address": In(range(depth)),
        "read_data": Out(shape),
    }


def _wire(ram: Ram | BlockRam, write: Any, read: Any) -> list[Any]:
    return [
        write.en.eq(ram.write),
        write.addr.eq(ram.write_address),
        write.data.eq(ram.write_data),
        read.addr.eq(ram.read_address),
        ram.read_data.eq(read.data),
    ]
