"""The operators in plain numpy: the specification that the logic is tested against."""

from . import shapes
from .conversions import convert, quantize
from .masks import (
    equal,
    greater_equal,
    greater_than,
    less_equal,
    less_than,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
)
from .movement import concat, crop, sequence_expand, split
from .movement import slice_ as slice
from .shuffle import shuffle

__all__ = [
    "concat",
    "convert",
    "crop",
    "equal",
    "greater_equal",
    "greater_than",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
    "quantize",
    "sequence_expand",
    "shapes",
    "shuffle",
    "slice",
    "split",
]
