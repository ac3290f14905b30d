"""Each operator, declared once, on one algebra of views. Nothing here needs a device.

``calls`` finds the declarations in this folder. These are the names that a new one needs.
"""

from .declaration import Op, TensorLike, UnaryOp
from .draw import Draw
from .form import Form
from .operation import Operand, Operation, Result, rearranged
from .picking import picked
from .view import Space, View

__all__ = [
    "Draw",
    "Form",
    "Op",
    "Operand",
    "Operation",
    "Result",
    "Space",
    "TensorLike",
    "UnaryOp",
    "View",
    "picked",
    "rearranged",
]
