"""The tables that tell the SequenceExpand unit each sequence's length and repeats."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from ....abi.commands import (
    CODE_AGAIN,
    CODE_BITS,
    EXPAND_ENTRY,
    MAX_ENTRY_LENGTH,
    MAX_ENTRY_REPEATS,
)
from ...operators.nodes import Counts

_MAX_CODE_REPEATS = CODE_AGAIN - 1


class Table(NamedTuple):
    """``entries`` of 32 bits or, if ``coded``, codes for sequences that all have ``length``."""

    content: bytes
    entries: int
    length: int
    coded: bool


def expand_table(lengths: Counts, copies: Counts, lanes: int) -> Table:
    """Return the smaller table for ``copies[n]`` of sequence n, which has ``lengths[n]`` lanes."""
    entries, table = _entry_table(lengths, copies)
    # A table costs read bandwidth, which matters where sequences are tiny and seldom repeated.
    # Codes are smaller but need equal lengths. A sequence that is not repeated may be cut into
    # pieces of that length, if they are whole beats.
    length = int(np.gcd.reduce(lengths))
    pieces = lengths // length
    codes = int((pieces * _entries_needed(copies, _MAX_CODE_REPEATS)).sum())
    may_cut = (copies <= 1) & (length % lanes == 0)
    if ((pieces == 1) | may_cut).all() and codes * CODE_BITS < 8 * len(table):
        copies_of_pieces = np.repeat(copies, pieces.astype(np.intp))
        return Table(_code_table(copies_of_pieces), codes, length, coded=True)
    return Table(table, entries, length, coded=False)


def offsets(counts: Counts) -> Counts:
    """Return 0 and the running totals of ``counts``."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(counts)])


def _entry_table(lengths: Counts, copies: Counts) -> tuple[int, bytes]:
    """Return the number of 32-bit entries, and the entries."""
    # Neighbours that are all dropped, or all sent once, are one sequence to the unit.
    # They must start in one block of half the longest entry, so that their sum fits an entry.
    block = offsets(lengths)[:-1] // (MAX_ENTRY_LENGTH // 2)
    joined = (copies[1:] == copies[:-1]) & (copies[1:] <= 1) & (block[1:] == block[:-1])
    firsts = np.flatnonzero(np.concatenate([[True], ~joined]))
    owners, repeats, again = _chain(copies[firsts], MAX_ENTRY_REPEATS)
    fields = {
        "length": np.add.reduceat(lengths, firsts)[owners],
        "repeats": repeats,
        "again": again,
    }
    words = sum(fields[field.name].astype(np.int64) << offset for offset, field in EXPAND_ENTRY)
    return len(owners), np.asarray(words).astype("<u4").tobytes()


def _code_table(copies: Counts) -> bytes:
    _, repeats, again = _chain(copies, _MAX_CODE_REPEATS)
    codes = np.where(again, CODE_AGAIN, repeats).astype(np.uint8)
    bits = np.unpackbits(codes[:, None], axis=1, count=CODE_BITS, bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()


def _entries_needed(copies: Counts, limit: int) -> Counts:
    """A dropped sequence needs an entry too."""
    return np.maximum((copies + limit - 1) // limit, 1)


def _chain(
    copies: Counts, limit: int
) -> tuple[npt.NDArray[np.intp], Counts, npt.NDArray[np.bool_]]:
    """Split each count into entries of at most ``limit`` repeats.

    Return each entry's sequence, its repeats, and whether the sequence has another entry. With a
    limit of 2, [5, 0] gives [0, 0, 0, 1], [2, 2, 1, 0] and [True, True, False, False].
    """
    parts = _entries_needed(copies, limit)
    owners = np.repeat(np.arange(len(copies)), parts.astype(np.intp))
    earlier_parts = np.arange(len(owners)) - offsets(parts)[owners]
    left = copies[owners] - limit * earlier_parts
    return owners, np.minimum(left, limit), left > limit
