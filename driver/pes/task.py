"""The life cycle that calls, PEs and programs share: init, apply, dispatch and wait."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..operators.labels import Alarm, Entry, Label
from ..operators import Operand
from ..runtime.binding import Place, bind
from ..runtime.job import Job
from ..runtime.pool import Pool
from ..runtime.tensor import Tensor
from .replacements import Successors
from .labels import Ledger
from .snapshot import Snapshot, frozen
from .state import Prepared, Stage, clock


class Task:
    """Runs ``stages`` with one doorbell. If they are ``numbered``, errors say which is meant."""

    def __init__(self, pool: Pool, stages: Sequence[Stage], numbered: bool = False) -> None:
        self._pool, self._runner = pool, pool.runner
        self._stages, self._numbered = stages, numbered
        self._names = [stage.title + f" pes[{k}]" * numbered for k, stage in enumerate(stages)]
        self._looked = next(clock)

        self._job: Job | None = None
        self._started: Job | None = None
        self._prepared: list[Prepared] = []
        self._arguments: list[dict[str, object]] = []
        self._relabel: dict[Label, Entry] = {}
        """What the next run makes of its outputs' labels, as long as nothing is changed."""
        self._alarm, self._snapshot = Alarm(), Snapshot([])

    def init(self) -> bool:
        """Check the parameters, and allocate each output that was not given. Returns True."""
        with self._runner.lock:
            self._prepare()
        return True

    def apply(self) -> None:
        """Do what :meth:`init` does, then plan the run and write its descriptors."""
        with self._runner.lock:
            prepared, ledger = self._prepare()
            nodes = [
                (name, node)
                for name, each in zip(self._names, prepared)
                for node in each.operation.nodes([_target(y) for y in each.outputs])
            ]
            memories = (tensor._memory for tensor in _tensors(prepared))
            places = {each.space: Place(each, each.start) for each in memories if each}
            job = bind(self._pool, nodes, places, self._runner.parameters)
            self._job, self._prepared = job, prepared
            self._arguments = [
                {key: frozen(value) for key, value in vars(stage.op).items()}
                for stage in self._stages
            ]
            self._watch(ledger)

    def dispatch(self, *, wait: bool = True) -> bool:
        """Run what :meth:`apply` planned. Returns True; every failure raises.

        With ``wait=False``, returns once the engine has started: call :meth:`wait` later.
        """
        with self._runner.lock:
            job = self._job
            if job is None:
                raise ValueError(f"call apply() on this {type(self).__name__} before dispatch()")
            if self._alarm.rung or not self._snapshot.holds():
                self._review()
            if self._started is not None:
                self.wait()
            self._started = None if wait else job
            self._runner.run(job, wait)
            for label in self._relabel:
                label.set(self._relabel[label])
        return True

    def wait(self) -> bool:
        """Wait for the last dispatch to finish. Returns True; raises if it failed."""
        with self._runner.lock:
            if self._started is not None:
                job, self._started = self._started, None
                self._runner.wait(job)
        return True

    def _prepare(self) -> tuple[list[Prepared], Ledger]:
        self._runner.require_open()
        prepared, ledger, successors = [], Ledger(), Successors(self._looked)
        for name, stage in zip(self._names, self._stages):
            try:
                successors.rewire(stage.op)
                prepared.append(stage.prepare(ledger))
            except (TypeError, ValueError) as error:
                if not self._numbered:
                    raise
                raise type(error)(f"{name}: {error}") from None
            successors.add(name, stage, prepared[-1].outputs)
        self._looked = next(clock)
        ledger.announce()
        return prepared, ledger

    def _review(self) -> None:
        """Something was assigned: refuse what alters the plan, and pass on LoDs and scales."""
        for name, stage, arguments in zip(self._names, self._stages, self._arguments):
            for key, value in arguments.items():
                if frozen(vars(stage.op).get(key)) != value:
                    raise _changed(f"param.{stage.op.aliases.get(key, key)}", name)
        ledger = Ledger()
        for name, stage, prepared in zip(self._names, self._stages, self._prepared):
            operands = [ledger.read(*each) for each in prepared.inputs.items()]
            operation = prepared.operation
            if operands != prepared.operands:
                pairs = zip(operands, prepared.operands)
                if stage.op.plans_by_lod and any(new.lod is not old.lod for new, old in pairs):
                    raise _changed("the input's lod", name)
                operation = stage.op.describe(*operands)
            stage.label(ledger, operation, prepared.outputs)
        self._watch(ledger)

    def _watch(self, ledger: Ledger) -> None:
        alarm = Alarm()
        labels = {label for x in _tensors(self._prepared) for label in (x._lod, x._scale)}
        for label in labels:
            label.watch(alarm)
        # What may be edited in place rings no alarm.
        roots: list[Collection[Any]] = [vars(stage.op).values() for stage in self._stages]
        roots += [label.value for label in labels if isinstance(label.value, list)]
        self._relabel, self._snapshot, self._alarm = ledger.changes(), Snapshot(roots), alarm


def _tensors(prepared: Iterable[Prepared]) -> Iterable[Tensor]:
    return (tensor for each in prepared for tensor in (*each.inputs.values(), *each.outputs))


def _target(tensor: Tensor) -> Operand:
    return Operand(tensor._view, tensor._form if tensor._origin is None else None)


def _changed(what: str, name: str) -> ValueError:
    return ValueError(f"{what} of {name} has changed since apply(); call apply() again")
