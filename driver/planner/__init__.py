"""Turn a node into the engine's steps, choosing among the ways by their estimated clocks.

Planning needs no device, no memory and no data.
"""

from .costs import RUN_CLOCKS
from .plans import Plan, plan

__all__ = ["RUN_CLOCKS", "Plan", "plan"]
