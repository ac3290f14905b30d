"""Weights that a model does not hold as plain tensors: external data, and sparse initializers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.external_data_helper import uses_external_data

MAX_DENSE_ELEMENTS = 1 << 28
"""The most that one sparse initializer may stand for."""


def external_files(model: onnx.ModelProto, path: str) -> list[Path]:
    """Return the files beside ``path`` that hold the model's weights."""
    locations = (_entries(tensor).get("location", "") for tensor in external_tensors(model))
    return [Path(path).parent / location for location in dict.fromkeys(locations)]


def external_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    tensors: list[onnx.TensorProto] = []
    sparse: list[onnx.SparseTensorProto] = []
    nodes = [node for function in model.functions for node in function.node]
    for graph in _graphs(model):
        tensors += graph.initializer
        sparse += graph.sparse_initializer
        nodes += graph.node
    for attribute in (each for node in nodes for each in node.attribute):
        tensors += [attribute.t, *attribute.tensors]
        sparse += [attribute.sparse_tensor, *attribute.sparse_tensors]
    tensors += [part for each in sparse for part in (each.values, each.indices)]
    return filter(uses_external_data, tensors)


def load_external_data(model: onnx.ModelProto, path: str) -> None:
    """Read the weights into ``model``. onnx's own loader follows no link; onnxruntime does.

    A file must really lie under the folder of ``path``, or under that of the file that ``path``
    links to, as in Hugging Face's cache.
    """
    folders = Path(path).parent.resolve(), Path(path).resolve().parent
    for tensor in external_tensors(model):
        entries = _entries(tensor)
        location = entries.get("location", "")
        file = (Path(path).parent / location).resolve()
        if not any(map(file.is_relative_to, folders)):
            raise ValueError(f"{location!r} leads out of the model's folder; copy the file into it")
        if not file.is_file():
            raise ValueError(f"there is no file {location!r} beside it")
        size, offset = file.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", 0)) or _default_length(tensor, size - offset)
        if min(offset, length) < 0 or offset + length > size:
            raise ValueError(f"{location!r} has {size:,} bytes, too few for {tensor.name!r}")
        with file.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(length)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def densify(model: onnx.ModelProto) -> None:
    """Make every sparse initializer, and every sparse Constant, an ordinary one."""
    for graph in _graphs(model):
        graph.initializer.extend(map(_dense, graph.sparse_initializer))
        graph.ClearField("sparse_initializer")
        for node in graph.node:
            for attribute in node.attribute:
                if node.op_type == "Constant" and attribute.name == "sparse_value":
                    value = _dense(attribute.sparse_tensor)
                    attribute.CopyFrom(onnx.helper.make_attribute("value", value))


def _dense(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    name, shape = sparse.values.name, tuple(sparse.dims)
    if prod(shape) > MAX_DENSE_ELEMENTS:
        raise ValueError(f"the sparse {name!r} has more than {MAX_DENSE_ELEMENTS:,} elements")
    values, indices = map(numpy_helper.to_array, (sparse.values, sparse.indices))
    positions = np.ravel_multi_index(tuple(indices.T), shape) if indices.ndim == 2 else indices
    dense = np.full(shape, "" if values.dtype.hasobject else 0, values.dtype)
    np.put(dense, positions, values)
    return numpy_helper.from_array(dense, name)


def _entries(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: str(entry.value) for entry in tensor.external_data}


def _default_length(tensor: onnx.TensorProto, bytes_left: int) -> int:
    """Return how much to read of external data that states no length."""
    itemsize = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    return min(prod(tensor.dims) * itemsize, bytes_left)


def _graphs(model: onnx.ModelProto) -> Iterator[onnx.GraphProto]:
    yield model.graph
    for owner in (model.graph, *model.functions):
        yield from _subgraphs(owner.node)


def _subgraphs(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.GraphProto]:
    for attribute in (each for node in nodes for each in node.attribute):
        if attribute.HasField("g"):
            yield attribute.g
            yield from _subgraphs(attribute.g.node)
