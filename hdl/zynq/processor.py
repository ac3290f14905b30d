"""The bare PS7 and PS8 blocks, with their pins gathered into ports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Instance, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...abi.zynq import ZYNQ7000, ZYNQMP
from .idle_pins import PS7_IDLE, PS8_IDLE
from .ports import AxiPort

CONTROL_PINS = "MAXIGP0"


@dataclass(frozen=True)
class ProcessorBlock:
    """What differs between the two blocks. Names are of cells and pins."""

    cell: str
    control: AxiPort
    memory: AxiPort
    memory_pins: str
    memory_clocks: tuple[str, ...]
    clock_pin: str
    clock_buffer: str
    interrupt_pin: str
    interrupts: int
    idle: Mapping[str, Const]


BLOCKS = {
    ZYNQ7000.name: ProcessorBlock(
        cell="PS7",
        control=AxiPort(address_width=32, data_width=32, id_width=12, axi3=True),
        memory=AxiPort(address_width=32, data_width=64, id_width=6, axi3=True),
        memory_pins="SAXIHP0",
        memory_clocks=("ACLK",),
        clock_pin="FCLKCLK",
        clock_buffer="BUFG",
        interrupt_pin="IRQF2P",
        interrupts=20,
        idle=PS7_IDLE,
    ),
    ZYNQMP.name: ProcessorBlock(
        cell="PS8",
        control=AxiPort(address_width=40, data_width=128, id_width=16, axi3=False),
        memory=AxiPort(address_width=49, data_width=128, id_width=6, axi3=False),
        memory_pins="SAXIGP2",  # This is HP0_FPD.
        memory_clocks=("RCLK", "WCLK"),
        clock_pin="PLCLK",
        clock_buffer="BUFG_PS",
        interrupt_pin="PLPSIRQ0",
        interrupts=8,
        idle=PS8_IDLE,
    ),
}


class Processor(wiring.Component):
    """The processing system, with the pins that the engine uses as ports and the rest tied off.

    ``control``: the first AXI master port.
    ``memory``: the AXI slave port HP0.
    ``interrupt``: in, the first interrupt from the fabric.
    ``clock``: out, the first fabric clock. Both AXI ports run on it.

    The attributes ``inputs`` and ``outputs`` map the block's pins to their values.
    """

    control: Any
    memory: Any
    interrupt: Signal
    clock: Signal

    def __init__(self, block: ProcessorBlock) -> None:
        self.block = block
        super().__init__(
            {
                "control": Out(block.control.signature),
                "memory": In(block.memory.signature),
                "interrupt": In(1),
                "clock": Out(1),
            }
        )
        clocked = [CONTROL_PINS + "ACLK", *(block.memory_pins + n for n in block.memory_clocks)]
        self.inputs: dict[str, Value] = {
            **block.idle,
            **dict.fromkeys(clocked, self.clock),
            block.interrupt_pin: Cat(self.interrupt, Const(0, block.interrupts - 1)),
        }
        self.outputs: dict[str, Value] = {block.clock_pin: Signal(4, name="fabric_clocks")}
        for prefix, port in ((CONTROL_PINS, "control"), (block.memory_pins, "memory")):
            for name, flow, value in self._pins(port):
                pins = self.inputs if flow == In else self.outputs
                pins[prefix + name.upper()] = value

    def _pins(self, port: str) -> Iterator[tuple[str, wiring.Flow, Value]]:
        """Yield the signals of an AXI ``port`` under AXI's names, such as arvalid and araddr."""
        for path, member, value in self.signature.flatten(self):
            if path[0] != port:
                continue
            _, channel, name = path
            if name == "payload":
                for field, _ in member.shape:
                    yield channel + field, member.flow, value[field]
            else:
                yield channel + name, member.flow, value

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.block = Instance(
            self.block.cell,
            # The top has no ports, so without this a tool may find the whole design unused.
            ("a", "DONT_TOUCH", "true"),
            ("a", "keep", 1),
            *(("i", name, value) for name, value in self.inputs.items()),
            *(("o", name, value) for name, value in self.outputs.items()),
        )
        m.submodules.clock_buffer = Instance(
            self.block.clock_buffer, i_I=self.outputs[self.block.clock_pin][0], o_O=self.clock
        )
        return m
