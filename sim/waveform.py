"""A waveform's file, which fails without disturbing the simulation that writes it."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress


class Waveform:
    """A text file that gives up at its first failure, which :meth:`check` then raises once.

    Raising at the write itself would stop a simulator in mid-cycle, and again at each later cycle.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = open(path, "w", encoding="utf-8")  # noqa: SIM115
        self._failure: OSError | None = None

    def write(self, text: str) -> None:
        self._attempt(lambda: self._file.write(text))

    def flush(self) -> None:
        self._attempt(self._file.flush)

    def close(self) -> None:
        self._attempt(self._file.close)

    def check(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise OSError(failure.errno, failure.strerror, self._file.name)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            if not self._file.closed:
                action()
        except OSError as error:
            self._failure = error
            with suppress(OSError):
                self._file.close()
