"""Run the operators on a simulator or a board, through Paddle Lite's PE interface."""

from .device import Device
from .discovery import open_device
from .errors import DeviceError, OutOfDeviceMemory
from .operators import ConcatPE, CropPE, LogicalPE, SequenceExpandPE, SlicePE, SplitPE
from .pe import PE
from .program import Program
from .runner import Stats
from .tensor import Tensor

__all__ = [
    "PE",
    "ConcatPE",
    "CropPE",
    "Device",
    "DeviceError",
    "LogicalPE",
    "OutOfDeviceMemory",
    "Program",
    "SequenceExpandPE",
    "SlicePE",
    "SplitPE",
    "Stats",
    "Tensor",
    "open_device",
]
