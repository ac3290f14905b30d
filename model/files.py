"""Read a model, check that it hangs together, and fix the shapes of its inputs."""

from __future__ import annotations

import os
from collections.abc import Mapping

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from ..golden.rules.arguments import Integers, integers, show
from .text import complaint

ModelSource = str | os.PathLike[str] | onnx.ModelProto


def load(source: ModelSource) -> ir.Model:
    """Return the model with its weights, and with its nodes in the file's order."""
    if isinstance(source, onnx.ModelProto):
        name, proto = "the model", onnx.ModelProto()
        proto.CopyFrom(source)  # Folding renames tensors in place.
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        proto = _read(name)
    else:
        raise TypeError(f"model must be a path or an onnx.ModelProto, not {show(source)}")
    if not proto.graph.output or not proto.opset_import:
        raise ValueError(f"{name} is not an ONNX model, or is truncated")
    inputs = {x.name: x for x in proto.graph.input}
    for mention in (*proto.graph.value_info, *proto.graph.output):
        if mention.name in inputs:  # The last mention would win, and may say less.
            mention.CopyFrom(inputs[mention.name])
    try:
        model = ir.from_proto(proto)
    except ir.serde.SerdeError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise ValueError(f"{name} is not a valid ONNX model: {complaint(cause)}") from None
    _check(name, model)
    # Old files list their weights as inputs too.
    for value in model.graph.initializers.values():
        assert value.const_value is not None
        value.dtype, value.shape = (
            value.const_value.dtype,
            ir.Shape(value.const_value.shape.numpy()),
        )
    model.graph.inputs[:] = [x for x in model.graph.inputs if not x.is_initializer()]
    return model


def interface(source: ModelSource) -> tuple[list[str], list[str]]:
    """Return the names of the model's inputs, and of its outputs."""
    graph = load(source).graph
    return [str(x.name) for x in graph.inputs], [str(y.name) for y in graph.outputs]


def _read(path: str) -> onnx.ModelProto:
    try:
        proto = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise ValueError(f"{path} is not an ONNX model, or is truncated") from None
    try:
        onnx.load_external_data_for_model(proto, os.path.dirname(os.path.abspath(path)))
    except (onnx.checker.ValidationError, ValueError, OSError) as error:
        raise ValueError(f"cannot read the external data of {path}: {complaint(error)}") from None
    return proto


def _check(name: str, model: ir.Model) -> None:
    graph, newest = model.graph, onnx.defs.onnx_opset_version()
    if "ai.onnx" in graph.opset_imports:
        graph.opset_imports[""] = graph.opset_imports.pop("ai.onnx")
    opset = graph.opset_imports.get("", newest)
    if opset > newest:
        raise ValueError(f"{name} uses opset {opset}; onnx {onnx.__version__} knows up to {newest}")
    # protobuf gives bytes for text that is not UTF-8, and then refuses to take them back.
    for node in graph.all_nodes():
        node.doc_string = None
        if isinstance(node.name, bytes):
            node.name = node.name.decode(errors="backslashreplace")
    for value in (*graph.outputs, *(x for node in graph for x in node.inputs)):
        if value and isinstance(value.name, bytes):
            raise ValueError(f"{name} has a tensor whose name is not UTF-8: {value.name!r}")
        if value and not (value.producer() or value.is_graph_input() or value.is_initializer()):
            raise ValueError(f"{name} uses the tensor {value.name!r}, which nothing defines")
    for value in graph.initializers.values():
        if isinstance(value.const_value, ir.ExternalTensor):
            raise ValueError(
                f"the external data of {value.name!r} is not loaded; give the model's path"
            )


def fix_input_shapes(model: ir.Model, given: Mapping[str, Integers]) -> None:
    """Give every input tensor its shape: the one in ``given``, or else the file's."""
    if not isinstance(given, Mapping):
        raise TypeError(f"input_shapes must map names to shapes, not {show(given)}")
    inputs = {str(x.name): x for x in model.graph.inputs}
    for name in given:
        if name not in inputs:
            raise ValueError(f"the model has no input {name!r}; it has {show([*inputs])}")
    for name, value in inputs.items():
        if not isinstance(value.type, ir.TensorType):
            continue
        # Paddle writes -1 for a symbolic dimension.
        fixed = [n if isinstance(n, int) and n >= 0 else None for n in value.shape or ()]
        declared = "an unknown shape" if value.shape is None else f"the shape {_show(value.shape)}"
        if name in given:
            shape = integers(f"the shape of {name!r}", given[name])
            fits = len(shape) == len(fixed) and all(n in (None, m) for n, m in zip(fixed, shape))
            if not all(0 <= n < 1 << 63 for n in shape) or not (fits or value.shape is None):
                raise ValueError(f"input {name!r} has {declared}, so it cannot be {list(shape)}")
            value.shape = ir.Shape(shape)
        elif value.shape is None or None in fixed:
            raise ValueError(
                f"input {name!r} has {declared}; give its shape in input_shapes, or with "
                "--input-shape on the command line"
            )


def _show(shape: ir.Shape) -> str:
    return show([n if isinstance(n, int) else n.value or "?" for n in shape])
