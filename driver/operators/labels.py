"""What is known about a tensor's contents beside the elements: its LoD and its scale."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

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


class LabelState(NamedTuple):
    """A label's ``value`` and, if a PE wrote the contents, that ``author`` and what it ``derived``.

    A LoD is frozen until the user asks for it, and from then on a list that they may edit.
    """

    value: Any
    derived: Any = None
    author: object = None


class DirtyFlag:
    """Is set when any label that it watches changes, so that dispatch need not look at each."""

    is_set = False


class Label:
    """A LoD or a scale, which a tensor shares with its views."""

    __slots__ = ("_flags", "state")

    def __init__(self, value: object) -> None:
        self.state = LabelState(value)
        self._flags: weakref.WeakSet[DirtyFlag] | None = None

    @property
    def value(self) -> Any:
        return self.state.value

    @value.setter
    def value(self, value: object) -> None:
        self.set(self.state._replace(value=value))

    def set(self, state: LabelState) -> None:
        if state != self.state:
            for flag in list(self._flags or ()):
                flag.is_set = True
            self.state, self._flags = state, None

    def forget_author(self) -> None:
        """Note that the host has written the contents."""
        self.set(LabelState(self.value))

    def watch(self, flag: DirtyFlag) -> None:
        if self._flags is None:
            self._flags = weakref.WeakSet()
        self._flags.add(flag)
