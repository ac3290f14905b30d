"""The lean runtime computes what Amaranth's simulator does, for every operator and width."""

import ctypes
import operator
import random
from pathlib import Path

import pytest
from amaranth.hdl import C, Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from streampe.driver import open_device
from streampe.sim.fast.compiler import Blueprint, load_model
from streampe.sim.fast.emitter import to_cpp
from streampe.sim.fast.netlist import CellNetlist, UnsupportedDesign
from streampe.sim.fast.schedule import MAX_DEPTH
from streampe.sim.progress import ProgressReporter
from support.hdl.puppet import needs_compiler

WIDTHS = [(1, 1), (7, 3), (32, 32), (33, 20), (64, 64), (65, 128), (256, 130)]
BINARY = "and_ or_ xor add sub eq ne lt gt le ge"
SLOT = 64
LOOP = """
#include <cstring>
#include "clock.h"
#include "design.h"

cxxrtl_design::p_top top;

EXPORT void cycle(const char *a, const char *b, char *y) {
  std::memcpy(&top.p_a.data, a, 32);
  std::memcpy(&top.p_b.data, b, 32);
  streampe::Clock<cxxrtl_design::p_top>{top}.cycle([&] { READ_OUTPUTS });
}
"""


def results(m, a, b):
    for x, y in ((a[:p], b[:q]) for p, q in WIDTHS):
        for operands in (x, y), (x.as_signed(), y.as_signed()):
            yield from (getattr(operator, name)(*operands) for name in BINARY.split())
            yield from (~operands[0], -operands[0], operands[0] << b[:7], operands[0] >> b[:9])
        yield from (x.any(), x.all(), x.xor(), x == 0, ~(x ^ y))
        yield from (x.word_select(b[:3], 40), Mux(b[0], x, y), Cat(x, b[1].replicate(len(y))))
    for x, y in (a[:7], b[:3]), (a[:32], b[:32]), (a[:100], b[:70]):
        for p, q in (x, y), (x.as_signed(), y.as_signed()):
            yield from (p // q, p % q, p * q)
    wide = Signal(1100, init=5 << 1000)
    m.d.sync += wide.eq(Cat(a[:90], wide[:700], b, a) + wide)
    yield from (wide[500:530], wide[1000:], wide[300:800], wide.bit_select(b[:11], 20))
    yield from (wide < Cat(b, wide[256:]), (wide - (wide << b[:4]))[900:1100])
    yield from (a[:20] * b[:40], a[:9].as_signed() * b[:5].as_signed())
    yield from (a[:width].as_signed().bit_select(b[:4], 9) for width in (25, 100))

    total = Signal(100, init=3 << 70)
    with m.Switch(b[:2]):
        for case, value in enumerate([0, total + a, total ^ a]):
            with m.Case(case):
                m.d.sync += total.eq(value)
    m.submodules.memory = memory = Memory(shape=72, depth=4, init=[5, 1 << 71])
    first, second = memory.write_port(granularity=8), memory.write_port()
    reads = [memory.read_port(domain="comb"), memory.read_port()]
    reads.append(memory.read_port(transparent_for=[first]))
    m.d.comb += [first.data.eq(a), second.data.eq(b), second.addr.eq(~first.addr)]
    m.d.comb += Cat(first.addr, first.en, second.en, reads[1].en).eq(a[100:])
    m.d.comb += [port.addr.eq(b[100:]) for port in reads]
    m.submodules.table = table = Memory(shape=9, depth=5, init=[3, 0, 511])
    reads.append(table.read_port())
    m.d.comb += reads[-1].addr.eq(b[4:6])

    # A register with a constant bit, read under another name, as in imported Verilog.
    response, alias = Signal(2, reset_less=True), Signal(2)
    m.d.sync += response.eq(Cat(C(0, 1), a[0]))
    m.d.comb += alias.eq(response)
    yield alias + b[:8]

    # Registers that read each other, under one enable and under several.
    ring = [Signal(8, init=n + 1, reset_less=n == 2) for n in range(4)]
    for n, register in enumerate(ring):
        with m.If(a[n // 2] | ring[0][0]):
            m.d.sync += register.eq(Mux(b[8:11] == n, 9, ring[n - 1] + (n == 1)))
    priority = C(0, 8)
    for n in range(MAX_DEPTH + 4):
        lower, priority = priority, Signal(8)
        m.d.comb += priority.eq(Mux(a[n : n + 6].all(), b[n : n + 8] + n, lower))
    yield from (*ring, priority, total, *(port.data for port in reads))


def looped(m, a):
    """One cell's output is its own input, though no bit depends on itself."""
    carries = Signal(8)
    m.d.comb += carries.eq(Cat(a[8], carries[:7]) ^ a[:8])
    return [carries + 1]


class Operators(wiring.Component):
    def __init__(self, loop):
        a, b, self.body = Signal(256), Signal(256), Module()
        self.operands = a, b
        self.values = looped(self.body, a) if loop else list(results(self.body, a, b))
        outputs = {f"y{n}": Out(len(value)) for n, value in enumerate(self.values)}
        super().__init__({"a": In(256), "b": In(256), "clocked": Out(1), **outputs})

    def elaborate(self, platform):
        m = self.body
        m.d.comb += Cat(*self.operands).eq(Cat(self.a, self.b))
        m.d.comb += [getattr(self, f"y{n}").eq(value) for n, value in enumerate(self.values)]
        m.d.sync += self.clocked.eq(1)
        return m


def operands(count):
    rng = random.Random(0)
    for _ in range(count):
        a = rng.choice(
            [0, (1 << 256) - 1, (1 << rng.randrange(256)) - 1, *[rng.getrandbits(256)] * 4]
        )
        yield a, rng.choice([a, a ^ 1 << rng.randrange(256), rng.getrandbits(256)])


@needs_compiler
@pytest.mark.parametrize("loop", [False, True], ids=["lean", "full"])
def test_agrees_with_amaranth(loop, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMPE_CACHE_DIR", str(tmp_path))
    monkeypatch.syspath_prepend(Path(__file__).parent)
    logic, notices = Operators(loop), []
    outputs = [getattr(logic, f"y{n}") for n in range(len(logic.values))]
    copies = (
        f"std::memcpy(y + {SLOT * n}, &top.p_y{n}.data, sizeof(top.p_y{n}));"
        for n in range(len(outputs))
    )
    (tmp_path / "loop.cpp").write_text(LOOP.replace("READ_OUTPUTS", "\n".join(copies)))
    design = Blueprint(f"{Path(__file__).stem}:Operators", [Path(__file__)], {"loop": loop})
    model = load_model(design, tmp_path / "loop.cpp", progress=ProgressReporter(notices.append))
    load_model(design, tmp_path / "loop.cpp", progress=ProgressReporter(notices.append))
    slow = "this model will be slow, because the design has a loop between multi-bit cells"
    assert [notice for notice in notices if "slow" in notice] == [slow] * 2 * loop

    async def compare(ctx):
        buffer = ctypes.create_string_buffer(SLOT * len(outputs))
        for a, b in operands(300):
            ctx.set(Cat(logic.a, logic.b), b << 256 | a)
            model.cycle(a.to_bytes(32, "little"), b.to_bytes(32, "little"), buffer)
            slots = (buffer[start : start + SLOT] for start in range(0, len(buffer), SLOT))
            assert [int.from_bytes(slot, "little") for slot in slots] == [*map(ctx.get, outputs)]
            await ctx.tick()

    simulator = Simulator(logic)
    simulator.add_clock(1e-8)
    simulator.add_testbench(compare)
    simulator.run()


@needs_compiler
def test_the_engine_is_lean():
    notices = []
    open_device("cxxrtl", progress=notices.append).close()
    assert not [notice for notice in notices if "slow" in notice]


def test_logic_that_only_an_enabled_register_needs_is_computed_under_that_enable():
    def cell(kind, **pins):
        polarities = {f"{pin}_POLARITY": "1" for pin in ("CLK", "EN")}
        return {"type": kind, "connections": pins, "parameters": polarities}

    ports = {"clk": ("input", 1), "go": ("input", 2), "y": ("output", 5)}
    cells = [cell("$not", A=[3], Y=[4]), cell("$dffe", CLK=[1], EN=[2], D=[4], Q=[3])]
    module = {
        "ports": {name: {"direction": way, "bits": [net]} for name, (way, net) in ports.items()},
        "netnames": {},
        "cells": dict(enumerate([*cells, cell("$and", A=[2], B=[3], Y=[5])])),
    }
    text = to_cpp(CellNetlist(module))
    assert text.index("cell_and") < text.index("if (p_go)") < text.index("cell_not")

    module["cells"][0]["connections"]["A"] = [4]
    with pytest.raises(UnsupportedDesign, match="a loop"):
        to_cpp(CellNetlist(module))
