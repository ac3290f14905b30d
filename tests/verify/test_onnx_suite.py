"""ONNX's whole backend suite, as the onnx package ships it, beside plain onnxruntime."""

import pytest

pytest.importorskip("onnx_ir", reason="needs the onnx extra")

from support.models import backend_suite
from support.models.sessions import simulator

pytestmark = pytest.mark.verify


@pytest.mark.parametrize(("suite", "least"), [("shipped", 1000), ("networks", 9)])
def test_nothing_fails_that_onnxruntime_passes(suite, least):
    outcomes, failures = backend_suite.run(getattr(backend_suite, suite)(), simulator())
    assert not failures
    assert outcomes["equal to onnxruntime"] >= least
