"""The layouts of the stream units' commands and status. ``abi.builders`` fills them in."""

from __future__ import annotations

from enum import IntEnum

from .cores import DIGEST_BITS
from .layout import Field, Layout
from .parameters import COUNT_BITS

__all__ = [
    "COMPARE_COMMAND",
    "EXPAND_COMMAND",
    "EXPAND_ENTRY",
    "EXPAND_STEP",
    "LOGICAL_COMMAND",
    "STREAM_COMMAND",
    "UNIT_STATUS",
    "SecondOperand",
    "concat_layout",
    "crop_layout",
]

UNIT_STATUS = Layout(
    Field("short", 1, "An input packet lacked elements; zeros took their place"),
    Field("long", 1, "An input packet had too many elements; the rest was discarded"),
    Field("overflow", 1, "A sequence exceeded the buffer and was sent once, or a tile did not fit"),
)

SEGMENT = Layout(
    Field("end", 8, "Where the segment ends in the period, without the whole beats"),
    Field("beats", COUNT_BITS, "Whole beats taken out of the segment"),
)


def concat_layout(inputs: int) -> Layout:
    """Return the command of a Concat with ``inputs`` inputs."""
    return Layout(
        Field("elements", COUNT_BITS, "Elements in the output"),
        Field("input_elements", COUNT_BITS, "Elements in this input", inputs),
        Field("segments", SEGMENT, "What each input adds to one output row", inputs),
    )


CROP_WINDOW = Layout(Field("segments", SEGMENT, "Dropped, kept and dropped again", 3))


def crop_layout(dimensions: int) -> Layout:
    """Return the command of a Crop with ``dimensions`` windows."""
    return Layout(
        Field("elements", COUNT_BITS, "Elements in the input"),
        Field("windows", CROP_WINDOW, "An element is kept if every window keeps it", dimensions),
    )


class SecondOperand(IntEnum):
    """Where Logical's second operand comes from."""

    SCALAR = 0
    STREAM = 1
    HELD = 2


LOGICAL_TABLES = {"and": 0b1000, "or": 0b1110, "xor": 0b0110, "not": 0b0101}
"""Bit ``2 * y + x`` is the result."""

COMPARE_TABLES = {
    "less_than": 0b0010,
    "less_equal": 0b0011,
    "greater_than": 0b0100,
    "greater_equal": 0b0101,
    "equal": 0b0001,
    "not_equal": 0b1110,
}
"""Bits 0 to 3 are the result when x is equal to y, less, greater, and unordered."""

LOGICAL_MODE = Layout(
    Field("table", 4, "Result for (x, y) = 00, 10, 01, 11, or for equal, less, greater, unordered"),
    Field("compare", 1, "Compare values instead of combining truth values"),
    Field("size", 2, "An element has 2^size bytes"),
    Field("floating", 1, "Elements are floats, so -0.0 is zero"),
    Field("mask", 1, "Give fp16 1.0 and 0.0 instead of one byte per result"),
    Field("operand", 2, "y is 0: the scalar; 1: a stream; 2: a stream, one element per group"),
    Field("tail", 4, "Results less one, modulo the bytes in a beat"),
)

LOGICAL_COMMAND = Layout(
    Field("x_lanes", COUNT_BITS, "16-bit lanes in x"),
    Field("y_lanes", COUNT_BITS, "16-bit lanes in y"),
    Field("groups", COUNT_BITS, "Groups in x: 1 unless y is held"),
    Field("group_bytes", COUNT_BITS + 1, "Bytes of x in each group"),
    Field("scalar", 16, "Every lane of y, where y is no stream"),
    Field("mode", LOGICAL_MODE, "The operation"),
)

COMPARE_EXTENSION = Layout(
    Field("signed", 1, "Integers have a sign"),
    Field("wide", 1, "The scalar has 64 bits, of which `scalar` is the lowest 16"),
    Field("upper", 48, "The rest of a wide scalar; an element of 4 bytes is there twice"),
)

COMPARE_COMMAND = Layout(
    *LOGICAL_COMMAND.fields,
    Field("extension", COMPARE_EXTENSION, "For comparisons of types other than fp16"),
)
"""The command of a Logical that compares every type. It takes a ``LOGICAL_COMMAND`` too."""

MAX_ENTRY_LENGTH = (1 << 16) - 1
MAX_ENTRY_REPEATS = (1 << 15) - 1

EXPAND_ENTRY = Layout(
    Field("length", MAX_ENTRY_LENGTH.bit_length(), "Elements in the sequence"),
    Field("repeats", MAX_ENTRY_REPEATS.bit_length(), "Copies to send; 0 drops the sequence"),
    Field("again", 1, "The next entry is for the same sequence; repeats must not be 0"),
)

_INPUT_ELEMENTS = Field("elements", COUNT_BITS, "Elements in the input")

EXPAND_COMMAND = Layout(
    *EXPAND_ENTRY.fields,
    _INPUT_ELEMENTS,
    Field("last", 1, "This is the tensor's last entry"),
)
"""One beat per sequence. ``elements`` is read from a tensor's first beat."""

CODE_BITS = 2
CODE_AGAIN = 3
"""In a table of codes, 0 to 2 are repeats; this one sends two copies and keeps the sequence."""

EXPAND_STEP = Layout(
    _INPUT_ELEMENTS,
    Field("entries", COUNT_BITS, "Entries in the table, which read channel 1 supplies"),
    Field("length", MAX_ENTRY_LENGTH.bit_length(), "Elements in every sequence, if coded"),
    Field("coded", 1, "The table holds 2-bit codes, not 32-bit entries"),
)
"""What the engine's COMMAND words hold for SequenceExpand."""

STREAM_COMMAND = Layout(
    Field("samples", COUNT_BITS, "Samples to send to the core and to take from it, at least 1"),
    Field("digest", DIGEST_BITS, "Which core, as its CORE_DIGEST register reads"),
)
"""It names a core by digest, so a descriptor holds in whichever place an engine has that core."""
