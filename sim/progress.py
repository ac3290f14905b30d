"""Tell the user about long work."""

from __future__ import annotations

import sys
import time

from ..synth.tools import Progress

ProgressOption = bool | Progress

_TERMINAL_SECONDS, _LOG_SECONDS = 1.0, 15.0


class ProgressReporter:
    """Writes to standard error if ``option`` is true, or hands each message to a callable."""

    def __init__(self, option: ProgressOption = True) -> None:
        if not (isinstance(option, bool) or callable(option)):
            raise TypeError(f"progress must be True, False or a function, not {option!r}")
        self._option = option
        self._width = 0
        self.start()

    def start(self) -> None:
        self._started = self._shown = time.monotonic()

    def notice(self, message: str) -> None:
        """Show ``message`` now, on a line of its own."""
        if callable(self._option):
            self._option(message)
        elif self._option:
            self.finish()
            print(f"streampe: {message}", file=sys.stderr, flush=True)

    def update(self, message: str) -> None:
        """Show ``message``, unless the work began, or was last shown, a moment ago."""
        now = time.monotonic()
        if not self._option or now - self._shown < _TERMINAL_SECONDS:
            return
        in_place = self._option is True and sys.stderr.isatty()
        if self._option is True and not in_place and now - self._shown < _LOG_SECONDS:
            return
        self._shown, message = now, f"{message} ({now - self._started:.0f} s)"
        if in_place:
            print(f"\r{message:{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = max(self._width, len(message))
        else:
            self.notice(message)

    def finish(self) -> None:
        """Clear the terminal's line."""
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0
