"""Notice any change to nested lists and arrays, in a fixed number of Python calls."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import chain
from operator import attrgetter, is_
from typing import Any

import numpy as np

_ARRAY_FORM = attrgetter("shape", "dtype")
_CONTAINERS = (list, tuple, np.ndarray)


class Snapshot:
    """Remembers which objects ``roots`` and the lists inside them hold, and what arrays hold.

    Comparing by identity keeps the loops inside the interpreter's built-ins. It also takes an
    equal replacement for a change: :func:`frozen` tells the two apart.
    """

    def __init__(self, roots: Iterable[Collection[Any]]) -> None:
        self._containers: list[Collection[Any]] = list(roots)
        self._arrays: list[np.ndarray[Any, Any]] = []
        for container in self._containers:  # The list grows as nested containers turn up.
            for item in container:
                if isinstance(item, np.ndarray):
                    self._arrays.append(item)
                elif isinstance(item, _CONTAINERS):
                    self._containers.append(item)
        self._items = list(chain.from_iterable(self._containers))
        self._summary = self._summarise()

    def unchanged(self) -> bool:
        items = chain.from_iterable(self._containers)
        return all(map(is_, items, self._items)) and self._summarise() == self._summary

    def _summarise(self) -> list[object]:
        return [
            *map(len, self._containers),
            *map(_ARRAY_FORM, self._arrays),
            *map(np.ndarray.tobytes, self._arrays),
        ]


def frozen(value: Any) -> object:
    """Return a copy of ``value`` that equals another only if a PE would read both alike."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(value) if set(map(type, value)) <= {int} else tuple(map(frozen, value))
    if type(value) is int:
        return value
    # By their text, NaN equals NaN, and 1.0 and True differ from 1.
    return type(value), repr(value) if isinstance(value, float | np.dtype) else value
