"""One tensor's worth of work for each kind of unit, from shapes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from math import prod
from numbers import Real
from operator import index

from ... import abi
from ...abi.commands import EXPAND_COMMAND
from ...abi.conversions import FORMATS
from ...abi.parameters import CONCAT_INPUTS, require_choice
from ...abi.shuffle import shuffle_command
from ..units.concat import Concat
from ..units.convert import Convert
from ..units.crop import Crop
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand
from ..units.shuffle import Shuffle
from ..units.split import Split

Shape = tuple[int, ...]
Run = tuple[int, int]
"""A beat of a command, and how many times it is sent."""

MAX_REPEATS = (1 << 32) - 1
MAX_RUNS = 1 << 20


@dataclass(frozen=True)
class FixedJob:
    """The beats of a command, with the shapes that it reads and writes."""

    commands: list[Run]
    input_shapes: list[Shape]
    output_shapes: list[Shape]
    element_bits: tuple[int, int] | None = None
    """Of the input and the output, where an element is not one of the unit's lanes."""


def concat_job(unit: Concat, shapes: list[Shape], *, axis: int) -> FixedJob:
    _require_shapes(shapes, unit.inputs, f"a Concat of {unit.inputs} inputs")
    command = abi.concat_command(shapes, axis, inputs=unit.inputs, lanes=unit.lanes)
    joined = list(shapes[0])
    joined[axis] = sum(shape[axis] for shape in shapes)
    return FixedJob([(int(command), 1)], shapes, [tuple(joined)])


def split_job(
    unit: Split,
    shapes: list[Shape],
    *,
    axis: int,
    num: int | None = None,
    sections: Sequence[int] | None = None,
) -> FixedJob:
    _require_shapes(shapes, 1, "Split")
    shape, parts = shapes[0], split_parts(num, sections)
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"axis must lie in [{-len(shape)}, {len(shape)}), not {axis}")
    if parts != unit.outputs:
        raise ValueError(f"a Split of {unit.outputs} outputs cannot make {parts} parts")
    axis %= len(shape)
    size = shape[axis]
    extents = [size // parts] * parts if sections is None else [*map(index, sections)]
    if extents.count(-1) == 1:
        extents[extents.index(-1)] = size - sum(n for n in extents if n != -1)
    if min(extents) < 1 or sum(extents) != size:
        wish = f"{parts} equal parts" if sections is None else f"sections {list(sections)}"
        raise ValueError(f"{size:,}, dimension {axis} of {shape}, cannot be split into {wish}")
    outputs = [(*shape[:axis], extent, *shape[axis + 1 :]) for extent in extents]
    command = abi.concat_command(outputs, axis, inputs=parts, lanes=unit.lanes)
    return FixedJob([(int(command), 1)], shapes, outputs)


def split_parts(num: int | None, sections: Sequence[int] | None) -> int:
    if (num is None) == (sections is None):
        raise ValueError("a split needs either num or sections")
    parts = len(sections or ()) if num is None else num
    require_choice("the number of parts", parts, CONCAT_INPUTS)
    return parts


def crop_job(
    unit: Crop, shapes: list[Shape], *, offsets: Sequence[int], shape: Sequence[int]
) -> FixedJob:
    _require_shapes(shapes, 1, "Crop")
    geometry = {"dimensions": unit.dimensions, "lanes": unit.lanes}
    command = abi.crop_command(shapes[0], offsets, shape, **geometry)
    kept = (size - at if n == -1 else n for size, at, n in zip(shapes[0], offsets, shape))
    return FixedJob([(int(command), 1)], shapes, [tuple(kept)])


def logical_job(
    unit: Logical, shapes: list[Shape], *, op: str, scalar: float | None = None
) -> FixedJob:
    if not isinstance(scalar, Real | None):
        raise TypeError(f"scalar must be a number, not {scalar!r}")
    if op == "not" and scalar is not None:
        raise ValueError(f"op 'not' takes no scalar, but got {scalar}")
    hold = 1
    if op == "not" or scalar is not None:
        _require_shapes(shapes, 1, f"op {op!r} without a y stream")
    else:
        shapes = shapes * 2 if len(shapes) == 1 else shapes
        _require_shapes(shapes, 2, f"op {op!r}")
        x, y = shapes
        if y not in [x[:kept] + (1,) * (len(x) - kept) for kept in range(len(x) + 1)]:
            raise ValueError(
                f"a stream is read once, so y's shape must be x's {x}, "
                f"or that with its innermost extents 1; not {y}"
            )
        hold = prod(x) // prod(y)
    command = abi.logical_command(op, shapes[0], scalar=scalar, hold=hold, lanes=unit.lanes)
    return FixedJob([(int(command), 1)], shapes, shapes[:1])


def shuffle_job(unit: Shuffle, shapes: list[Shape], *, tile_out: int, step: int = 0) -> FixedJob:
    _require_shapes(shapes, 1, "Shuffle")
    tiles, tile_in = prod(shapes[0][:-1]), shapes[0][-1]
    command = shuffle_command(tiles, tile_in, tile_out, rows=unit.rows, step=step, load=False)
    return FixedJob([(int(command), 1)], shapes, [(*shapes[0][:-1], tile_out)])


def convert_job(
    unit: Convert,
    shapes: list[Shape],
    *,
    source: str,
    target: str,
    exponent: int = 0,
    zero_point: int = 0,
    rounding: str = "half_even",
) -> FixedJob:
    _require_shapes(shapes, 1, "Convert")
    command = abi.convert_command(
        shapes[0], source, target, exponent=exponent, zero_point=zero_point, rounding=rounding
    )
    bits = 8 * FORMATS[source].bytes, 8 * FORMATS[target].bytes
    return FixedJob([(int(command), 1)], shapes, shapes, bits)


def sequence_expand_job(
    unit: SequenceExpand,
    shapes: list[Shape],
    *,
    repeats: int | Sequence[int],
    lengths: Sequence[int] | None = None,
) -> FixedJob:
    _require_shapes(shapes, 1, "SequenceExpand")
    rows, *row = shapes[0]
    groups = sequences(rows, repeats, lengths)
    longest = max((length * prod(row) for length, copies, _ in groups if copies > 1), default=0)
    if longest > unit.depth:
        raise ValueError(
            f"a sequence of {longest:,} elements is repeated, but depth is only {unit.depth:,}"
        )
    whole = EXPAND_COMMAND.pack(elements=rows * prod(row))

    @cache
    def entries(length: int, copies: int) -> list[Run]:
        words = abi.sequence_expand_commands([length * prod(row)], [copies])
        # Those words describe a tensor of this one sequence; make them part of the whole tensor.
        entry_bits = ~(EXPAND_COMMAND.mask("elements") | EXPAND_COMMAND.mask("last"))
        return _merged(((int(word) & entry_bits) | whole, 1) for word in words)

    runs: list[Run] = []
    for length, copies, count in groups:
        each = entries(length, copies)
        if len(each) == 1:
            [(word, times)] = each
            each, count = [(word, times * count)], 1
        if len(runs) + len(each) * count > MAX_RUNS:
            raise ValueError(f"these sequences need a table of more than {MAX_RUNS:,} entries")
        runs += each * count
    # The very last beat carries the flag, so it becomes a run of its own.
    word, times = runs.pop()
    runs += [(word, times - 1), (word | EXPAND_COMMAND.mask("last"), 1)]
    sent = sum(length * copies * count for length, copies, count in groups)
    return FixedJob(_merged(run for run in runs if run[1]), shapes, [(sent, *row)])


def sequences(
    rows: int, repeats: int | Sequence[int], lengths: Sequence[int] | None = None
) -> list[tuple[int, int, int]]:
    """Return the length, the repeats and the number of each stretch of like sequences."""
    lengths = None if lengths is None else [*map(index, lengths)]
    if lengths is not None and sum(lengths) != rows:
        raise ValueError(f"lengths add up to {sum(lengths):,}, but the input has {rows:,} rows")
    copies = [*map(index, repeats if isinstance(repeats, Iterable) else [repeats])]
    count = rows if lengths is None else len(lengths)
    if len(copies) not in (1, count):
        raise ValueError(
            f"repeats must hold one number, or one for each of the {count:,} sequences, "
            f"not {len(copies):,}"
        )
    if max(copies) > MAX_REPEATS:
        raise ValueError(f"repeats must be at most {MAX_REPEATS:,}, not {max(copies):,}")
    if lengths is None and len(copies) == 1:
        return [(1, copies[0], rows)]
    if len(copies) == 1:
        copies *= count
    pairs = zip(lengths or [1] * count, copies)
    return [(*pair, len([*like])) for pair, like in groupby(pairs)]


def _merged(runs: Iterable[Run]) -> list[Run]:
    return [(word, sum(n for _, n in like)) for word, like in groupby(runs, lambda run: run[0])]


def _require_shapes(shapes: list[Shape], count: int, what: str) -> None:
    if len(shapes) != count:
        noun = "shape" if count == 1 else "shapes"
        raise ValueError(f"{what} takes {count} input {noun}, not {len(shapes)}")
