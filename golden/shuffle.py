"""The Shuffle unit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .rules.arguments import Array
from .rules.rearranging import pad_value

__all__ = ["shuffle"]


def shuffle(
    x: Array, table: Sequence[int | None], tile_out: int, *, step: int = 0, fill: float = 0
) -> Array:
    """Turn each row of ``x``, a tile, into one of ``tile_out`` elements.

    ``table`` gives their places in the tile, or None for ``fill``. When it runs out it starts
    again, ``step`` places further on.
    """
    lap, entry = np.divmod(np.arange(tile_out), len(table))
    filled = np.array([place is None for place in table])[entry]
    listed = np.array([place or 0 for place in table])[entry]
    places = np.where(filled, 0, listed + lap * step)
    if places.min() < 0 or places.max() >= x.shape[-1]:
        raise ValueError(f"the table reaches outside a tile of {x.shape[-1]:,} elements")
    result: Array = x[..., places]
    result[..., filled] = pad_value(fill, x.dtype)
    return result
