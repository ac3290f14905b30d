"""One tensor's worth of work for each kind of unit, from shapes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from numbers import Real
from operator import index

from ... import abi
from ..units.concat import Concat
from ..units.crop import Crop
from ..units.logical import Logical
from ..units.sequence_expand import SequenceExpand

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Job:
    """The beats of a command, with the shapes that it reads and writes."""

    commands: list[abi.Word]
    input_shapes: list[Shape]
    output_shape: Shape


def concat_job(unit: Concat, shapes: list[Shape], *, axis: int) -> Job:
    _require_shapes(shapes, unit.inputs, f"a Concat of {unit.inputs} inputs")
    command = abi.concat_command(shapes, axis, inputs=unit.inputs, lanes=unit.lanes)
    joined = list(shapes[0])
    joined[axis] = sum(shape[axis] for shape in shapes)
    return Job([command], shapes, tuple(joined))


def crop_job(
    unit: Crop, shapes: list[Shape], *, offsets: Sequence[int], shape: Sequence[int]
) -> Job:
    _require_shapes(shapes, 1, "Crop")
    geometry = {"dimensions": unit.dimensions, "lanes": unit.lanes}
    command = abi.crop_command(shapes[0], offsets, shape, **geometry)
    kept = (size - at if n == -1 else n for size, at, n in zip(shapes[0], offsets, shape))
    return Job([command], shapes, tuple(kept))


def logical_job(unit: Logical, shapes: list[Shape], *, op: str, scalar: float | None = None) -> Job:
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
    return Job([command], shapes, shapes[0])


def sequence_expand_job(
    unit: SequenceExpand,
    shapes: list[Shape],
    *,
    repeats: int | Sequence[int],
    lengths: Sequence[int] | None = None,
) -> Job:
    _require_shapes(shapes, 1, "SequenceExpand")
    rows, *row = shapes[0]
    lengths = [1] * rows if lengths is None else [*map(index, lengths)]
    if sum(lengths) != rows:
        raise ValueError(f"lengths add up to {sum(lengths):,}, but the input has {rows:,} rows")
    repeats = [*repeats] if isinstance(repeats, Iterable) else [repeats]
    repeats *= len(lengths) if len(repeats) == 1 else 1
    if len(repeats) != len(lengths):
        raise ValueError(
            f"repeats must hold one number, or one for each of the {len(lengths):,} sequences, "
            f"not {len(repeats):,}"
        )
    elements = [length * prod(row) for length in lengths]
    longest = max((n for n, copies in zip(elements, repeats) if copies > 1), default=0)
    if longest > unit.depth:
        raise ValueError(
            f"a sequence of {longest:,} elements is repeated, but depth is only {unit.depth:,}"
        )
    commands = abi.sequence_expand_commands(elements, repeats)
    return Job(commands, shapes, (sum(n * copies for n, copies in zip(lengths, repeats)), *row))


def _require_shapes(shapes: list[Shape], count: int, what: str) -> None:
    if len(shapes) != count:
        raise ValueError(f"{what} takes {count} input shape{'s' * (count > 1)}, not {len(shapes)}")
