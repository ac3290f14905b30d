"""Start and call onnxruntime. A model needs many of its sessions, so each is kept light."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnxruntime import GraphOptimizationLevel, InferenceSession, OrtValue, SessionOptions

from ..driver.text import complaint

CPU = ("CPUExecutionProvider",)

_NUMPY_TYPES = {
    *("bool", "string", "float16", "float", "double"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}
"""onnxruntime takes and gives these as arrays. The others, such as bfloat16, go as bytes."""


class OnnxRuntimeError(Exception):
    """Stands for onnxruntime's errors, which have no base class of their own."""


def lightweight_options() -> SessionOptions:
    """Return options for a session with no threads and no arena of its own."""
    options = SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4  # Fatal only: errors are raised, and need no log too.
    return options


def unoptimised_options() -> SessionOptions:
    options = lightweight_options()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def start(
    model: bytes, options: SessionOptions, providers: Sequence[Any] = CPU
) -> InferenceSession:
    try:
        return InferenceSession(model, options, list(providers), enable_fallback=False)
    except MemoryError:
        raise
    except Exception as error:
        raise OnnxRuntimeError(complaint(error)) from None


def call(session: InferenceSession, feeds: Mapping[str, Any]) -> list[Any]:
    """Return every output. Tensors are arrays both ways, whatever their type."""
    try:
        if not any(_numpy_lacks(y.type) for y in session.get_outputs()):
            return list(session.run(None, {name: _as_input(x) for name, x in feeds.items()}))
        binding = session.io_binding()
        values = {name: _as_ort_value(x) for name, x in feeds.items()}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        for y in session.get_outputs():
            binding.bind_output(y.name)
        session.run_with_iobinding(binding)
        return [_as_array(y) for y in binding.get_outputs()]
    except MemoryError:
        raise
    except Exception as error:
        raise OnnxRuntimeError(complaint(error)) from None


def element_name(type_name: str) -> str | None:
    """Return "float" for onnxruntime's "tensor(float)", and None for what is no tensor."""
    return type_name.removeprefix("tensor(")[:-1] if type_name.startswith("tensor(") else None


def _numpy_lacks(type_name: str) -> bool:
    return element_name(type_name) not in (None, *_NUMPY_TYPES)


def _as_input(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = np.asarray(value)
    has_extension_type = isinstance(value, np.ndarray) and value.dtype.type.__module__ != "numpy"
    return _as_ort_value(value) if has_extension_type else value


def _as_ort_value(array: Any) -> OrtValue:
    if isinstance(array, OrtValue):
        return array
    tensor = numpy_helper.from_array(np.asarray(array))
    if tensor.data_type == TensorProto.STRING:
        raise TypeError("it takes no strings where it gives a type that numpy lacks")
    value = OrtValue.ortvalue_from_shape_and_type(list(tensor.dims), tensor.data_type)
    ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value


def _as_array(value: OrtValue) -> Any:
    if not _numpy_lacks(value.data_type()):
        return value.numpy().copy()
    content = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=content)
    return numpy_helper.to_array(tensor)
