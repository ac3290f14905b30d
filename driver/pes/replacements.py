"""When a PE replaces an output, the later PEs of its program move over to the new one."""

from __future__ import annotations

from typing import Any

from ..operators import Op
from ..operators.view import Space
from ..runtime.tensor import Tensor
from .state import OpState


class Replacements:
    """Redirects operators from replaced outputs to their replacements.

    Only replacements after the time ``since``, the program's last check, count. If an operator
    still names a tensor that was replaced before then, the user has put it there on purpose.
    """

    def __init__(self, since: int) -> None:
        self._since = since
        self._new: dict[Space, tuple[str, Tensor | None]] = {}
        """For an old output's memory: the name of its PE, and the new output if there is one."""

    def add(self, name: str, state: OpState, outputs: list[Tensor]) -> None:
        """Record what the PE called ``name`` has replaced, now that it has ``outputs``."""
        for space, (position, time) in state.replaced.items():
            if time > self._since:
                self._new[space] = name, outputs[position] if position < len(outputs) else None

    def rewire(self, op: Op) -> None:
        """Give ``op`` the new tensor wherever it names an old one, or a view of it."""
        if not self._new:
            return
        operands, outputs = op.operands(), op.given_outputs()
        used = {x._view.space for x in operands.values() if isinstance(x, Tensor)}
        new_operands = {name: self._follow(name, x, used) for name, x in operands.items()}
        new_outputs = [self._follow("an output", y, used) for y in outputs]
        if any(new is not old for new, old in zip(new_operands.values(), operands.values())):
            op.set_operands(new_operands)
        if any(new is not old for new, old in zip(new_outputs, outputs)):
            op.set_outputs(new_outputs)

    def _follow(self, name: str, tensor: Any, used: set[Space]) -> Any:
        if not isinstance(tensor, Tensor):
            return tensor
        for allocation in tensor._memory.enclosing if tensor._memory else ():
            if allocation.space in self._new:
                author, _ = self._new[allocation.space]
                raise ValueError(
                    f"{name} borrows the memory of an output that {author} has "
                    "replaced; borrow the new one's, or use a view, which follows by itself"
                )
        if tensor._view.space not in self._new:
            return tensor
        author, new = self._new[tensor._view.space]
        if new is None:
            raise ValueError(f"{name} is an output that {author} no longer has")
        if new._view.space in used:
            return tensor  # The operator reads the new output too, so the old one is deliberate.
        try:
            return tensor._moved_to(new)
        except (IndexError, ValueError) as error:
            raise ValueError(f"{name} cannot follow the new output of {author}: {error}") from None
