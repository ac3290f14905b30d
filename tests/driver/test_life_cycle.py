"""Build, change, dispatch and free tensors, PEs and programs in any order, beside plain numpy.

The model is an array that mirrors device memory. The device is behind a cache that is not coherent.
"""

import gc
import weakref
from collections import Counter
from contextlib import suppress

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from streampe.driver import ConcatPE, FlipPE, Program, SequenceExpandPE, SlicePE
from streampe.driver.operators import Draw
from support.jobs.guarded import assert_same, open_spied


def inputs_of(pe):
    return pe.param.inputs if isinstance(pe, ConcatPE) else [pe.param.x]


def model_of(pe, arrays, lods, scales):
    """Return a PE's result, with its LoD and its scale."""
    param, x, lod, scale = pe.param, arrays[0], lods[0], scales[0]
    if isinstance(pe, ConcatPE):
        return np.hstack(arrays), lod, scale if len(set(scales)) == 1 else None
    if isinstance(pe, FlipPE):
        return np.flip(x, param.axis), lod if param.axis or len(x) < 2 else [], scale
    if isinstance(pe, SlicePE):
        return x[:, : param.ends[0]], lod, scale
    sequences = np.split(x, lod[0][1:-1] if lod else len(x))
    copies = [each for each, n in zip(sequences, np.diff(param.y_lod[0])) for _ in range(n)]
    return np.vstack(copies), lod and [[0, *np.cumsum([len(each) for each in copies])]], scale


class LifeCycle(RuleBasedStateMachine):
    def __init__(self, device, seen):
        super().__init__()
        self.device, self.seen = device, seen
        self.mirror = np.zeros_like(device.backend.simulator.memory)
        self.tensors, self.tasks, self.known = [], [], weakref.WeakSet()
        self.applied = weakref.WeakKeyDictionary()

    @initialize(seed=st.integers(0, 1 << 30))
    def start(self, seed):
        self.draw = Draw(seed)
        self.make_tensor()
        self.make_pe()

    def elements(self, tensor):
        offset = tensor.device_address - self.device.backend.simulator.memory_base
        return np.ndarray(tensor.shape, tensor.dtype, self.mirror, offset, tensor._view.strides)

    def fill(self, tensor):
        self.elements(tensor)[...] = array = self.draw.array(tensor.shape, tensor.dtype)
        tensor.write(array)

    def adopt(self, tensor):
        if tensor is not None and tensor not in self.known:
            self.known.add(tensor)
            self.tensors.append(tensor)
            self.fill(tensor)

    def recent(self, items):
        return self.draw.pick(self.draw.pick([items, items[-3:]]))

    def pes(self, task):
        return task.pes if isinstance(task, Program) else [task]

    @rule()
    def make_tensor(self):
        self.adopt(self.device.empty((4, self.draw.number(1, 3)), "i2"))
        self.overwrite(self.tensors[-1])

    @rule()
    def make_view(self):
        keys = np.s_[::-1], np.s_[:, ::2], np.s_[:, ::-1], np.s_[:, -1:]
        self.adopt(self.recent(self.tensors)[self.draw.pick(keys)])

    @rule()
    def write(self):
        self.overwrite(self.recent(self.tensors))

    def overwrite(self, tensor):
        self.fill(tensor)
        tensor.lod = self.draw.pick(
            [[], [[0, 1, len(tensor)]], [[0, len(tensor) - 1, len(tensor)]]]
        )
        tensor.scale = self.draw.pick([None, (1, 1), (1, 1), (2, 0.5)])

    @rule()
    def make_pe(self):
        x = self.recent(self.tensors)
        kind = self.draw.pick([ConcatPE, FlipPE, FlipPE, SlicePE, SequenceExpandPE])
        pe = kind(self.device, **({"inputs": [x]} if kind is ConcatPE else {"x": x}))
        self.vary(pe)
        if kind is FlipPE:
            pe.param.output = self.draw.pick(
                [None, *(y for y in self.tensors if y.shape == x.shape)]
            )
        self.tasks.append(pe)
        self.prepare(pe, pe.init)

    @rule()
    def change(self):
        self.vary(self.draw.pick(self.pes(self.recent(self.tasks))))

    def vary(self, pe):
        param, x, draw = pe.param, inputs_of(pe)[0], self.draw
        if isinstance(pe, ConcatPE):
            others = [y for y in self.tensors if len(y) == len(x) and y.size < 40]
            param.inputs[1:], param.axis = [draw.pick(others)] if others else [], 1
        elif isinstance(pe, FlipPE):
            param.axis = draw.number(0, 1)
        elif isinstance(pe, SlicePE):
            param.axes, param.starts, param.ends = [1], [0], [draw.number(1, 3)]
        else:
            repeats = [draw.number(1, 2) for _ in (x.lod[0][1:] if x.lod else range(len(x)))]
            param.y_lod = [np.cumsum([0, *repeats]).tolist()]

    @rule()
    def make_program(self):
        for _ in range(self.draw.number(0, 2)):
            self.make_pe()
        pes = [pe for pe in self.tasks if not isinstance(pe, Program)] or self.tasks[0].pes
        pes = pes[-self.draw.number(2, 5) :]
        self.tasks.append(Program(self.device, pes[:: self.draw.pick([1, 1, -1])]))
        self.run(self.tasks[-1], apply=True)

    def prepare(self, task, method):
        """Planning may refuse. It never changes data, nor a label that the user has set."""
        theirs = [
            label for x in self.tensors for label in (x._lod, x._scale) if not label.state.author
        ]
        before = [(label, label.value) for label in theirs if label.value]
        done = False
        with suppress(ValueError):
            method()
            done = True
        assert all(label.value is value for label, value in before)
        for pe in self.pes(task):
            self.adopt(pe.param.output)
        return done

    def predict(self, task, write):
        """Follow the steps. Returns all that the plan depends on, and the labels at the end."""
        plan, lods, scales = [], {}, {}
        for pe in self.pes(task):
            inputs, y = inputs_of(pe), pe.param.output
            seen_lods = [lods.get(x._lod, (x, x.lod))[1] for x in inputs]
            seen_scales = [scales.get(x._scale, (x, x.scale))[1] for x in inputs]
            plan.append((repr(pe.param), [*inputs, y]))
            plan.append(repr(seen_lods) * isinstance(pe, SequenceExpandPE))
            if not write and plan != self.applied.get(task, plan)[: len(plan)]:
                break
            arrays = [self.elements(x).copy() for x in inputs]
            array, lod, scale = model_of(pe, arrays, seen_lods, seen_scales)
            if write:
                self.elements(y)[...] = array
            if y._is_part and scales.get(y._scale, (y, y.scale))[1] != scale:
                scale = None
            if lod or not y._is_part:
                lods[y._lod] = y, np.array(lod).tolist()
            scales[y._scale] = y, scale
        return plan, lods.values(), scales.values()

    @rule(apply=st.booleans())
    def dispatch(self, apply):
        self.run(self.recent(self.tasks), apply)

    def run(self, task, apply):
        if apply and self.prepare(task, task.apply):
            self.applied.pop(task, None)
            self.applied[task] = self.predict(task, write=False)[0]
        current = task in self.applied and self.predict(task, write=False)[0] == self.applied[task]
        _, lods, scales = self.predict(task, write=True) if current else (None, [], [])
        try:
            task.dispatch(wait=self.draw.chance(0.5))
        except ValueError:
            assert not current
        else:
            assert current
        assert all(y.lod == lod for y, lod in lods) and all(y.scale == s for y, s in scales)
        self.seen[isinstance(task, Program), current] += 1

    @precondition(lambda self: len(self.tensors) > 2 and len(self.tasks) > 2)
    @rule()
    def free(self):
        for items in self.tensors, self.tasks:
            del items[self.draw.number(0, len(items) - 1)]

    @invariant()
    def some_tensors_are_right(self):
        # Reading them all would sync every cache and end every run.
        for tensor in self.tensors:
            if self.draw.chance(0.2):
                assert_same(tensor, self.elements(tensor))

    def teardown(self):
        while self.tensors:
            assert_same(self.tensors[-1], self.elements(self.tensors.pop()))
        assert self.device.stats is not None  # Asking ends the last run.
        self.tasks.clear()
        self.applied.clear()


def test_any_order_of_events_agrees_with_numpy():
    seen = Counter()
    with open_spied() as device:
        run_state_machine_as_test(
            lambda: LifeCycle(device, seen),
            settings=settings(max_examples=60, stateful_step_count=40),
        )
        gc.collect()
        assert not device.backend.live
    assert len(seen) == 4 and min(seen.values()) > 15
