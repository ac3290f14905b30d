"""Seeded Copy nodes of each kind, with about a given number of bytes in their result."""

from dataclasses import replace

import numpy as np

from streampe.driver.operators.nodes import Copy, Move
from support.jobs.nodes import copy_of, dense, padded, remade, spans


def source(rng, nbytes, misaligned=False, rank=None):
    """Return a dense view whose extents share ``nbytes`` out at random."""
    size = int(rng.choice([1, 2, 4]))
    shares = rng.dirichlet(np.ones(rank or rng.integers(2, 7)) * rng.choice([0.7, 3]))
    shape = np.maximum(np.round(max(nbytes / size, 1) ** shares), 2).astype(int)
    longest = shape.argmax()
    shape[longest] = max(round(shape[longest] * nbytes / size / shape.prod()), 1)
    return dense(shape, f"u{size}", int(rng.integers(64)) * misaligned)


def permutation(rng, nbytes, **options):
    x = source(rng, nbytes, **options)
    return copy_of(remade(x, lambda a: a.transpose(rng.permutation(a.ndim))))


def flip(rng, nbytes, **options):
    x = source(rng, nbytes, **options)
    axes = rng.permutation(len(x.shape))[: rng.integers(1, len(x.shape) + 1)]
    return copy_of(remade(x, lambda a: np.flip(a, axes)))


def pad(rng, nbytes, **options):
    x = source(rng, nbytes // 2, **options)
    widths = rng.integers(0, 4, (len(x.shape), 2)) * (rng.random((len(x.shape), 1)) < 0.6)
    while np.prod(widths.sum(1) + x.shape) > 3 * x.size:
        widths[rng.integers(len(widths))] //= 2
    return padded(x, widths, rng.choice(["constant", "constant", "edge", "reflect", "wrap"]))


def upsample(rng, nbytes, **options):
    rank = rng.integers(2, 7)
    factors = np.where(rng.random(rank) < 0.5, rng.choice([2, 2, 3, 4], rank), 1)
    x = source(rng, nbytes // factors.prod(), rank=rank, **options)
    shape = tuple(int(n) for pair in zip(x.shape, factors) for n in pair)
    return copy_of(replace(x, shape=shape, strides=tuple(n for s in x.strides for n in (s, 0))))


def window(rng, nbytes, **options):
    x = source(rng, nbytes, **options)
    steps = rng.choice([1, 1, 1, 2, 3, -1, -2], len(x.shape))
    key = tuple(slice(rng.integers(n // 3 + 1), None) for n in x.shape)
    return copy_of(remade(x, lambda a: a[key][tuple(slice(None, None, s) for s in steps)]))


def take(rng, nbytes, **options):
    x = source(rng, nbytes, **options)
    axis = int(np.argmin(np.array(x.shape) + 1000 * rng.random(len(x.shape))))
    positions = rng.integers(-1, x.shape[axis], rng.integers(1, min(2 * x.shape[axis], 200)))
    picks = tuple(spans(positions.tolist()) if k == axis else None for k in range(len(x.shape)))
    target = dense([*x.shape[:axis], len(positions), *x.shape[axis + 1 :]], x.dtype)
    return Copy((Move(x, target, picks, b"\x5a" * x.dtype.itemsize),))


def concat(rng, nbytes, **options):
    """Parts lie in any order in memory, and some are windows of larger tensors."""
    widths = rng.integers(1, rng.choice([2, 5, 40]), rng.choice([2, 3, 5, 8, 9, 20]))
    rows = source(rng, nbytes // widths.sum(), rank=2, **options)
    whole, moves = dense([*rows.shape, widths.sum()], rows.dtype, rows.space.misalignment), []
    for stop, width in zip(np.cumsum(widths), widths):
        order = rng.permutation(3) if rng.random() < 0.1 else np.arange(3)
        shape = np.array([*rows.shape, width])
        stored = dense((shape + (rng.random(3) < 0.1))[order], rows.dtype)
        key = tuple(map(slice, shape))
        part = remade(stored, lambda a, o=order, key=key: a.transpose(np.argsort(o))[key])
        moves.append(Move(part, remade(whole, lambda a, at=stop, n=width: a[..., at - n : at])))
    return Copy(tuple(moves))


def split(rng, nbytes, **options):
    return Copy(tuple(Move(m.target, m.source) for m in concat(rng, nbytes, **options).moves))


def scatter(rng, nbytes, **options):
    """Any kind, the other way round: the target is the strided side."""
    [move] = rng.choice([permutation, flip, window])(rng, nbytes, **options).moves
    return Copy((Move(move.target, move.source),))


KINDS = [permutation, flip, pad, upsample, window, take, concat, split, scatter]
