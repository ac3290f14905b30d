"""Plan an operator on views that have addresses, for programs that ring the engine themselves.

Callers have checked the shapes. An empty result has no steps, and no step needs scratch memory.
"""

from .operators import plan_concat, plan_logical, plan_select, plan_sequence_expand
from .view import View

__all__ = ["View", "plan_concat", "plan_logical", "plan_select", "plan_sequence_expand"]
