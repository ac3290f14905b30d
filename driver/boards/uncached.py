"""Somebody else's memory behind /dev/mem."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from ..backend import Buffer

__all__ = ["UncachedBuffer"]

WORD_BYTES = 4


class UncachedBuffer(Buffer):
    """A copy of ``nbytes`` at ``address``. ``map_words(address, nbytes)`` maps whole words.

    To an ARM the mapping may be Device memory, where an unaligned access is a SIGBUS. memcpy makes
    such accesses, and numpy calls it for any contiguous copy, so only words and single bytes cross:

        bytes 2..14   . . b b | w w w w | w w w w | b b b .

    Other bus masters write here too, so a flush sends only what the host has changed.
    """

    copied = True

    def __init__(
        self, address: int, nbytes: int, map_words: Callable[[int, int], npt.NDArray[np.uint32]]
    ) -> None:
        skip = address % WORD_BYTES
        end = skip + nbytes
        words = map_words(address - skip, end + -end % WORD_BYTES)
        copy = np.zeros(len(words), np.uint32)
        self.address, self.array = address, copy.view(np.uint8)[skip:end]

        words_start = min(skip + -skip % WORD_BYTES, end)
        words_end = max(end - end % WORD_BYTES, words_start)
        self._pieces = [
            _Piece(words, copy, words_start // WORD_BYTES, words_end // WORD_BYTES),
            _Piece(words.view(np.uint8), copy.view(np.uint8), skip, words_start),
            _Piece(words.view(np.uint8), copy.view(np.uint8), words_end, end),
        ]

    def flush(self) -> None:
        for piece in self._pieces:
            piece.send(np.flatnonzero(piece.copy != piece.synced))

    def publish(self) -> None:
        for piece in self._pieces:
            piece.send(np.arange(len(piece.copy)))

    def invalidate(self) -> None:
        for piece in self._pieces:
            piece.fetch()

    def release(self) -> None:
        """The memory is somebody else's."""


class _Piece:
    """Elements ``start`` to ``stop`` of a mapping and of its copy."""

    def __init__(
        self,
        mapped: npt.NDArray[np.unsignedinteger],
        copy: npt.NDArray[np.unsignedinteger],
        start: int,
        stop: int,
    ) -> None:
        self._mapped, self.copy = mapped[start:stop], copy[start:stop]
        self.synced = np.zeros(stop - start, copy.dtype)
        """What both held when they were last synced."""

    def send(self, indices: npt.NDArray[np.intp]) -> None:
        self._mapped[indices] = self.synced[indices] = self.copy[indices]

    def fetch(self) -> None:
        # The even elements, then the odd: with a step, numpy does not call memcpy.
        for first in 0, 1:
            self.synced[first::2] = self._mapped[first::2]
        self.copy[:] = self.synced
