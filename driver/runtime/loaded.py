"""An executable on a device, ready to run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ...golden.rules.arguments import Array, as_array, show
from ..operators import Form
from ..operators.labels import FrozenLod, Label, LabelState
from ..planner.contents import EngineRun, HostPart, Slot
from ..planner.executable import Executable
from .binding import Relocatable
from .host import Host, Part
from .job import Job, Stats
from .pool import Pool
from .tensor import Tensor
from .workspace import Workspace

StageCallback = Callable[[int, int], object]


class LoadedExecutable:
    """What ``device.load`` returns. Threads may share one; their runs take turns."""

    def __init__(
        self, executable: Executable, pool: Pool, host: Host | None, tensors: Mapping[str, Tensor]
    ) -> None:
        executable.requirements.check(pool.runner.parameters)
        _require_host(executable, host)
        self.executable = executable
        self._pool, self._runner, self._host = pool, pool.runner, host
        self._workspace = Workspace(executable, pool, tensors)
        self._loose: dict[str, Any] = {}
        """During a run, the values that cannot lie in device memory. See ``Part.loose``."""
        self._lock = threading.RLock()
        self._stages = [
            self._bind(stage) if isinstance(stage, EngineRun) else self._host_function(stage)
            for stage in executable.stages
        ]
        self._jobs = [stage for stage in self._stages if isinstance(stage, Job)]
        self._started: Job | None = None
        """The job that ``dispatch(wait=False)`` left running."""
        self._output_labels: list[tuple[Label, LabelState]] = []
        """The LoD and the scale that each run gives each output."""
        for slot in executable.outputs:
            if (y := self.outputs.get(slot.name)) is not None:
                self._output_labels.append((y._lod, LabelState(FrozenLod.of(slot.lod))))
                self._output_labels.append((y._scale, LabelState(slot.scale)))
        self._inputs_with_lods = [slot for slot in executable.inputs if slot.lod]

    @property
    def inputs(self) -> Mapping[str, Tensor]:
        return MappingProxyType(self._workspace.inputs)

    @property
    def outputs(self) -> Mapping[str, Tensor]:
        return MappingProxyType(self._workspace.outputs)

    @property
    def stage_stats(self) -> list[Stats]:
        """The engine's counters for each doorbell of the last run."""
        with self._lock:
            self.wait()
            return [job.stats for job in self._jobs if job.stats is not None]

    @property
    def stats(self) -> Stats:
        """The engine's counters, summed over the last run."""
        each = self.stage_stats
        return Stats(
            sum(stats.cycles for stats in each),
            sum(stats.read_beats for stats in each),
            sum(stats.write_beats for stats in each),
            any(stats.wrapped for stats in each),
        )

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
        wanted, feeds = self._output_slots(output_names), self._checked_feed(input_feed)
        with self._lock:
            self.wait()
            try:
                for name, fed in feeds.items():
                    if name in self.inputs:
                        self.inputs[name].write(fed.reshape(self.inputs[name].shape))
                    else:
                        self._loose[name] = fed
                self._dispatch(wait=True, progress=progress)
                return [self._fetch(slot) for slot in wanted]
            finally:
                self._loose.clear()

    def dispatch(self, wait: bool = True) -> bool:
        """Run on what ``inputs`` hold. Returns True; every failure raises.

        With ``wait=False``, returns once the last stage has started: call :meth:`wait` later.
        """
        with self._lock:
            self.wait()
            self._dispatch(wait, progress=None)
        return True

    def wait(self) -> bool:
        """Wait for the last dispatch to finish. Returns True; raises if it failed."""
        with self._lock:
            if self._started is not None:
                job, self._started = self._started, None
                self._runner.wait(job)
        return True

    def _dispatch(self, wait: bool, progress: StageCallback | None) -> None:
        for slot in self._inputs_with_lods:
            _require_lod(slot, self.inputs[slot.name])
        with self._runner.lock:
            self._runner.require_open()
            self._workspace.forget_failures()
        for job in self._jobs:
            job.stats = None
        for index, stage in enumerate(self._stages):
            if progress is not None:
                progress(index, len(self._stages))
            if not isinstance(stage, Job):
                stage()
            elif wait or stage is not self._stages[-1]:
                self._runner.run(stage, wait=True)
            else:
                self._started = stage
                self._runner.run(stage, wait=False)
        for label, state in self._output_labels:
            label.set(state)

    def _bind(self, run: EngineRun) -> Job:
        with self._runner.lock:
            job = Relocatable(run).bind(self._pool, self._workspace.buffers)
        job.keeps_stats = True
        return job

    def _host_function(self, stage: HostPart) -> Callable[[], None]:
        assert self._host is not None
        inputs, outputs = map(self._workspace.tensors, (stage.inputs, stage.outputs))
        function = self._host.prepare(Part(stage.onnx, inputs, outputs, self._loose))
        if not callable(function):
            raise TypeError(f"host.prepare must return a function, not {show(function)}")

        def run_part() -> None:
            function()
            # The host may have used their views, and other tensors share their memory.
            for tensor in (*inputs.values(), *outputs.values()):
                tensor.flush()
            # Or an accelerator has written them behind the cache.
            for tensor in outputs.values():
                if tensor._memory is not None:
                    tensor._memory.stale = True

        return run_part

    def _output_slots(self, names: Sequence[str] | None) -> Sequence[Slot]:
        outputs = {slot.name: slot for slot in self.executable.outputs}
        require_output_names(names, outputs)
        return [outputs[name] for name in names] if names else self.executable.outputs

    def _checked_feed(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(feed, Mapping):
            raise TypeError(f"input_feed must map names to arrays, not {show(feed)}")
        inputs = {slot.name: slot for slot in self.executable.inputs}
        for name in feed:
            if name not in inputs:
                raise ValueError(f"the model has no input {name!r}; it has {show([*inputs])}")
        checked = {}
        for name, slot in inputs.items():
            if name not in feed:
                raise ValueError(f"input {name!r} is missing")
            if isinstance(fed := feed[name], Tensor):
                _require_lod(slot, fed)
            checked[name] = fed if slot.form is None else _as_input(name, slot.form, fed)
        return checked

    def _fetch(self, slot: Slot) -> Any:
        if slot.form is not None:
            return self.outputs[slot.name].numpy().reshape(slot.form.shape)
        if slot.name not in self._loose:
            raise ValueError(f"the host put no {slot.name!r} into part.loose")
        return self._loose[slot.name]


def require_output_names(names: Sequence[str] | None, known: Collection[str]) -> None:
    """Check the first argument of ``run``: None, or a list of names that are ``known``."""
    if names is not None and not isinstance(names, list | tuple):
        raise TypeError(f"output_names must be a list or None, not {show(names)}")
    for name in names or ():
        if name not in known:
            raise ValueError(f"the model has no output {name!r}; it has {show([*known])}")


def _require_host(executable: Executable, host: Host | None) -> None:
    if host is not None and not callable(getattr(host, "prepare", None)):
        raise TypeError(f"host must have a method prepare(part), but is {show(host)}")
    parts = len(executable.stages) - len(executable.runs)
    if host is None and parts:
        raise ValueError(
            f"the executable leaves {parts} of its stages to a host, but none is given; pass "
            "host=, such as streampe.model.OnnxRuntime()"
        )


def _require_lod(slot: Slot, tensor: Tensor) -> None:
    if slot.lod and tensor._operand(slot.name).lod.levels not in ((), slot.lod):
        raise ValueError(
            f"input {slot.name!r} has the lod {show(tensor.lod)}, but was compiled with "
            f"{show(slot.lod)}; trace the function again"
        )


def _as_input(name: str, form: Form, fed: Any) -> Array:
    if isinstance(fed, list):
        fed = np.array(fed, form.dtype)
    array = as_array(f"input {name!r}", fed)
    if array.dtype.newbyteorder("=") != form.dtype:
        raise TypeError(f"input {name!r} has type {array.dtype}, but the model takes {form.dtype}")
    if array.shape != form.shape:
        raise ValueError(
            f"input {name!r} has shape {list(array.shape)}, but the model was compiled for "
            f"{list(form.shape)}"
        )
    return array
