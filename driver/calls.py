"""The one-call form of each operator."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from . import operators
from .operators import Op

P = ParamSpec("P")
R = TypeVar("R")


class Runs(ABC):
    @abstractmethod
    def run(self, op: Op[R]) -> R:
        """Plan ``op``, run it and wait."""


def call(declaration: Callable[P, Op[R]]) -> Callable[Concatenate[Runs, P], R]:
    """Return a method with the signature and the docstring of an operator's class."""

    def method(self: Runs, /, *arguments: P.args, **options: P.kwargs) -> R:
        return self.run(declaration(*arguments, **options))

    op: Any = declaration
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    given = dict(inspect.signature(op).parameters)
    returns = "list[Tensor]" if op.many else "Tensor"
    out = given.pop("out").replace(annotation=f"{returns} | None")
    signature = inspect.Signature([receiver, *given.values(), out], return_annotation=returns)
    vars(method).update(declaration=op, __signature__=signature)
    method.__name__, method.__qualname__, method.__doc__ = op.name, f"Device.{op.name}", op.__doc__
    return method


class Calls(Runs):
    """Each call takes tensors, views or arrays, and returns new tensors or those given as ``out``.

    An array takes the layout of the tensors beside it.
    """

    concat = call(operators.ConcatOp)
    crop = call(operators.CropOp)
    slice = call(operators.SliceOp)
    split = call(operators.SplitOp)
    copy = call(operators.CopyOp)
    transpose = call(operators.TransposeOp)
    reshape = call(operators.ReshapeOp)
    flip = call(operators.FlipOp)
    tile = call(operators.TileOp)
    upsample = call(operators.UpsampleOp)
    depth_to_space = call(operators.DepthToSpaceOp)
    space_to_depth = call(operators.SpaceToDepthOp)
    channel_shuffle = call(operators.ChannelShuffleOp)
    take = call(operators.TakeOp)
    pad = call(operators.PadOp)
    lookup = call(operators.LookupOp)
    dequantize = call(operators.DequantizeOp)
    quantize = call(operators.QuantizeOp)
    sequence_expand = call(operators.SequenceExpandOp)
    logical_not = call(operators.LogicalNotOp)
    logical_and = call(operators.LogicalAndOp)
    logical_or = call(operators.LogicalOrOp)
    logical_xor = call(operators.LogicalXorOp)
    less_than = call(operators.LessThanOp)
    less_equal = call(operators.LessEqualOp)
    greater_than = call(operators.GreaterThanOp)
    greater_equal = call(operators.GreaterEqualOp)
    equal = call(operators.EqualOp)
    not_equal = call(operators.NotEqualOp)


CALLS: dict[str, type[Op[Any]]] = {
    name: method.declaration for name, method in vars(Calls).items() if not name.startswith("_")
}
"""Every operator by its name. The commands, the selftest and the soak are made from this."""
