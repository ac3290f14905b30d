"""A model, planned for one device and ready to run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..driver import Device, Stats, Tensor
from ..golden.rules.arguments import Integers, as_array, show
from .files import ModelSource
from .graph import Value
from .host import Host, OnnxRuntime, Part
from .layers import Layer
from .plan import EngineStage, HostStage, Plan
from .workspace import Workspace

T = TypeVar("T")
Progress = Callable[[int, int], object]


class Session:
    """Runs a model's data-moving layers on ``device``, and gives the others to ``host``.

    ``input_shapes`` fixes symbolic dimensions. With ``channels_last``, the host's tensors of rank
    4 are stored as NHWC. Threads may share a session; their runs take turns.
    """

    def __init__(
        self,
        model: ModelSource,
        device: Device,
        *,
        input_shapes: Mapping[str, Integers] | None = None,
        channels_last: bool = False,
        host: Host | None = None,
    ) -> None:
        if not isinstance(device, Device):
            raise TypeError(f"device must come from open_device(), not be {show(device)}")
        if host is not None and not callable(getattr(host, "prepare", None)):
            raise TypeError(f"host must have a method prepare(part), but is {show(host)}")
        self._plan = plan = Plan(model, device.parameters, input_shapes, channels_last)
        self._workspace = Workspace(plan, device)
        self._loose: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._stats, self._unfinished = Stats(), False
        self._host = OnnxRuntime() if host is None else host
        self._stages = [
            self._host_stage(stage) if isinstance(stage, HostStage) else self._engine_stage(stage)
            for stage in plan.stages
        ]

    @property
    def layers(self) -> Sequence[Layer]:
        """Each node of the model, in the file's order."""
        return self._plan.layers

    @property
    def stats(self) -> Stats:
        """The engine's counters, summed over the last ``run``."""
        return self._stats

    @property
    def input_names(self) -> list[str]:
        return list(self._plan.graph.inputs)

    @property
    def output_names(self) -> list[str]:
        return [name for name, _ in self._plan.graph.outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        *,
        progress: Progress | None = None,
    ) -> list[Any]:
        """Return the outputs named, or all of them, as new arrays.

        ``progress`` is called before each stage, with its index and the number of stages.
        """
        wanted, feeds = self._wanted(output_names), self._checked(input_feed)
        with self._turn():
            self._stats = Stats()
            for value, fed in feeds.items():
                self._put(value, fed)
            for stage in _announced(self._stages, progress):
                stage()
            return [self._get(value) for value in wanted]

    def measure(self, *, progress: Progress | None = None) -> list[int]:
        """Return the counted cycles of each of ``layers``, when each pass runs by itself.

        Cycles do not depend on the elements, so this needs no inputs and does not call the host.
        """
        with self._turn():
            passes = _announced(self._plan.passes, progress)
            counted = {each: self._workspace.bind([each])().cycles for each in passes}
        return self._plan.ledger.charge(counted)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._unfinished:
                self._workspace.renew()
            self._unfinished = True
            try:
                yield
            finally:
                self._loose.clear()
            self._unfinished = False

    def _host_stage(self, stage: HostStage) -> Callable[[], object]:
        model = self._plan.graph.extract(stage.operations, stage.inputs, stage.outputs)
        inputs, outputs = (
            {value.name: self._workspace.tensor(value) for value in values if not value.obstacle}
            for values in (stage.inputs, stage.outputs)
        )
        run = self._host.prepare(Part(model, inputs, outputs, self._loose))
        if not callable(run):
            raise TypeError(f"host.prepare must return a function, not {show(run)}")
        return partial(_run_part, run, [*inputs.values(), *outputs.values()])

    def _engine_stage(self, stage: EngineStage) -> Callable[[], object]:
        return partial(self._count, self._workspace.bind(stage.passes))

    def _count(self, launch: Callable[[], Stats]) -> None:
        old, new = self._stats, launch()
        self._stats = Stats(
            old.cycles + new.cycles,
            old.read_beats + new.read_beats,
            old.write_beats + new.write_beats,
            old.wrapped or new.wrapped,
        )

    def _wanted(self, names: Sequence[str] | None) -> list[Value]:
        if names is not None and not isinstance(names, list | tuple):
            raise TypeError(f"output_names must be a list or None, not {show(names)}")
        outputs = dict(self._plan.graph.outputs)
        for name in names or ():
            if name not in outputs:
                raise ValueError(f"the model has no output {name!r}; it has {show([*outputs])}")
        return [outputs[name] for name in names or self.output_names]

    def _checked(self, feed: Mapping[str, Any]) -> dict[Value, Any]:
        if not isinstance(feed, Mapping):
            raise TypeError(f"input_feed must map names to arrays, not {show(feed)}")
        inputs = self._plan.graph.inputs
        for name in feed:
            if name not in inputs:
                raise ValueError(f"the model has no input {name!r}; it has {show([*inputs])}")
        for name in inputs:
            if name not in feed:
                raise ValueError(f"input {name!r} is missing")
        return {value: _as_input(name, value, feed[name]) for name, value in inputs.items()}

    def _put(self, value: Value, fed: Any) -> None:
        if value.obstacle:
            self._loose[value.name] = fed
        else:
            tensor = self._workspace.tensor(value)
            tensor.write(fed.reshape(tensor.shape))

    def _get(self, value: Value) -> Any:
        if value.is_constant:
            return value.array().copy()
        if not value.obstacle:
            return self._workspace.tensor(value).numpy().reshape(value.shape)
        if value.name not in self._loose:
            raise ValueError(f"the host put no {value.name!r} into part.loose")
        return self._loose[value.name]


def _announced(items: Sequence[T], progress: Progress | None) -> Iterator[T]:
    for index, item in enumerate(items):
        if progress is not None:
            progress(index, len(items))
        yield item


def _run_part(run: Callable[[], object], tensors: Sequence[Tensor]) -> None:
    run()
    for tensor in tensors:  # The host may have used their views, and others share their memory.
        tensor.flush()


def _as_input(name: str, value: Value, fed: Any) -> Any:
    if value.obstacle:
        return fed
    array = as_array(
        f"input {name!r}", np.array(fed, value.dtype) if isinstance(fed, list) else fed
    )
    if array.dtype != value.dtype:
        raise TypeError(f"input {name!r} has type {array.dtype}, but the model takes {value.dtype}")
    if array.shape != value.shape:
        raise ValueError(
            f"input {name!r} has shape {list(array.shape)}, but the session was made for "
            f"{list(value.shape)}"
        )
    return array
