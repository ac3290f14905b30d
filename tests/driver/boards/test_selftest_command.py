"""`streampe selftest` on each kind of device."""

import re
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

from streampe.abi import UNITS, EngineParameters, registers
from streampe.cli import main
from streampe.driver.operators.calls import CALLS
from streampe.driver.selftest import throughput
from streampe.driver.selftest.workloads import samples
from support.boards.serial_board import SerialBoard
from support.boards.zynq_system import needs_simulator

pytestmark = needs_simulator

ROWS = sum(not call.needs_core for call in CALLS.values()) + len(UNITS) + 3
"""One for each call and each unit, and for rotation, aligned rows and a program."""

RATES = r"(?: +[\d,.]+){3}  (?:numpy|engine)"


def selftest(capsys, *arguments):
    status = main(["selftest", *map(str, arguments)])
    return status, *capsys.readouterr()


def assert_passed(status, out, err):
    assert status == 0, out + err
    assert len(re.findall(r"^\S.* ok$", out, re.MULTILINE)) == ROWS
    for workload in "concat, 3\\+1 channels +2,048", "logical_and +512", "sequence_expand +2,560":
        assert re.search(f"^{workload} +[1-9][\\d,]*{RATES}", out, re.MULTILINE)
    assert out.endswith("The selftest passed.\n")


def test_in_simulation(capsys):
    status, out, err = selftest(capsys, "--patience", 0)
    assert_passed(status, out, err)
    assert "speeds of the simulation" in out


def test_a_rate_is_the_result_over_the_time_of_one_call(capsys, monkeypatch):
    clock = SimpleNamespace(perf_counter=partial(next, count(1000, 1 / 64)))
    monkeypatch.setattr(throughput, "time", clock)
    _, out, _ = selftest(capsys, "--patience", 0)
    assert re.search(r"^concat, 3\+1 channels +2,048 +[\d,]+(?: +0\.131){3}", out, re.MULTILINE)


@pytest.mark.parametrize(("patience", "sizes"), [(0.24, 1), (0.26, len(throughput.SIDES))])
def test_the_next_size_is_timed_if_16_times_as_long_is_bearable(monkeypatch, patience, sizes):
    measured = SimpleNamespace(round_trip_seconds=1 / 64)
    monkeypatch.setattr(throughput, "_measure", lambda *_: measured)
    device = SimpleNamespace(parameters=EngineParameters())
    timed = throughput.measure_throughput(device, None, patience=patience)
    assert len(list(timed)) == sizes * len(samples(16))


def test_on_a_zynq_sizes_grow_until_memory_ends(zynq, capsys):
    flags = "--device", zynq.name, "--bitstream", zynq.bitstream, "--patience", "inf"
    status, out, err = selftest(capsys, *flags)
    assert_passed(status, out, err)
    assert re.findall(r"3\+1 channels +(\S+)", out) == ["2,048", "32,768"]
    assert "simulation" not in out


@pytest.mark.verify
def test_over_serial(capsys):
    with SerialBoard() as board:
        flags = "--device", "serial", "--port", board.port, "--baud", 3_000_000, "--patience", 0
        assert_passed(*selftest(capsys, *flags))


def test_wrong_bytes_fail(make_zynq, capsys):
    zynq = make_zynq("linux")
    zynq.cache.invalidate = lambda offset, nbytes: None
    status, out, _ = selftest(capsys, "--device", "linux", "--bitstream", zynq.bitstream, "--poll")
    assert status == 1
    assert re.search(r"^crop +FAILED: \d+ of \d+ bytes differ; byte \d+ is 0x", out, re.MULTILINE)
    assert "MB/s" not in out
    assert out.endswith("The selftest FAILED.\n")


def test_wrong_bytes_in_large_tensors_alone_fail(make_zynq, capsys):
    zynq = make_zynq("linux")
    invalidate = zynq.cache.invalidate
    zynq.cache.invalidate = lambda offset, nbytes: invalidate(offset, min(nbytes, 2048))
    flags = "--device", "linux", "--bitstream", zynq.bitstream, "--patience", 0
    status, out, _ = selftest(capsys, *flags)
    assert status == 1
    assert re.findall(r"^(\w+) .*FAILED: (.*)", out, re.MULTILINE) == [
        ("sequence_expand", "the result is not numpy's")
    ]


def test_a_fault_of_the_engine_fails(make_zynq, capsys):
    zynq = make_zynq("linux")
    zynq.engine.fail("write", 0, 1 << 32)
    status, out, _ = selftest(capsys, "--device", "linux", "--bitstream", zynq.bitstream)
    assert status == 1
    assert out.count("FAILED: memory answered a write with an error") == ROWS


@pytest.mark.verify
def test_units_that_the_engine_lacks_are_left_out(make_zynq, capsys):
    zynq = make_zynq("pynq")
    zynq.image.load_overlay(zynq.bitstream)
    lacking = EngineParameters(operators=["concat", "crop"])
    zynq.board.overrides[registers.CONFIG.offset] = registers.encode_config(lacking)
    zynq.board.overrides[registers.CAPABILITIES.offset] = registers.encode_capabilities(lacking)
    flags = "--device", "pynq", "--address", "0x40000000", "--interrupt", "fabric", "--patience", 0
    status, out, _ = selftest(capsys, *flags)
    assert status == 0
    skipped = re.findall(r"^(.*?) +not in this engine", out, re.MULTILINE)
    assert {"logical_and", "equal", "quantize", "lookup", "the shuffle unit"} < {*skipped}
    assert not {"transpose", "pad", "sequence_expand", "the crop unit"} & {*skipped}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--port", "COM3"], "--port needs --device serial, not sim"),
        (["--device", "pynq", "--poll", "--interrupt", "a"], "--poll or --interrupt, not both"),
        (["--device", "serial"], "port must name a serial port"),
        (["--device", "linux"], "no UIO device named 'streampe'"),
        (["--patience", "-1"], "--patience must not be negative"),
    ],
)
def test_a_refusal_is_one_line(capsys, flags, message):
    status, out, err = selftest(capsys, *flags)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
