"""The linux back end under a real kernel. GUESTS names the families; the default is zynqmp.

A boot takes seconds and so does each start of Python, so most tests share one guest, and each
leaves it as it found it.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import pytest

from streampe.abi.manifest import BUFFER_NAME
from streampe.cli.virtual import SELFTEST
from streampe.driver import DeviceError
from streampe.sim.virtual import VirtualBoard

pytestmark = pytest.mark.verify

PATIENCE = 600
FILES = [Path(__file__).with_name("in_guest.py")]
PRELUDE = "import os, signal\nfrom in_guest import *\n"


@pytest.fixture(scope="module", params=os.environ.get("GUESTS", "zynqmp").split())
def family(request):
    return request.param


@pytest.fixture(scope="module")
def board(family):
    with VirtualBoard(family, files=FILES) as board:
        yield board


def sh(board, command):
    done = board.run(command, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout.decode()
    return done.stdout.decode()


def program(code):
    return shlex.join(["python3", "-c", PRELUDE + dedent(code)])


def python(board, code):
    return sh(board, program(code)).splitlines()


def interrupts(board):
    return int(sh(board, "grep streampe /proc/interrupts").split()[1])


@contextmanager
def in_background(board, code):
    """Run ``code``, and kill its process without warning when the block ends."""
    script = program(dedent(code) + "\nopen('ready', 'w').close()\nsignal.pause()")
    process = sh(board, f"{script} > log 2>&1 & echo $!").strip()
    try:
        alive = f"kill -0 {process} || {{ cat log; exit 1; }}"
        sh(board, f"until rm ready 2> /dev/null; do {alive}; sleep 1; done")
        yield
    finally:
        sh(board, f"kill -9 {process}; while [ -e /proc/{process} ]; do sleep 0.2; done")


def test_the_selftest_passes_on_interrupts(board):
    before, report = interrupts(board), sh(board, SELFTEST)
    assert "The selftest passed." in report and "Warning" not in report
    assert "not in this engine" not in report
    assert interrupts(board) - before >= report.count(" ok\n") > 10


def test_the_doctor_finds_nothing_and_leaves_the_fabric_alone(board):
    before = board.engine.cycle
    sh(board, "streampe doctor")
    assert board.engine.cycle == before


def test_a_second_process_is_refused_until_the_first_has_gone(board):
    with in_background(board, "device = open_linux()"):
        before = board.engine.cycle
        [second] = python(board, "attempt()")
        assert re.match("refused: the engine at .* is in use by another process", second)
        assert board.engine.cycle == before
    assert python(board, "attempt()") == ["works"]


def test_the_next_process_stops_the_run_of_one_that_was_killed(board):
    endless = """
        from streampe.driver import ConcatPE
        device = open_linux()
        pe = ConcatPE(device, inputs=[device.empty(8 << 20, np.uint8)] * 4, axis=0)
        pe.apply()
        pe.dispatch(wait=False)
    """
    board.engine.configure(read_latency=5000)  # The run would take over 80 million cycles.
    before = board.engine.cycle
    try:
        with in_background(board, endless):
            pass
        assert board.engine.running
        assert python(board, "attempt()") == ["works"]
        assert not board.engine.running and board.engine.cycle - before < 80_000_000
    finally:
        board.engine.configure(read_latency=30)


def test_a_missing_module_is_named_and_its_remedy_works(board):
    code = """
        for module, options in [
            ("uio_pdrv_genirq", "of_id=generic-uio"), ("u-dma-buf", ""), ("fabric-settings", "")
        ]:
            sh(f"rmmod {module}")
            attempt()
            sh(f"modprobe {module} {options}")
        sh("rmmod uio_pdrv_genirq; modprobe uio_pdrv_genirq")
        attempt()
        sh("rmmod uio_pdrv_genirq; modprobe uio_pdrv_genirq of_id=generic-uio")
        attempt()
    """
    uio, memory, clock, without_its_option, mended = python(board, code)
    assert "modprobe uio_pdrv_genirq of_id=generic-uio" in uio
    assert "u-dma-buf kernel module is not loaded" in memory
    assert "CONFIG_XILINX_FCLK" in clock
    assert "of_id=generic-uio" in without_its_option
    assert mended == "works"


@pytest.mark.parametrize("driver", ["uio_pdrv_genirq", "u-dma-buf"])
def test_a_device_unbound_while_open_is_an_error_and_can_be_opened_again(board, driver):
    code = f"""
        folder = "/sys/bus/platform/drivers/{driver}"
        [name] = [name for name in os.listdir(folder) if "streampe" in name]
        with open_linux() as device:
            attempt(device)
            sh(f"echo {{name}} > {{folder}}/unbind")
            attempt(device)
        sh(f"echo {{name}} > {{folder}}/bind")
        attempt()
    """
    before, unbound, after = python(board, code)
    assert (before, after) == ("works", "works")
    assert re.match("refused: .* has gone", unbound)
    assert not re.search("Oops|BUG|WARNING", sh(board, "dmesg"))


def test_device_memory_is_copied_without_an_unaligned_access(board, family):
    code = """
        import mmap
        from streampe.driver.boards.uncached import UncachedBuffer
        file = os.open("/dev/{name}", os.O_RDWR | os.O_SYNC)
        uncached = np.frombuffer(mmap.mmap(file, 4096), np.uint8)

        def copy(address, nbytes):
            return UncachedBuffer(address, nbytes, lambda at, n: uncached[at:][:n].view(np.uint32))

        for address, nbytes in (0, 14), (2, 462), (1, 2), (3, 1001):
            source, target = copy(address, nbytes), copy(address, nbytes)
            source.array[:] = np.arange(nbytes) + address
            source.publish()
            target.invalidate()
            assert (target.array == source.array).all()
        print("copied")
        uncached[:14].copy()
    """
    done = board.run(program(code.format(name=BUFFER_NAME)), timeout=PATIENCE)
    assert done.stdout.startswith(b"copied"), done.stdout.decode()
    if family == "zynqmp":  # Where a plain copy does fault, so that the above proves something.
        assert done.returncode == 128 + signal.SIGBUS


def test_commands_are_bytes_both_ways_and_there_is_no_network(board):
    text = "%s \\n ' \" $HOME é\n7" * 50
    assert sh(board, f"printf %s {shlex.quote(text)}") == text
    every_byte = board.run("printf '" + "".join(f"\\{n:03o}" for n in range(256)) + "'; exit 7")
    assert (every_byte.stdout, every_byte.returncode) == (bytes(range(256)), 7)
    assert sh(board, "ls /sys/class/net").split() == ["lo"]


def test_too_little_cma_and_then_a_command_that_hangs(family):
    with VirtualBoard(family, files=FILES, kernel_arguments="cma=16M") as board:
        [refusal] = python(board, "attempt()")
        assert re.search("64 MiB did not fit .*CmaTotal: 16384 kB.* cma=128M", refusal)

        with pytest.raises(DeviceError, match=r"still running 'sleep 99' after 0\.1 s"):
            board.run("sleep 99", timeout=0.1)
        with pytest.raises(DeviceError, match="closed"):
            board.run("true")


def test_the_command_runs_a_script_with_its_files_arguments_and_status(family, tmp_path):
    (tmp_path / "my data").mkdir()
    (tmp_path / "my data/a.txt").write_text("from the host")
    (tmp_path / "it's.py").write_text(
        "import sys\nprint(open('my data/a.txt').read(), sys.argv[1:])\nsys.exit(5)"
    )
    options = ["--family", family, "--copy", "my data/", "it's.py", "--copy", "a; b"]
    command = [sys.executable, "-m", "streampe", "virtual", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.stdout, done.returncode) == ("from the host ['--copy', 'a; b']\n", 5), done.stderr
