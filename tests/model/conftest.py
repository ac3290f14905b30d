import pytest

pytest.importorskip("onnx_ir", reason="needs the onnx extra")
