"""Follow LoDs and scales through a list of operators, without touching the tensors."""

from __future__ import annotations

from typing import Any

from ..operators import Operand, Result
from ..operators.labels import FrozenLod, Label, LabelState
from ..operators.tensors import new_labels
from ..runtime.tensor import Tensor


class PendingLabels:
    """What each label would be after the operators that have been checked so far.

    Each operator calls ``read`` for its inputs and then ``write`` for its outputs.
    """

    def __init__(self) -> None:
        self._written: dict[Label, LabelState] = {}
        self._live_in: set[Label] = set()
        """Labels that were read before any operator wrote them."""
        self._frozen_lods: dict[int, FrozenLod] = {}
        """The LoDs that are lists, by their identity, so that each is checked once."""

    def read(self, name: str, tensor: Tensor) -> Operand:
        lod = self._value(tensor._lod)
        operand = tensor._labelled(
            name, self._frozen_lods.get(id(lod), lod), self._value(tensor._scale)
        )
        if isinstance(lod, list):
            self._frozen_lods[id(lod)] = operand.lod
        return operand

    def write(self, tensor: Tensor, result: Result, author: object) -> None:
        for label, derived in new_labels(tensor, result, lambda: self._value(tensor._scale)):
            old = self._written.get(label, label.state)
            # A user may override the label of a PE's output. That holds until the PE derives
            # another value, unless the label is also an input of the run.
            same_as_before = old.author is author and old.derived == derived
            value = old.value if same_as_before and label not in self._live_in else derived
            self._written[label] = LabelState(value, derived, author)

    def changes(self) -> dict[Label, LabelState]:
        """Return what a run is to make of each label that it changes."""
        return {label: new for label, new in self._written.items() if label.state != new}

    def set_early(self) -> None:
        """Set labels ahead of the run, so that later PEs can be planned on them.

        Only where nothing is lost: the run does not read the label, and it is empty or was
        last written by the same PE.
        """
        for label, new in self._written.items():
            replaceable = not label.value or label.state.author is new.author
            if replaceable and label not in self._live_in:
                label.set(new)

    def _value(self, label: Label) -> Any:
        if label not in self._written:
            self._live_in.add(label)
        return self._written.get(label, label.state).value
