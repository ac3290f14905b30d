"""The control port and its registers."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from ...abi import registers
from ...abi.parameters import ABI_VERSION, EngineParameters
from ...abi.registers import CONTROL_ADDRESS_BITS, REGISTER_SPACING, REGISTERS, Register
from ..axi import axi_lite_signature
from ..cores.unit import REGISTER_PORT
from ..parts.layouts import struct
from ..parts.logic import choose
from ..parts.stage import assign, stage

REPORT = data.StructLayout(
    {
        register.name.lower(): struct(register.layout)
        for register in (
            registers.STATUS,
            registers.STEP,
            registers.CYCLES,
            registers.READ_BEATS,
            registers.WRITE_BEATS,
        )
    }
)
"""The registers that describe the current or the last run."""

ORDERS = data.StructLayout({"start": 1, "acknowledge": 1, "abort": 1})

BYTE_BITS = 2
"""The low bits of an address, which name a byte within a 32-bit register and are ignored."""


class ControlPort(wiring.Component):
    """Answer every AXI4-Lite request once, with OKAY. An address with no register reads as zero.

    ``bus``: the AXI4-Lite slave port.
    ``report``: in, the values of the registers that describe a run.
    ``orders``: out, a pulse for each write that asks to ``start``, ``acknowledge`` or ``abort``.
    ``list_bytes``: out, the length of the descriptor list, valid with ``orders.start``.
    ``list_address``, ``window_first``, ``window_last``: out, settings. A write to one is ignored
        during a run.
    ``cores``: the registers that give access to cores, if the engine has any.

    Latency: two clocks. Throughput: a read and a write per three clocks.
    """

    bus: Any
    report: data.View
    orders: data.View
    list_address: Signal
    list_bytes: Signal
    window_first: Signal
    window_last: Signal
    cores: Any

    def __init__(self, engine: EngineParameters) -> None:
        self._engine = engine
        super().__init__(
            {
                "bus": In(axi_lite_signature(address_width=CONTROL_ADDRESS_BITS)),
                "report": In(REPORT),
                "orders": Out(ORDERS),
                "list_address": Out(engine.address_width),
                "list_bytes": Out(registers.LIST_BITS),
                "window_first": Out(engine.address_width),
                "window_last": Out(engine.address_width),
                **({"cores": Out(REGISTER_PORT)} if engine.cores else {}),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        settings = {
            registers.LIST_LOW: self.list_address[:32],
            registers.LIST_HIGH: self.list_address[32:],
            registers.WINDOW_FIRST_LOW: self.window_first[:32],
            registers.WINDOW_FIRST_HIGH: self.window_first[32:],
            registers.WINDOW_LAST_LOW: self.window_last[:32],
            registers.WINDOW_LAST_HIGH: self.window_last[32:],
        }
        reported = {
            register: self.report[register.name.lower()]
            for register in REGISTERS
            if register.name.lower() in REPORT.members
        }
        self._serve_writes(m, settings)
        self._serve_reads(
            m,
            {
                registers.ID: registers.ENGINE_ID,
                registers.VERSION: ABI_VERSION,
                registers.CONFIG: registers.encode_config(self._engine),
                registers.CAPABILITIES: registers.encode_capabilities(self._engine),
                **settings,
                **self._core_registers(),
                **reported,
            },
        )
        return m

    def _core_registers(self) -> dict[Register, Any]:
        cores = self._engine.cores
        if not cores:
            return {}
        return {
            registers.CORES: len(cores),
            **{register: core.digest for register, core in zip(registers.CORE_DIGESTS, cores)},
            registers.CORE_STATUS: self.cores.status,
            registers.CORE_DATA: self.cores.data,
        }

    def _serve_writes(self, m: Module, settings: dict[Register, Any]) -> None:
        aw, w, b = self.bus.aw, self.bus.w, self.bus.b
        # Address and data are decoded while they wait on the bus, and taken a clock later.
        accept, offered = Signal(), aw.valid & w.valid & ~b.valid
        m.d.sync += [accept.eq(offered & ~accept), b.valid.eq(accept | (b.valid & ~b.ready))]
        m.d.comb += [aw.ready.eq(accept), w.ready.eq(accept)]

        def written(register: Register, when: Any = 1) -> Signal:
            """Return a pulse for the clock in which a write to ``register`` is accepted."""
            strobe = Signal(name=f"write_{register.name.lower()}")
            addressed = aw.payload.addr[BYTE_BITS:] == (register.offset >> BYTE_BITS)
            m.d.sync += strobe.eq(offered & ~accept & addressed & w.payload.strb.any() & when)
            return strobe

        for register, setting in settings.items():
            with m.If(written(register, ~self.report.status.busy)):
                m.d.sync += setting.eq(w.payload.data)

        control = data.View(
            struct(registers.CONTROL.layout), w.payload.data[: registers.CONTROL.layout.width]
        )
        m.d.comb += [
            self.orders.start.eq(written(registers.START)),
            self.orders.acknowledge.eq(written(registers.CONTROL, control.acknowledge)),
            self.orders.abort.eq(written(registers.CONTROL, control.abort)),
            self.list_bytes.eq(w.payload.data),
        ]
        if self._engine.cores:
            m.d.comb += assign(
                self.cores.writes,
                access=written(registers.CORE_ACCESS),
                data=written(registers.CORE_DATA),
                value=w.payload.data,
            )

    def _serve_reads(self, m: Module, values: dict[Register, Any]) -> None:
        ar, r = self.bus.ar, self.bus.r
        # Address bits `low` to `high` number the register. Its other bits are zero.
        low, index_bits = exact_log2(REGISTER_SPACING), ceil_log2(len(REGISTERS))
        high = low + index_bits
        address = ar.payload.addr
        request = stage(
            m,
            "request",
            ar.valid & ar.ready,
            advance=1,
            index=address[low:high],
            mapped=(address[BYTE_BITS:low] == 0) & (address[high:] == 0),
        )
        m.d.comb += ar.ready.eq(~request.valid & ~r.valid)
        m.d.sync += r.valid.eq(request.valid | (r.valid & ~r.ready))

        words = [values.get(register, 0) for register in REGISTERS]
        words += [0] * (2**index_bits - len(words))
        answer = Signal(32, reset_less=True)
        m.d.comb += r.payload.data.eq(answer)
        with m.If(request.valid):
            m.d.sync += answer.eq(choose(request.mapped, [0, choose(request.index, words)]))
