"""Pack the bytes of read bursts into each channel's dense packet."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import EngineParameters
from ..parts.logic import mask_from, rotate_down
from ..parts.ram import Ram
from ..parts.stage import assign, carry, stage
from .shapes import packed_layout, read_beat_layout


class Gather(wiring.Component):
    """Close the gaps between the bytes that bursts bring, for each channel apart.

    A pattern of six bytes at address 3 and five at address 17::

        i          ...abcde   f.......   .ghijk..
        rotated    abcde...   .....f..   ijk...gh
        o                                abcdefgh   ijk.....  last
        left over  abcde...   abcdef..   ijk.....

    A word leaves once its top byte has come. What wrapped round begins the next one.

    ``i``: in, a word as memory holds it, with its burst's tag: see ``tag_layout``. Bursts of
        different channels may alternate.
    ``o``: out, a word of a dense packet. It cannot be stalled.
    ``valid``: out, bit k says that ``o`` is a word of channel k.

    Latency: three clocks. Throughput: a word per clock, and one more clock per pattern.
    """

    i: stream.Interface
    o: data.View
    valid: Signal

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "i": In(stream.Signature(read_beat_layout(engine))),
                "o": Out(packed_layout(engine)),
                "valid": Out(engine.channels),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        size, channels = self._engine.word_bytes, self._engine.channels
        beat, tag = self.i.payload, self.i.payload.tag
        byte_bits = len(tag.rotation)

        # The clock after a pattern's last word flushes its leftover bytes.
        flushing, taken = Signal(), Signal()
        m.d.comb += [self.i.ready.eq(~flushing), taken.eq(self.i.valid & ~flushing)]
        ends = beat.last & tag.ends_pattern
        m.d.sync += flushing.eq(taken & ends)

        # The rotation takes two clocks: by quarters of a word, and then by bytes. After it, the
        # wanted bytes are those from lane `start` to lane `start + extra`, wrapping round.
        first = Mux(beat.first, tag.first_byte, 0)
        last = Mux(beat.last, tag.last_byte, size - 1)
        coarse = stage(
            m,
            "coarse",
            taken,
            **carry(tag, "channel", "widen", "rotation"),
            data=rotate_down(beat.data, tag.rotation[-2:], self._engine.data_width // 4),
            start=(first - tag.rotation)[:byte_bits],
            extra=(last - first)[:byte_bits],
            error=beat.error,
            ends=ends,
        )
        top = coarse.start + coarse.extra
        fine = stage(
            m,
            "fine",
            coarse.valid,
            **carry(coarse, "channel", "widen", "ends"),
            data=rotate_down(coarse.data, coarse.rotation[:-2], 8),
            full=top >= size - 1,
            last_byte=top[:byte_bits],
        )
        # `fresh` marks the lanes from `start` up, which take the new bytes and not the leftovers.
        # `spilling` sends the leftovers of a pattern that does not end on a word's top byte.
        fresh, spoilt, spilling = Signal(size, reset_less=True), Signal(), Signal()
        m.d.sync += fresh.eq(Mux(coarse.valid, mask_from(coarse.start, size), 0))
        with m.If(coarse.valid & coarse.error):
            m.d.sync += spoilt.eq(1)
        spills = fine.ends & ~fine.last_byte.all()
        m.d.sync += spilling.eq(fine.valid & spills)

        # The top byte is never left over, since its arrival sends the word.
        merged = []
        for byte in range(size - 1):
            m.submodules[f"leftover{byte}"] = leftover = Ram(8, channels)
            arrived = fine.data.word_select(byte, 8)
            m.d.comb += assign(
                leftover,
                write=fine.valid & (fine.full | fresh[byte]),
                write_address=fine.channel,
                write_data=arrived,
                read_address=fine.channel,
            )
            merged.append(Mux(fresh[byte], arrived, leftover.read_data))

        out = Signal.like(self.o, reset_less=True)
        m.d.comb += self.o.eq(out)
        m.d.sync += assign(
            out,
            data=Cat(merged, fine.data[-8:]),
            last_byte=Mux(spilling, fine.last_byte, size - 1),
            last=spilling | (fine.ends & ~spills),
            widen=fine.widen,
            spoilt=spoilt,
        )
        sending = (fine.valid & fine.full) | spilling
        m.d.sync += self.valid.eq(Cat(sending & (fine.channel == k) for k in range(channels)))
        return m
