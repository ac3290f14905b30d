"""The Split unit: the inverse of Concat."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.commands import concat_layout
from ...abi.parameters import CONCAT_INPUTS, COUNT_BITS, LANES, require_choice
from ..parts.fifo import Fifo
from ..parts.gearbox import Gearbox
from ..parts.guard import PacketGuard
from ..parts.internals import expose
from ..parts.layouts import ELEMENT_WIDTHS, STATUS, beat, struct
from ..parts.logic import choose, count_ones, lookup, set_positions
from ..parts.segments import SegmentSequencer
from ..parts.stage import assign, carry, stage


class Split(wiring.Component):
    """Deal each packet on ``i`` out to one on each of ``o[k]``.

    Its command is that of the Concat that would undo it: ``abi.concat_command`` of the outputs'
    shapes. An output that the command leaves empty gets no packet. For (2, 3) and (2, 1)::

        abcd efgh   leaves as   abce fg..   on o[0], and as   dh..   on o[1]

    ``cmd``: in, one command for each packet.
    ``i``: in, the tensor.
    ``o[k]``: out, its pieces.
    ``status``: out, pulses if a packet was shorter or longer than its command said.

    Each beat leaves as soon as it is whole. An output that stalls stops the others, once its
    queue has filled.

    Latency: ``LATENCY`` clocks from the input beat that completes an output beat.
    Throughput: one input beat per clock for any shape, and three idle clocks between tensors.
    """

    cmd: stream.Interface
    i: stream.Interface
    o: Sequence[stream.Interface]
    status: data.View

    LATENCY = 7

    def __init__(self, *, outputs: int = 2, lanes: int = 4, element_bits: int = 16) -> None:
        require_choice("outputs", outputs, CONCAT_INPUTS)
        require_choice("lanes", lanes, LANES)
        require_choice("element_bits", element_bits, ELEMENT_WIDTHS)
        self.outputs, self.lanes, self.element_bits = outputs, lanes, element_bits
        beats = stream.Signature(beat(lanes, element_bits))
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(concat_layout(outputs)))),
                "i": In(beats),
                "o": Out(beats).array(outputs),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes, bits, command = self.lanes, self.element_bits, self.cmd.payload
        m.submodules.guard = guard = PacketGuard(lanes=lanes, element_bits=bits)
        m.submodules.sequencer = sequencer = SegmentSequencer(segments=self.outputs, lanes=lanes)
        queues = [Fifo(self.i.payload.shape()) for _ in self.o]
        wiring.connect(m, wiring.flipped(self.i), guard.i)
        idle = guard.follow(m, self.cmd, room=Cat(queue.i.room for queue in queues).all())
        m.d.comb += [
            self.status.eq(guard.status),
            *assign(sequencer, load=idle, segments=command.segments, step=guard.o.valid),
        ]

        masks = [
            Cat(source == k for source in sequencer.sources) & guard.o.payload.keep
            for k in range(self.outputs)
        ]
        masked = stage(m, "masked", guard.o.valid, data=guard.o.payload.data, masks=masks)
        for k, (queue, port) in enumerate(zip(queues, self.o)):
            m.submodules[f"queue{k}"] = queue
            m.submodules[f"gearbox{k}"] = gearbox = Gearbox(
                lanes_in=lanes, lanes_out=lanes, element_bits=bits, dense=False
            )
            piece = self._piece(m, k, masked, idle)
            m.d.comb += queue.i.valid.eq(piece.valid)
            m.d.comb += assign(queue.i.payload, **carry(piece, "data", "keep", "last"))
            wiring.connect(m, queue.o, gearbox.i)
            wiring.connect(m, gearbox.o, wiring.flipped(port))
        expose(self, queues=queues)
        return m

    def _piece(self, m: Module, k: int, masked: Any, idle: Value) -> Any:
        """Return the stage that holds output ``k``'s share of a beat, in its lowest lanes."""
        mask, left = masked.masks[k], Signal(COUNT_BITS, name=f"left{k}", reset_less=True)
        count = count_ones(mask)
        with m.If(idle):
            m.d.sync += left.eq(self.cmd.payload.input_elements[k])
        with m.Elif(masked.valid):
            m.d.sync += left.eq(left - count)
        sorted_ = stage(
            m,
            f"sorted{k}",
            masked.valid & mask.any(),
            data=masked.data,
            order=set_positions(mask),
            keep=lookup(lambda bits: (1 << bits.bit_count()) - 1, mask),
            last=left == count,
        )
        return stage(
            m,
            f"piece{k}",
            sorted_.valid,
            **carry(sorted_, "keep", "last"),
            data=[choose(lane, sorted_.data) for lane in sorted_.order],
        )
