"""Reach a component's inner registers, by the names that its ``elaborate`` gives them."""

import sys
from collections import defaultdict
from contextlib import contextmanager

from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component

from streampe.hdl.parts.stage import stage


class Part:
    """An elaborated component: its ports are attributes, and its local variables are items."""

    def __init__(self, component, insides):
        self._component, self._insides = component, insides

    def __getattr__(self, name):
        return getattr(self._component, name)

    def __contains__(self, name):
        return name in self._insides[self._component]

    def __getitem__(self, name):
        if name not in self:
            owner = type(self._component).__name__
            raise LookupError(f"a lemma names {name!r}, which {owner} no longer has")
        found = self._insides[self._component][name]
        return Part(found, self._insides) if isinstance(found, Component) else found

    @property
    def stages(self):
        """The pipeline stages that the component made, in that order."""
        return self._insides[self._component].get(stage, [])

    @property
    def spare_port(self):
        """A read port on the component's memory that only properties use."""
        return self._insides[self._component][Memory]


@contextmanager
def observed(component):
    """Yield a :class:`Part`, which fills as ``component`` is elaborated within the block."""
    insides = defaultdict(dict)

    def on_return(frame, event, result):
        if event != "return" or "streampe.hdl" not in frame.f_globals.get("__name__", ""):
            return
        if frame.f_code is stage.__code__:
            insides[frame.f_back.f_locals.get("self")].setdefault(stage, []).append(result)
        elif "m" in frame.f_locals and isinstance(frame.f_locals.get("self"), Component):
            variables = insides[frame.f_locals["self"]]
            variables.update(frame.f_locals)
            for value in frame.f_locals.values():
                if isinstance(value, Memory):
                    variables[Memory] = value.read_port(domain="comb")

    previous = sys.getprofile()
    sys.setprofile(on_return)
    try:
        yield Part(component, insides)
    finally:
        sys.setprofile(previous)
