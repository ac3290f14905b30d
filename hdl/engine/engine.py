"""The engine's top level."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from amaranth import Module, Mux, ResetInserter, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...abi.cores import CoreParameters
from ...abi.parameters import UNITS, EngineParameters
from ...abi.registers import CONTROL_ADDRESS_BITS
from ..axi import axi_lite_signature, axi_signature
from ..cores.signature import core_signature
from ..cores.unit import StreamUnit
from ..parts.internals import expose
from ..parts.stage import assign, carry
from .control import ControlPort
from .decoder import Decoder
from .fetcher import Fetcher
from .read_port import ReadPort
from .reader import Reader
from .supervisor import Supervisor
from .switchyard import Switchyard
from .write_port import WritePort
from .writer import Writer

TRACE = data.StructLayout({"fetch": 1, "read_step": 1, "write_step": 1, "core": 1})


class Engine(wiring.Component):
    """Run lists of descriptors from ``memory`` through the stream units and back to ``memory``.

    No output depends combinationally on an input.

    ``control``: the AXI4-Lite slave port, with the registers.
    ``memory``: the AXI4 master port.
    ``interrupt``: out, high while STATUS.done is.
    ``core0`` and so on: a port that fits ``core_signature`` for each of ``cores``. The attribute
        ``cores`` lists them.

    ``trace`` is no port, but a signal for simulators. It marks descriptor beats, each step's last
    read and write beat, and the beats of cores.

    Latency: about 50 clocks more than a descriptor read, a data read and a write response.
    Throughput: one word read and one written per clock.
    """

    control: Any
    memory: Any
    interrupt: Signal

    def __init__(
        self,
        *,
        data_width: int = 64,
        address_width: int = 32,
        inputs: int = 4,
        operators: Collection[str] = UNITS,
        cores: Iterable[CoreParameters] = (),
    ) -> None:
        self.parameters = EngineParameters(
            data_width=data_width,
            address_width=address_width,
            inputs=inputs,
            operators=operators,
            cores=cores,
        )
        self.trace = Signal(TRACE)
        core_ports = {
            f"core{number}": In(core_signature(core))
            for number, core in enumerate(self.parameters.cores)
        }
        super().__init__(
            {
                "control": In(axi_lite_signature(address_width=CONTROL_ADDRESS_BITS)),
                "memory": Out(axi_signature(address_width=address_width, data_width=data_width)),
                "interrupt": Out(1),
                **core_ports,
            }
        )
        self.cores = [getattr(self, name) for name in core_ports]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        engine, memory = self.parameters, self.memory
        m.submodules.registers = registers = ControlPort(engine)
        m.submodules.supervisor = supervisor = Supervisor()
        wiring.connect(m, wiring.flipped(self.control), registers.bus)

        read_port = ReadPort(engine)
        fetcher = Fetcher(engine)
        decoder = Decoder(engine)
        reader = Reader(engine)
        units = Switchyard(engine)
        writer = Writer(engine)
        write_port = WritePort(engine)
        datapath = {
            "read_port": read_port,
            "fetcher": fetcher,
            "decoder": decoder,
            "reader": reader,
            "units": units,
            "writer": writer,
            "write_port": write_port,
        }
        for name, component in datapath.items():
            m.submodules[name] = ResetInserter(supervisor.clear)(component)

        for source, sink in [
            (fetcher.request, read_port.urgent),
            (fetcher.o, decoder.i),
            (decoder.reader, reader.words),
            (decoder.units, units.words),
            (decoder.writer, writer.words),
            (reader.request, read_port.i),
            *zip(reader.o, units.i),
            (units.o, writer.i),
            (writer.requests, write_port.requests),
            (writer.beats, write_port.beats),
            (read_port.ar, wiring.flipped(memory.ar)),
            (read_port.r, wiring.flipped(memory.r)),
            (write_port.aw, wiring.flipped(memory.aw)),
            (write_port.w, wiring.flipped(memory.w)),
            (write_port.b, wiring.flipped(memory.b)),
        ]:
            wiring.connect(m, source, sink)

        # Each word from memory goes to the fetcher or to the reader, as its tag says.
        beat = read_port.o.payload
        arrived = read_port.o.valid & read_port.o.ready
        m.d.comb += [
            read_port.o.ready.eq(reader.beat.ready),
            *assign(fetcher.beat, valid=arrived & beat.tag.fetch, payload=beat),
            *assign(reader.beat, valid=read_port.o.valid & ~beat.tag.fetch, payload=beat),
            *assign(
                self.trace,
                fetch=fetcher.beat.valid,
                read_step=arrived & beat.last & beat.tag.ends_step,
                write_step=write_port.ends_step,
            ),
        ]

        m.d.comb += [
            *assign(supervisor, **carry(registers, "orders", "list_bytes")),
            *assign(
                supervisor.events,
                read=arrived,
                wrote=memory.w.valid & memory.w.ready,
                retired=write_port.retired,
                moved=units.moving,
                finished=decoder.finished,
            ),
            supervisor.fault.eq(Mux(write_port.fault.any(), write_port.fault, decoder.fault)),
            supervisor.quiet.eq(read_port.quiet & write_port.quiet),
            registers.report.eq(supervisor.report),
            self.interrupt.eq(supervisor.report.status.done),
            *assign(fetcher, start=supervisor.launch, length=supervisor.length),
            fetcher.address.eq(registers.list_address),
            decoder.retired.eq(write_port.retired),
            *assign(writer, **carry(registers, "window_first", "window_last")),
            read_port.stop.eq(supervisor.stop),
            write_port.stop.eq(supervisor.stop),
        ]
        if engine.cores:
            self._add_stream_unit(m, registers, supervisor, units, write_port)
        expose(self, registers=registers, supervisor=supervisor, **datapath)
        return m

    def _add_stream_unit(
        self,
        m: Module,
        registers: ControlPort,
        supervisor: Supervisor,
        units: Switchyard,
        write_port: WritePort,
    ) -> None:
        """Add the unit of the cores. It is not reset with the datapath: cores outlive a run."""
        m.submodules.stream = stream = StreamUnit(self.parameters)
        wiring.connect(m, units.cores, stream.steps)
        wiring.connect(m, registers.cores, stream.registers)
        for inner, outer in zip(stream.cores, self.cores):
            wiring.connect(m, inner, wiring.flipped(outer))
        m.d.comb += assign(stream, clear=supervisor.clear, retired=write_port.retired)
        m.d.comb += supervisor.stall_cause.eq(stream.stall_cause)
        m.d.comb += self.trace.core.eq(stream.moved)
        expose(self, stream=stream)
