"""Start onnxruntime, for a model that is one of many."""

from __future__ import annotations

import onnx
from onnxruntime import InferenceSession, SessionOptions


def frugal_options() -> SessionOptions:
    """Return options for a session with no threads and no arena of its own."""
    options = SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4  # Its errors are raised.
    return options


def start(model: onnx.ModelProto, options: SessionOptions) -> InferenceSession:
    return InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
