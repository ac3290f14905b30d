"""Other people's AXI models drive the exported Verilog in Icarus, pausing every channel."""

import pytest

from streampe.abi import OPERATORS
from streampe.cli import main

pytestmark = pytest.mark.verify


def simulate(directory, core, bench, *flags):
    """Export ``core`` as a user would, run a bench on it, and return how many tests it has."""
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner

    assert main(["export", core, "-o", str(directory), *map(str, flags)]) == 0
    top, runner = f"streampe_{core}", get_runner("icarus")
    sources = [directory / f"{top}.v"]
    runner.build(sources=sources, hdl_toplevel=top, build_dir=directory, build_args=["-g2005"])
    results = runner.test(f"verify.bus_models.{bench}", top, seed=0)
    tests, failures = get_results(results)
    assert failures == 0
    return tests


@pytest.mark.parametrize("bits", [64, 128])
@pytest.mark.parametrize("unit", [*OPERATORS, "split --outputs 4", "shuffle --element-bits 8"])
def test_a_unit_matches_golden(unit, bits, tmp_path):
    name, *flags = unit.split()
    lanes = bits // (8 if name == "shuffle" else 16)
    assert simulate(tmp_path, name, "unit_bench", *flags, "--lanes", lanes) == 3


@pytest.mark.parametrize(("bits", "address_bits"), [(64, 32), (128, 40)])
def test_the_driver_runs_the_engine(bits, address_bits, tmp_path):
    widths = "--data-width", bits, "--address-width", address_bits
    assert simulate(tmp_path, "engine", "engine_bench", *widths) == 9
