"""Simulation: benches for streams and stream units, the simulated devices and their timeline."""

from .errors import CycleLimitError, ProtocolError
from .recorder import record
from .simulator import SimulatorBackend
from .streams import Monitor, StreamBench
from .timeline import StepActivity, Timeline
from .units import Job, UnitResult, run_unit

__all__ = [
    "CycleLimitError",
    "Job",
    "Monitor",
    "ProtocolError",
    "SimulatorBackend",
    "StepActivity",
    "StreamBench",
    "Timeline",
    "UnitResult",
    "record",
    "run_unit",
]
