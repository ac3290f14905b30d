"""The engine with on-chip memory behind a UART, for FPGAs without a processor."""

from .top import SerialTop

__all__ = ["SerialTop"]
