"""Buffers with a memory per lane, so that a beat can be read from any element on."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .counters import Tally
from .layouts import Feed, feed
from .logic import lookup
from .ram import BlockRam, Ram
from .stage import assign, stage


class LaneBanks(wiring.Component):
    """A ring of ``depth`` words, written whole and read from any lane on.

    Each lane has its own memory and address, so one read can span two words. Elements stay in their
    lanes, unrotated. With abcd and efgh written, reading 3 elements, then 4, then 1::

        offset    0       3       3
        enters    1       1       0
        data      abc.    efgd    ...h

    ``write``, ``write_data``, ``write_note``: in, append a word, with a note of the caller's.
    ``offset``: in, the lane of the read's first element.
    ``enters``: in, the read touches a word that no earlier read did.
    ``mark``: in, remember the place that this read reaches.
    ``rewind``: in, return to the marked place after this read.
    ``data``: out, the elements.
    ``note``: out, the note of the newest word entered.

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
        # At offset 0 nothing is left of the old word.
        wraps = [
            self.enters & lookup(lambda at, lane=lane: at == 0 or lane < at, self.offset)
            for lane in range(self._lanes)
        ]
        read = stage(m, "read", self.enters, advance=1, wraps=wraps)
        mark, rewind = Signal(), Signal()
        m.d.sync += [mark.eq(self.mark), rewind.eq(self.rewind)]

        # The newest word entered. It starts just before word 0.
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
    """A shallow queue that is read from any lane on, like :class:`LaneBanks`, but only once.

    ``i``: in, a feed of words, each with a ``note``.
    ``available``: out, a word is waiting. A read may enter one only while this is high.
    ``enters``, ``offset``: in, the read.
    ``data``, ``note``: out, its result.

    Latency: one clock to ``available``, two from a read to ``data``.
    Throughput: a write and a read per clock.
    """

    i: Feed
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
        half_full = words.count[-1]
        m.d.comb += [
            *assign(banks, write=self.i.valid, write_data=self.i.payload.data),
            *assign(banks, write_note=self.i.payload.note, enters=self.enters, offset=self.offset),
            *assign(words, give=self.i.valid, take=self.enters),
            *assign(self, available=words.some, data=banks.data, note=banks.note),
            self.i.room.eq(~half_full),
        ]
        return m
