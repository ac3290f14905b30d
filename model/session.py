"""A model, compiled for one device and ready to run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from ..driver import Device, Stats
from ..driver.runtime.host import Host
from ..driver.runtime.loaded import StageCallback, require_output_names
from ..golden.rules.arguments import Integers, show
from .compiler import CompiledModel
from .files import ModelSource
from .graph import Value
from .host import OnnxRuntime
from .layers import Layer
from .submodels import elements


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as onnxruntime describes it. An extent that varies is None."""

    name: str
    type: str
    shape: list[int | None]


class Session:
    """Runs a model's data-moving layers on ``device``, and gives the others to ``host``.

    ``input_shapes`` fixes symbolic dimensions. With ``channels_last``, the host's tensors of rank
    4 are stored as NHWC. The host also keeps the nodes and operators named in ``on_host``, and
    moves of fewer than ``min_bytes`` that would cut one of its parts in two.

    Threads may share a session; their runs take turns.
    """

    def __init__(
        self,
        model: ModelSource,
        device: Device,
        *,
        input_shapes: Mapping[str, Integers] | None = None,
        channels_last: bool = False,
        host: Host | None = None,
        min_bytes: int | None = None,
        on_host: Iterable[str] = (),
    ) -> None:
        if not isinstance(device, Device):
            raise TypeError(f"device must come from open_device(), not be {show(device)}")
        if host is not None and not callable(getattr(host, "prepare", None)):
            raise TypeError(f"host must have a method prepare(part), but is {show(host)}")
        if min_bytes is None and host is not None:
            min_bytes = 0  # A user's host may be unable to run moves.
        self.compiled = CompiledModel(
            model,
            device.parameters,
            input_shapes=input_shapes,
            channels_last=channels_last,
            min_bytes=min_bytes,
            on_host=on_host,
        )
        host = OnnxRuntime() if host is None else host
        for node in self.compiled.host_nodes:
            if node.report.fault and isinstance(host, OnnxRuntime):
                raise ValueError(f"onnxruntime cannot run {node}: {node.report.fault}")
        self._device, self._graph = device, self.compiled.graph
        self._loaded = device.load(self.compiled.executable, host=host)

    @property
    def layers(self) -> Sequence[Layer]:
        """Each node of the model, in the file's order."""
        return self.compiled.layers

    @property
    def stats(self) -> Stats:
        """The engine's counters, summed over the last ``run``."""
        return self._loaded.stats

    @property
    def input_names(self) -> list[str]:
        return list(self._graph.inputs)

    @property
    def output_names(self) -> list[str]:
        return [name for name, _ in self._graph.outputs]

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(name, x) for name, x in self._graph.inputs.items()]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(name, y) for name, y in self._graph.outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        *,
        progress: StageCallback | None = None,
    ) -> list[Any]:
        """Return the outputs named, or all of them, as new arrays.

        ``progress`` is called before each stage, with its index and the number of stages.
        """
        require_output_names(output_names, self.output_names)
        names, feed = output_names or self.output_names, self._with_defaults(input_feed)
        aliases, outputs = self.compiled.aliases, dict(self._graph.outputs)
        sources = [aliases[name].name if name in aliases else name for name in names]
        computed = {slot.name for slot in self.compiled.executable.outputs}
        fetched = [name for name in dict.fromkeys(sources) if name in computed]
        arrays = self._loaded.run(fetched, feed, progress=progress)
        found = feed | dict(zip(fetched, arrays))
        results = []
        for name, source in zip(names, sources):
            y = outputs[name]
            if y.is_constant:
                results.append(y.array().copy())
            elif name in aliases:
                results.append(np.array(found[source], y.dtype).reshape(y.shape))
            else:
                results.append(found[name])
        return results

    def measure(self, *, progress: StageCallback | None = None) -> list[int]:
        """Return the counted cycles of each of ``layers``, when each pass runs by itself.

        Cycles do not depend on the elements, so this needs no inputs and does not call the host.
        """
        loaded = self._device.load(self.compiled.compilation.each_pass_alone())
        loaded.run(None, {}, progress=progress)
        return self.compiled.report.cycles_per_layer([stats.cycles for stats in loaded.stage_stats])

    def _with_defaults(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        """Return ``feed`` with the default of each input that has one and is not fed."""
        if not isinstance(feed, Mapping):
            raise TypeError(f"input_feed must map names to arrays, not {show(feed)}")
        inputs, defaults = self._graph.inputs, self._graph.defaults
        for name in feed:
            if name in defaults and name not in inputs:
                raise ValueError(
                    f"input {name!r} has a default, which the session took for a constant; "
                    "to feed it, give its shape in input_shapes"
                )
        unfed = [name for name in inputs if name not in feed]
        completed = {name: elements(defaults[name]) for name in unfed if name in defaults}
        optional = [name for name in unfed if isinstance(inputs[name].origin.type, ir.OptionalType)]
        return dict.fromkeys(optional) | completed | dict(feed)


def _node_arg(name: str, value: Value) -> NodeArg:
    kind = value.origin.type
    extents = value.origin.shape if isinstance(kind, ir.TensorType) else None
    shape = [n if isinstance(n, int) else None for n in extents or ()]
    return NodeArg(name, _type_name(kind), shape)


def _type_name(kind: ir.TypeProtocol | ir.DataType | None) -> str:
    if isinstance(kind, ir.SequenceType | ir.OptionalType):
        container = "seq" if isinstance(kind, ir.SequenceType) else "optional"
        return f"{container}({_type_name(kind.elem_type)})"
    return f"tensor({kind.dtype.name.lower()})" if isinstance(kind, ir.TensorType) else ""
