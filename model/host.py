"""The default host: onnxruntime, working on device memory where it lies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime

from ..driver import Tensor
from ..driver.runtime.host import Part
from ..driver.text import complaint, printable
from ..golden.rules.arguments import Array, show
from . import runtime
from .submodels import forget_shapes

_FROM_NHWC = (0, 3, 1, 2)


class OnnxRuntime:
    """Runs parts in onnxruntime, with its ``options`` and ``providers``; by default on the CPU.

    Every part is a session of onnxruntime's, so by default none has threads or an arena of its own.
    """

    def __init__(
        self,
        options: onnxruntime.SessionOptions | None = None,
        providers: Sequence[str | tuple[str, dict[str, Any]]] | None = None,
    ) -> None:
        if not isinstance(options, onnxruntime.SessionOptions | None):
            raise TypeError(f"options must be onnxruntime's SessionOptions, not {show(options)}")
        if not isinstance(providers, list | tuple | None):
            raise TypeError(f"providers must be a list, not {show(providers)}")
        self.options = runtime.lightweight_options() if options is None else options
        self.has_default_options = options is None
        self.providers = list(providers or runtime.CPU)
        available = onnxruntime.get_available_providers()
        names = [each[0] if isinstance(each, tuple) else each for each in self.providers]
        if not any(name in available for name in names):
            raise ValueError(f"this onnxruntime has none of {show(names)}, only {show(available)}")

    def prepare(self, part: Part) -> Callable[[], object]:
        return _PreparedPart(part, self)


class _PreparedPart:
    def __init__(self, part: Part, host: OnnxRuntime) -> None:
        self._part, self._host = part, host
        try:
            model = onnx.load_model_from_string(part.onnx)
        except Exception as error:
            raise ValueError(f"a host's part is not an ONNX model: {complaint(error)}") from None
        graph = model.graph
        self._name = printable(graph.name)
        self._inputs = {x.name: _shape(x) for x in graph.input}
        self._outputs = {y.name: _shape(y) for y in graph.output}
        names_in_memory = {*part.inputs, *part.outputs}
        self._is_all_in_memory = {*self._inputs, *self._outputs} == names_in_memory
        self._session: onnxruntime.InferenceSession | None = None
        # The result of a user's own operator may show its type only when it has run.
        if all(x.HasField("type") for x in graph.input):
            self._session = self._start(model)

    def __call__(self) -> None:
        part = self._part
        feeds = {
            name: _logical_view(part.inputs[name], shape)
            if name in part.inputs
            else part.loose[name]
            for name, shape in self._inputs.items()
        }
        if self._session is None:
            self._session = self._start(_with_types_of(part.model, feeds))
        targets = {name: _logical_view(y, self._outputs[name]) for name, y in part.outputs.items()}
        try:
            if self._is_all_in_memory:
                _run_in_place(self._session, feeds, targets)
            else:
                self._store(runtime.call(self._session, feeds), targets)
        except (runtime.OnnxRuntimeError, RuntimeError) as error:
            raise self._cannot_run(error) from None

    def _store(self, results: Sequence[Any], targets: dict[str, Array]) -> None:
        for name, result in zip(self._outputs, results):
            if name not in targets:
                self._part.loose[name] = result
            elif result.shape == targets[name].shape:
                targets[name][...] = result
            else:
                raise ValueError(
                    f"onnxruntime gave {name!r} the shape {list(result.shape)}, "
                    f"but the model gives it {list(targets[name].shape)}"
                )

    def _start(self, model: onnx.ModelProto) -> onnxruntime.InferenceSession:
        # onnxruntime checks declared shapes by onnx's rules, even where its own kernels differ.
        if not self._is_all_in_memory or not _passes_shape_inference(model):
            forget_shapes(model.graph)
        content, host = model.SerializeToString(), self._host
        try:
            try:
                return runtime.start(content, host.options, host.providers)
            except runtime.OnnxRuntimeError:
                if not host.has_default_options:
                    raise
                # Its optimiser fuses some valid nodes into a kernel that then rejects them.
                return runtime.start(content, runtime.unoptimised_options(), host.providers)
        except runtime.OnnxRuntimeError as error:
            raise self._cannot_run(error) from None

    def _cannot_run(self, error: Exception) -> ValueError:
        return ValueError(f"onnxruntime cannot run {self._name}: {complaint(error)}")


def _passes_shape_inference(model: onnx.ModelProto) -> bool:
    try:
        onnx.shape_inference.infer_shapes(model, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return False
    return True


def _run_in_place(
    session: onnxruntime.InferenceSession, feeds: dict[str, Array], targets: dict[str, Array]
) -> None:
    """Let onnxruntime read and write the arrays themselves. Only NHWC ones go through a copy."""
    binding = session.io_binding()
    sources = {name: np.asarray(x, order="C") for name, x in feeds.items()}
    results = {
        name: y if y.flags.c_contiguous else np.empty(y.shape, y.dtype)
        for name, y in targets.items()
    }
    for bind, arrays in (binding.bind_input, sources), (binding.bind_output, results):
        for name, array in arrays.items():
            bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    session.run_with_iobinding(binding)
    for name, result in results.items():
        if result is not targets[name]:
            targets[name][...] = result


def _logical_view(tensor: Tensor, shape: tuple[int, ...]) -> Array:
    """Return the tensor's own memory, with the axes that the model gives it."""
    stored = tensor.view()
    return stored.transpose(_FROM_NHWC) if tensor.channels_last else stored.reshape(shape)


def _with_types_of(model: onnx.ModelProto, feeds: dict[str, Any]) -> onnx.ModelProto:
    for x in model.graph.input:
        if not x.HasField("type") and isinstance(feeds[x.name], np.ndarray):
            x.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(feeds[x.name].dtype)
    return model


def _shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
