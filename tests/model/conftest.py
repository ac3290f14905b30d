import pytest

pytest.importorskip("onnxscript", reason="needs the onnx extra")
