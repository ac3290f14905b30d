"""Run an ONNX model, with its data-moving layers in logic. It needs the ``onnx`` extra.

A model is read (``files``), folded (``folding``), cut into stages (``placement``) and translated
to the driver's operators (``operators``), which the driver's planner then compiles.
"""

from ..driver.runtime.host import Host, Part
from .compiler import compile_model
from .host import OnnxRuntime
from .layers import Layer
from .session import Session

__all__ = ["Host", "Layer", "OnnxRuntime", "Part", "Session", "compile_model"]
