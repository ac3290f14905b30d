"""Spread a dense packet over the beats of write bursts."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.parameters import EngineParameters
from ..parts.banks import LaneQueue
from ..parts.internals import expose
from ..parts.layouts import Feed, feed
from ..parts.logic import count_ones, enters_word, mask_from, mask_through, rotate_down
from ..parts.stage import assign, carry, stage
from .shapes import RESULT_NOTE, result_layout
from .walker import NEAR_BITS, burst_layout


def write_beat_layout(engine: EngineParameters) -> data.StructLayout:
    """Return a beat for AXI's W channel; a burst's faults count on its ``last`` beat."""
    flags = dict.fromkeys(["last", "ends_step", "spoilt", "misframed"], 1)
    return data.StructLayout({"data": engine.data_width, "strb": engine.word_bytes, **flags})


class Scatter(wiring.Component):
    """Fill each burst with the next bytes of a dense packet, and with its zero fill.

    Six bytes and two of fill at address 3, and then five at address 17::

        i          abcdefgh              ijk.....  last
        offset     0          5          6             where the packet's next byte lies
        read       abcde...   .....f..   ijk...gh      each lane from the old word or the new
        o          ...abcde   f00.....   .ghijk..

    Each beat is planned from the burst alone, so only the read of the queue waits for data.
    A packet must have as many words as its pattern needs; otherwise the burst is ``misframed``.

    ``bursts``: in, where the bytes go.
    ``i``: in, a feed of the packet that a unit made.
    ``o``: out, a feed of beats for AXI's W channel, with a strobe for each byte of the burst.

    Latency: five clocks from ``i``. Throughput: one output beat per clock.
    """

    bursts: stream.Interface
    i: Feed
    o: Feed

    def __init__(self, engine: EngineParameters) -> None:
        self._size = engine.word_bytes
        # The converter has more words under way than a shallower queue can absorb.
        self._depth = 32 if "convert" in engine.operators else 16
        super().__init__(
            {
                "bursts": In(stream.Signature(burst_layout(engine, 1))),
                "i": In(feed(result_layout(engine))),
                "o": Out(feed(write_beat_layout(engine))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        size = self._size
        m.submodules.queue = queue = LaneQueue(
            lanes=size, element_bits=8, note_bits=RESULT_NOTE.size, depth=self._depth
        )
        m.d.comb += assign(queue.i, valid=self.i.valid, payload=self.i.payload)
        m.d.comb += self.i.room.eq(queue.i.room)

        advance, go = Signal(), Signal()
        beat = self._beats(m, advance)
        masks, counted, plan = self._plan(m, beat, advance)
        ready = self.o.room & (~plan.enters | queue.available)
        m.d.comb += [advance.eq(~plan.valid | ready), go.eq(plan.valid & ready)]
        m.d.comb += assign(queue, enters=go & plan.enters, offset=plan.offset)

        # The plan waits two clocks for the queue's data, which is then rotated in two more: by
        # quarters of a word, and by bytes.
        passed_on = "last", "ends_step", "strb", "filled", "rotation", "enters"
        issued = stage(m, "issued", go, advance=1, **carry(plan, *passed_on))
        addressed = stage(m, "addressed", issued.valid, **carry(issued, *passed_on))
        quarter_bits = 8 * size // 4
        coarse = stage(
            m,
            "coarse",
            addressed.valid,
            **carry(addressed, *passed_on),
            data=rotate_down(queue.data, addressed.rotation[-2:], quarter_bits),
            note=data.View(RESULT_NOTE, queue.note),
        )
        self._send(m, coarse)
        expose(self, stages=[beat, masks, counted, plan, issued, addressed, coarse])
        return m

    def _beats(self, m: Module, advance: Signal) -> Any:
        """Step through each burst's beats.

        ``last_data`` is the place of the last byte before the zero fill, counted from the beat's
        own byte 0. It is negative in a beat that is all fill.
        """
        burst, byte_bits = self.bursts.payload, exact_log2(self._size)
        first_byte = burst.address[:byte_bits]
        place_bits = NEAR_BITS + 2  # A bit for the sign, and one for the sum's carry.
        beat = stage(
            m,
            "beat",
            self.bursts.valid,
            advance=self.bursts.ready,
            **carry(burst, "len", "last_byte", "ends_step"),
            first_byte=first_byte,
            last=burst.len == 0,
            last_data=(burst.last_data + first_byte)[:place_bits].as_signed(),
        )
        m.d.comb += self.bursts.ready.eq(~beat.valid | (advance & beat.last))
        with m.If(advance & ~self.bursts.ready):
            m.d.sync += [
                beat.len.eq(beat.len - 1),
                beat.last.eq(beat.len == 1),
                beat.first_byte.eq(0),
                beat.last_data.eq(beat.last_data - self._size),
            ]
        return beat

    def _plan(self, m: Module, beat: Any, advance: Signal) -> tuple[Any, Any, Any]:
        """Return the three stages that work out which bytes of the packet a ``beat`` takes.

        ``strb`` marks the bytes that it writes, and ``filled`` those that come from the packet.
        """
        size, byte_bits = self._size, exact_log2(self._size)
        from_first = mask_from(beat.first_byte, size)
        up_to_last = mask_through(beat.last_byte, size) | (~beat.last).replicate(size)
        all_fill = beat.last_data[-1]
        data_goes_on = beat.last_data[byte_bits:].any()
        before_fill = mask_through(beat.last_data[:byte_bits], size) | data_goes_on.replicate(size)
        masks = stage(
            m,
            "masks",
            beat.valid,
            advance=advance,
            **carry(beat, "first_byte", "last", "ends_step"),
            strb=from_first & up_to_last,
            data=Mux(all_fill, 0, before_fill),
        )
        counted = stage(
            m,
            "counted",
            masks.valid,
            advance=advance,
            **carry(masks, "first_byte", "last", "ends_step", "strb"),
            filled=masks.strb & masks.data,
            count=count_ones(masks.strb & masks.data),
        )
        offset = Signal(byte_bits)
        with m.If(counted.valid & advance):
            m.d.sync += offset.eq(Mux(counted.last & counted.ends_step, 0, offset + counted.count))
        plan = stage(
            m,
            "plan",
            counted.valid,
            advance=advance,
            **carry(counted, "last", "ends_step", "strb", "filled"),
            offset=offset,
            enters=enters_word(offset, counted.count, size),
            rotation=(offset - counted.first_byte)[:byte_bits],
        )
        return masks, counted, plan

    def _send(self, m: Module, coarse: Any) -> None:
        """Finish the rotation, zero the fill, and check that packet and pattern end together."""
        # The packet is `exhausted` once its last word has been read. The `final` beat ends a step.
        exhausted, final = Signal(), coarse.last & coarse.ends_step
        too_short = coarse.enters & exhausted
        too_long = final & ~coarse.note.last
        wrong_length = too_short | too_long

        out = Signal.like(self.o.payload, reset_less=True)
        rotated = rotate_down(coarse.data, coarse.rotation[:-2], 8)
        octets = [Mux(coarse.filled[n], rotated.word_select(n, 8), 0) for n in range(self._size)]
        m.d.sync += self.o.valid.eq(coarse.valid)
        m.d.sync += assign(
            out,
            data=Cat(octets),
            **carry(coarse, "strb", "last", "ends_step"),
            spoilt=coarse.note.spoilt,
        )
        misframed = Signal()
        with m.If(coarse.valid):
            m.d.sync += exhausted.eq(coarse.note.last & ~final)
            m.d.sync += misframed.eq(misframed | coarse.note.misframed | wrong_length)
        m.d.comb += [self.o.payload.eq(out), self.o.payload.misframed.eq(misframed)]
