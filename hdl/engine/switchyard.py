"""The stream units, between the reader and the writer."""

from __future__ import annotations

from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...abi.descriptors import BODY_BITS, Kind, Operator
from ...abi.parameters import ENGINE_CROP_DIMENSIONS, EngineParameters
from ..cores.unit import step_signature
from ..parts.fifo import Fifo
from ..parts.layouts import Feed, feed
from ..parts.logic import choose
from ..parts.stage import assign, carry
from ..units.concat import Concat
from ..units.converter import Converter
from ..units.crop import Crop
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from ..units.shuffle import Shuffle
from .lanes import Narrow, Widen
from .shapes import RESULT_NOTE, WORD, body, packed_layout, result_layout
from .table import TableReader


class Switchyard(wiring.Component):
    """Run each step through its unit and then through the converter, one step at a time.

    Every unit sees every channel, since only a unit that has a command takes data. A copy has no
    unit: it takes channel 0 as it is. The next command is assembled while the current one runs.

    ``words``: in, a feed of STEP and COMMAND words.
    ``i``: in, a stream of packets for each channel.
    ``o``: out, a feed of each step's result.
    ``moving``: out, work is being done. The watchdog waits while it is high.
    ``cores``: the way to ``StreamUnit``, which lies outside, if the engine has cores.

    Latency: the unit's and three clocks. Throughput: the unit's.
    """

    words: Feed
    i: list[stream.Interface]
    o: Feed
    moving: Signal
    cores: Any

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "words": In(feed(WORD)),
                "i": In(stream.Signature(packed_layout(engine))).array(engine.channels),
                "o": Out(feed(result_layout(engine))),
                "moving": Out(1),
                **({"cores": Out(step_signature(engine))} if engine.cores else {}),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.queue = queue = Fifo(WORD, depth=32)
        m.submodules.narrow = narrow = Narrow(self._engine)
        wiring.connect(m, wiring.flipped(self.words), queue.i)
        channels = [Widen(self._engine) for _ in self.i]
        for k, (port, channel) in enumerate(zip(self.i, channels)):
            m.submodules[f"widen{k}"] = channel
            wiring.connect(m, wiring.flipped(port), channel.i)
        units = [
            build(m, self._engine, channels[0])
            for name, build in _BUILDERS.items()
            if name in self._engine.operators
        ]
        if self._engine.cores:
            units.append(_stream(m, self.cores, channels[0]))

        room, result = narrow.i.room, Signal.like(channels[0].o.payload)
        settled = Signal(init=1)
        finishing = narrow.i.valid & result.last
        step = _launch(m, queue.o, units, settled, finishing)
        if self._engine.cores:
            m.d.sync += self.cores.finished.eq(finishing)
        if "convert" in self._engine.operators:
            converter = self._add_converter(m, step)
            m.d.comb += settled.eq(converter.settled)
            wiring.connect(m, narrow.o, converter.i)
            wiring.connect(m, converter.o, wiring.flipped(self.o))
        else:
            wiring.connect(m, narrow.o, wiring.flipped(self.o))
        _connect_units(m, channels, units, copying=step.copying, room=room)

        taken = Cat(channel.o.valid & channel.o.ready for channel in channels)
        took_spoilt = (taken & Cat(channel.spoilt for channel in channels)).any()
        spoilt, misframed = Signal(), Signal()
        m.d.sync += [
            spoilt.eq(spoilt | took_spoilt),
            misframed.eq(misframed | Cat(unit.faults for unit in units).any()),
            self.moving.eq(Cat(taken, *(unit.moving for unit in units)).any()),
        ]

        processed = choose(step.unit, [unit.o.payload for unit in units] or [0])
        offered = Cat(step.copying & channels[0].o.valid, *(unit.o.valid for unit in units)).any()
        m.d.comb += [
            result.eq(Mux(step.copying, channels[0].o.payload, processed)),
            narrow.narrow.eq(step.narrow),
            narrow.i.valid.eq(offered & room),
            narrow.i.payload.data.eq(result.data),
            *assign(
                narrow.i.payload.note,
                last=result.last,
                # A copied word leaves in the clock in which it is taken, before `spoilt` is set.
                spoilt=spoilt | (step.copying & channels[0].spoilt),
                misframed=misframed,
            ),
        ]
        return m

    def _add_converter(self, m: Module, step: Any) -> Converter:
        """Add the converter, in the mode that the running ``step`` asks for."""
        m.submodules.converter = converter = Converter(lanes=self._engine.lanes, note=RESULT_NOTE)
        fixed_point = step.fixed_point if "fixed_point" in self._engine.operators else 0
        m.d.comb += assign(converter, mode=Cat(step.conversion, fixed_point), tail=step.tail)
        return converter


class _Unit(NamedTuple):
    """A unit's ports, under the same names for every unit.

    ``inputs[k]`` takes channel k. Any bit of ``faults`` marks the result as misframed. ``moving``
    is progress that takes nothing from a channel.
    """

    operator: Operator
    cmd: Any
    inputs: list[Any]
    o: Any
    faults: Any
    moving: Any = False


def _connect_units(
    m: Module, channels: list[Widen], units: list[_Unit], *, copying: Value, room: Value
) -> None:
    """Offer each channel's beat to every unit. It is taken when any of them is ready."""
    readies: list[list[Value]] = [[] for _ in channels]
    readies[0].append(copying & room)
    for unit in units:
        m.d.comb += unit.o.ready.eq(room)
        for channel, ready, port in zip(channels, readies, unit.inputs):
            m.d.comb += assign(port, valid=channel.o.valid, payload=channel.o.payload)
            ready.append(port.ready)
    for channel, ready in zip(channels, readies):
        m.d.comb += channel.o.ready.eq(Cat(ready).any())


def _launch(m: Module, words: Any, units: list[_Unit], settled: Value, finishing: Value) -> Any:
    """Assemble each step from ``words`` and command its unit; return the step that is running.

    A step waits until the last one has finished and its conversion has ``settled``.
    """
    word = words.payload
    upcoming = Signal(body(word, Kind.STEP).shape(), reset_less=True)
    width = max((unit.cmd.payload.shape().size for unit in units), default=0)
    command, assembled = Signal(max(width, BODY_BITS), reset_less=True), Signal()
    m.d.comb += words.ready.eq(~assembled)
    with m.If(words.valid & ~assembled):
        # A command comes highest part first, so each word is shifted in at the bottom.
        m.d.sync += [assembled.eq(word.last), command.eq(Cat(word.body, command))]
        with m.If(word.kind == Kind.STEP):
            m.d.sync += upcoming.eq(word.body)

    names = "narrow", "conversion", "tail", "fixed_point"
    options = {name: upcoming[name].shape() for name in names}
    step = Signal(
        data.StructLayout({"busy": 1, "copying": 1, "unit": range(len(units)), **options})
    )
    with m.If(assembled & ~step.busy & settled):
        m.d.sync += assign(step, busy=1, **carry(upcoming, *options))
        with m.If(upcoming.operator == Operator.COPY):
            m.d.sync += [step.copying.eq(1), assembled.eq(0)]
        for index, unit in enumerate(units):
            with m.If(upcoming.operator == unit.operator):
                m.d.sync += [unit.cmd.valid.eq(1), step.unit.eq(index)]
    for unit in units:
        m.d.comb += unit.cmd.payload.eq(command)
        with m.If(unit.cmd.valid & unit.cmd.ready):
            m.d.sync += [unit.cmd.valid.eq(0), assembled.eq(0)]
    with m.If(finishing):
        m.d.sync += assign(step, busy=0, copying=0)
    return step


# The builders. Each adds its unit to `m`; `first` is channel 0.


def _concat(m: Module, engine: EngineParameters, first: Widen) -> _Unit:
    m.submodules.concat = unit = Concat(inputs=engine.inputs, lanes=engine.lanes)
    return _Unit(Operator.CONCAT, unit.cmd, unit.i, unit.o, unit.status)


def _crop(m: Module, engine: EngineParameters, first: Widen) -> _Unit:
    m.submodules.crop = unit = Crop(dimensions=ENGINE_CROP_DIMENSIONS, lanes=engine.lanes)
    return _Unit(Operator.CROP, unit.cmd, [unit.i], unit.o, unit.status)


def _logical(m: Module, engine: EngineParameters, first: Widen) -> _Unit:
    m.submodules.logical = unit = Logical(lanes=engine.lanes, compare="compare" in engine.operators)
    return _Unit(Operator.LOGICAL, unit.cmd, [unit.x, unit.y], unit.o, unit.status)


def _sequence_expand(m: Module, engine: EngineParameters, first: Widen) -> _Unit:
    m.submodules.expand = unit = SequenceExpand(lanes=engine.lanes, depth=engine.expand_depth)
    m.submodules.table = table = TableReader(lanes=engine.lanes)
    wiring.connect(m, table.o, unit.cmd)
    faults, moving = Cat(unit.status, table.misframed), table.o.valid & table.o.ready
    return _Unit(Operator.SEQUENCE_EXPAND, table.cmd, [unit.i, table.i], unit.o, faults, moving)


def _shuffle(m: Module, engine: EngineParameters, first: Widen) -> _Unit:
    m.submodules.shuffle = unit = Shuffle(lanes=engine.word_bytes, element_bits=8)
    i, o = _in_bytes(m, "shuffle", unit, first)
    return _Unit(Operator.SHUFFLE, unit.cmd, [i], o, unit.status)


def _stream(m: Module, unit: Any, first: Widen) -> _Unit:
    i, o = _in_bytes(m, "stream", unit, first)
    return _Unit(Operator.STREAM, unit.cmd, [i], o, faults=False, moving=unit.moving)


def _in_bytes(m: Module, name: str, unit: Any, first: Widen) -> tuple[Any, Any]:
    """Return ``i`` and ``o`` in 16-bit lanes for a unit that has a lane for each byte.

    The result's ``keep`` is dropped, since the write pattern says how many bytes count.
    """
    i = first.o.signature.create(path=(name, "i"))
    o = first.o.signature.create(path=(name, "o"))
    m.d.comb += [
        *assign(unit.i.payload, last=i.payload.last, keep=first.bytes),
        unit.i.payload.data.eq(i.payload.data.as_value()),
        *assign(o.payload, last=unit.o.payload.last, data=unit.o.payload.data.as_value()),
        unit.i.valid.eq(i.valid),
        i.ready.eq(unit.i.ready),
        o.valid.eq(unit.o.valid),
        unit.o.ready.eq(o.ready),
    ]
    return i, o


_BUILDERS = {
    "concat": _concat,
    "crop": _crop,
    "logical": _logical,
    "sequence_expand": _sequence_expand,
    "shuffle": _shuffle,
}
