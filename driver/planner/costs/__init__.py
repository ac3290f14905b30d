"""Estimates of clocks, by which the planner chooses among ways to the same result."""

from .channels import ROUND_TRIP_WORDS, lane_bytes, lookaheads
from .port import BURST_CLOCKS, READ_LATENCY, WRITE_LATENCY, port_clocks, read_clocks, write_clocks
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
    "READ_LATENCY",
    "ROUND_TRIP_WORDS",
    "RUN_CLOCKS",
    "SHUFFLE_STEP_CLOCKS",
    "UNIT_STEP_CLOCKS",
    "WRITE_LATENCY",
    "lane_bytes",
    "lookaheads",
    "port_clocks",
    "read_clocks",
    "write_clocks",
]
