"""A puppet in the engine's place, whose memory port plays a script."""

from pathlib import Path

import pytest
from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from streampe.hdl.axi import axi_lite_signature, axi_signature
from streampe.hdl.engine.engine import TRACE
from streampe.sim.device import harness
from streampe.sim.device.compiled import CompiledMachine
from streampe.sim.device.interpreted import InterpretedMachine
from streampe.sim.device.memory import MemoryModel, MemoryTiming
from streampe.sim.device.region import blank_region
from streampe.sim.device.simulator import SimulatorBackend
from streampe.sim.fast.compiler import Blueprint, missing_tool
from streampe.sim.progress import ProgressReporter

needs_compiler = pytest.mark.skipif(missing_tool() is not None, reason=str(missing_tool()))
SIMULATORS = ["amaranth", pytest.param("cxxrtl", marks=needs_compiler)]

BASE, SIZE = 0x10000, 0x4000
SCRIPT_LINES, LOG_LINES = 64, 1024
APPEND, PLAY, SELECT, EAGER = 0x100, 0x200, 0x300, 0x400

_REQUEST = data.StructLayout({"addr": 32, "len": 8, "size": 3, "burst": 2, "cache": 4, "prot": 3})
_WRITE = data.StructLayout({"data": 64, "strb": 8, "last": 1})
LINE = data.StructLayout(
    {"ar": _REQUEST, "aw": _REQUEST, "w": _WRITE, "idle": 8}
    | dict.fromkeys(["arvalid", "awvalid", "wvalid", "rwait", "bwait", "rude"], 1)
)
"""Held until its beats are taken (one cycle only, if ``rude``), then ``idle`` cycles more."""
SEEN = data.StructLayout(
    dict.fromkeys(["ar", "aw", "w", "r", "b", "arready", "awready", "wready", "rlast"], 1)
    | {"rvalid": 1, "bvalid": 1, "rresp": 2, "bresp": 2, "rdata": 64}
)
"""One cycle of the memory's pins; the first five fields are handshakes."""


class Puppet(wiring.Component):
    control: In(axi_lite_signature(address_width=12))
    memory: Out(axi_signature(address_width=32, data_width=64))
    interrupt: Out(1)

    def __init__(self):
        super().__init__()
        self.trace = Signal(TRACE)

    def elaborate(self, platform):
        m = Module()
        control, bus = self.control, self.memory
        m.submodules.script = script = Memory(shape=LINE.size, depth=SCRIPT_LINES, init=[])
        m.submodules.log = log = Memory(shape=SEEN.size, depth=LOG_LINES, init=[])
        append, fetch = script.write_port(), script.read_port(domain="comb")
        note, recall = log.write_port(), log.read_port(domain="comb")
        draft, playing, eager = Signal(256), Signal(), Signal(reset_less=True)

        m.d.comb += [
            Cat(control.ar.ready, control.aw.ready, control.w.ready).eq(-1),
            append.data.eq(draft),
            append.en.eq(control.w.valid & (control.aw.p.addr == APPEND)),
        ]
        m.d.sync += [
            control.b.valid.eq(control.w.valid),
            control.r.valid.eq(control.ar.valid),
            control.r.p.data.eq(recall.data.word_select(control.ar.p.addr[:2], 32)),
            append.addr.eq(append.addr + append.en),
        ]
        with m.If(control.w.valid), m.Switch(control.aw.p.addr):
            with m.Case(0):
                m.d.sync += draft.eq(Cat(control.w.p.data, draft))
            with m.Case(PLAY):
                m.d.sync += playing.eq(1)
            with m.Case(SELECT):
                m.d.sync += recall.addr.eq(control.w.p.data)
            with m.Case(EAGER):
                m.d.sync += eager.eq(control.w.p.data)

        line, seen, taken, idled = Signal(LINE), Signal(SEEN), Signal(3), Signal(8)
        m.d.comb += line.eq(Mux(playing & (fetch.addr != append.addr), fetch.data, 0))
        for k, name in enumerate(["ar", "aw", "w"]):
            channel = getattr(bus, name)
            m.d.comb += [
                channel.valid.eq(line[f"{name}valid"] & ~taken[k] | eager),
                channel.payload.eq(line[name].as_value()),
                seen[f"{name}ready"].eq(channel.ready),
            ]
        for name in "ar", "aw", "w", "r", "b":
            m.d.comb += seen[name].eq(getattr(bus, name).valid & getattr(bus, name).ready)
        m.d.comb += [
            bus.r.ready.eq(~line.rwait),
            bus.b.ready.eq(~line.bwait),
            Cat(seen.rvalid, seen.rdata, seen.rresp, seen.rlast).eq(Cat(bus.r.valid, bus.r.p)),
            Cat(seen.bvalid, seen.bresp).eq(Cat(bus.b.valid, bus.b.p)),
            note.data.eq(seen),
            note.en.eq(playing & (note.addr != LOG_LINES - 1)),
        ]
        moved = taken | Cat(seen.ar, seen.aw, seen.w)
        m.d.sync += [note.addr.eq(note.addr + note.en), taken.eq(moved)]
        finished = line.rude | (moved == Cat(line.arvalid, line.awvalid, line.wvalid))
        with m.If(playing & (fetch.addr != append.addr) & finished):
            m.d.sync += idled.eq(idled + 1)
            with m.If(idled == line.idle):
                m.d.sync += [idled.eq(0), taken.eq(0), fetch.addr.eq(fetch.addr + 1)]
        return m


def puppet_harness():
    return harness.Harness(Puppet())


def open_puppet(simulator, vcd=None, board=None, **timing):
    design = Blueprint(
        "support.hdl.puppet:puppet_harness", [Path(__file__), Path(harness.__file__)]
    )
    region, progress = blank_region(SIZE, BASE, 32), ProgressReporter(False)
    if simulator == "cxxrtl":
        machine = CompiledMachine(design, region.array, BASE, 8, vcd, progress)
    else:
        machine = InterpretedMachine(design.create(), MemoryModel(region.array, BASE, 8), vcd)
    return SimulatorBackend(machine, region, MemoryTiming(**timing), progress, board)


def start(backend, script):
    for line in script:
        bits = LINE.const(line).as_bits()
        for word in reversed(range(-(-LINE.size // 32))):
            backend.write_register(0, bits >> 32 * word & 0xFFFFFFFF)
        backend.write_register(APPEND, 0)
    backend.write_register(PLAY, 0)


def history(backend, cycles):
    """Return what the puppet saw in each of the first ``cycles`` of its script."""
    seen = []
    for cycle in range(cycles):
        backend.write_register(SELECT, cycle)
        seen.append(SEEN.from_bits(sum(backend.read_register(n) << 32 * n for n in range(3))))
    return seen


def play(backend, script, cycles=80):
    start(backend, script)
    backend.run(cycles)
    return history(backend, cycles)
