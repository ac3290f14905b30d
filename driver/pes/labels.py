"""Follow LoDs and scales through a list of operators, without touching the tensors."""

from __future__ import annotations

from typing import Any

from ..operators import Operand, Result
from ..operators.labels import FrozenLod, Label, LabelState
from ..operators.tensors import new_labels
from ..runtime.tensor import Tensor


class PendingLabels:
    """What each label would be after the operators entered so far."""

    def __init__(self) -> None:
        self._written: dict[Label, LabelState] = {}
        self._needed: set[Label] = set()
        """Labels that were read before any operator wrote them."""
        self._checked: dict[int, FrozenLod] = {}
        """The LoDs that are lists, by their identity, so that each is checked once."""

    def read(self, name: str, tensor: Tensor) -> Operand:
        lod = self._value(tensor._lod)
        operand = tensor._labelled(
            name, self._checked.get(id(lod), lod), self._value(tensor._scale)
        )
        if isinstance(lod, list):
            self._checked[id(lod)] = operand.lod
        return operand

    def write(self, tensor: Tensor, result: Result, author: object) -> None:
        for label, derived in new_labels(tensor, result, lambda: self._value(tensor._scale)):
            old = self._written.get(label, label.state)
            # What the user sets on a PE's result stays, while that PE would derive the same again.
            stays = old.author is author and old.derived == derived and label not in self._needed
            self._written[label] = LabelState(old.value if stays else derived, derived, author)

    def changes(self) -> dict[Label, LabelState]:
        """Return what a run is to make of each label that it changes."""
        return {label: new for label, new in self._written.items() if label.state != new}

    def announce(self) -> None:
        """Make at once the changes that lose nothing, so that later PEs can be planned on them."""
        for label, new in self._written.items():
            if label not in self._needed and (not label.value or label.state.author is new.author):
                label.set(new)

    def _value(self, label: Label) -> Any:
        if label not in self._written:
            self._needed.add(label)
        return self._written.get(label, label.state).value
