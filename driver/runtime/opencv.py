"""A host for boards that have no onnxruntime: OpenCV's DNN module, which PYNQ's image has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...golden.rules.arguments import Array, Shape, show
from ..text import complaint
from .host import Part


class OpenCv:
    """Runs float32 parts. Each is tried once as it is loaded, and refused by name if that fails."""

    def __init__(self) -> None:
        try:
            import cv2
        except ImportError as error:
            raise ValueError(
                f"this host needs OpenCV, such as Debian's python3-opencv: {error}"
            ) from None
        self._cv2 = cv2

    def prepare(self, part: Part) -> Callable[[], object]:
        return _Network(self._cv2, part)


class _Network:
    def __init__(self, cv2: Any, part: Part) -> None:
        self._cv2, self._part = cv2, part
        for name, tensor in (*part.inputs.items(), *part.outputs.items()):
            # OpenCV 4 would compute with other types as floats, and give no warning.
            if tensor.dtype != np.float32:
                raise self._refusal(f"{name!r} is {tensor.dtype}, and only float32 is taken")
        try:
            self._network = cv2.dnn.readNetFromONNX(np.frombuffer(part.onnx, np.uint8))
        except cv2.error as error:
            raise self._refusal(complaint(error)) from None
        # OpenCV finds most of what it cannot do only when it runs.
        self._forward({name: np.zeros(x.shape, x.dtype) for name, x in part.inputs.items()})

    def __call__(self) -> None:
        results = self._forward({name: x.numpy() for name, x in self._part.inputs.items()})
        for tensor, result in zip(self._part.outputs.values(), results):
            tensor.write(result.reshape(tensor.shape))

    def _forward(self, feeds: dict[str, Array]) -> list[Array]:
        outputs = self._part.outputs
        try:
            for name, array in feeds.items():
                # Otherwise the last of three dimensions may be taken for a picture's channels.
                self._network.setInput(self._cv2.Mat(array, wrap_channels=False), name)
            results = list(self._network.forward([*outputs]))
        except self._cv2.error as error:
            raise self._refusal(complaint(error)) from None
        for (name, tensor), result in zip(outputs.items(), results, strict=True):
            if _squeezed(np.shape(result)) != _squeezed(tensor.shape) or result is None:
                raise self._refusal(
                    f"it gives {name!r} the shape {list(np.shape(result))}, "
                    f"not {list(tensor.shape)}"
                )
        return results

    def _refusal(self, cause: str) -> ValueError:
        inputs, outputs = show([*self._part.inputs]), show([*self._part.outputs])
        host = f"OpenCV {self._cv2.__version__}"
        return ValueError(f"{host} cannot run the part from {inputs} to {outputs}: {cause}")


def _squeezed(shape: Shape) -> list[int]:
    """Drop extents of 1, which OpenCV 4 adds to arrays of fewer than two dimensions."""
    return [extent for extent in shape if extent != 1]
