"""The report that a command prints after it has written its files."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TextIO

from ..abi import outputs
from ..driver import Stats


def report_stream(output_names: Iterable[str]) -> TextIO:
    """Return standard output, unless a file goes there and the report would damage it."""
    return sys.stderr if any(map(outputs.is_standard_output, output_names)) else sys.stdout


def describe_stats(stats: Stats) -> str:
    words = f"{stats.read_beats:,} words read, {stats.write_beats:,} written"
    return f"{stats.cycles:,} cycles, {words}"
