"""Run the operators on a simulator or a board, through Paddle Lite's PE interface."""

from .device import Device
from .discovery import open_device
from .errors import DeviceError, OutOfDeviceMemory
from .pes.pe import PE, Program
from .pes.paddle import (
    ChannelShufflePE,
    ConcatPE,
    CopyPE,
    CropPE,
    DepthToSpacePE,
    DequantizePE,
    FlipPE,
    LogicalPE,
    LookupPE,
    PadPE,
    QuantizePE,
    ReshapePE,
    SequenceExpandPE,
    SlicePE,
    SpaceToDepthPE,
    SplitPE,
    TakePE,
    TilePE,
    TransposePE,
    UpsamplePE,
)
from .runtime.runner import Stats
from .runtime.tensor import Tensor

__all__ = [
    "PE",
    "ChannelShufflePE",
    "ConcatPE",
    "CopyPE",
    "CropPE",
    "DepthToSpacePE",
    "DequantizePE",
    "Device",
    "DeviceError",
    "FlipPE",
    "LogicalPE",
    "LookupPE",
    "OutOfDeviceMemory",
    "PadPE",
    "Program",
    "QuantizePE",
    "ReshapePE",
    "SequenceExpandPE",
    "SlicePE",
    "SpaceToDepthPE",
    "SplitPE",
    "Stats",
    "TakePE",
    "Tensor",
    "TilePE",
    "TransposePE",
    "UpsamplePE",
    "open_device",
]
