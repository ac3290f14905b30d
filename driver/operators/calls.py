"""Every operator that this package declares, and its one-call form."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from .declaration import Op

P = ParamSpec("P")
T = TypeVar("T")

_LISTED_FIRST = ("cutting", "masks", "sequences", "rearranging", "picking")
"""The files whose operators come first in ``CALLS``. The others follow in alphabetical order."""


def _declarations() -> Iterator[type[Op]]:
    files = [found.name for found in iter_modules(import_module(str(__package__)).__path__)]
    for file in dict.fromkeys([*_LISTED_FIRST, *files]):
        module = import_module(f"{__package__}.{file}")
        for name, value in list(vars(module).items()):
            is_declared_here = isinstance(value, type) and value.__module__ == module.__name__
            is_public_op = is_declared_here and issubclass(value, Op) and not name.startswith("_")
            if is_public_op and not inspect.isabstract(value):
                yield value


CALLS = {declaration.name: declaration for declaration in _declarations()}
"""By name. The calls, the PEs, the commands, the selftest and the soak are made from this."""

if TYPE_CHECKING:
    from . import converting, cutting, masks, picking, rearranging, sequences, streaming

    def _tensor_call(op: Callable[P, Op]) -> Callable[Concatenate[Calls[T], P], T]: ...
    def _list_call(op: Callable[P, Op]) -> Callable[Concatenate[Calls[T], P], list[T]]: ...


class Calls(ABC, Generic[T]):
    """Each call takes tensors, views or arrays, and returns new tensors or those given as ``out``.

    An array takes the layout of the tensors beside it.
    """

    @abstractmethod
    def run(self, op: Op) -> Any:
        """Return the result of ``op``, or the list of them."""

    if TYPE_CHECKING:  # These only show the signatures to editors. A call works without its line.
        concat = _tensor_call(cutting.ConcatOp)
        crop = _tensor_call(cutting.CropOp)
        slice = _tensor_call(cutting.SliceOp)
        split = _list_call(cutting.SplitOp)
        copy = _tensor_call(converting.CopyOp)
        transpose = _tensor_call(rearranging.TransposeOp)
        reshape = _tensor_call(rearranging.ReshapeOp)
        flip = _tensor_call(rearranging.FlipOp)
        tile = _tensor_call(rearranging.TileOp)
        upsample = _tensor_call(rearranging.UpsampleOp)
        depth_to_space = _tensor_call(rearranging.DepthToSpaceOp)
        space_to_depth = _tensor_call(rearranging.SpaceToDepthOp)
        channel_shuffle = _tensor_call(rearranging.ChannelShuffleOp)
        take = _tensor_call(picking.TakeOp)
        pad = _tensor_call(picking.PadOp)
        lookup = _tensor_call(converting.LookupOp)
        dequantize = _tensor_call(converting.DequantizeOp)
        quantize = _tensor_call(converting.QuantizeOp)
        sequence_expand = _tensor_call(sequences.SequenceExpandOp)
        logical_not = _tensor_call(masks.LogicalNotOp)
        logical_and = _tensor_call(masks.LogicalAndOp)
        logical_or = _tensor_call(masks.LogicalOrOp)
        logical_xor = _tensor_call(masks.LogicalXorOp)
        less_than = _tensor_call(masks.LessThanOp)
        less_equal = _tensor_call(masks.LessEqualOp)
        greater_than = _tensor_call(masks.GreaterThanOp)
        greater_equal = _tensor_call(masks.GreaterEqualOp)
        equal = _tensor_call(masks.EqualOp)
        not_equal = _tensor_call(masks.NotEqualOp)
        resize = _tensor_call(picking.ResizeOp)
        stream = _tensor_call(streaming.StreamOp)


def _method(declaration: type[Op]) -> Callable[..., Any]:
    """Return a method with the signature and the docstring of an operator's class."""

    def method(self: Calls[Any], /, *arguments: Any, **options: Any) -> Any:
        return self.run(declaration(*arguments, **options))

    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    given = dict(inspect.signature(declaration).parameters)
    returns = "list[Tensor]" if declaration.many else "Tensor"
    out = given.pop("out").replace(annotation=f"{returns} | None")
    signature = inspect.Signature([receiver, *given.values(), out], return_annotation=returns)
    vars(method)["__signature__"] = signature
    method.__name__, method.__qualname__ = declaration.name, f"Device.{declaration.name}"
    method.__doc__ = declaration.__doc__
    return method


for _name, _declaration in CALLS.items():
    setattr(Calls, _name, _method(_declaration))
