"""Simulation: benches for streams and stream units, the simulated devices and their timeline."""

from .bench.streams import Monitor, StreamBench
from .bench.units import UnitJob, UnitResult, run_unit
from .device.recorder import record
from .device.simulator import SimulatorBackend
from .device.timeline import StepActivity, Timeline
from .errors import CycleLimitError, ProtocolError

__all__ = [
    "CycleLimitError",
    "Monitor",
    "ProtocolError",
    "SimulatorBackend",
    "StepActivity",
    "StreamBench",
    "Timeline",
    "UnitJob",
    "UnitResult",
    "record",
    "run_unit",
]
