"""The benchmark's networks are sound, and the host's time for them is measured."""

import numpy as np
import pytest

pytest.importorskip("onnx_ir", reason="needs the onnx extra")

from streampe.benchmark.networks import detector
from streampe.model import OnnxRuntime
from support.models.graphs import assert_equal, plain_options, reference
from support.models.sessions import host_parts, planned, session_of

FEED = {"image": np.random.default_rng(0).random((1, 3, 256, 256), np.float32)}


def test_the_int8_network_is_exact_and_costs_no_more_than_its_float_form():
    model = detector(int8=True)
    session = session_of(model, host=OnnxRuntime(plain_options()))
    floats = planned(detector(int8=False))
    [boxes] = session.run(None, FEED)
    assert_equal([boxes], reference(model, FEED))
    assert len(np.unique(boxes)) > 20
    assert len(host_parts(session.compiled)) == len(host_parts(floats))
    assert session.stats.cycles < floats.executable.cycles / 2
