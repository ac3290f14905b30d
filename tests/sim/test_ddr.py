"""A board's DDR in the simulators."""

import numpy as np
import pytest

from streampe.abi import EngineParameters
from streampe.abi.ddr import BOARD_DDR, on_board
from streampe.driver import open_device
from streampe.sim.device.board import SimulatedBoard
from streampe.sim.device.memory import AxiRequest, Conditions, MasterPins, MemoryModel, WriteBeat
from support.hdl.puppet import BASE, needs_compiler, open_puppet, play

KIB = 1024
BURSTS = 2048
BOARDS = [("pynq_z2", 100), ("pynq_z2", 200), ("zybo_z7_20", 100)]

# The cycles of an ideal master on DRAMsim3, set up from each board's ps7_init values.
REFERENCE = {
    ("read", 16, 128): (32_801, 33_203, 32_798),
    ("read", 8, 32 * KIB): (16_542, 24_457, 16_499),
    ("read", 8, 36 * KIB): (16_542, 18_808, 16_497),
    ("write", 8, 32 * KIB): (17_801, 35_568, 16_405),
    ("write", 8, 36 * KIB): (16_405, 16_425, 16_405),
    ("read", 4, 64): (8_522, 15_248, 8_500),
}


def ideal_master(board, mhz, kind, beats, stride, bursts=BURSTS):
    """Return the cycles of a master that is always ready, and always has a burst to ask for."""
    base = 0x1000_0000
    memory = MemoryModel(np.zeros(bursts * stride, np.uint8), base, 8)
    memory.configure(Conditions(ddr=SimulatedBoard(board, mhz * 10**6).ddr))
    idle = MasterPins(None, None, None, rready=1, bready=1)
    memory.clock(idle, reset=True)
    memory.clock(idle, reset=False)
    asked = sent = done = cycles = 0
    while done < bursts:
        request = (
            AxiRequest(base + asked * stride, beats - 1, 3, 1, 3, 0) if asked < bursts else None
        )
        pins = memory.pins
        if kind == "read":
            memory.clock(MasterPins(request, None, None, 1, 1), reset=False)
            asked, done = asked + pins.arready, done + pins.rlast
        else:
            last = sent % beats == beats - 1
            beat = WriteBeat(0, 0, last) if sent < bursts * beats else None
            memory.clock(MasterPins(None, request, beat, 1, 1), reset=False)
            asked, sent, done = asked + pins.awready, sent + pins.wready, done + pins.bvalid
        cycles += 1
    return cycles


@pytest.mark.parametrize("pattern", REFERENCE, ids=str)
def test_the_model_is_within_7_percent_of_dramsim3(pattern):
    cycles = [ideal_master(board, mhz, *pattern) for board, mhz in BOARDS]
    assert cycles == pytest.approx(REFERENCE[pattern], rel=0.07)


def test_a_lone_burst_takes_the_path_and_its_atoms():
    # 240 ns and 14 + 32 + 7 clocks at 525 MHz are 35 cycles. A write is answered after 200 ns.
    assert ideal_master("pynq_z2", 100, "read", 16, 128, bursts=1) == 35 + 16
    assert ideal_master("pynq_z2", 100, "write", 16, 128, bursts=1) == 1 + 16 + 20


def crowded_script(rng):
    """Reads and writes that come faster than the DDR serves them, some outside the memory."""
    script = []
    while len(script) < 56:
        beats = int(rng.integers(1, 5))
        lines = [
            {"wvalid": 1, "w": {"data": n, "strb": 0xFF, "last": n == beats - 1}}
            for n in range(beats)
        ]
        for channel, length in ("aw", beats), ("ar", int(rng.integers(1, 17))):
            address = BASE + 2 * KIB * int(rng.choice([0, 1, 8, 16])) + 8 * int(rng.integers(12))
            request = {"addr": address, "len": length - 1, "size": 3, "burst": 1, "cache": 3}
            lines[0] |= {f"{channel}valid": 1, channel: request}
        script += lines
    return script


@needs_compiler
@pytest.mark.parametrize("timing", [{}, {"stall": 0.2, "jitter": 9}], ids=str)
def test_both_models_agree_pin_for_pin(timing):
    script, runs = crowded_script(np.random.default_rng(1)), []
    for simulator in "amaranth", "cxxrtl":
        backend = open_puppet(simulator, board=SimulatedBoard("pynq_z2", 250 * 10**6), **timing)
        backend.run(1100)  # So that a refresh falls within the script.
        seen = play(backend, script, 800)
        runs.append([pins.as_bits() for pins in seen])
    assert runs[0] == runs[1]
    bursts = sum("aw" in line for line in script)
    assert (sum(pins.b for pins in seen), sum(p.r & p.rlast for p in seen)) == (bursts, bursts)


@needs_compiler
@pytest.mark.parametrize(
    ("board", "mhz", "megabytes_per_second"),
    [("pynq_z2", 100, 797), ("pynq_z2", 150, 951), ("zedboard", 150, 1194)],
)
def test_a_long_copy_runs_at_the_rate_found_on_dramsim3(board, mhz, megabytes_per_second):
    x = np.random.default_rng(0).integers(256, size=1 << 19, dtype=np.uint8)
    with open_device("sim", board=board, clock_mhz=mhz, progress=False) as device:
        assert device.parameters == on_board(EngineParameters(), board, mhz * 10**6)
        assert device.parameters.ddr == BOARD_DDR[board]
        assert device.copy(x).numpy().tobytes() == x.tobytes()
        rate = x.nbytes * mhz / device.stats.cycles
    assert rate == pytest.approx(megabytes_per_second, rel=0.04)


def test_an_unknown_board_or_clock_leaves_the_engine_as_it_is():
    engine = EngineParameters(inputs=2)
    assert on_board(engine, "kv260", 10**8) is on_board(engine, "pynq_z2", None) is engine
    assert on_board(engine, "pynq_z2", 10**8).inputs == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"board": "kv260"}, "no model of the memory of board 'kv260'; there is one for pynq_z2"),
        ({"clock_mhz": 100}, "clock_mhz needs a board"),
        ({"board": "pynq_z2", "clock_mhz": 125e6}, "from 1 to 250"),
        ({"board": "pynq_z2", "clock_mhz": float("nan")}, "from 1 to 250"),
        ({"board": "pynq_z2", "clock_mhz": "125"}, "must be a number"),
        ({"board": "pynq_z2", "data_width": 128}, "a memory port of 64 bits"),
        ({"board": "pynq_z2", "read_latency": 60}, "read_latency cannot be set with a board"),
    ],
)
def test_refuses_options_that_describe_no_board(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        open_device("sim", progress=False, **options)
