"""Where the values that are written lie."""

from __future__ import annotations

from dataclasses import dataclass

from ..driver.operators.nodes import Node
from ..driver.runtime.binding import accesses
from ..driver.operators.view import Space, View
from .graph import Value
from .mosaic import Mosaic

TO_NHWC, FROM_NHWC = (0, 2, 3, 1), (0, 3, 1, 2)


@dataclass(frozen=True, eq=False)
class Home:
    """A dense tensor in a space of its own, which is written once in each run of the model."""

    value: Value
    space: Space
    channels_last: bool

    @classmethod
    def new(cls, value: Value, channels_last: bool = False) -> Home:
        return cls(value, Space(value.nbytes), channels_last and len(value.shape) == 4)

    def mosaic(self) -> Mosaic:
        shape, dtype = self.value.shape, self.value.dtype
        if not self.channels_last:
            return Mosaic.dense(self.space, shape, dtype)
        stored = tuple(shape[axis] for axis in TO_NHWC)
        return Mosaic.dense(self.space, stored, dtype).transpose(FROM_NHWC)

    def nodes(self, mosaic: Mosaic) -> list[Node]:
        """Return what writes ``mosaic`` here."""
        return (mosaic.transpose(TO_NHWC) if self.channels_last else mosaic).nodes(self.space)


def sources(node: Node) -> list[View]:
    return accesses(node)[0]


def targets(node: Node) -> list[View]:
    return accesses(node)[1]


def spaces(node: Node) -> list[Space]:
    return [view.space for side in accesses(node) for view in side]
