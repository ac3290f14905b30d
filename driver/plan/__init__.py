"""Turn an operator on views into the engine's steps. Planning touches no data and no device.

Callers have checked the shapes. An empty result has no steps.
"""

from .concat import plan_concat
from .expand import plan_sequence_expand
from .logical import plan_logical
from .select import plan_select
from .view import View

__all__ = ["View", "plan_concat", "plan_logical", "plan_select", "plan_sequence_expand"]
