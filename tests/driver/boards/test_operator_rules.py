"""The driver's own operator tests, with each board's back end in the simulator's place."""

import runpy
from pathlib import Path

import pytest

from support.boards.serial_board import SerialBoard
from support.boards.zynq_system import needs_simulator, with_pynq

pytestmark = needs_simulator

# A Playground reaches into a simulator's memory.
globals().update(
    (name, test)
    for name, test in runpy.run_path(str(Path(__file__).parents[1] / "test_operators.py")).items()
    if name.startswith("test_") and "Playground" not in test.__code__.co_names
)


@pytest.fixture(
    params=["linux", with_pynq("pynq"), pytest.param("serial", marks=pytest.mark.verify)]
)
def device(request, make_zynq):
    if request.param != "serial":
        yield make_zynq(request.param).open()
        return
    if request.node.originalname == "test_no_length_register_limits_a_transfer":
        pytest.skip("its tensors are larger than the simulated block RAM")
    with SerialBoard() as board, board.open(retries=50) as device:
        board.add_noise(period=2000)
        yield device
