"""Who runs the nodes that the engine does not: the protocol, and onnxruntime as the default."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import onnx
import onnxruntime

from ..driver import Tensor
from . import runtime
from .text import complaint


@dataclass(frozen=True, eq=False)
class Part:
    """The host's nodes between two runs of the engine, and where their operands lie.

    ``inputs`` and ``outputs`` are dense tensors in device memory, by their names in ``model``.
    They keep their addresses, but hold the part's data only while it runs. A tensor of rank 0,
    or above 6, is given flat.

    A value that cannot lie in device memory, such as a string or the result of NonZero, is not
    among them. The host takes it from ``loose`` and puts it there, by name.
    """

    model: onnx.ModelProto
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    loose: MutableMapping[str, Any]


class Host(Protocol):
    def prepare(self, part: Part) -> Callable[[], object]:
        """Is called once for each part, in order, as the session is made.

        Return a function that fills the part's outputs, and leaves its inputs as they are.
        """


class OnnxRuntime:
    """Runs parts on the CPU. It starts each part when that first runs.

    Every part is a session of onnxruntime's, so by default none has threads or an arena of its own.
    """

    def __init__(self, options: onnxruntime.SessionOptions | None = None) -> None:
        self.options = runtime.frugal_options() if options is None else options

    def prepare(self, part: Part) -> Callable[[], object]:
        return _PreparedPart(part, self.options)


class _PreparedPart:
    def __init__(self, part: Part, options: onnxruntime.SessionOptions) -> None:
        self._part, self._options = part, options
        self._session: onnxruntime.InferenceSession | None = None

    def __call__(self) -> None:
        part, graph = self._part, self._part.model.graph
        feeds = {x.name: self._read(x) for x in graph.input}
        try:
            self._session = self._session or self._start(feeds)
            results = self._session.run(None, feeds)
        except MemoryError:
            raise
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise ValueError(f"onnxruntime cannot run {graph.name}: {complaint(error)}") from None
        for y, result in zip(graph.output, results):
            if y.name not in part.outputs:
                part.loose[y.name] = result
            elif result.shape == _shape(y):
                part.outputs[y.name].write(result.reshape(part.outputs[y.name].shape))
            else:
                raise ValueError(
                    f"onnxruntime gave {y.name!r} the shape {list(result.shape)}, "
                    f"but the model gives it {list(_shape(y))}"
                )

    def _read(self, x: onnx.ValueInfoProto) -> Any:
        if x.name in self._part.inputs:
            return self._part.inputs[x.name].numpy().reshape(_shape(x))
        return self._part.loose[x.name]

    def _start(self, feeds: Mapping[str, Any]) -> onnxruntime.InferenceSession:
        model = self._part.model
        for x in model.graph.input:  # A custom operator's result shows its type only now.
            if not x.HasField("type") and isinstance(feeds[x.name], np.ndarray):
                x.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(
                    feeds[x.name].dtype
                )
        return runtime.start(model, self._options)


def _shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
