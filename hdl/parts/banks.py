"""Buffers with a memory per lane, so that a beat can be read from any element on."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .counters import Tally
from .layouts import feed
from .logic import lookup
from .ram import BlockRam, Ram
from .stage import assign, stage


class LaneBanks(wiring.Component):
    """A ring of ``depth`` words, written whole and read from any lane on.

    A read names its first lane, ``offset``, and whether it ``enters`` a new word; ``data`` then
    holds each element in its own lane, unrotated. After a read, ``mark`` remembers the place and
    ``rewind`` returns to it. ``note`` is what ``write_note`` was for the newest word entered.

    Latency: two clocks from a read to ``data``. Throughput: a write and a read per clock.
    """

    write: Signal
    write_data: data.View
    write_note: Signal
    enters: Signal
    offset: Signal
    mark: Signal
    rewind: Signal
    data: data.View
    note: Signal

    def __init__(
        self, *, lanes: int, element_bits: int, depth: int, note_bits: int = 0, block: bool = False
    ) -> None:
        self._lanes, self._depth, self._block = lanes, depth, block
        word = data.ArrayLayout(element_bits, lanes)
        super().__init__(
            {
                "write": In(1),
                "write_data": In(word),
                "write_note": In(note_bits),
                "enters": In(1),
                "offset": In(range(lanes)),
                "mark": In(1),
                "rewind": In(1),
                "data": Out(word),
                "note": Out(note_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        tail = Signal(range(self._depth))
        with m.If(self.write):
            m.d.sync += tail.eq(tail + 1)

        # Lanes from the offset on finish the old word; those before it come from the new one.
        wraps = [
            self.enters & lookup(lambda offset, lane=lane: not 0 < offset <= lane, self.offset)
            for lane in range(self._lanes)
        ]
        read = stage(m, "read", self.enters, advance=1, wraps=wraps)
        mark, rewind = Signal(), Signal()
        m.d.sync += [mark.eq(self.mark), rewind.eq(self.rewind)]

        newest = Signal(range(self._depth), init=self._depth - 1)
        marked, following = Signal.like(newest), Signal.like(newest)
        m.d.comb += following.eq(newest + 1)
        reached = Mux(read.valid, following, newest)
        m.d.sync += newest.eq(Mux(rewind, marked, reached))
        with m.If(mark):
            m.d.sync += marked.eq(reached)

        for lane in range(self._lanes):
            stored, loaded = self.write_data[lane], self.data[lane]
            if lane == 0:
                stored, loaded = Cat(stored, self.write_note), Cat(loaded, self.note)
            bank = (BlockRam if self._block else Ram)(len(stored), self._depth)
            m.submodules[f"bank{lane}"] = bank
            # A block RAM has its own address register.
            address = Signal(range(self._depth), name=f"address{lane}", reset_less=True)
            domain = m.d.comb if self._block else m.d.sync
            domain += address.eq(Mux(read.wraps[lane], following, newest))
            m.d.comb += loaded.eq(bank.read_data)
            m.d.comb += assign(
                bank, write=self.write, write_address=tail, write_data=stored, read_address=address
            )
        return m


class LaneQueue(wiring.Component):
    """A shallow queue that is read once, like :class:`LaneBanks`.

    A read may enter a word only while one is ``available``.

    Latency: one clock to ``available``, two from a read to ``data``.
    Throughput: a write and a read per clock.
    """

    i: Any
    available: Signal
    enters: Signal
    offset: Signal
    data: data.View
    note: Signal

    def __init__(
        self, *, lanes: int, element_bits: int, note_bits: int = 0, depth: int = 16
    ) -> None:
        self._depth = depth
        self._geometry = {"lanes": lanes, "element_bits": element_bits, "note_bits": note_bits}
        word = data.ArrayLayout(element_bits, lanes)
        super().__init__(
            {
                "i": In(feed(data.StructLayout({"data": word, "note": note_bits}))),
                "available": Out(1),
                "enters": In(1),
                "offset": In(range(lanes)),
                "data": Out(word),
                "note": Out(note_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.banks = banks = LaneBanks(depth=self._depth, block=False, **self._geometry)
        m.submodules.words = words = Tally(self._depth)
        m.d.comb += [
            *assign(banks, write=self.i.valid, write_data=self.i.payload.data),
            *assign(banks, write_note=self.i.payload.note, enters=self.enters, offset=self.offset),
            *assign(words, give=self.i.valid, take=self.enters),
            *assign(self, available=words.some, data=banks.data, note=banks.note),
            self.i.room.eq(~words.count[-1]),
        ]
        return m
