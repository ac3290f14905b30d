"""Each operator, declared once. Nothing here needs a device or allocates its memory."""

from ..form import Form
from ..labels import NO_LOD
from ..view import Space, View
from .converting import CopyOp, DequantizeOp, LookupOp, QuantizeOp
from .cutting import CaffeCropOp, ConcatOp, CropOp, PaddleSplitOp, SliceOp, SplitOp
from .declaration import Op, TensorLike, UnaryOp
from .draw import Draw
from .masks import (
    EqualOp,
    GreaterEqualOp,
    GreaterThanOp,
    LessEqualOp,
    LessThanOp,
    LogicalAndOp,
    LogicalNotOp,
    LogicalOp,
    LogicalOrOp,
    LogicalXorOp,
    NotEqualOp,
)
from .operation import Operand, Operation, Result, rearranged
from .picking import PadOp, TakeOp
from .rearranging import (
    ChannelShuffleOp,
    DepthToSpaceOp,
    FlipOp,
    ReshapeOp,
    SpaceToDepthOp,
    TileOp,
    TransposeOp,
    UpsampleOp,
)
from .sequences import SequenceExpandOp

__all__ = [
    "NO_LOD",
    "CaffeCropOp",
    "ChannelShuffleOp",
    "ConcatOp",
    "CopyOp",
    "CropOp",
    "DepthToSpaceOp",
    "DequantizeOp",
    "Draw",
    "EqualOp",
    "FlipOp",
    "Form",
    "GreaterEqualOp",
    "GreaterThanOp",
    "LessEqualOp",
    "LessThanOp",
    "LogicalAndOp",
    "LogicalNotOp",
    "LogicalOp",
    "LogicalOrOp",
    "LogicalXorOp",
    "LookupOp",
    "NotEqualOp",
    "Op",
    "Operand",
    "Operation",
    "PadOp",
    "PaddleSplitOp",
    "QuantizeOp",
    "ReshapeOp",
    "Result",
    "SequenceExpandOp",
    "SliceOp",
    "Space",
    "SpaceToDepthOp",
    "SplitOp",
    "TakeOp",
    "TensorLike",
    "TileOp",
    "TransposeOp",
    "UnaryOp",
    "UpsampleOp",
    "View",
    "rearranged",
]
