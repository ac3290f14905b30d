"""The engine with its own memory, behind a serial port."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...abi.parameters import UNITS, EngineParameters
from ...abi.registers import LIST_ALIGNMENT
from ...abi.serial import DEFAULT_BAUD, DEFAULT_MEMORY_BYTES
from ..cores.signature import CoreLike
from ..engine.with_cores import build_engine
from .bridge import Bridge
from .framing import FrameReceiver, FrameSender
from .ram import AxiRam
from .uart import UartReceiver, UartTransmitter, clocks_per_bit

__all__ = ["SerialTop"]

MAX_MEMORY_BYTES = 1 << 24


class SerialTop(wiring.Component):
    """An engine and ``memory_bytes`` of block RAM that a host drives through ``rx`` and ``tx``.

    The ``sync`` domain runs at ``clock_hz``; ``rx`` may be asynchronous. The line carries the
    frames of ``abi.serial``, 8N1 at ``baud``. The other arguments are those of ``build_engine``;
    the engine reads and writes one word a clock here.
    """

    rx: Signal
    tx: Signal

    def __init__(
        self,
        *,
        clock_hz: int,
        baud: int = DEFAULT_BAUD,
        memory_bytes: int = DEFAULT_MEMORY_BYTES,
        data_width: int = 64,
        address_width: int = 32,
        inputs: int = 4,
        operators: Collection[str] = UNITS,
        cores: Sequence[CoreLike] = (),
    ) -> None:
        self._divisor = clocks_per_bit(clock_hz, baud)
        sizes = range(LIST_ALIGNMENT, MAX_MEMORY_BYTES + 1, LIST_ALIGNMENT)
        if type(memory_bytes) is not int or memory_bytes not in sizes:
            raise ValueError(
                f"memory_bytes must be a multiple of {LIST_ALIGNMENT} up to "
                f"{MAX_MEMORY_BYTES:,}, not {memory_bytes!r}"
            )
        self.clock_hz, self.baud, self.memory_bytes = clock_hz, baud, memory_bytes
        self._cores = cores
        self.parameters = EngineParameters(
            data_width=data_width,
            address_width=address_width,
            inputs=inputs,
            operators=operators,
            cores=[core.parameters for core in cores],
        )
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.uart_receiver = uart_receiver = UartReceiver(divisor=self._divisor)
        m.submodules.frame_receiver = frame_receiver = FrameReceiver()
        m.submodules.bridge = bridge = Bridge(
            memory_bytes=self.memory_bytes, clock_hz=self.clock_hz
        )
        m.submodules.frame_sender = frame_sender = FrameSender()
        m.submodules.uart_transmitter = uart_transmitter = UartTransmitter(divisor=self._divisor)
        m.submodules.engine = engine = build_engine(
            **vars(self.parameters) | {"cores": self._cores}
        )
        m.submodules.ram = ram = AxiRam(
            memory_bytes=self.memory_bytes,
            address_width=self.parameters.address_width,
            data_width=self.parameters.data_width,
        )

        m.d.comb += [uart_receiver.rx.eq(self.rx), self.tx.eq(uart_transmitter.tx)]
        wiring.connect(m, uart_receiver.o, frame_receiver.i)
        wiring.connect(m, frame_receiver.o, bridge.i)
        wiring.connect(m, bridge.o, frame_sender.i)
        wiring.connect(m, frame_sender.o, uart_transmitter.i)
        wiring.connect(m, bridge.control, engine.control)
        wiring.connect(m, bridge.memory, ram.host)
        wiring.connect(m, engine.memory, ram.bus)
        return m
