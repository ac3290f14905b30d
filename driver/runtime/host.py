"""The interface of a host, which runs the parts of a model that the engine does not."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from .tensor import Tensor

if TYPE_CHECKING:
    from onnx import ModelProto


@dataclass(frozen=True, eq=False, repr=False)
class Part:
    """The host's nodes between two runs of the engine, and where their operands lie.

    ``onnx`` is the part as a serialised model. ``inputs`` and ``outputs`` are dense tensors in
    device memory, by their names in it. They keep their addresses, but hold the part's data only
    while it runs. A tensor of rank 0, or above 6, is given flat.

    A value that cannot lie in device memory, such as a string or the result of NonZero, is not
    among them. The host takes it from ``loose`` and puts it there, by name.
    """

    onnx: bytes
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    loose: MutableMapping[str, Any]

    @cached_property
    def model(self) -> ModelProto:
        """``onnx``, parsed. This alone needs the onnx package."""
        from onnx import load_model_from_string

        return load_model_from_string(self.onnx)


class Host(Protocol):
    def prepare(self, part: Part) -> Callable[[], object]:
        """Is called once for each part, in order, as the model is loaded.

        Return a function that fills the part's outputs, and leaves its inputs as they are.
        """
