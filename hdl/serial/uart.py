"""A UART: eight data bits, no parity, one stop bit."""

from __future__ import annotations

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

__all__ = ["UartReceiver", "UartTransmitter", "clocks_per_bit"]

FRAME_BITS = 10
"""A start bit, eight data bits and a stop bit."""

MIN_CLOCKS_PER_BIT = 4
BAUD_TOLERANCE = 0.02
"""Half of what a receiver can absorb over ten bits; the other end gets the other half."""


def clocks_per_bit(clock_hz: int, baud: int) -> int:
    """Return the divisor that makes ``baud`` from ``clock_hz``, or raise ``ValueError``."""
    for name, value in {"clock_hz": clock_hz, "baud": baud}.items():
        if type(value) is not int or not 0 < value < 1 << 32:
            raise ValueError(f"{name} must be a positive 32-bit integer, not {value!r}")
    divisor = max(round(clock_hz / baud), MIN_CLOCKS_PER_BIT)
    if abs(clock_hz / divisor - baud) > BAUD_TOLERANCE * baud:
        raise ValueError(
            f"a clock of {clock_hz:,} Hz cannot make {baud:,} baud within {BAUD_TOLERANCE:.0%}; "
            f"the nearest rate is {round(clock_hz / divisor):,}"
        )
    return divisor


class UartReceiver(wiring.Component):
    """Turn the asynchronous line ``rx`` into bytes, at ``divisor`` clocks a bit.

    A byte appears for one clock, in the middle of its stop bit. A glitch shorter than half a
    bit, a byte without a stop bit and a break yield nothing.
    """

    rx: Signal
    o: stream.Interface

    def __init__(self, *, divisor: int) -> None:
        self.divisor = divisor
        super().__init__({"rx": In(1, init=1), "o": Out(stream.Signature(8, always_ready=True))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        line = Signal(init=1)
        m.submodules.synchronizer = FFSynchronizer(self.rx, line, init=1)

        timer = Signal(range(self.divisor))
        bits = Signal(range(8))
        middle = timer == 0
        m.d.sync += [timer.eq(timer - 1), self.o.valid.eq(0)]
        with m.If(middle):
            m.d.sync += timer.eq(self.divisor - 1)

        with m.FSM():
            with m.State("Break"), m.If(line):
                m.next = "Idle"
            with m.State("Idle"):
                m.d.sync += timer.eq(self.divisor // 2 - 1)
                with m.If(~line):
                    m.next = "Start"
            with m.State("Start"), m.If(middle):
                with m.If(line):
                    m.next = "Idle"
                with m.Else():
                    m.next = "Data"
            with m.State("Data"), m.If(middle):
                m.d.sync += [self.o.payload.eq(Cat(self.o.payload[1:], line)), bits.eq(bits + 1)]
                with m.If(bits == 7):
                    m.next = "Stop"
            with m.State("Stop"), m.If(middle):
                m.d.sync += self.o.valid.eq(line)
                with m.If(line):
                    m.next = "Idle"
                with m.Else():
                    m.next = "Break"
        return m


class UartTransmitter(wiring.Component):
    """Send bytes on ``tx``, at ``divisor`` clocks a bit.

    Latency: one clock to the start bit. Throughput: a byte every ``10 * divisor + 1`` clocks.
    """

    i: stream.Interface
    tx: Signal

    def __init__(self, *, divisor: int) -> None:
        self.divisor = divisor
        super().__init__({"i": In(stream.Signature(8)), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timer = Signal(range(self.divisor))
        bits_left = Signal(range(FRAME_BITS + 1))
        waiting = Signal(8, reset_less=True)

        m.d.comb += self.i.ready.eq(bits_left == 0)
        with m.If(self.i.ready):
            m.d.sync += [timer.eq(self.divisor - 1), waiting.eq(self.i.payload)]
            with m.If(self.i.valid):
                m.d.sync += [self.tx.eq(0), bits_left.eq(FRAME_BITS)]
        with m.Elif(timer == 0):
            m.d.sync += [
                timer.eq(self.divisor - 1),
                Cat(self.tx, waiting).eq(Cat(waiting, 1)),
                bits_left.eq(bits_left - 1),
            ]
        with m.Else():
            m.d.sync += timer.eq(timer - 1)
        return m
