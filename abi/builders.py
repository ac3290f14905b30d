"""Build the stream units' commands from shapes. Shapes are in the order of the stream."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import inf, prod
from operator import index

from .commands import (
    COMPARE_COMMAND,
    COMPARE_TABLES,
    EXPAND_COMMAND,
    LOGICAL_COMMAND,
    LOGICAL_TABLES,
    MAX_ENTRY_LENGTH,
    MAX_ENTRY_REPEATS,
    SecondOperand,
    concat_layout,
    crop_layout,
)
from .layout import Word
from .parameters import CONCAT_INPUTS, CROP_DIMENSIONS, LANE_BYTES, LANES, require_choice

__all__ = ["concat_command", "crop_command", "logical_command", "sequence_expand_commands"]

CropPeriod = tuple[int, int, int]
"""Elements dropped, kept and dropped again, over and over."""

_KEEP_ALL: CropPeriod = (0, 1, 0)

_TRUE_LANE = 0x0101
"""It has a bit set in both bytes, so it is true at every element size."""


def concat_command(
    shapes: Sequence[Sequence[int]], axis: int, *, inputs: int = 4, lanes: int = 4
) -> Word:
    """Join tensors of ``shapes`` along ``axis``. Inputs beyond ``shapes`` get no packet."""
    require_choice("inputs", inputs, CONCAT_INPUTS)
    shapes = [_extents("shapes", shape) for shape in shapes]
    if not 1 <= len(shapes) <= inputs:
        raise ValueError(f"this Concat takes 1 to {inputs} shapes, not {len(shapes)}")
    rank = len(shapes[0])
    if not -rank <= axis < rank:
        raise ValueError(f"axis must lie in [{-rank}, {rank}), not {axis}")
    axis %= rank
    if len({(len(shape), *shape[:axis], *shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"shapes {shapes} differ in a dimension other than axis {axis}")
    unused = [0] * (inputs - len(shapes))
    elements = [prod(shape) for shape in shapes] + unused
    return Word(
        concat_layout(inputs),
        elements=sum(elements),
        input_elements=elements,
        segments=_segments([prod(shape[axis:]) for shape in shapes] + unused, lanes),
    )


def crop_command(
    input_shape: Sequence[int],
    offsets: Sequence[int],
    shape: Sequence[int],
    *,
    dimensions: int = 4,
    lanes: int = 4,
) -> Word:
    """Keep ``shape`` at ``offsets``; an extent of -1 reaches to the end.

    The rank is free: only dimensions that lose something count against ``dimensions``.
    """
    input_shape, offsets = _extents("input_shape", input_shape), _extents("offsets", offsets)
    if not len(input_shape) == len(offsets) == len(shape):
        raise ValueError(
            f"offsets {offsets} and shape {tuple(shape)} must have the rank of {input_shape}"
        )
    windows = []
    for axis, (size, offset, extent) in enumerate(zip(input_shape, offsets, map(index, shape))):
        extent = size - offset if extent == -1 else extent
        if not 0 <= extent <= size - offset:
            raise ValueError(
                f"shape {tuple(shape)} at offsets {offsets} "
                f"does not fit dimension {axis} of {input_shape}"
            )
        inner = prod(input_shape[axis + 1 :])
        if extent < size:
            windows.append((offset * inner, extent * inner, (size - offset - extent) * inner))
    return window_command(prod(input_shape), windows, dimensions=dimensions, lanes=lanes)


def window_command(
    elements: int, windows: Sequence[CropPeriod], *, dimensions: int, lanes: int
) -> Word:
    """Keep those of ``elements`` that every one of ``windows`` keeps."""
    require_choice("dimensions", dimensions, CROP_DIMENSIONS)
    if len(windows) > dimensions:
        raise ValueError(f"this Crop cuts {dimensions} dimensions at most, not {len(windows)}")
    padded = [*windows, *[_KEEP_ALL] * (dimensions - len(windows))]
    return Word(
        crop_layout(dimensions),
        elements=elements,
        windows=[{"segments": _segments(window, lanes)} for window in padded],
    )


def logical_command(
    op: str,
    shape: Sequence[int],
    *,
    scalar: float | None = None,
    hold: int = 1,
    element_bytes: int = 2,
    floating: bool = True,
    signed: bool = True,
    mask: bool = True,
    lanes: int = 4,
) -> Word:
    """Apply ``op``, a logical operator or a comparison, to an x of ``shape``.

    y is ``scalar`` if given, and otherwise a stream with one element for every ``hold`` of x.
    The defaults are for fp16 streams; ``mask=False`` gives one byte per result.
    To compare other types takes a ``Logical(compare=True)``; ``signed`` is for its integers.
    A scalar is rounded to a float type, and must be exact in an integer type.
    """
    tables = LOGICAL_TABLES | COMPARE_TABLES
    require_choice("op", op, tables)
    require_choice("lanes", lanes, LANES)
    beat_bytes = lanes * LANE_BYTES
    require_choice("element_bytes", element_bytes, [n for n in (1, 2, 4, 8) if n <= beat_bytes])
    compare = op in COMPARE_TABLES
    if compare and floating and element_bytes == 1:
        raise ValueError(f"{op} compares no floats of one byte; for integers, give floating=False")
    elements = prod(_extents("shape", shape))
    if hold < 1 or elements % hold:
        raise ValueError(f"hold must divide the {elements:,} elements of x, not be {hold}")

    if op == "not" or scalar is not None:
        operand, y_elements = SecondOperand.SCALAR, 0
    elif hold == 1:
        operand, y_elements = SecondOperand.STREAM, elements
    else:
        operand, y_elements = SecondOperand.HELD, elements // hold
    groups = y_elements if operand is SecondOperand.HELD else min(elements, 1)

    if compare:
        element = _element(scalar or 0, element_bytes, floating, signed)
        scalar_bits = int.from_bytes(element * (8 // element_bytes), "little")
    else:
        scalar_bits = _TRUE_LANE if scalar else 0
    upper_bits, lowest_lane = divmod(scalar_bits, 1 << 16)
    layout, extension = LOGICAL_COMMAND, {}
    is_fp16 = floating and element_bytes == 2
    if compare and not is_fp16:
        layout = COMPARE_COMMAND
        extension = {"extension": {"signed": signed, "wide": True, "upper": upper_bits}}
    return Word(
        layout,
        x_lanes=-(-elements * element_bytes // LANE_BYTES),
        y_lanes=-(-y_elements * element_bytes // LANE_BYTES),
        groups=groups,
        group_bytes=elements * element_bytes // max(groups, 1),
        scalar=lowest_lane,
        mode={
            "table": tables[op],
            "compare": compare,
            "size": element_bytes.bit_length() - 1,
            "floating": floating,
            "mask": mask,
            "operand": int(operand),
            "tail": (elements - 1) % beat_bytes,
        },
        **extension,
    )


def sequence_expand_commands(lengths: Sequence[int], repeats: Sequence[int]) -> list[Word]:
    """Send sequence n, of ``lengths[n]`` elements, ``repeats[n]`` times: the beats of a command."""
    lengths, repeats = _extents("lengths", lengths), _extents("repeats", repeats)
    if len(lengths) != len(repeats):
        raise ValueError(f"there are {len(lengths)} lengths but {len(repeats)} repeats")
    entries = [entry for sequence in zip(lengths, repeats) for entry in _entries(*sequence)]
    elements = sum(lengths)
    return [
        Word(EXPAND_COMMAND, **entry, elements=elements, last=position == len(entries) - 1)
        for position, entry in enumerate(entries)
    ]


def _entries(length: int, repeats: int) -> Iterator[dict[str, int]]:
    """Spread a sequence over as many entries as its length and repeats need."""
    if repeats <= 1:
        for done in range(0, length, MAX_ENTRY_LENGTH):
            yield {"length": min(length - done, MAX_ENTRY_LENGTH), "repeats": repeats}
    elif length:
        for left in range(repeats, 0, -MAX_ENTRY_REPEATS):
            now = min(left, MAX_ENTRY_REPEATS)
            yield {"length": length, "repeats": now, "again": left > now}


def _segments(lengths: Sequence[int], lanes: int) -> list[dict[str, int]]:
    """Take whole beats out of each length until less than two remain, so the period is small.

    At 4 lanes, the lengths 14 and 3 lose 2 beats and none. That leaves 6 and 3, ending at 6 and 9.
    """
    require_choice("lanes", lanes, LANES)
    if len([length for length in lengths if length]) == 1:
        # With no boundary to mark, any length gives the same stream.
        lengths = [min(length, 1) for length in lengths]
    beats = [max(length // lanes - 1, 0) for length in lengths]
    ends = accumulate(length - whole * lanes for length, whole in zip(lengths, beats))
    return [{"end": end, "beats": whole} for end, whole in zip(ends, beats)]


def _extents(name: str, values: Sequence[int]) -> tuple[int, ...]:
    extents = tuple(map(index, values))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"{name} must hold no negative number: {extents}")
    return extents


def _element(value: float, size: int, floating: bool, signed: bool) -> bytes:
    """Return ``value`` as an element of ``size`` bytes. Too great a float becomes infinite."""
    if floating:
        try:
            return struct.pack({2: "<e", 4: "<f", 8: "<d"}[size], value)
        except (OverflowError, struct.error):
            return _element(inf if value > 0 else -inf, size, floating, signed)
    value_count = 1 << (8 * size)
    lowest = -value_count // 2 if signed else 0
    highest = lowest + value_count - 1
    if not -inf < value < inf or value != int(value) or not lowest <= int(value) <= highest:
        raise ValueError(f"scalar must be a whole number in {lowest:,}..{highest:,}, not {value}")
    return int(value).to_bytes(size, "little", signed=signed)
