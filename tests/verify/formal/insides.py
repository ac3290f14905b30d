"""Reach what a component has named for its lemmas, with ``hdl.parts.internals.expose``."""

from amaranth.lib.wiring import Component


class Part:
    """An elaborated component: its ports are attributes, and what it exposes are items."""

    def __init__(self, component):
        self._component = component

    def __getattr__(self, name):
        return getattr(self._component, name)

    def __contains__(self, name):
        return name in getattr(self._component, "internals", {})

    def __getitem__(self, name):
        if name not in self:
            owner = type(self._component).__name__
            raise LookupError(f"a lemma needs {name!r}, which {owner} does not expose")
        return _wrapped(self._component.internals[name])


def _wrapped(found):
    if isinstance(found, list):
        return [*map(_wrapped, found)]
    return Part(found) if isinstance(found, Component) else found
