"""Stop on SIGTERM and SIGHUP as on Ctrl-C: the engine is halted and scratch files are removed."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from types import FrameType

_Handler = Callable[[int, FrameType | None], object]
_NAMES = "SIGINT", "SIGTERM", "SIGHUP"


class Stop:
    """A context that a signal ends by raising KeyboardInterrupt.

    Once a signal is ``received``, any exception is swallowed: interrupted code may raise another.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._previous: dict[int, _Handler | int] = {}

    @property
    def reason(self) -> str:
        return "interrupted" if self.received == signal.SIGINT else "terminated"

    @property
    def status(self) -> int:
        """What a shell reports for a process that the signal has killed."""
        return 128 + (self.received or 0)

    def __enter__(self) -> Stop:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
                # What nohup has silenced, or a calling program handles, stays as it is.
                handler = signal.getsignal(number)
                if handler is signal.SIG_DFL or handler is signal.default_int_handler:
                    self._previous[number] = handler
                    signal.signal(number, self._handle)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if isinstance(error, KeyboardInterrupt):
            self.received = self.received or signal.SIGINT
        return self.received is not None

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.received = self.received or number
        # A simulator holds Ctrl-C back until its cycle is over; the other signals wait with it.
        interrupt = signal.getsignal(signal.SIGINT)
        if number == signal.SIGINT or not callable(interrupt):
            raise KeyboardInterrupt
        interrupt(signal.SIGINT, frame)
