"""Chains of operators on mosaics equal numpy's, element for element."""

import numpy as np
import pytest

from streampe.driver.operators.view import Space
from streampe.model.mosaic import Mosaic
from streampe.model.pieces import Loop, Piece, Unfusable, cut

INT = np.dtype(np.int32)


class Pair:
    """A mosaic over one space of distinct numbers, beside the array that it should be."""

    def __init__(self, memory, mosaic, array):
        self.memory, self.mosaic, self.array = memory, mosaic, array

    @classmethod
    def new(cls, memory, shape):
        array = (10_000 * len(memory) + np.arange(np.prod(shape), dtype=INT)).reshape(shape)
        space = Space(array.nbytes)
        memory[space] = array
        return cls(memory, Mosaic.dense(space, array.shape, INT), array)

    def written(self):
        target = np.full(self.array.size, -1, INT)
        [copy] = self.mosaic.nodes(Space(target.nbytes))
        for move in copy.moves:
            source, into = (
                np.ndarray(view.shape, INT, buffer, view.offset, view.strides)
                for view, buffer in [
                    (move.source, self.memory[move.source.space]),
                    (move.target, target),
                ]
            )
            assert (into == -1).all()
            into[...] = source
        return target.reshape(self.mosaic.shape)


def step(rng, pair):
    x, array = pair.mosaic, pair.array
    axis, kind = int(rng.integers(array.ndim)), rng.integers(9)
    n = array.shape[axis]
    if kind < 2:
        axes = rng.permutation(array.ndim).tolist()
        return x.transpose(axes), array.transpose(axes)
    if kind < 4:
        flat = array.reshape(*array.shape[:axis], -1)
        part = int(rng.choice([k for k in range(1, 9) if flat.shape[-1] % k == 0]))
        split = flat.reshape(*flat.shape[:-1], *rng.permutation([part, -1]))
        return x.reshape(split.shape), split
    if kind < 6:
        kept = range(rng.integers(n // 2 + 1), n - rng.integers((n + 1) // 2)) or range(n)
        kept = kept[:: rng.choice([1, 1, 2, 3, -1, -2])]
        return x.slice(axis, kept), array.take(kept, axis)
    if kind < 8:
        shape = [*array.shape[:axis], int(rng.choice([1, 3, n])), *array.shape[axis + 1 :]]
        parts = [pair, Pair.new(pair.memory, shape)][:: rng.choice([1, -1])]
        mosaics, arrays = zip(*((part.mosaic, part.array) for part in parts))
        return Mosaic.concat(mosaics, axis), np.concatenate(arrays, axis)
    return x.repeat(2, axis), array.repeat(2, axis)


def test_random_chains_equal_numpy_and_mostly_fuse(rng):
    fused = 0
    for _ in range(600):
        pair = Pair.new({}, rng.choice([1, 2, 3, 4, 6], rng.integers(1, 4)))
        for _ in range(6):
            try:
                pair = Pair(pair.memory, *step(rng, pair))
            except Unfusable:
                break
            np.testing.assert_array_equal(pair.written(), pair.array, strict=True)
        else:
            fused += 1
    assert fused > 450


def test_a_cut_gives_head_body_and_tail():
    piece = Piece(Space(11), 0, np.dtype(np.int8), 3, (Loop(11, 1, 1),))
    assert [(part.start, part.offset, part.loops) for part in cut(piece, 4)] == [
        (3, 0, ()),
        (4, 1, (Loop(2, 4, 4), Loop(4, 1, 1))),
        (12, 9, (Loop(2, 1, 1),)),
    ]


def test_a_transpose_of_a_reshaped_transpose_may_not_fuse():
    x = Pair.new({}, (2, 3)).mosaic.transpose([1, 0]).reshape((2, 3))
    with pytest.raises(Unfusable):
        x.transpose([1, 0])


@pytest.mark.parametrize("indices", [[1, 3, 5], [4, 2], [*np.arange(12) // 2], [2, 2, 2], [3]])
def test_regular_indices_become_strides(indices):
    pair = Pair.new({}, (2, 6))
    taken = Pair(pair.memory, pair.mosaic.take(1, np.array(indices)), pair.array[:, indices])
    assert not taken.mosaic.pieces[0].has_picks
    np.testing.assert_array_equal(taken.written(), taken.array)
