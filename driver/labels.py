"""What is known about a tensor's contents beside the elements: its LoD and its scale."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

Levels = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class FrozenLod:
    """A checked LoD that any number of tensors may share. Equal ones are one object."""

    levels: Levels
    _known: ClassVar[weakref.WeakValueDictionary[Levels, FrozenLod]] = weakref.WeakValueDictionary()

    @classmethod
    def of(cls, lod: Iterable[Iterable[int]]) -> FrozenLod:
        levels = tuple(map(tuple, lod))
        return cls._known.setdefault(levels, cls(levels))

    def __bool__(self) -> bool:
        return bool(self.levels)


NO_LOD = FrozenLod.of([])


@dataclass(eq=False)
class Label:
    """A LoD or a scale, which a tensor shares with its views. Dispatch watches the fields."""

    value: Any
    """A LoD is frozen until the user asks for it, and from then on a list that they may edit."""
    derived: Any = None
    author: object = None
    """The stage that wrote the contents, and the value that it ``derived`` for them."""
