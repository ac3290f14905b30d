"""Write properties in Amaranth, beside a design whose inputs the solver drives."""

from contextlib import ExitStack
from unittest import mock

from amaranth import Const, Instance, Module, ResetInserter, ResetSignal, Signal, Value
from amaranth.hdl import Fragment
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from .insides import Part


def implies(condition, consequence):
    return ~Value.cast(condition).bool() | Value.cast(consequence).bool()


def _solver_cell(m, kind, signal):
    value = Value.cast(signal)
    if len(value):
        m.submodules += Instance(kind, p_WIDTH=len(value), o_Y=value)
    return signal


def _leave_to_solver(m, component, flow):
    for _, member, value in component.signature.flatten(component):
        if member.flow == flow and not isinstance(value, Const):
            _solver_cell(m, "$anyseq", value)


def _any_behaviour(component, platform):
    m = Module()
    _leave_to_solver(m, component, Out)
    return m


def _with_spare_port(memory, platform, elaborate=Memory.elaborate):
    """Give a memory a read port that only properties use."""
    memory.spare_port = memory.read_port(domain="comb")
    return elaborate(memory, platform)


class Scope:
    """Named properties and the registers that they need. None applies during reset."""

    def __init__(self):
        self.m = Module()

    def scope(self, name, *, reset=None):
        """Return an inner scope, whose registers ``reset`` clears as well."""
        inner = Scope()
        self.m.submodules[name] = inner.m if reset is None else ResetInserter(reset)(inner.m)
        return inner

    def add(self, name, component, *, free=()):
        """Add a design with arbitrary inputs, and return it as an ``insides.Part``.

        Components of the classes in ``free`` give arbitrary outputs. That only adds behaviours,
        so what is proved holds for the real ones too.
        """
        with ExitStack() as stack:
            stack.enter_context(mock.patch.object(Memory, "elaborate", _with_spare_port))
            for cls in free:
                stack.enter_context(mock.patch.object(cls, "elaborate", _any_behaviour))
            self.m.submodules[name] = Fragment.get(component, None)
        _leave_to_solver(self.m, component, In)
        return Part(component)

    def asserts(self, name, condition):
        self._check("$assert", name, condition)

    def assumes(self, name, condition):
        self._check("$assume", name, condition)

    def covers(self, name, condition):
        # Remembered, so that the solver need only look at the last clock.
        self._check("$cover", name, self.ever(condition))

    def _check(self, kind, name, condition):
        self.m.submodules[name] = Instance(
            kind, i_A=Value.cast(condition).bool(), i_EN=~ResetSignal()
        )

    def constant(self, shape):
        """Return a value that the solver picks once."""
        return _solver_cell(self.m, "$anyconst", Signal(shape))

    def choice(self, shape):
        """Return a value that the solver picks anew in each clock."""
        return _solver_cell(self.m, "$anyseq", Signal(shape))

    def wire(self, value):
        """Return ``value`` as a signal, so that Amaranth converts it only once."""
        signal = Signal(value.shape())
        self.m.d.comb += signal.eq(value)
        return signal

    def past(self, value, *, when=1, init=None):
        """Return ``value`` as of the last clock with ``when``; after reset, zero or ``init``."""
        signal = Signal(value.shape(), init=init)
        with self.m.If(when):
            self.m.d.sync += signal.eq(value)
        return signal

    def ever(self, event):
        """Tell whether ``event`` has happened in an earlier clock."""
        return self.past(Const(1), when=event)

    def count(self, bits, up, *, down=0, clear=0):
        """Return a wrapping counter. ``clear`` takes effect after ``up`` and ``down``."""
        signal = Signal(bits)
        self.m.d.sync += signal.eq(signal + up - down)
        with self.m.If(clear):
            self.m.d.sync += signal.eq(0)
        return signal
