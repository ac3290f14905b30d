"""Plan a sequence_expand: the unit replays short sequences, and long ones are read repeatedly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod

import numpy as np
import numpy.typing as npt

from ...abi.commands import (
    CODE_AGAIN,
    CODE_BITS,
    EXPAND_ENTRY,
    EXPAND_STEP,
    MAX_ENTRY_LENGTH,
    MAX_ENTRY_REPEATS,
)
from ...abi.descriptors import Operator, Read, Step
from ...abi.layout import Word
from ...abi.parameters import LANE_BYTES, EngineParameters
from . import cost
from .view import View

Counts = npt.NDArray[np.int64]


def plan_sequence_expand(
    x: View,
    lengths: Sequence[int] | Counts,
    repeats: Sequence[int] | Counts,
    output: View,
    engine: EngineParameters,
) -> list[Step]:
    """Write sequence n of ``x``, which has ``lengths[n]`` rows, ``repeats[n]`` times."""
    if not output.size:
        return []
    rows, copies = np.asarray(lengths, np.int64), np.asarray(repeats, np.int64)
    rows, copies = rows[rows > 0], copies[rows > 0]
    sizes = rows * (prod(x.shape[1:]) * x.itemsize)
    sources, targets = _offsets(rows), _offsets(rows * copies)

    # Neighbours share a step if the unit replays them all, or if one pattern describes them all.
    replayed = _suits_unit(sizes, copies, engine)
    alike = (rows[1:] == rows[:-1]) & (copies[1:] == copies[:-1])
    joined = replayed[1:] & replayed[:-1] | alike
    steps = []
    for start, stop in pairwise([0, *(np.flatnonzero(~joined) + 1).tolist(), len(rows)]):
        written = start + np.flatnonzero(copies[start:stop])
        if not written.size:
            continue
        start, stop = int(written[0]), int(written[-1]) + 1
        source = x.cut(0, int(sources[start]), int(sources[stop] - sources[start]))
        target = output.cut(0, int(targets[start]), int(targets[stop] - targets[start]))
        if replayed[start]:
            steps.append(_replay(source, sizes[start:stop], copies[start:stop], target, engine))
        else:
            steps.append(_reread(source, stop - start, int(copies[start]), target))
    return steps


def _offsets(counts: Counts) -> Counts:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(counts)])


def _lane_bytes(sizes: Counts) -> int:
    return cost.lane_bytes(int(np.gcd.reduce(sizes)))


def _suits_unit(sizes: Counts, copies: Counts, engine: EngineParameters) -> npt.NDArray[np.bool_]:
    if "sequence_expand" not in engine.operators:
        return np.zeros(len(sizes), bool)
    lane = _lane_bytes(sizes)
    fits: npt.NDArray[np.bool_] = sizes <= engine.expand_depth * lane
    if lane < LANE_BYTES:
        # At half rate, the unit is worth it only where a step of its own would cost more.
        words = sizes / engine.word_bytes
        lost = np.maximum(copies, 1) * (2 * words - np.maximum(words + 1, cost.BURST_CLOCKS))
        fits &= lost < cost.COPY_STEP_CLOCKS + cost.UNIT_STEP_CLOCKS
    return fits


def _reread(source: View, sequences: int, copies: int, target: View) -> Step:
    rows, pitch = source.shape[0] // sequences, source.strides[0]
    repeated = replace(
        source,
        shape=(sequences, copies, rows, *source.shape[1:]),
        strides=(rows * pitch, 0, *source.strides),
    )
    return Step(Operator.COPY, (Read(repeated.pattern()),), target.write())


def _replay(
    source: View, sizes: Counts, copies: Counts, target: View, engine: EngineParameters
) -> Step:
    lane = _lane_bytes(sizes)
    lengths, data = sizes // lane, source.pattern()
    entries, table = _entry_table(lengths, copies)
    # A table costs read bandwidth, which matters where sequences are tiny and seldom repeated.
    # Codes are smaller but need equal lengths, into which what is not repeated may be cut.
    length = int(np.gcd.reduce(lengths))
    pieces = lengths // length
    codes = int((pieces * np.maximum(-(-copies // (CODE_AGAIN - 1)), 1)).sum())
    may_cut = (copies <= 1) & (length % engine.lanes == 0)
    coded = bool(((pieces == 1) | may_cut).all()) and codes * CODE_BITS < 8 * len(table)
    if coded:
        entries, table = codes, _code_table(np.repeat(copies, pieces.astype(np.intp)))

    total = data.nbytes + len(table)
    data_ahead, table_ahead = cost.lookaheads([data.nbytes / total, len(table) / total])
    widen = lane < LANE_BYTES
    return Step(
        Operator.SEQUENCE_EXPAND,
        (Read(data, data_ahead, widen), Read(table, table_ahead)),
        target.write(),
        Word(
            EXPAND_STEP,
            elements=data.nbytes // lane,
            entries=entries,
            length=length,
            coded=coded,
        ),
        narrow=widen,
    )


def _entry_table(lengths: Counts, copies: Counts) -> tuple[int, bytes]:
    """Return the number of 32-bit entries, and the entries."""
    # Neighbours that are all dropped, or all sent once, are one sequence to the unit.
    block = _offsets(lengths)[:-1] // (MAX_ENTRY_LENGTH // 2)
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
    left = copies[owners] - limit * (np.arange(len(owners)) - _offsets(parts)[owners])
    return owners, np.minimum(left, limit), left > limit
