"""The compiler below the operators: fuse nodes, lay out memory, plan steps, link an executable.

``plans`` chooses among the ``ways`` to do one node by their ``costs``. None of it needs a device.
"""

from .costs import RUN_CLOCKS
from .dataflow import Compilation, Dataflow
from .executable import Executable
from .plans import Plan, Planner, plan

__all__ = ["RUN_CLOCKS", "Compilation", "Dataflow", "Executable", "Plan", "Planner", "plan"]
