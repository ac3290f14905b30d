"""The logic, in Amaranth: the stream units, and the engine that is built from them."""

from .engine.engine import Engine
from .units.concat import Concat
from .units.convert import Convert
from .units.crop import Crop
from .units.logical import Logical
from .units.sequence_expand import SequenceExpand
from .units.shuffle import Shuffle
from .units.split import Split

__all__ = ["Concat", "Convert", "Crop", "Engine", "Logical", "SequenceExpand", "Shuffle", "Split"]
