"""An engine in which any one unit can be broken: that unit then inverts all of its data."""

from dataclasses import replace
from pathlib import Path
from unittest import mock

from amaranth import Module, Mux, ResetSignal, Signal, Value
from amaranth.hdl import Fragment

from streampe import hdl
from streampe.driver import open_device
from streampe.hdl.engine import switchyard
from streampe.hdl.units import predicate
from streampe.sim import backends
from streampe.sim.device.harness import Harness

UNITS = "Concat", "Crop", "Logical", "SequenceExpand", "Shuffle", "Converter", "Comparator"


def _breakable(unit, broken):
    class Breakable(unit):
        def elaborate(self, platform):
            outer, inner = self.o, self.o.signature.create(path=("sound",))
            m = Module()
            with mock.patch.object(self, "o", inner):
                m.submodules.sound = Fragment.get(super().elaborate(platform), platform)
            for name, member in outer.signature.members.items():
                ends = getattr(outer, name), getattr(inner, name)
                target, source = ends if member.flow.name == "Out" else ends[::-1]
                if isinstance(Value.cast(target), Signal):
                    m.d.comb += target.eq(source)
            # All data passes the converter, so only what it converts is spoilt.
            active = broken & (self.mode.source != 0) if hasattr(self, "settled") else broken
            data = Value.cast(inner.payload.data)
            m.d.comb += outer.payload.data.eq(Mux(active, ~data, data))
            return m

    return Breakable


def _breakable_comparator(broken):
    class Breakable(predicate.Comparator):
        def elaborate(self, platform):
            m, sound = Module(), {name: Signal.like(self.less) for name in ("less", "same")}
            with mock.patch.multiple(self, **sound):
                m.submodules.sound = Fragment.get(super().elaborate(platform), platform)
            # fp16 is compared here too, and an engine without `compare` would do that.
            spoilt = broken & (self.size != 1)
            m.d.comb += [getattr(self, name).eq(Mux(spoilt, ~x, x)) for name, x in sound.items()]
            return m

    return Breakable


class Saboteur(Harness):
    """Each reset after the first breaks the next of ``UNITS``, so one model serves for all."""

    def __init__(self, **parameters):
        super().__init__(hdl.Engine(**parameters))

    def elaborate(self, platform):
        m = Module()
        resets, before = Signal(4, reset_less=True), Signal(reset_less=True)
        m.d.sync += [before.eq(ResetSignal()), resets.eq(resets + (ResetSignal() & ~before))]
        broken = {name: resets == k + 2 for k, name in enumerate(UNITS)}
        comparator = _breakable_comparator(broken.pop("Comparator"))
        units = {name: _breakable(getattr(switchyard, name), when) for name, when in broken.items()}
        with (
            mock.patch.multiple(switchyard, **units),
            mock.patch.object(predicate, "Comparator", comparator),
        ):
            m.submodules.harness = Fragment.get(super().elaborate(platform), platform)
        return m


def open_broken(unit):
    """Open a compiled engine in which ``unit`` is broken; with None, a sound one."""

    def design(*arguments, make=backends.Blueprint):
        sound = make(*arguments)
        sources = [*sound.sources, Path(__file__)]
        return replace(sound, factory=f"{__name__}:Saboteur", sources=sources)

    with mock.patch.object(backends, "Blueprint", design):
        device = open_device("cxxrtl")
    for _ in range(0 if unit is None else UNITS.index(unit) + 1):
        device.backend.reset()
    return device
