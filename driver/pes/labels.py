"""Follow LoDs and scales through a list of operators, without touching the tensors."""

from __future__ import annotations

from typing import Any

from ...golden.rules.lod import check_lod
from ...golden.rules.scales import concat_scale
from ..operators.labels import Entry, FrozenLod, Label
from ..operators import Operand, Result
from ..runtime.tensor import Tensor


class Ledger:
    """What each label would be after the operators entered so far."""

    def __init__(self) -> None:
        self._written: dict[Label, Entry] = {}
        self._needed: set[Label] = set()
        """Labels that were read before any operator wrote them."""
        self._checked: dict[int, FrozenLod] = {}

    def read(self, name: str, tensor: Tensor) -> Operand:
        lod = self._value(tensor._lod)
        if not isinstance(lod, FrozenLod):
            if id(lod) not in self._checked:
                levels = check_lod(f"the lod of {name}", lod, len(tensor))
                self._checked[id(lod)] = FrozenLod.of(levels)
            lod = self._checked[id(lod)]
        form = tensor._form if tensor._origin is None else None
        return Operand(tensor._view, form, lod, self._value(tensor._scale))

    def write(self, tensor: Tensor, result: Result, author: object) -> None:
        if not tensor._is_part:
            self._set(tensor._lod, result.lod, author)
            self._set(tensor._scale, result.scale, author)
        elif tensor.size:
            # The labels also describe what is not overwritten.
            if result.lod:
                self._set(tensor._lod, result.lod, author)
            scales = [self._value(tensor._scale), result.scale]
            self._set(tensor._scale, concat_scale(scales, tensor.dtype), author)

    def changes(self) -> dict[Label, Entry]:
        """Return what a run is to make of each label that it changes."""
        return {label: new for label, new in self._written.items() if label.entry != new}

    def announce(self) -> None:
        """Make at once the changes that lose nothing, so that later PEs can be planned on them."""
        for label, new in self._written.items():
            if label not in self._needed and (not label.value or label.entry.author is new.author):
                label.set(new)

    def _value(self, label: Label) -> Any:
        if label not in self._written:
            self._needed.add(label)
        return self._written.get(label, label.entry).value

    def _set(self, label: Label, derived: object, author: object) -> None:
        """What the user has set on a result stays, for as long as the same would be derived."""
        old = self._written.get(label, label.entry)
        stays = old.author is not None and old.derived == derived and label not in self._needed
        self._written[label] = Entry(old.value if stays else derived, derived, author)
