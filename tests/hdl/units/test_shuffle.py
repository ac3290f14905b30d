# amaranth: UnusedElaboratable=no

from dataclasses import dataclass

import numpy as np
import pytest

from streampe import golden
from streampe.abi import Word, lookup_command, shuffle_command, shuffle_table
from streampe.hdl import Shuffle
from streampe.sim import UnitJob, run_unit
from support.hdl.patterns import any_bits


@dataclass
class Case:
    """Tiles ``x``, and the table that turns each into ``tile_out`` elements."""

    x: np.ndarray
    table: list
    tile_out: int
    step: int = 0

    def job(self, unit, load=True, **changes):
        header = np.frombuffer(shuffle_table(self.table, lanes=unit.lanes), self.x.dtype)
        command = shuffle_command(
            *self.x.shape,
            self.tile_out,
            rows=-(-len(self.table) // unit.lanes),
            step=self.step,
            fill=self.x.dtype.type(77).tobytes(),
            load=load,
            lanes=unit.lanes,
            element_bits=unit.element_bits,
        )
        packet = np.concatenate([header[: len(header) * load], self.x.ravel()])
        return UnitJob(Word(command.layout, **{**command, **changes}), packet)

    @property
    def wanted(self):
        return golden.shuffle(self.x, self.table, self.tile_out, step=self.step, fill=77).tobytes()


def random_case(rng, unit):
    laps, step = int(rng.integers(1, 4)), int(rng.integers(4))
    reach = int(rng.integers(1, (unit.depth - 3) * unit.lanes - laps * step + 1))
    table = [None if rng.random() < 0.1 else int(rng.integers(reach)) for _ in range(unit.lanes)]
    table += rng.integers(reach, size=unit.lanes * rng.integers(unit.rows)).tolist()
    x = any_bits(rng, (rng.integers(1, 6), reach + laps * step), f"u{unit.element_bits // 8}")
    return Case(x, table, int(rng.integers(1, laps * len(table) + 1)), step)


def test_the_model_gives_the_worked_example():
    x = np.frombuffer(b"bgrBGRbgrBGR", "u1").reshape(2, 6)
    got = golden.shuffle(x, [2, 1, 0, None], 8, step=3, fill=ord("0"))
    assert got.tobytes() == b"rgb0RGB0rgb0RGB0"
    with pytest.raises(ValueError, match="outside a tile of 6"):
        golden.shuffle(x, [2, 1, 0, None], 12, step=3)


@pytest.mark.parametrize("stall", [0, 0.4, {"o": 0.9}])
@pytest.mark.parametrize(("lanes", "bits"), [(1, 16), (2, 8), (4, 16), (8, 8)])
def test_matches_golden(rng, lanes, bits, stall):
    unit = Shuffle(lanes=lanes, element_bits=bits, depth=16, rows=5)
    cases = [random_case(rng, unit) for _ in range(6)]
    jobs = [case.job(unit) for case in cases] + [cases[-1].job(unit, load=False)]
    result = run_unit(unit, *jobs, stall=stall)
    assert [x.tobytes() for x in result.outputs] == [case.wanted for case in [*cases, cases[-1]]]
    assert result.faults == []


@pytest.mark.parametrize("built_in", [False, True])
def test_transposes_at_a_beat_per_clock(rng, built_in):
    case = Case(any_bits(rng, (12, 12), "u2"), [0, 3, 6, 9], 12, step=1)
    unit = Shuffle(depth=32, table=case.table if built_in else None)
    result = run_unit(unit, case.job(unit, load=not built_in))
    assert result.output.tobytes() == case.x.reshape(-1, 4, 3).swapaxes(1, 2).tobytes()
    [taken], [sent] = result.cycles["i"], result.cycles["o"]
    assert (taken[-1] - taken[0], sent[-2] - sent[0]) == (len(taken) - 1, len(sent) - 2)
    assert sent[0] - taken[3 - built_in] == Shuffle.LATENCY


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_looks_bytes_up_in_a_table_for_each_channel(rng, size, stall):
    unit, x = Shuffle(lanes=8, element_bits=8, depth=256), any_bits(rng, (53, 2), "u1")
    tables = any_bits(rng, (2, 256), f"u{size}")
    planes = tables.view("u1").reshape(2, 256, size).swapaxes(1, 2).ravel()
    rows = np.frombuffer(shuffle_table([k % (2 * size) * 256 for k in range(8)], lanes=8), "u1")
    command = lookup_command(x.size, size, planes=2 * size, rows=1)
    after = Case(x, [1, 0], 2)
    jobs = UnitJob(command, np.concatenate([rows, planes, x.ravel()])), after.job(unit)
    result = run_unit(unit, *jobs, stall=stall)
    assert [y.tobytes() for y in result.outputs] == [tables[[0, 1], x].tobytes(), after.wanted]
    assert result.faults == []
    sent = result.cycles["o"][0]
    assert stall or sent[-2] - sent[0] == len(sent) - 2


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize(("change", "fault"), [(-7, "short"), (7, "long")])
def test_a_wrong_length_is_reported_and_the_next_tensor_is_right(rng, change, fault, stall):
    unit, case = Shuffle(depth=16), Case(any_bits(rng, (3, 6), "u2"), [5, 4, 3, 2, 1, 0], 6)
    good, bad = case.job(unit), case.job(unit)
    bad.inputs = (np.resize(good.inputs[0], len(good.inputs[0]) + change),)
    result = run_unit(unit, bad, good, stall=stall)
    assert set(result.faults) == {fault}
    zeroed = np.where(np.arange(18).reshape(3, 6) < 18 + change, case.x, 0)
    assert [x.tobytes() for x in result.outputs] == [zeroed[:, ::-1].tobytes(), case.wanted]


@pytest.mark.parametrize(
    ("table", "changes"),
    [
        ([0, 1, 2, 8], {}),
        ([0, 1, 2, 64], {}),
        ([0, 1, 2, 3], {"step": 5}),
        ([0, 1, 2, 3], {"tiles": 2}),
        ([0, 1, 2, 3], {"tiles": 30}),
        ([0, 1, 2, 3], {"tiles": 1, "tile_in": 80}),
        ([0, 1, 2, 3], {"last_row": 100}),
    ],
)
def test_a_table_or_tiles_that_do_not_fit_overflow(rng, table, changes):
    unit, x = Shuffle(depth=16), any_bits(rng, (10, 8), "u2")
    good = Case(x, [3, 2, 1, 0], 8, step=4)
    result = run_unit(unit, Case(x, table, 8).job(unit, **changes), good.job(unit))
    assert set(result.faults) == {"overflow"}
    assert result.outputs[0].size == changes.get("tiles", 10) * 8
    assert result.outputs[1].tobytes() == good.wanted


def test_a_lookup_that_ends_within_its_planes_overflows(rng):
    unit, good = (
        Shuffle(lanes=8, element_bits=8, depth=64),
        Case(any_bits(rng, (3, 2), "u1"), [1], 1),
    )
    command = lookup_command(9, 1, planes=1, rows=1)
    cut = UnitJob(Word(command.layout, **{**command, "elements": 100}), np.zeros(100, "u1"))
    result = run_unit(unit, cut, good.job(unit))
    assert set(result.faults) == {"overflow"}
    assert result.outputs[1].tobytes() == good.wanted


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"depth": 100}, "depth"), ({"lanes": 3}, "lanes"), ({"table": [2048]}, "outside the ring")],
)
def test_refuses_sizes_that_it_cannot_have(options, cause):
    with pytest.raises(ValueError, match=cause):
        Shuffle(**options)
