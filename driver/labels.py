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


class Entry(NamedTuple):
    """A label's ``value``, and the one that was ``derived`` by the stage that wrote the contents.

    A LoD is frozen until the user asks for it, and from then on a list that they may edit.
    """

    value: Any
    derived: Any = None
    author: object = None


class Alarm:
    """Spares dispatch a look at every label: it has ``rung`` once any that it watches is set."""

    rung = False


class Label:
    """A LoD or a scale, which a tensor shares with its views."""

    __slots__ = ("_alarms", "entry")

    def __init__(self, value: object) -> None:
        self.entry = Entry(value)
        self._alarms: weakref.WeakSet[Alarm] | None = None

    @property
    def value(self) -> Any:
        return self.entry.value

    @value.setter
    def value(self, value: object) -> None:
        self.set(self.entry._replace(value=value))

    def set(self, entry: Entry) -> None:
        if entry != self.entry:
            for alarm in list(self._alarms or ()):
                alarm.rung = True
            self.entry, self._alarms = entry, None

    def disown(self) -> None:
        """Note that the host has written the contents."""
        self.set(Entry(self.value))

    def watch(self, alarm: Alarm) -> None:
        if self._alarms is None:
            self._alarms = weakref.WeakSet()
        self._alarms.add(alarm)
