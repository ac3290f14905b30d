"""What all parts of one plan share: the engine, and a symbolic address for each space."""

from __future__ import annotations

from ...abi import EngineParameters
from ..operators.view import Space, View
from .costs import Port

_SPACING = 1 << 40
"""Space k has symbolic addresses from k times this on, so an address identifies its space."""


def locate(address: int) -> tuple[int, int]:
    """Return the index of the space that holds a symbolic address, and that index's base."""
    index = address // _SPACING
    return index, index * _SPACING


class Context:
    """``may_stage`` allows a plan to pass data through scratch memory."""

    def __init__(self, engine: EngineParameters, *, may_stage: bool) -> None:
        self.engine, self.may_stage = engine, may_stage
        self.port = Port.of(engine)
        self.spaces: list[Space] = []
        self.scratch: list[Space] = []
        self._starts: dict[Space, int] = {}

    def has(self, unit: str) -> bool:
        return unit in self.engine.operators

    def address(self, view: View) -> int:
        """Return the symbolic address of a view's first element."""
        return self.start(view.space) + view.offset

    def start(self, space: Space) -> int:
        """Return the symbolic address of a space, which is assigned on first use."""
        if space not in self._starts:
            self._starts[space] = len(self.spaces) * _SPACING + space.misalignment
            self.spaces.append(space)
        return self._starts[space]

    def bounds(self, address: int) -> range:
        """Return the addresses of the space that holds ``address``."""
        space = self.spaces[locate(address)[0]]
        return range(self._starts[space], self._starts[space] + space.nbytes)

    def new_scratch(self, nbytes: int) -> Space:
        """Return a temporary space. It gets memory only if a step of the final plan writes it."""
        self.scratch.append(Space(nbytes))
        return self.scratch[-1]
