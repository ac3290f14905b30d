# amaranth: UnusedElaboratable=no
import operator

import numpy as np
import pytest

from streampe.abi import logical_command
from streampe.abi.commands import LOGICAL_COMMAND
from streampe.hdl import Logical
from streampe.sim import UnitJob, run_unit
from support.hdl.comparisons import TYPES, case, extremes
from support.hdl.patterns import single_bits
from support.relations import RELATIONS


def run(lanes, cases, **options):
    result = run_unit(Logical(lanes=lanes, compare=True), *(job for job, _ in cases), **options)
    assert [output.tolist() for output in result.outputs] == [want for _, want in cases]
    assert result.faults == []
    return result


@pytest.mark.parametrize("dtype", TYPES)
def test_every_pair_of_extremes_at_one_beat_per_clock(dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(extremes(dtype), extremes(dtype)))
    # These two tell the four relations apart.
    result = run(4, [case(4, op, x, y) for op in ("less_equal", "greater_equal")])
    assert all(c[-1] - c[0] == len(c) - 1 for c in result.cycles["x"] + result.cycles["y"])


@pytest.mark.parametrize("lanes", [1, 2, 4, 8])
def test_scalars_and_held_elements_of_every_type(rng, lanes):
    cases = []
    for dtype in (t for t in TYPES if np.dtype(t).itemsize <= 2 * lanes):
        for hold in (None, 3):
            x, y = rng.choice(extremes(dtype), 27), rng.choice(extremes(dtype), 9)
            x[::2] = np.repeat(y, 3)[::2] if hold else y[0]
            cases.append(case(lanes, rng.choice([*RELATIONS]), x, y if hold else y[0].item()))
    run(lanes, cases, stall=0.2)


def test_no_integer_passes_through_a_float():
    x = np.int64([3, 2048, 2049, 2**53, 2**53 + 1])
    jobs = [case(4, "less_than", x, y)[0] for y in (2049, 2**53 + 1)]
    outputs = run_unit(Logical(compare=True), *jobs).outputs
    assert [o.tolist() for o in outputs] == [[1, 1, 0, 0, 0], [1, 1, 1, 1, 0]]


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "i8"])
def test_the_short_command_keeps_its_meaning(rng, dtype):
    x, y = single_bits(rng, 21, dtype), single_bits(rng, 7, dtype)
    options = {"element_bytes": x.itemsize, "floating": x.dtype.kind == "f", "mask": False}
    held = logical_command("xor", x.shape, hold=3, **options)
    scalar = logical_command("or", x.shape, scalar=0, **options)
    assert held.layout is scalar.layout is LOGICAL_COMMAND
    want = list(map(operator.xor, x != 0, np.repeat(y, 3) != 0))
    run(4, [(UnitJob(held, x, y), want), (UnitJob(scalar, x), (x != 0).tolist())])


def test_a_unit_without_the_option_refuses_the_long_command():
    with pytest.raises(ValueError, match="but this Logical takes 144"):
        run_unit(Logical(), case(4, "equal", np.int8([1]), 1)[0])


@pytest.mark.parametrize("scalar", [2.5, 128, -129, float("nan"), float("inf"), 10**400])
def test_a_scalar_that_an_integer_type_cannot_hold_is_refused(scalar):
    with pytest.raises(ValueError, match=r"whole number in -128\.\.127"):
        logical_command("equal", (4,), scalar=scalar, element_bytes=1, floating=False)
