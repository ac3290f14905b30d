"""On a board, the planner prices the DDR's banks and atoms, and the engine's clock."""

import numpy as np
import pytest

from streampe.abi import EngineParameters
from streampe.abi.ddr import on_board
from streampe.abi.descriptors import Loop, Pattern
from streampe.driver import open_device
from streampe.driver.planner.costs import Port
from support.hdl.puppet import needs_compiler
from support.jobs import random_moves
from support.jobs.nodes import run_node

KIB = 1024


def port(board="pynq_z2", mhz=125):
    return Port.of(on_board(EngineParameters(), board, mhz * 10**6))


def runs(length, stride, address=0):
    return [Pattern(address, length, (Loop(1000, stride),))]


def test_runs_in_one_bank_pay_for_their_rows():
    spread, crowded = (port().dram_clocks([], runs(64, stride * KIB)) for stride in (18, 16))
    assert crowded / spread == pytest.approx((18 + 28) / 18)
    spread, crowded = (port().dram_clocks(runs(64, stride * KIB), []) for stride in (18, 16))
    assert crowded / spread == pytest.approx((17 + 14) / 17)


def test_a_run_costs_the_whole_atoms_that_it_touches():
    def clocks(length, address):
        return port("zedboard").dram_clocks(runs(length, 4 * KIB, address), [])

    assert clocks(8, 24) == clocks(32, 0) < clocks(16, 24) == clocks(64, 0)


def test_the_dram_limits_a_copy_only_at_a_fast_clock():
    copy = [Pattern(0, 80_000)], [Pattern(0, 80_000)]
    assert port(mhz=100).clocks(*copy) == Port(word=8).clocks(*copy) == 10_000
    assert port(mhz=200).clocks(*copy) == pytest.approx(80_000 * 200 / 930, rel=0.02)


@needs_compiler
@pytest.mark.parametrize(
    ("board", "to_planes", "share"),
    [("pynq_z2", True, 0.65), ("pynq_z2", False, 0.74), ("zybo_z7_20", True, 0.93)],
)
def test_planes_that_share_a_bank_get_long_runs(board, to_planes, share):
    x = np.random.default_rng(0).integers(1 << 14, size=(1, 16, 128, 128)).astype(np.uint16)
    with open_device("sim", board=board, clock_mhz=125, progress=False) as device:
        y = device.copy(device.tensor(x, channels_last=to_planes), channels_last=not to_planes)
        assert np.array_equal(y.numpy(), x)
        assert x.nbytes / 8 / device.stats.cycles >= share


@needs_compiler
@pytest.mark.parametrize("board", ["pynq_z2", "zedboard"])
@pytest.mark.parametrize("count", [7, pytest.param(140, marks=pytest.mark.verify)])
def test_moves_are_right_and_near_their_estimates(board, count):
    names = "permutation", "pad", "flip", "upsample", "concat", "split", "window"
    nodes = (
        getattr(random_moves, names[seed % len(names)])(np.random.default_rng(seed), 80_000)
        for seed in range(count)
    )
    with open_device("sim", board=board, progress=False) as device:
        cycles, estimates = np.array([run_node(device, node) for node in nodes]).T
    assert (abs(estimates - cycles) <= 0.1 * cycles).mean() >= 0.85
