"""Decide when Shuffle makes each output beat: by tiles, or by the bytes that it looks up."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ....abi.parameters import COUNT_BITS
from ....abi.shuffle import LOOKUP_SIZES, SPARE_BEATS, TILE_BITS
from ...parts.counters import Countdown
from ...parts.layouts import Feed, feed
from ...parts.logic import choose, final_keep, lookup
from ...parts.stage import assign, stage
from .geometry import COMMAND, Geometry


class TileSchedule(wiring.Component):
    """From ``start``, order the beats of each output tile once its input tile is ``stored``.

    With four lanes, tiles of 6 in and 5 out: when 8 elements are stored the first tile is ordered
    as ``1111`` and ``1000``, and when 12 are, the second.

    ``command``, ``start``: in, the command, and a pulse when it is new.
    ``stored``: in, the number of elements that the ring has taken.
    ``ended``: in, the packet has no more.
    ``o``: out, an order for each output beat.
    ``misfit``: out, pulses for a tile that the ring cannot hold or that the packet has not filled,
    and if the packet goes on past the last tile. Such tiles are ordered all the same.
    ``finished``: out, the last tile has begun.

    Latency: four clocks from ``stored``. Throughput: a beat per clock, and a tile per three.
    """

    command: data.View
    start: Signal
    stored: Signal
    ended: Signal
    o: Feed
    misfit: Signal
    finished: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        super().__init__(
            {
                "command": In(COMMAND),
                "start": In(1),
                "stored": In(geometry.pointer_bits),
                "ended": In(1),
                "o": Out(feed(geometry.order)),
                "misfit": Out(1),
                "finished": Out(1, init=1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, command, lanes = self._geometry, self.command, self._geometry.lanes
        m.submodules.tiles = tiles = Countdown(COUNT_BITS)
        m.submodules.beats = beats = Countdown(TILE_BITS - geometry.lane_bits)

        # `edge` is where the next tile ends. What is known of it lags by a clock.
        edge = Signal(geometry.pointer_bits, reset_less=True)
        too_large = command.tile_in > (geometry.depth - SPARE_BEATS) * lanes
        short_of_edge = (self.stored - edge)[len(edge) - 1]  # the sign of the difference
        seen = stage(
            m,
            "seen",
            1,
            advance=1,
            enough=~short_of_edge,
            ended=self.ended,
            too_large=too_large,
        )
        offered, final, lagging, found = Signal(), Signal(), Signal(2), Signal()
        awaiting = ~self.finished & ~offered & ~lagging.any()
        m.d.comb += found.eq(awaiting & (seen.enough | seen.ended | seen.too_large))
        m.d.comb += assign(tiles, load=self.start, whole=command.tiles, step=found)
        m.d.sync += lagging.eq(Cat(self.start | found, lagging[0]))
        with m.If(self.start):
            m.d.sync += [self.finished.eq(0), edge.eq(0)]
        with m.Elif(lagging[0]):
            m.d.sync += edge.eq(edge + command.tile_in)
        m.d.sync += self.misfit.eq(
            found & (~seen.enough | seen.too_large | (tiles.last & ~seen.ended))
        )

        running, ending, go, free = Signal(), Signal(), Signal(), Signal()
        m.d.comb += [
            go.eq(running & self.o.room),
            free.eq(~running | (self.o.room & beats.last)),
            *beats.cover(command.tile_out, lanes),
            *assign(beats, load=free, step=go),
        ]
        with m.If(free):
            m.d.sync += [running.eq(offered), ending.eq(final), offered.eq(0)]
        with m.If(found):
            m.d.sync += [offered.eq(1), final.eq(tiles.last), self.finished.eq(tiles.last)]

        keep = final_keep(command.tile_out, lanes) | (~beats.last).replicate(lanes)
        out = stage(m, "out", go, keep=keep, ends_tile=beats.last, last=beats.last & ending)
        m.d.comb += self.o.valid.eq(out.valid)
        m.d.comb += assign(self.o.payload, keep=out.keep, ends_tile=out.ends_tile, last=out.last)
        return m


class LookupSchedule(wiring.Component):
    """Order 1, 2 or 4 beats for each beat of ``i``, giving each byte a lane per byte of its entry.

    For entries of 2 bytes, ``abcd`` is ordered as ``aabb`` and ``ccdd``.

    ``mode``: in, the command's ``lookup``. While it is 0, the indices are too.
    ``i``: in, the bytes to look up.
    ``o``: out, an order for each output beat.

    Latency: one clock. Throughput: one order per clock.
    """

    mode: Signal
    i: stream.Interface
    o: Feed

    def __init__(self, geometry: Geometry) -> None:
        self._lanes = geometry.lanes
        super().__init__(
            {
                "mode": In(2),
                "i": In(stream.Signature(geometry.beat)),
                "o": Out(feed(geometry.order)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat, lanes = self.i.payload, self._lanes
        part, go = Signal(2), Signal()
        beats_by_mode = (0, *LOOKUP_SIZES)
        final = lookup(lambda at, mode: at + 1 >= beats_by_mode[mode], part, self.mode)
        m.d.comb += [go.eq(self.i.valid & self.o.room), self.i.ready.eq(self.o.room & final)]
        with m.If(go):
            m.d.sync += part.eq((part + 1) & ~final.replicate(2))

        def spread(items: list[Value]) -> list[Value]:
            def source(lane: int, size: int) -> Value:
                return choose(part[: exact_log2(size)], items[lane // size :: lanes // size])

            return [
                choose(self.mode, [0, *(source(lane, size) for size in LOOKUP_SIZES)])
                for lane in range(lanes)
            ]

        out = stage(
            m,
            "out",
            go,
            advance=1,
            indices=spread(list(beat.data)),
            keep=Cat(spread(list(beat.keep))),
            last=go & beat.last & final,
        )
        m.d.comb += self.o.valid.eq(out.valid)
        m.d.comb += assign(self.o.payload, indices=out.indices, keep=out.keep, last=out.last)
        return m
