"""Tiles for the Shuffle unit: their geometry, their price, and the search for a good one."""

from .search import best_tile
from .tiling import MAX_OUTPUT_WORDS, Problem, Tiling, Walk

__all__ = ["MAX_OUTPUT_WORDS", "Problem", "Tiling", "Walk", "best_tile"]
