"""The operators in plain numpy: the specification that the logic is tested against."""

from .conversions import convert, dequantize, lookup, quantize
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
from .rearranging import (
    channel_shuffle,
    copy,
    depth_to_space,
    flip,
    pad,
    reshape,
    resize,
    space_to_depth,
    take,
    tile,
    transpose,
    upsample,
)
from .shuffle import shuffle

__all__ = [
    "channel_shuffle",
    "concat",
    "convert",
    "copy",
    "crop",
    "depth_to_space",
    "dequantize",
    "equal",
    "flip",
    "greater_equal",
    "greater_than",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lookup",
    "not_equal",
    "pad",
    "quantize",
    "reshape",
    "resize",
    "sequence_expand",
    "shuffle",
    "slice",
    "space_to_depth",
    "split",
    "take",
    "tile",
    "transpose",
    "upsample",
]
