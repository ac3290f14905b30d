"""The stream units, between the reader and the writer."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.descriptors import BODY_BITS, Kind, Operator
from ...abi.parameters import ENGINE_CROP_DIMENSIONS, EngineParameters
from ..parts.fifo import Fifo
from ..parts.layouts import feed
from ..parts.logic import choose
from ..parts.stage import assign
from ..units.concat import Concat
from ..units.crop import Crop
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from .lanes import Narrow, Widen
from .shapes import WORD, body, packed_layout, result_layout
from .table import TableReader


class Switchyard(wiring.Component):
    """Run each step in ``words`` through its unit, one step at a time.

    Every unit sees every channel, since only a unit that has a command takes data. The next
    command is assembled while the current one runs. ``moving`` shows that work is being done.

    Latency: the unit's and three clocks. Throughput: the unit's.
    """

    words: Any
    i: Any
    o: Any
    moving: Signal

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "words": In(feed(WORD)),
                "i": In(stream.Signature(packed_layout(engine))).array(engine.channels),
                "o": Out(feed(result_layout(engine))),
                "moving": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        engine = self._engine
        m.submodules.queue = queue = Fifo(WORD, depth=32)
        m.submodules.narrow = narrow = Narrow(engine)
        wiring.connect(m, wiring.flipped(self.words), queue.i)
        wiring.connect(m, narrow.o, wiring.flipped(self.o))
        channels = [Widen(engine) for _ in self.i]
        for k, (port, channel) in enumerate(zip(self.i, channels)):
            m.submodules[f"widen{k}"] = channel
            wiring.connect(m, wiring.flipped(port), channel.i)
        units, misframed, moving = self._add_units(m)

        # Assemble the next step.
        word = queue.o.payload
        upcoming = Signal(body(word, Kind.STEP).shape(), reset_less=True)
        width = max(len(cmd.payload.as_value()) for cmd, _, _ in units.values())
        command, assembled = Signal(max(width, BODY_BITS), reset_less=True), Signal()
        m.d.comb += queue.o.ready.eq(~assembled)
        with m.If(queue.o.valid & ~assembled):
            m.d.sync += [assembled.eq(word.last), command.eq(Cat(word.body, command))]
            with m.If(word.kind == Kind.STEP):
                m.d.sync += upcoming.eq(word.body)

        # Launch it.
        busy, copying, narrowing = Signal(), Signal(), Signal(reset_less=True)
        selected = Signal(range(len(units)), reset_less=True)
        with m.If(assembled & ~busy):
            m.d.sync += [busy.eq(1), narrowing.eq(upcoming.narrow)]
            with m.If(upcoming.operator == Operator.COPY):
                m.d.sync += [copying.eq(1), assembled.eq(0)]
            for index, (operator, (cmd, _, _)) in enumerate(units.items()):
                with m.If(upcoming.operator == operator):
                    m.d.sync += [cmd.valid.eq(1), selected.eq(index)]
        for cmd, _, _ in units.values():
            m.d.comb += cmd.payload.eq(command)
            with m.If(cmd.valid & cmd.ready):
                m.d.sync += [cmd.valid.eq(0), assembled.eq(0)]

        # Connect the channels to the units, and the result to the writer.
        room = narrow.i.room
        takers = [[copying & room], *([] for _ in channels[1:])]
        for _, inputs, output in units.values():
            m.d.comb += output.ready.eq(room)
            for channel, taker, port in zip(channels, takers, inputs):
                m.d.comb += assign(port, valid=channel.o.valid, payload=channel.o.payload)
                taker.append(port.ready)
        for channel, taker in zip(channels, takers):
            m.d.comb += channel.o.ready.eq(Cat(taker).any())

        outputs = [output for _, _, output in units.values()]
        result = Signal.like(channels[0].o.payload)
        m.d.comb += result.eq(
            choose(copying, [choose(selected, [o.payload for o in outputs]), channels[0].o.payload])
        )
        offered = Cat(copying & channels[0].o.valid, *(output.valid for output in outputs)).any()
        with m.If(offered & room & result.last):
            m.d.sync += [busy.eq(0), copying.eq(0)]

        taken = Cat(channel.o.valid & channel.o.ready for channel in channels)
        spoilt, faulty = Signal(), Signal()
        m.d.sync += [
            spoilt.eq(spoilt | (taken & Cat(channel.spoilt for channel in channels)).any()),
            faulty.eq(faulty | misframed),
            self.moving.eq(taken.any() | moving),
        ]
        m.d.comb += [
            *assign(narrow, narrow=narrowing),
            *assign(narrow.i, valid=offered & room),
            narrow.i.payload.data.eq(result.data),
            *assign(
                narrow.i.payload.note,
                last=result.last,
                spoilt=spoilt | copying & channels[0].spoilt,
                misframed=faulty,
            ),
        ]
        return m

    def _add_units(self, m: Module) -> tuple[dict[Operator, tuple[Any, list[Any], Any]], Any, Any]:
        """Return each unit's (command, inputs, output), any unit's fault, and unseen progress."""
        engine, lanes = self._engine, self._engine.lanes
        units: dict[Operator, tuple[Any, list[Any], Any]] = {}
        faults, moving = [], 0
        if "concat" in engine.operators:
            m.submodules.concat = concat = Concat(inputs=engine.inputs, lanes=lanes)
            units[Operator.CONCAT] = concat.cmd, concat.i, concat.o
            faults.append(concat.status)
        if "crop" in engine.operators:
            m.submodules.crop = crop = Crop(dimensions=ENGINE_CROP_DIMENSIONS, lanes=lanes)
            units[Operator.CROP] = crop.cmd, [crop.i], crop.o
            faults.append(crop.status)
        if "logical" in engine.operators:
            m.submodules.logical = logical = Logical(lanes=lanes)
            units[Operator.LOGICAL] = logical.cmd, [logical.x, logical.y], logical.o
            faults.append(logical.status)
        if "sequence_expand" in engine.operators:
            m.submodules.expand = expand = SequenceExpand(lanes=lanes, depth=engine.expand_depth)
            m.submodules.table = table = TableReader(lanes=lanes)
            wiring.connect(m, table.o, expand.cmd)
            units[Operator.SEQUENCE_EXPAND] = table.cmd, [expand.i, table.i], expand.o
            faults += [expand.status, table.misframed]
            moving = table.o.valid & table.o.ready
        return units, Cat(faults).any(), moving
