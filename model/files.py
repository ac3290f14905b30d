"""Read a model, check that it is well formed, and fix the shapes of its inputs."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from ..driver.text import complaint
from ..golden.rules.arguments import Integers, integers, show
from . import weights

ModelSource = str | os.PathLike[str] | onnx.ModelProto

_OTHER_FORMATS = {
    rb"(\xef\xbb\xbf)?version https://git-lfs": "a Git LFS pointer; `git lfs pull` gets the model",
    rb"....ORTM": "in onnxruntime's own format, .ort; give the .onnx file that it was made from",
    rb"(\xef\xbb\xbf)?[\s<{\"]*(ir_version|irVersion)": (
        "a model in text form; onnx.save(onnx.load(path), 'model.onnx') makes the binary one"
    ),
}
"""Files that are often mistaken for models: a pattern for the start of each, and what it is."""


class ModelInterface(NamedTuple):
    """The names of a model's inputs, of those that have a default, and of its outputs."""

    inputs: list[str]
    optional_inputs: list[str]
    outputs: list[str]
    files: list[Path]
    """The model's file, and those of its external weights."""


def interface(path: str) -> ModelInterface:
    """Return what a model takes and gives, without reading its external weights."""
    proto = _read(path)
    graph = proto.graph
    stored = {x.name for x in (*graph.initializer, *(x.values for x in graph.sparse_initializer))}
    return ModelInterface(
        [x.name for x in graph.input if x.name not in stored],
        [x.name for x in graph.input if x.name in stored],
        [y.name for y in graph.output],
        [Path(path), *weights.external_files(proto, path)],
    )


def load(source: ModelSource) -> ir.Model:
    """Return the model with its weights, and with its nodes in the file's order."""
    if isinstance(source, onnx.ModelProto):
        name, proto = "the model", onnx.ModelProto()
        proto.CopyFrom(source)  # Folding renames tensors in place.
        _require_model(name, proto)
        for tensor in weights.external_tensors(proto):
            raise ValueError(
                f"the external data of {tensor.name!r} is not loaded; give the model's path"
            )
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        proto = _read(name)
        try:
            weights.load_external_data(proto, name)
        except (KeyError, ValueError, OSError) as error:
            cause = complaint(error)
            raise ValueError(f"cannot read the external data of {name}: {cause}") from None
    else:
        raise TypeError(f"model must be a path or an onnx.ModelProto, not {show(source)}")
    inputs = {x.name: x for x in proto.graph.input}
    for declaration in (*proto.graph.value_info, *proto.graph.output):
        # An input may be declared again with less detail, and onnx_ir keeps the last declaration.
        if declaration.name in inputs:
            declaration.CopyFrom(inputs[declaration.name])
    try:
        weights.densify(proto)
        model = ir.from_proto(proto)
    except (ir.serde.SerdeError, IndexError, TypeError, ValueError) as error:
        root: BaseException = error
        while root.__cause__:
            root = root.__cause__
        raise ValueError(f"{name} is not a valid ONNX model: {complaint(root)}") from None
    _normalise_and_check(name, model)
    return model


def _read(path: str) -> onnx.ModelProto:
    content = Path(path).read_bytes()
    for start, cause in _OTHER_FORMATS.items():
        if re.match(start, content[:256], re.DOTALL):
            raise ValueError(f"{path} is {cause}")
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError:
        proto = onnx.ModelProto()
    _require_model(path, proto)
    return proto


def _require_model(name: str, proto: onnx.ModelProto) -> None:
    if not proto.graph.output or not proto.opset_import:
        raise ValueError(f"{name} is not an ONNX model, or is truncated")


def _normalise_and_check(name: str, model: ir.Model) -> None:
    """Spell ONNX's domain as "", and refuse a newer opset, bad text and undefined tensors."""
    graph, newest = model.graph, onnx.defs.onnx_opset_version()
    if "ai.onnx" in graph.opset_imports:
        graph.opset_imports[""] = graph.opset_imports.pop("ai.onnx")
    opset = graph.opset_imports.get("", newest)
    if opset > newest:
        raise ValueError(f"{name} uses opset {opset}; onnx {onnx.__version__} knows up to {newest}")
    # protobuf gives bytes for text that is not UTF-8, and then refuses to take them back.
    for node in graph.all_nodes():
        node.doc_string = None
        words = [node.op_type, node.domain, *node.attributes, *(y.name for y in node.outputs)]
        for word in words:
            if isinstance(word, bytes):
                raise ValueError(f"{name} has a node with a word that is not UTF-8: {word!r}")
        if node.domain == "ai.onnx":
            node.domain = ""
        if isinstance(node.name, bytes):
            node.name = node.name.decode(errors="backslashreplace")
    for value in (*graph.outputs, *(x for node in graph for x in node.inputs)):
        if value and isinstance(value.name, bytes):
            raise ValueError(f"{name} has a tensor whose name is not UTF-8: {value.name!r}")
        if value and not (value.producer() or value.is_graph_input() or value.is_initializer()):
            raise ValueError(f"{name} uses the tensor {value.name!r}, which nothing defines")


def separate_weights(model: ir.Model, fed: Collection[str]) -> dict[str, ir.TensorProtocol]:
    """Make each input that has a default a constant, unless it is to be ``fed``.

    Return the defaults of all of them. Old files list every weight as an input.
    """
    graph, defaults = model.graph, {}
    for name, value in list(graph.initializers.items()):
        tensor = value.const_value
        assert tensor is not None
        if value.is_graph_input():
            defaults[name] = tensor
        if value.is_graph_input() and name in fed:
            del graph.initializers[name]
            value.const_value = None
        else:
            value.type, value.shape = ir.TensorType(tensor.dtype), ir.Shape(tensor.shape.numpy())
    graph.inputs[:] = [x for x in graph.inputs if not x.is_initializer()]
    return defaults


def fix_input_shapes(model: ir.Model, given: Mapping[str, Integers]) -> None:
    """Give every input tensor its shape: the one in ``given``, or else the file's."""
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
            fits_int64 = all(0 <= n < 1 << 63 for n in shape)
            matches_file = value.shape is None or (
                len(shape) == len(fixed) and all(n in (None, m) for n, m in zip(fixed, shape))
            )
            if not (fits_int64 and matches_file):
                raise ValueError(f"input {name!r} has {declared}, so it cannot be {list(shape)}")
            value.shape = ir.Shape(shape)
        elif value.shape is None or None in fixed:
            raise ValueError(
                f"input {name!r} has {declared}; give its shape in input_shapes, or with "
                "--input-shape on the command line"
            )


def _show(shape: ir.Shape) -> str:
    return show([n if isinstance(n, int) else n.value or "?" for n in shape])
