"""Simulation: benches for streams and stream units, and the simulated devices."""

from .errors import CycleLimitError, ProtocolError
from .streams import Monitor, StreamBench
from .units import Job, UnitResult, run_unit

__all__ = [
    "CycleLimitError",
    "Job",
    "Monitor",
    "ProtocolError",
    "StreamBench",
    "UnitResult",
    "run_unit",
]
