"""The tables that lead the SequenceExpand unit."""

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
    # Codes are smaller but need equal lengths, into which what is not repeated may be cut.
    length = int(np.gcd.reduce(lengths))
    pieces = lengths // length
    codes = int((pieces * np.maximum(-(-copies // (CODE_AGAIN - 1)), 1)).sum())
    may_cut = (copies <= 1) & (length % lanes == 0)
    if ((pieces == 1) | may_cut).all() and codes * CODE_BITS < 8 * len(table):
        return Table(_code_table(np.repeat(copies, pieces.astype(np.intp))), codes, length, True)
    return Table(table, entries, length, False)


def offsets(counts: Counts) -> Counts:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(counts)])


def _entry_table(lengths: Counts, copies: Counts) -> tuple[int, bytes]:
    """Return the number of 32-bit entries, and the entries."""
    # Neighbours that are all dropped, or all sent once, are one sequence to the unit.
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
    _, repeats, again = _chain(copies, CODE_AGAIN - 1)
    codes = np.where(again, CODE_AGAIN, repeats).astype(np.uint8)
    bits = np.unpackbits(codes[:, None], axis=1, count=CODE_BITS, bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()


def _chain(
    copies: Counts, limit: int
) -> tuple[npt.NDArray[np.intp], Counts, npt.NDArray[np.bool_]]:
    """Split counts into parts up to ``limit``; return their owners, sizes and `again` flags."""
    parts = np.maximum(-(-copies // limit), 1)
    owners = np.repeat(np.arange(len(copies)), parts.astype(np.intp))
    left = copies[owners] - limit * (np.arange(len(owners)) - offsets(parts)[owners])
    return owners, np.minimum(left, limit), left > limit
