"""The error for a board that is not set up."""

from __future__ import annotations

from ..errors import DeviceError

__all__ = ["SetupError"]


class SetupError(DeviceError):
    """What is wrong with the board, and the one thing to do about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy
        self.args = cause, remedy  # Unpickling passes these to __init__.

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}"
