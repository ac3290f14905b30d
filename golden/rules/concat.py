"""The shape of a concat. Its LoD is in ``lod``, and its scale in ``scales``."""

from __future__ import annotations

from collections.abc import Sequence

from .arguments import Shape, dimension, require_parts


def concat_shape(shapes: Sequence[Shape], axis: int) -> Shape:
    """Return the shape of a concat of inputs of ``shapes``."""
    if not shapes:
        raise ValueError("inputs must hold at least one tensor, not []")
    require_parts("inputs", shapes)
    first = shapes[0]
    at = dimension("axis", axis, len(first))
    for k, shape in enumerate(shapes):
        if len(shape) != len(first) or shape[:at] + shape[at + 1 :] != first[:at] + first[at + 1 :]:
            raise ValueError(
                f"inputs[{k}] has shape {shape}, but inputs[0] has shape {first}: "
                f"they may differ only along axis {axis}"
            )
    return (*first[:at], sum(shape[at] for shape in shapes), *first[at + 1 :])
