"""Files that are wrong behind a sound checksum. SPE_MUTANTS says how many `make verify` tries."""

import os
import re
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from streampe.abi import ABI_VERSION, EngineParameters, Fault, registers
from streampe.driver import DeviceError, Executable, OutOfDeviceMemory
from streampe.driver.planner import file
from streampe.driver.runtime.c import export
from support.executables import c_runtime, samples
from support.hdl.puppet import needs_compiler
from support.jobs.guarded import open_compiled

pytestmark = needs_compiler

ONLY_IN_PYTHON = "not UTF-8|one name|the lod of|scale|does not know"
"""The C runtime gives no LoD or scale, takes names as bytes, and leaves units to the engine."""

ENGINE = EngineParameters(address_width=40)
REGISTERS = {
    registers.ID: registers.ENGINE_ID,
    registers.VERSION: ABI_VERSION,
    registers.CONFIG: registers.encode_config(ENGINE),
    registers.CAPABILITIES: registers.encode_capabilities(ENGINE),
    registers.CORES: 1,
    registers.CORE_DIGESTS[0]: 0xFEDCBA98,
}


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    export(folder)
    source = Path(samples.__file__).with_name("fuzz.c")
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["cc", "-g", *sanitizers, "-I.", "-o", "fuzz", source], cwd=folder, check=True)
    settings = [str(n) for register, value in REGISTERS.items() for n in (register.offset, value)]
    return [folder / "fuzz", *settings]


LONG = pytest.param(1, int(os.environ.get("SPE_MUTANTS", 50_000)), marks=pytest.mark.verify)


@pytest.mark.parametrize(("seed", "count"), [(0, 4000), LONG])
def test_both_loaders_survive_and_agree(fuzzer, seed, count):
    files = list(samples.mutants(seed, count))
    feed = b"".join(struct.pack("=I", len(content)) + content for content in files)
    # The runtime allocates nothing, and the leak checker does not work under every sandbox.
    done = subprocess.run(
        fuzzer, input=feed, capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert done.returncode == 0, done.stderr.decode()
    for content, verdict in zip(files, done.stdout.decode(), strict=True):
        try:
            Executable.from_bytes(content)
        except ValueError as error:
            assert verdict == "0" or re.search(ONLY_IN_PYTHON, str(error))
        else:
            assert verdict == "1"
    assert count / 10 < int(done.stderr) and count / 10 < done.stdout.count(b"1") < count * 0.6


class Idle:
    def prepare(self, part):
        return lambda: None


def test_what_python_takes_runs_or_fails_with_a_message():
    ran = 0
    with open_compiled(memory_bytes=4 << 20, timeout=0.05) as device:
        for content in samples.mutants(2, 1000):
            with suppress(ValueError, DeviceError, OutOfDeviceMemory):
                device.load(Executable.from_bytes(content), host=Idle()).dispatch()
                ran += 1
    assert ran > 50


def test_the_engine_stays_inside_the_buffers_of_any_list_that_is_taken(rng):
    """Memory answers with an error outside them, and what must not be written is compared."""
    originals, ran = samples.originals()[2:], 0
    with open_compiled() as device:
        board = c_runtime.Board(device.backend, 1 << 19).open()
        start, dram = board.buffer.address, board.buffer.array
        while ran < 200:
            original = originals[rng.integers(len(originals))]
            header = file.unpack(original.to_bytes())
            for _ in range(3):
                samples.change_a_descriptor(rng, header)
            try:
                loaded = board.load(file.pack(header))
            except c_runtime.Refusal:
                continue
            device.backend.clear_faults()
            for kind in "read", "write":
                device.backend.fail(kind, 0, start)
                device.backend.fail(kind, start + loaded.nbytes, 1 << 32)
            before = dram.copy()
            try:
                loaded.run(timeout=100)
            except c_runtime.Refusal as refusal:
                assert refusal.fault not in (Fault.NONE, Fault.FETCH, Fault.READ, Fault.WRITE)
            # The buffers lie in order at the end of the program's memory.
            sizes = np.array(original.buffers)
            padded = sizes + -sizes % 64
            starts = loaded.nbytes - padded.sum() + padded.cumsum() - padded
            read_only = {x.buffer for x in (*original.inputs, *original.constants)}
            for number in set(range(len(sizes))) - read_only:
                own = slice(starts[number], starts[number] + sizes[number])
                before[own] = dram[own]
            assert np.array_equal(before, dram)
            ran += 1
