"""The PE of each operator. Its ``param`` is the operator's declaration."""

from collections.abc import Sequence

from . import operators
from .pe import PE
from .tensor import Tensor


class ConcatParam(operators.ConcatOp):
    inputs: Sequence[Tensor]


class SequenceExpandParam(operators.SequenceExpandOp):
    x: Tensor


class ConcatPE(PE[ConcatParam]):
    """Joins ``inputs`` along ``axis``."""

    _lists = ("inputs",)


class CropPE(PE[operators.CaffeCropOp]):
    """Keeps ``shape`` elements from ``offsets`` on, given in full or from ``axis`` on."""


class SlicePE(PE[operators.SliceOp]):
    """Keeps ``start:end:step`` along each of ``axes``, then drops the ``decrease_axis``."""

    _lists = ("axes", "starts", "ends", "decrease_axis")


class SplitPE(PE[operators.PaddleSplitOp]):
    """Cuts ``input`` along ``axis``: into ``num`` equal parts, ``sections``, or the ``outputs``."""

    _lists = ("out",)


class SequenceExpandPE(PE[SequenceExpandParam]):
    """Writes each sequence of ``x`` as often as level ``ref_level`` of ``y_lod`` says."""

    _lists = ("y_lod",)


class LogicalPE(PE[operators.LogicalOp]):
    """Makes a mask: "and", "or", "xor" or "not", or a compare such as "less_than"."""


class CopyPE(PE[operators.CopyOp]):
    """Does what ``device.copy`` does."""


class TransposePE(PE[operators.TransposeOp]):
    """Does what ``device.transpose`` does."""


class ReshapePE(PE[operators.ReshapeOp]):
    """Does what ``device.reshape`` does."""


class FlipPE(PE[operators.FlipOp]):
    """Does what ``device.flip`` does."""


class TilePE(PE[operators.TileOp]):
    """Does what ``device.tile`` does."""


class UpsamplePE(PE[operators.UpsampleOp]):
    """Does what ``device.upsample`` does."""


class DepthToSpacePE(PE[operators.DepthToSpaceOp]):
    """Does what ``device.depth_to_space`` does."""


class SpaceToDepthPE(PE[operators.SpaceToDepthOp]):
    """Does what ``device.space_to_depth`` does."""


class ChannelShufflePE(PE[operators.ChannelShuffleOp]):
    """Does what ``device.channel_shuffle`` does."""


class TakePE(PE[operators.TakeOp]):
    """Does what ``device.take`` does."""


class PadPE(PE[operators.PadOp]):
    """Does what ``device.pad`` does."""


class LookupPE(PE[operators.LookupOp]):
    """Does what ``device.lookup`` does."""


class DequantizePE(PE[operators.DequantizeOp]):
    """Does what ``device.dequantize`` does."""


class QuantizePE(PE[operators.QuantizeOp]):
    """Does what ``device.quantize`` does."""
