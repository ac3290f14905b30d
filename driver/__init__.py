"""Run the operators on a simulator or a board: as calls, as Paddle Lite's PEs, or compiled.

A call passes through ``operators``, which say what to move, ``planner``, which makes an
``Executable`` of that, and ``runtime``, which gives it addresses and rings the doorbell.
"""

from typing import TYPE_CHECKING, Any

from .device import Device
from .discovery import open_device
from .errors import DeviceError, OutOfDeviceMemory
from .operators import Form
from .pes.catalogue import PES as _PES
from .pes.paddle import ConcatPE, CropPE, LogicalPE, SequenceExpandPE, SlicePE, SplitPE
from .pes.pe import PE, Program
from .planner import Executable
from .runtime.host import Host, Part
from .runtime.job import Stats
from .runtime.loaded import LoadedExecutable
from .runtime.opencv import OpenCv
from .runtime.tensor import Tensor
from .tracing import trace

__all__ = [
    "PE",
    "ConcatPE",
    "CropPE",
    "Device",
    "DeviceError",
    "Executable",
    "Form",
    "Host",
    "LoadedExecutable",
    "LogicalPE",
    "OpenCv",
    "OutOfDeviceMemory",
    "Part",
    "Program",
    "SequenceExpandPE",
    "SlicePE",
    "SplitPE",
    "Stats",
    "Tensor",
    "open_device",
    "trace",
]

# Each other operator has a PE too, such as TransposePE.
__all__ += [name for name in _PES if name not in __all__]
globals().update(_PES)

if TYPE_CHECKING:

    def __getattr__(name: str) -> type[PE[Any]]: ...
