"""Estimates of clocks, by which the planner chooses among ways to the same result."""

from .channels import ROUND_TRIP_WORDS, lane_bytes, lookaheads
from .port import BURST_CLOCKS, Port
from .steps import (
    COPY_STEP_CLOCKS,
    FENCE_CLOCKS,
    JOINED_READ_CLOCKS,
    RUN_CLOCKS,
    SHUFFLE_STEP_CLOCKS,
    UNIT_STEP_CLOCKS,
)

__all__ = [
    "BURST_CLOCKS",
    "COPY_STEP_CLOCKS",
    "FENCE_CLOCKS",
    "JOINED_READ_CLOCKS",
    "ROUND_TRIP_WORDS",
    "RUN_CLOCKS",
    "SHUFFLE_STEP_CLOCKS",
    "UNIT_STEP_CLOCKS",
    "Port",
    "lane_bytes",
    "lookaheads",
]
