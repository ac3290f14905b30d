"""Cores in Amaranth that misbehave on request, and numpy's account of packing."""

import numpy as np
from amaranth import Cat, Module, Mux, ResetSignal, Signal
from amaranth.lib import wiring

from streampe.abi import CoreParameters, CoreStream
from streampe.hdl.cores.signature import core_signature
from streampe.synth.cores import Core

AMOUNT, STALLS, PAUSE, LASTS, REFUSED, SILENT = range(0, 24, 4)
"""The offsets of an `Adder`'s registers. The last two answer with an error, and never."""


def kind(type, per_beat, beats=1):
    return CoreStream(type=type, shape=(beats, per_beat), per_beat=per_beat)


def saturated(x, kind):
    """Return the values that a core sees of ``x``; for floats, their bits."""
    if kind.type == "bipolar":
        return np.where(x > 0, 1, -1)
    if kind.type.startswith("float"):
        return x.view(f"u{x.itemsize}").astype(np.int64)
    lowest = -(1 << kind.element_bits - 1) if kind.type.startswith("int") else 0
    return np.clip(x.astype(np.int64), lowest, lowest + (1 << kind.element_bits) - 1)


def beats_of(x, kind):
    values, bits = saturated(x, kind).reshape(-1, kind.per_beat), kind.element_bits
    if kind.type == "bipolar":
        values = (values + 1) // 2
    return [
        sum(value % (1 << bits) << lane * bits for lane, value in enumerate(beat))
        for beat in values.tolist()
    ]


def awkward(rng, kind, samples):
    """Return samples of any bits, mixed with small values, which saturation leaves alone."""
    size = samples * kind.elements
    x = np.frombuffer(rng.bytes(size * kind.element_bytes), kind.dtype)
    if not kind.type.startswith("float"):
        x = x >> rng.integers(0, 8 * kind.element_bytes, size).astype(x.dtype)
    return x.reshape(samples, *kind.shape)


class Toy:
    """A core's description, and ``build(m, ports)``, which makes its logic."""

    def __init__(self, build, **description):
        self._build, self.parameters = build, CoreParameters(**description)

    def component(self):
        return _Logic(self._build, self.parameters)

    def imported(self):
        """Return the core as the simulator takes it."""
        core = self.parameters
        return Core.from_component(
            self.component(),
            name=core.name,
            input={**vars(core.input), "last": core.last},
            output=vars(core.output),
            timeout_clocks=core.timeout_clocks,
            latency=core.latency,
        )


class _Logic(wiring.Component):
    def __init__(self, build, parameters):
        self._build, self.parameters = build, parameters
        members = core_signature(parameters).members
        super().__init__({name: members[name] for name in members if name != "reset"})

    def elaborate(self, platform):
        m = Module()
        self._build(m, self)
        return m


def adder(m, core):
    """Add AMOUNT to each element, and count TLASTs in LASTS.

    It rests for PAUSE clocks after each beat that it takes, and at random if STALLS is set.
    """
    values = {offset: Signal(32) for offset in (AMOUNT, STALLS, PAUSE, LASTS)}
    noise, resting = Signal(16, init=1), Signal(32)
    m.d.sync += noise.eq(Cat(noise[15] ^ noise[13] ^ noise[12] ^ noise[10], noise))
    stalling = values[STALLS].any() & noise[0] & noise[5] | resting.any()
    m.d.comb += core.i.ready.eq((~core.o.valid | core.o.ready) & ~stalling)
    with m.If(resting.any()):
        m.d.sync += resting.eq(resting - 1)
    with m.If(core.o.ready):
        m.d.sync += core.o.valid.eq(0)
    with m.If(core.i.valid & core.i.ready):
        taken, bits = core.i.payload, core.parameters.input.element_bits
        lanes = range(core.parameters.input.per_beat)
        sums = Cat((taken.data.word_select(n, bits) + values[AMOUNT])[:bits] for n in lanes)
        m.d.sync += [core.o.valid.eq(1), core.o.payload.data.eq(Cat(sums, noise))]
        m.d.sync += [resting.eq(values[PAUSE]), values[LASTS].eq(values[LASTS] + taken.last)]

    ar, r, aw, w, b = (getattr(core.control, name) for name in ("ar", "r", "aw", "w", "b"))
    writing = aw.valid & w.valid & (aw.payload.addr != SILENT)
    m.d.comb += [aw.ready.eq(writing), w.ready.eq(writing), ar.ready.eq(1)]
    m.d.sync += [b.valid.eq(b.valid & ~b.ready), r.valid.eq(r.valid & ~r.ready)]
    with m.If(writing):
        m.d.sync += [b.valid.eq(1), b.payload.resp.eq(Mux(aw.payload.addr == REFUSED, 2, 0))]
    with m.If(ar.valid & (ar.payload.addr != SILENT)):
        m.d.sync += [r.valid.eq(1), r.payload.resp.eq(Mux(ar.payload.addr == REFUSED, 2, 0))]
    for offset, value in values.items():
        with m.If(writing & (aw.payload.addr == offset)):
            m.d.sync += value.eq(w.payload.data)
        with m.If(ar.valid & (ar.payload.addr == offset)):
            m.d.sync += r.payload.data.eq(value)


def counter(m, core):
    """Give 0, 1, 2 and so on unasked, as a padding layer gives its border; take anything."""
    m.d.comb += [core.i.ready.eq(1), core.o.valid.eq(~ResetSignal())]
    with m.If(core.o.ready):
        m.d.sync += core.o.payload.data.eq(core.o.payload.data + 1)


def delay(m, core):
    """Give each beat back after the latency."""
    value = core.i
    for _ in range(core.parameters.latency):
        later = Signal.like(value)
        m.d.sync += later.eq(value)
        value = later
    m.d.comb += core.o.eq(value)


BYTES, ODD = kind("uint8", 8, beats=2), kind("int11", 3, beats=5)
TIMEOUT = 6000
"""Longer than the engine's watchdog."""

CORES = [
    Toy(adder, name="bytes", input=BYTES, output=BYTES, control=True, timeout_clocks=TIMEOUT),
    Toy(adder, name="odd", input=ODD, output=ODD, control=True, last="sample"),
    Toy(counter, name="counter", input=kind("bipolar", 1, 3), output=kind("uint32", 1, 2)),
    Toy(delay, name="delay", input=kind("int5", 21), output=kind("int5", 21), latency=7),
]
"""Those of the one engine that the tests compile at each width."""
