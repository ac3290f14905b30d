"""Composed moves take each element from where numpy says, with no engine."""

import numpy as np
import pytest

from streampe.driver.operators.nodes import Copy, Move
from streampe.driver.operators.picks import picked_again
from streampe.driver.planner.fusion.compose import composed
from streampe.driver.planner.fusion.digits import Unfusable
from support.jobs.nodes import apply_copy, array_of, dense, padded, spans


def positions(pick):
    return [-1 if start is None else start + k * step for start, n, step in pick for k in range(n)]


def test_a_pick_of_a_pick(rng):
    for _ in range(200):
        first = positions(spans(rng.integers(-1, 4, 12).tolist()))
        second = (
            np.repeat(rng.integers(-1, 12, 4), 2) if rng.random() < 0.5 else np.arange(11, 0, -3)
        )
        wanted = [-1 if at < 0 else first[at] for at in second]
        assert positions(picked_again(spans(first), spans(second.tolist()))) == wanted


def any_view(rng, whole):
    """Return some of a dense tensor's elements, in another shape and order."""
    shape, left = [], whole.size
    for _ in range(rng.integers(3)):
        shape.append(int(rng.choice([n for n in range(1, left + 1) if left % n == 0])))
        left //= shape[-1]
    view = whole.reshape([*shape, left])
    key = [
        slice(int(rng.integers(n // 2 + 1)) % n, None, int(rng.choice([1, 1, 2, 3, -1])))
        for n in view.shape
    ]
    return view[tuple(key)].transpose(rng.permutation(view.ndim).tolist())


def test_any_view_of_any_concat_of_transposes_and_pads():
    fused = 0
    for seed in range(600):
        rng = np.random.default_rng(seed)
        middle, axis = dense(rng.integers(3, 7, 3), "u2"), int(rng.integers(3))
        writers, edge = [], int(rng.integers(1, middle.shape[axis]))
        for part in slice(edge), slice(edge, None):
            target = middle[(*[slice(None)] * axis, part)]
            writers.append(Move(dense(target.shape[::-1], "u2").transpose((2, 1, 0)), target))
        if seed % 3 == 0:
            inner = dense([n - 2 for n in middle.shape], "u2")
            [move] = padded(inner, [1, 1, 1], "constant" if seed % 2 else "edge").moves
            writers = [Move(inner, middle, move.picks, move.fill)]
        view = any_view(rng, middle)
        width = 1 if seed % 5 == 4 else 0
        [reader] = padded(view, [width] * view.ndim, "constant").moves

        spaces = [middle.space, reader.target.space, *(move.source.space for move in writers)]
        memories = {x: np.frombuffer(rng.bytes(x.nbytes), np.uint8).copy() for x in spaces}
        try:
            moves = composed(reader, writers)
        except Unfusable:
            continue
        fused += 1
        assert sum(move.target.size for move in moves) == reader.target.size
        memories |= {
            move.source.space: np.empty(0, np.uint8) for move in moves if not move.source.size
        }
        apply_copy(Copy(tuple(moves)), memories)
        got = array_of(reader.target, memories[reader.target.space]).copy()
        apply_copy(Copy((*writers, reader)), memories)
        assert (got == array_of(reader.target, memories[reader.target.space])).all(), seed
    assert fused > 500


@pytest.mark.parametrize("rows", [4, 400_000])
def test_the_pieces_do_not_grow_with_the_tensor(rows):
    pixels = dense((rows, 8), "u1")
    writers = [Move(dense(part.shape, "u1"), part) for part in (pixels[:, :5], pixels[:, 5:])]
    flat = pixels.reshape([rows * 8])
    assert len(composed(Move(flat, dense(flat.shape, "u1")), writers)) == 2
    assert len(composed(Move(flat[3:-2], dense([flat.size - 5], "u1")), writers)) <= 6
