"""The life cycle that PEs and programs share: init, apply, dispatch and wait."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..operators.labels import DirtyFlag, Label, LabelState
from ..operators.nodes import Node
from ..planner.linker import compile_in_place
from ..runtime.binding import InPlaceRun, bind_in_place
from ..runtime.job import Job
from ..runtime.pool import Pool
from ..runtime.tensor import Tensor
from .labels import PendingLabels
from .replacements import Replacements
from .snapshot import Snapshot, frozen
from .state import CheckedOp, OpState, clock


class Task:
    """Runs the operators of ``states`` with one doorbell. If ``numbered``, errors say which."""

    def __init__(self, pool: Pool, states: Sequence[OpState], numbered: bool = False) -> None:
        self._pool, self._runner = pool, pool.runner
        self._states, self._numbered = states, numbered
        self._names = [
            f"{state.title} pes[{k}]" if numbered else state.title for k, state in enumerate(states)
        ]
        self._last_check = next(clock)

        self._job: Job | None = None
        self._started: Job | None = None
        """The job of a dispatch that has not been waited for."""
        self._checked: list[CheckedOp] = []
        self._arguments: list[dict[str, object]] = []
        """Each operator's parameters as they were at apply()."""
        self._labels_after_run: dict[Label, LabelState] = {}
        """The labels that a run changes, with their new states."""
        self._labels_changed, self._snapshot = DirtyFlag(), Snapshot([])

    def init(self) -> bool:
        """Check the parameters, and allocate each output that was not given. Returns True."""
        with self._runner.lock:
            self._check()
        return True

    def apply(self) -> None:
        """Do what :meth:`init` does, then plan the run and write its descriptors."""
        with self._runner.lock:
            checked, pending = self._check()
            nodes = [
                (name, node)
                for name, each in zip(self._names, checked)
                for node in each.operation.nodes([y._target() for y in each.outputs])
            ]
            self._job, self._checked = self._bind(nodes, checked), checked
            self._arguments = [
                {key: frozen(value) for key, value in vars(state.op).items()}
                for state in self._states
            ]
            self._watch(pending)

    def dispatch(self, *, wait: bool = True) -> bool:
        """Run what :meth:`apply` planned. Returns True; every failure raises.

        With ``wait=False``, returns once the engine has started: call :meth:`wait` later.
        """
        with self._runner.lock:
            job = self._job
            if job is None:
                raise ValueError(f"call apply() on this {type(self).__name__} before dispatch()")
            if self._labels_changed.is_set or not self._snapshot.unchanged():
                self._recheck()
            if self._started is not None:
                self.wait()
            self._started = None if wait else job
            self._runner.run(job, wait)
            for label in self._labels_after_run:
                label.set(self._labels_after_run[label])
        return True

    def wait(self) -> bool:
        """Wait for the last dispatch to finish. Returns True; raises if it failed."""
        with self._runner.lock:
            if self._started is not None:
                job, self._started = self._started, None
                self._runner.wait(job)
        return True

    def _check(self) -> tuple[list[CheckedOp], PendingLabels]:
        self._runner.require_open()
        checked, pending, replacements = [], PendingLabels(), Replacements(self._last_check)
        for name, state in zip(self._names, self._states):
            try:
                replacements.rewire(state.op)
                checked.append(state.check(pending))
            except (TypeError, ValueError) as error:
                if not self._numbered:
                    raise
                raise type(error)(f"{name}: {error}") from None
            replacements.add(name, state, checked[-1].outputs)
        self._last_check = next(clock)
        pending.set_early()
        return checked, pending

    def _bind(self, nodes: list[tuple[str, Node]], checked: list[CheckedOp]) -> Job:
        memories = list({x._memory: None for x in _tensors(checked) if x._memory})
        spaces = [memory.space for memory in memories]
        # Borrowed tensors may overlap, so the fences must follow from real addresses.
        addresses = [memory.start for memory in memories]

        def compiled(scratch: bool) -> InPlaceRun:
            engine = self._runner.parameters
            return InPlaceRun(
                compile_in_place(nodes, spaces, engine, scratch=scratch, addresses=addresses)
            )

        return bind_in_place(self._pool, memories, compiled)

    def _recheck(self) -> None:
        """Handle a parameter or label that was set since apply().

        Refuse it if the plan depends on it. Otherwise derive the outputs' labels again.
        """
        for name, state, arguments in zip(self._names, self._states, self._arguments):
            for key, value in arguments.items():
                if frozen(vars(state.op).get(key)) != value:
                    raise _changed(f"param.{state.op.aliases.get(key, key)}", name)
        pending = PendingLabels()
        for name, state, checked in zip(self._names, self._states, self._checked):
            operands = [pending.read(*each) for each in checked.inputs.items()]
            operation = checked.operation
            if operands != checked.operands:
                pairs = zip(operands, checked.operands)
                if state.op.plans_by_lod and any(new.lod is not old.lod for new, old in pairs):
                    raise _changed("the input's lod", name)
                operation = state.describe(operands)
            state.label_outputs(pending, operation, checked.outputs)
        self._watch(pending)

    def _watch(self, pending: PendingLabels) -> None:
        """Record the parameters and labels, so that dispatch can cheaply tell if any changes."""
        changed = DirtyFlag()
        labels = {label for x in _tensors(self._checked) for label in (x._lod, x._scale)}
        for label in labels:
            label.watch(changed)
        # Parameters, and LoDs that are lists, can be edited without setting the flag.
        roots: list[Collection[Any]] = [vars(state.op).values() for state in self._states]
        roots += [label.value for label in labels if isinstance(label.value, list)]
        self._labels_after_run = pending.changes()
        self._snapshot, self._labels_changed = Snapshot(roots), changed


def _tensors(checked: Iterable[CheckedOp]) -> Iterable[Tensor]:
    return (tensor for each in checked for tensor in (*each.inputs.values(), *each.outputs))


def _changed(what: str, name: str) -> ValueError:
    return ValueError(f"{what} of {name} has changed since apply(); call apply() again")
