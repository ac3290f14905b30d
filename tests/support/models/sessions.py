"""Compile a test's model, or run it on a simulator that all such tests share."""

import atexit
from functools import cache

import onnx
import pytest

from streampe.abi import EngineParameters
from streampe.driver import open_device
from streampe.driver.planner.contents import HostPart
from streampe.model import OnnxRuntime, Session
from streampe.model.compiler import CompiledModel

from ..hdl.puppet import needs_compiler
from .graphs import assert_equal, plain_options, reference


@cache
def simulator():
    if needs_compiler.args[0]:
        pytest.skip(needs_compiler.kwargs["reason"])
    device = open_device("cxxrtl", progress=False)
    atexit.register(device.close)
    return device


def planned(model, engine=None, **options):
    return CompiledModel(model, engine or EngineParameters(), **{"min_bytes": 0, **options})


def session_of(model, **options):
    return Session(model, simulator(), **{"host": OnnxRuntime(plain_options()), **options})


def check_model(model, feeds, **options):
    """Assert that a session gives onnxruntime's bytes, and return what it compiled."""
    session = session_of(
        model, input_shapes={name: x.shape for name, x in feeds.items()}, **options
    )
    assert_equal(session.run(None, feeds), reference(model, feeds))
    return session.compiled


def check(g, *outputs, **options):
    return check_model(g.model(*outputs), g.feeds, **options)


def places(plan):
    return [(layer.op_type, layer.place) for layer in plan.layers]


def host_parts(plan):
    """Return the operators of each part."""
    parts = [stage for stage in plan.executable.stages if isinstance(stage, HostPart)]
    graphs = (onnx.load_model_from_string(part.onnx).graph for part in parts)
    return [[node.op_type for node in graph.node] for graph in graphs]
