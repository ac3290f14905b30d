"""The Crop unit."""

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

KEPT_SEGMENT = 1


class Crop(wiring.Component):
    """Pass on the part of each packet that ``abi.crop_command`` selects, densely packed.

    Seen in the flat stream, each cropped dimension is a window that repeats: drop, keep, drop.
    An element survives if it lies in every window, so no dimension needs a position counter.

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
            m.submodules[f"window{index}"] = sequencer = SegmentSequencer(segments=3, lanes=lanes)
            m.d.comb += assign(sequencer, load=idle, segments=window.segments, step=guard.o.valid)
            kept &= Cat(source == KEPT_SEGMENT for source in sequencer.sources)

        masked = stage(
            m, "masked", guard.o.valid, **carry(guard.o.payload, "data", "last"), kept=kept
        )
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
