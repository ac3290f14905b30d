"""The Crop unit: keep a box of a tensor."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.commands import crop_layout
from ...abi.parameters import CROP_DIMENSIONS, LANES, require_choice
from ..parts.guard import PacketGuard
from ..parts.internals import expose
from ..parts.layouts import ELEMENT_WIDTHS, STATUS, beat, struct
from ..parts.logic import count_ones, set_positions
from ..parts.packer import Packer
from ..parts.segments import SegmentSequencer
from ..parts.stage import assign, carry, stage

SEGMENTS = DROP_BEFORE, KEEP, DROP_AFTER = range(3)


class Crop(wiring.Component):
    """Pass on the part of each packet that ``abi.crop_command`` selects, densely packed.

    Seen in the flat stream, each cropped dimension is a window that repeats: drop, keep, drop.
    An element survives if it lies in every window, so no dimension needs a position counter.
    Row 1 and columns 1 to 2 of a tensor of 3 x 4:

        i         abcd efgh ijkl
        rows      .... kkkk ....
        columns   .kk. .kk. .kk.
        o         fg

    ``cmd``: in, one command for each packet.
    ``i``: in, the whole tensor.
    ``o``: out, the part that is kept.
    ``status``: out, pulses if a packet was shorter or longer than its command said.

    Latency: ``LATENCY`` clocks from the input beat that begins the following output beat.
    Throughput: one input beat per clock for any shape, and three idle clocks between tensors.
    """

    cmd: stream.Interface
    i: stream.Interface
    o: stream.Interface
    status: data.View

    LATENCY = 8

    def __init__(self, *, dimensions: int = 4, lanes: int = 4, element_bits: int = 16) -> None:
        require_choice("dimensions", dimensions, CROP_DIMENSIONS)
        require_choice("lanes", lanes, LANES)
        require_choice("element_bits", element_bits, ELEMENT_WIDTHS)
        self.dimensions, self.lanes, self.element_bits = dimensions, lanes, element_bits
        beats = stream.Signature(beat(lanes, element_bits))
        super().__init__(
            {
                "cmd": In(stream.Signature(struct(crop_layout(dimensions)))),
                "i": In(beats),
                "o": Out(beats),
                "status": Out(STATUS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes = self.lanes
        m.submodules.guard = guard = PacketGuard(lanes=lanes, element_bits=self.element_bits)
        m.submodules.packer = packer = Packer(lanes=lanes, element_bits=self.element_bits)
        wiring.connect(m, wiring.flipped(self.i), guard.i)
        wiring.connect(m, packer.o, wiring.flipped(self.o))

        idle = guard.follow(m, self.cmd, room=packer.i.room)
        m.d.comb += self.status.eq(guard.status)

        kept = guard.o.payload.keep
        for index, window in enumerate(self.cmd.payload.windows):
            sequencer = SegmentSequencer(segments=len(SEGMENTS), lanes=lanes)
            m.submodules[f"window{index}"] = sequencer
            m.d.comb += assign(sequencer, load=idle, segments=window.segments, step=guard.o.valid)
            kept &= Cat(source == KEEP for source in sequencer.sources)

        masked = stage(
            m, "masked", guard.o.valid, **carry(guard.o.payload, "data", "last"), kept=kept
        )
        # ``order`` lists the kept lanes, which the packer moves down and joins into whole beats.
        sorted_ = stage(
            m,
            "sorted",
            masked.valid,
            **carry(masked, "data", "last"),
            count=count_ones(masked.kept),
            order=set_positions(masked.kept),
        )
        m.d.comb += packer.i.valid.eq(sorted_.valid)
        m.d.comb += assign(packer.i.payload, **carry(sorted_, "data", "order", "count", "last"))
        expose(self, packer=packer)
        return m
