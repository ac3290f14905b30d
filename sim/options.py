"""Checks that the benches and the memory model apply to their options."""

from __future__ import annotations

from numbers import Integral, Real


def require_probability(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise ValueError(f"{name} must be a probability of at least 0 and below 1, not {value!r}")


def require_integer(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and low <= int(value) <= high):
        raise ValueError(f"{name} must be an integer from {low:,} to {high:,}, not {value!r}")
