"""Random work for a Shuffle with 8-bit lanes: its command, its packet and the result, in bytes."""

import numpy as np

from streampe.abi.shuffle import FILL, LOOKUP_SIZES, PLANE_BYTES, lookup_command, shuffle_command


def move_job(rng, lanes):
    """Any table, with fills, whose rows start again a few times in each of a few ragged tiles."""
    tiles, rows, rounds, step, reach = rng.integers([1, 1, 1, 0, 1], [5, 4, 4, 6, 30]).tolist()
    table = np.where(rng.random(rows * lanes) < 0.2, FILL, rng.integers(reach, size=rows * lanes))
    tile_out = rounds * table.size - int(rng.integers(lanes))
    x = rng.integers(0, 256, (tiles, reach + step * (rounds - 1)), np.uint8)
    places = (table % FILL + step * np.arange(rounds)[:, None]).flat[:tile_out]
    result = np.where(np.resize(table, tile_out) == FILL, np.uint8(0xA5), x[:, places])
    command = shuffle_command(
        *x.shape, tile_out, rows=rows, step=step, fill=b"\xa5", lanes=lanes, element_bits=8
    )
    return [command], [np.append(table.astype("<u2").view(np.uint8), x)], result


def lookup_job(rng, lanes, size=None):
    size = size or int(rng.choice(LOOKUP_SIZES))
    planes = rng.integers(0, 256, (size, PLANE_BYTES), np.uint8)
    x = rng.integers(0, 256, rng.integers(1, 40), np.uint8)
    table = (np.arange(lanes) % size * PLANE_BYTES).astype("<u2").view(np.uint8)
    command = lookup_command(x.size, size, planes=size, rows=1, lanes=lanes)
    return [command], [np.concatenate([table, planes.flat, x])], planes.T[x]
