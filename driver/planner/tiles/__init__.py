"""Tiles for the Shuffle unit: their geometry, their price, and the search for a good one."""

from .geometry import Footprint, TileProblem, Walk
from .search import best_tile
from .tiling import MAX_OUTPUT_WORDS, Tiling

__all__ = ["MAX_OUTPUT_WORDS", "Footprint", "TileProblem", "Tiling", "Walk", "best_tile"]
