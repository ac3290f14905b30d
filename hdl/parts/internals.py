"""Let a component name the inner signals that its proofs need."""

from __future__ import annotations

from typing import Any


def expose(component: Any, **named: Any) -> None:
    """Add to ``component.internals``, from within ``elaborate``. It makes no logic.

    The lemmas in ``tests/verify/formal`` reach nothing inside a component but these names.
    """
    vars(component).setdefault("internals", {}).update(named)
