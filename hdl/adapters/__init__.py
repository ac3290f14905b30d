"""Wrappers that fit a stream unit between neighbours that know nothing of its commands."""

from .count import CountFraming
from .fixed import FixedShape
from .layer import Layer
from .moves import Pad, Transpose, Upsample
from .video import VideoFraming

__all__ = ["CountFraming", "FixedShape", "Layer", "Pad", "Transpose", "Upsample", "VideoFraming"]
