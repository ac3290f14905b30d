"""Somebody else's memory behind /dev/mem."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from ..backend import Buffer

__all__ = ["UncachedBuffer"]

WORD = 4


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
        skip = address % WORD
        end = skip + nbytes
        words = map_words(address - skip, end + -end % WORD)
        copy = np.zeros(len(words), np.uint32)
        self.address, self.array = address, copy.view(np.uint8)[skip:end]

        head = min(skip + -skip % WORD, end)
        tail = max(end - end % WORD, head)
        inner = head // WORD, tail // WORD
        self._pieces = [
            _Piece(words, copy, *inner),
            _Piece(words.view(np.uint8), copy.view(np.uint8), skip, head),
            _Piece(words.view(np.uint8), copy.view(np.uint8), tail, end),
        ]

    def flush(self) -> None:
        for piece in self._pieces:
            piece.send(np.flatnonzero(piece.copy != piece.known))

    def publish(self) -> None:
        for piece in self._pieces:
            piece.send(np.arange(len(piece.copy)))

    def invalidate(self) -> None:
        for piece in self._pieces:
            piece.fetch()

    def release(self) -> None:
        """The memory is somebody else's."""


class _Piece:
    """Elements ``start`` to ``stop`` of a mapping and of its copy, and what they last were."""

    def __init__(
        self,
        mapped: npt.NDArray[np.unsignedinteger],
        copy: npt.NDArray[np.unsignedinteger],
        start: int,
        stop: int,
    ) -> None:
        self._mapped, self.copy = mapped[start:stop], copy[start:stop]
        self.known = np.zeros(stop - start, copy.dtype)

    def send(self, indices: npt.NDArray[np.intp]) -> None:
        self._mapped[indices] = self.known[indices] = self.copy[indices]

    def fetch(self) -> None:
        # With a step, numpy moves one element at a time.
        for first in 0, 1:
            self.known[first::2] = self._mapped[first::2]
        self.copy[:] = self.known
