"""Run an ONNX model, with its data-moving layers in logic. It needs the ``onnx`` extra."""

from .host import Host, OnnxRuntime, Part
from .layers import Layer
from .session import Session

__all__ = ["Host", "Layer", "OnnxRuntime", "Part", "Session"]
