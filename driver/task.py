"""The life cycle that a PE and a program share: init, apply, dispatch and wait."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..abi.descriptors import Step
from ..golden import shapes
from .hazards import Hazards
from .job import Job
from .memory import Memory
from .snapshot import Snapshot, frozen

if TYPE_CHECKING:
    from .device import Device
    from .pe import PE, Operation


class Stage:
    """One PE as it was when it was checked."""

    def __init__(self, pe: PE[Any], name: str, operation: Operation) -> None:
        # A PE holds its own stage. Without a cycle, dropping it frees its tensors at once.
        self.pe: PE[Any] = weakref.proxy(pe)
        self.name, self.operation = name, operation
        self.outputs = pe._outputs()
        self._values = {key: frozen(value) for key, value in vars(pe.param).items()}

    def require_unchanged(self) -> None:
        for key, value in self._values.items():
            if frozen(getattr(self.pe.param, key, None)) != value:
                raise self.changed(f"param.{key}")

    def changed(self, what: str) -> ValueError:
        return ValueError(f"{what} of {self.name} has changed since apply(); call apply() again")


class Task(ABC):
    """Runs some PEs with one doorbell."""

    def __init__(self, device: Device) -> None:
        from .device import Device

        if not isinstance(device, Device):
            raise TypeError(f"device must come from open_device(), not {shapes.show(device)}")
        self._device = device
        self._runner = device._runner
        self._job: Job | None = None
        self._started: Job | None = None
        self._stages: list[Stage] = []
        self._snapshot = Snapshot([])

    @property
    def device(self) -> Device:
        return self._device

    def init(self) -> bool:
        """Check the parameters, and allocate each output that was not given. Returns True."""
        with self._runner.lock:
            self._runner.require_open()
            list(self._prepare_all())
        return True

    def apply(self) -> None:
        """Do what :meth:`init` does, then plan the run and write its descriptors."""
        with self._runner.lock:
            self._runner.require_open()
            steps: list[Step] = []
            names: list[str] = []
            reads: list[Memory] = []
            writes: list[Memory] = []
            hazards, stages = Hazards(), list(self._prepare_all())
            for stage in stages:
                operation, outputs = stage.operation, stage.outputs
                planned = operation.plan([t._view for t in outputs], self._runner.parameters)
                if not planned:
                    continue
                sources = [t._memory for t in operation.inputs.values() if t._memory]
                targets = [t._memory for t in outputs if t._memory]
                if hazards.needs_fence(sources, targets):
                    planned = [replace(planned[0], fence=True), *planned[1:]]
                steps += planned
                names += [stage.name] * len(planned)
                reads += sources
                writes += targets
            self._job = Job(self._device._pool, steps, names, reads, writes)
            self._stages = stages
            self._watch()

    def dispatch(self, *, wait: bool = True) -> bool:
        """Run what :meth:`apply` planned. Returns True; every failure raises.

        With ``wait=False``, returns once the engine has started: call :meth:`wait` later.
        """
        with self._runner.lock:
            job = self._job
            if job is None:
                raise ValueError(f"call apply() on this {type(self).__name__} before dispatch()")
            if not self._snapshot.holds():
                self._review()
            if self._started is not None:
                self.wait()
            self._started = None if wait else job
            self._runner.run(job, wait)
        return True

    def wait(self) -> bool:
        """Wait for the last dispatch to finish. Returns True; raises if it failed."""
        with self._runner.lock:
            if self._started is not None:
                job, self._started = self._started, None
                self._runner.wait(job)
        return True

    @abstractmethod
    def _prepare_all(self) -> Iterable[Stage]:
        """Check each PE and give it its outputs."""

    def _watch(self) -> None:
        roots: list[Any] = []
        for stage in self._stages:
            tensors = (*stage.operation.inputs.values(), *stage.outputs)
            roots += [vars(stage.pe.param).values(), *(t._notes for t in tensors)]
        self._snapshot = Snapshot({id(root): root for root in roots}.values())

    def _review(self) -> None:
        """Something was assigned: refuse what alters the plan, and pass on LoDs and scales."""
        for stage in self._stages:
            stage.require_unchanged()
        for stage in self._stages:
            operation = stage.pe._describe()
            if operation.planned_lod != stage.operation.planned_lod:
                raise stage.changed("the input's lod")
            stage.pe._annotate(operation)
        self._watch()
