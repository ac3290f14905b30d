"""What hardware and software agree on, defined once in plain Python."""

from .builders import concat_command, crop_command, logical_command, sequence_expand_commands
from .conversions import convert_command
from .cores import CoreParameters, CoreStream
from .layout import Word
from .parameters import ABI_VERSION, MAX_RANK, MAX_TENSOR_BYTES, OPERATORS, UNITS, EngineParameters
from .registers import Fault
from .shuffle import lookup_command, shuffle_command, shuffle_table

__all__ = [
    "ABI_VERSION",
    "MAX_RANK",
    "MAX_TENSOR_BYTES",
    "OPERATORS",
    "UNITS",
    "CoreParameters",
    "CoreStream",
    "EngineParameters",
    "Fault",
    "Word",
    "concat_command",
    "convert_command",
    "crop_command",
    "logical_command",
    "lookup_command",
    "sequence_expand_commands",
    "shuffle_command",
    "shuffle_table",
]
