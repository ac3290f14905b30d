"""Check a device's results, byte for byte."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ...abi import UNITS, EngineParameters
from ...abi.parameters import EXTENDS
from ...golden.rules.arguments import Array
from ...golden.rules.lod import Lod
from ..device import Device
from ..errors import DeviceError
from ..operators import Draw, Form, Operand
from ..operators.calls import CALLS
from ..pes.paddle import ConcatPE, CropPE
from ..pes.pe import Program
from ..planner import plan
from ..tracing import trace
from .trial import Trial

__all__ = ["CheckResult", "check_operators"]

EXAMPLES = 2
"""How many examples of each operator are checked."""

SEEDS = 16
"""How many are drawn at most, in search of those that the engine can run."""

ELEMENTS = 120
"""Roughly the size of an example's tensors."""

MAX_RESULT_BYTES = 2048
"""Larger results are left out, for the sake of slow simulators and serial lines."""

Pairs = list[tuple[Any, Array]]
"""Results, each with what it should be. A check that the engine cannot run returns none."""


@dataclass(frozen=True)
class CheckResult:
    """A check that needs a unit which the engine lacks is ``skipped``."""

    name: str
    skipped: bool = False
    problem: str | None = None


def check_operators(device: Device, golden: Any) -> Iterator[CheckResult]:
    """Run every operator on small, awkward tensors. ``golden`` has the models to compare with."""
    for name, check in _checks(device, golden):
        try:
            pairs = check()
            problems = [_difference(np.asarray(got), expected) for got, expected in pairs]
        except DeviceError as error:
            problems = [str(error)]
            if error.fault is None:  # Not the engine's report: no later check can work either.
                raise
        first_problem = next(filter(None, problems), None)
        yield CheckResult(name, skipped=not problems, problem=first_problem)


def _checks(device: Device, golden: Any) -> Iterator[tuple[str, Callable[[], Pairs]]]:
    for name, declaration in CALLS.items():
        if not declaration.needs_core:
            yield name, partial(_check_call, device, golden, name)
    for unit, trial in _unit_trials().items():
        yield f"the {unit} unit", partial(_check_unit, device, golden, unit, trial)
    yield "patterns in rotation", partial(_check_rotation, device, golden)
    yield "aligned rows", partial(_check_aligned, device, golden)
    yield "a program, run twice", partial(_check_program, device, golden)


def _difference(got: Array, expected: Array) -> str | None:
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"the result is {got.dtype} {got.shape}, not {expected.dtype} {expected.shape}"
    ours, theirs = (np.frombuffer(each.tobytes(), np.uint8) for each in (got, expected))
    wrong = np.flatnonzero(ours != theirs)
    if not len(wrong):
        return None
    return (
        f"{len(wrong):,} of {len(ours):,} bytes differ; byte {wrong[0]:,} is "
        f"{ours[wrong[0]]:#04x}, not {theirs[wrong[0]]:#04x}"
    )


def _check_call(device: Device, golden: Any, name: str) -> Pairs:
    declaration, pairs = CALLS[name], []
    draws = (Draw(seed, ELEMENTS, empty=0) for seed in range(SEEDS))
    trials = (Trial(declaration, declaration.example(draw)) for draw in draws)
    runnable = (trial for trial in trials if _can_run(device.parameters, trial))
    for trial in islice(runnable, EXAMPLES):
        result = device.run(trial.op(lambda array, lod: device.tensor(array, lod=lod)))
        results = result if declaration.many else [result]
        pairs += list(zip(results, trial.expected(getattr(golden, name)), strict=True))
    return pairs


def _can_run(engine: EngineParameters, trial: Trial) -> bool:
    """Return whether ``trial`` has a small result, and the engine the units for it."""
    operation = trial.op(_operand).trace(engine)
    if any(result.form.nbytes > MAX_RESULT_BYTES for result in operation.results):
        return False
    nodes = operation.nodes([Operand.of(result.form) for result in operation.results])
    if engine.operators != UNITS:
        try:
            for node in nodes:
                plan(node, engine)
        except ValueError:
            return False
    return bool(nodes)


def _operand(array: Array, lod: Lod) -> Operand:
    return Operand.of(Form(array.shape, array.dtype), lod=lod)


def _unit_trials() -> dict[str, Trial]:
    """Return for each unit a job that only it can do, or that it does far faster than a copy."""
    array = Draw(0).array
    rgb, alpha = array((64, 3), np.float16), array((64, 1), np.float16)
    counts = array((2, 21), np.int32)
    uneven_repeats = [np.arange(65) ** 2 // 40]  # As a LoD: each row 0 to 4 times.
    calls: dict[str, tuple[str, dict[str, Any]]] = {
        "concat": ("concat", {"inputs": [rgb, alpha], "axis": 1}),
        "crop": ("crop", {"x": rgb, "offsets": [1, 1], "shape": [-1, 2]}),
        "logical": ("logical_xor", {"x": rgb, "y": alpha}),
        "sequence_expand": ("sequence_expand", {"x": rgb, "y_lod": uneven_repeats}),
        "shuffle": ("transpose", {"x": array((24, 40), np.int8)}),
        "convert": ("copy", {"x": array((70,), np.int8), "dtype": np.float32}),
        "fixed_point": ("quantize", {"x": rgb, "scale": 2**-10, "dtype": np.int16}),
        "compare": ("less_than", {"x": counts[0], "y": counts[1]}),
    }
    trials = {}
    for unit in UNITS:
        call, arguments = calls[unit]
        trials[unit] = Trial(CALLS[call], arguments)
    return trials


def _check_unit(device: Device, golden: Any, unit: str, trial: Trial) -> Pairs:
    """Plan for an engine that has only ``unit``, so that no other can take its work."""
    if unit not in device.parameters.operators:
        return []
    engine = replace(device.parameters, operators=(unit, EXTENDS.get(unit, unit)))
    op = trial.op(lambda array, lod: array)  # The arrays become the executable's constants.
    loaded = device.load(trace(lambda d: {"y": d.run(op)}, {}, engine=engine))
    expected = trial.expected(getattr(golden, trial.declaration.name))
    return list(zip(loaded.run(None, {}), expected))


def _check_rotation(device: Device, golden: Any) -> Pairs:
    """Parts so narrow that an engine with Shuffle takes them in turns."""
    x = Draw(0).array((400, 5), np.uint8)
    parts = device.split(x, 5, 1)
    return [*zip(parts, golden.split(x, 5, 1)), (device.concat(parts, 1), x)]


def _check_aligned(device: Device, golden: Any) -> Pairs:
    images = [Draw(channels).array((1, channels, 5, 7), np.float16) for channels in (3, 1)]
    tensors = [device.tensor(x, channels_last=True, aligned=True) for x in images]
    return [(device.concat(tensors, 1), golden.concat(images, 1))]


def _check_program(device: Device, golden: Any) -> Pairs:
    """New data in the same buffers shows whether the caches are kept in step."""
    x, offsets, shape = device.empty((12, 10), np.float16), [2, 1], [9, 6]
    crop = CropPE(device, input=x, offsets=offsets, shape=shape)
    crop.init()
    concat = ConcatPE(device, inputs=[crop.param.output] * 2, axis=1)
    program = Program(device, [crop, concat])
    program.apply()
    pairs = []
    for frame in Draw(0).array((2, 12, 10), np.float16):
        x.write(frame)
        program.dispatch()
        expected = golden.concat([golden.crop(frame, offsets, shape)] * 2, 1)
        pairs.append((np.asarray(concat.param.output), expected))
    return pairs
