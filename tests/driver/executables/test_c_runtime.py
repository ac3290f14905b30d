"""The C runtime on the simulated engine."""

import ctypes
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from streampe.abi import EngineParameters, Fault, registers
from streampe.cli import main
from streampe.driver import Executable, trace
from support.executables.c_runtime import (
    WARNINGS,
    Board,
    Memory,
    Refusal,
    Tensor,
    bytes_of,
    call,
    library,
    tensors_in,
)
from support.executables.samples import FRAME, ROWS, planes_of, prepared, with_a_host
from support.hdl import toy_cores
from support.hdl.puppet import needs_compiler
from support.jobs.guarded import open_compiled, stored_bytes
from support.jobs.random_functions import RandomFunction

pytestmark = needs_compiler

PLANES = {"planes": planes_of(FRAME).tobytes()}
SPARE = 1 << 15
"""An offset in a board's memory that no program here reaches."""


@pytest.fixture
def board():
    with open_compiled() as device:
        yield Board(device.backend, 1 << 16).open()


@pytest.fixture
def loaded(board):
    program = board.load(prepared().to_bytes())
    assert program.run(frame=FRAME.tobytes()) == PLANES
    return program


def refused(pattern):
    return pytest.raises(Refusal, match=pattern)


def test_the_export_compiles_as_c_and_as_cpp_and_needs_no_library(tmp_path, capsys):
    folder = tmp_path / "my runtime"
    assert main(["export", "runtime", "-o", str(folder)]) == 0
    sources = [name for name in capsys.readouterr().out.splitlines() if name.endswith(".c")]
    for compiler in ["cc", "-std=c99"], ["c++", "-x", "c++", "-std=c++11"]:
        subprocess.run([*compiler, *WARNINGS, "-o", "run", *sources], cwd=folder, check=True)
    alone = "cc -O2 -ffreestanding -fno-stack-protector -c streampe.c && nm -uj streampe.o"
    needed = subprocess.check_output(alone, shell=True, cwd=folder, text=True).split()
    assert set(needed) <= {"memcpy", "memset"}

    prepared().save(folder / "a.spe")
    (folder / "b.spe").write_bytes(b"text")
    for words, status, message in [
        ([], 2, "usage"),
        (["-t", "soon", "a.spe"], 2, "usage"),
        (["b.spe"], 1, "b.spe: the file is not a streampe executable"),
        (["c.spe"], 1, "c.spe: No such file"),
    ]:
        done = subprocess.run(["./run", *words], cwd=folder, capture_output=True, text=True)
        assert done.returncode == status and message in done.stderr

    assert main(["export", "runtime", "--lanes", "2", "-o", str(folder)]) == 1
    assert "runtime takes no --lanes" in capsys.readouterr().err


def test_the_manuals_c_compiles(tmp_path):
    page = (Path(__file__).parents[3] / "docs/deploying.md").read_text()
    blocks = re.findall(r"^```(?:c|cpp)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    stand_ins = """#include <stdio.h>
        #include <stdint.h>
        #include "streampe_linux.h"
        typedef uint64_t XTime; const uint64_t COUNTS_PER_SECOND = 1000;
        void XTime_GetTime(XTime *);
        uint32_t Xil_In32(uintptr_t); void Xil_Out32(uintptr_t, uint32_t);
        void Xil_DCacheFlushRange(intptr_t, uint32_t);
        void Xil_DCacheInvalidateRange(intptr_t, uint32_t);
    """
    assert blocks and main(["export", "runtime", "-o", str(tmp_path)]) == 0
    (tmp_path / "page.cpp").write_text(stand_ins + "\n".join(blocks))
    subprocess.run(["c++", "-fsyntax-only", "page.cpp"], cwd=tmp_path, check=True)


def same_in_c_and_python(seeds, **options):
    with open_compiled(**options) as device:
        board = Board(device.backend)
        for seed in seeds:
            function = RandomFunction(seed)
            content = function.executable(device.parameters).to_bytes()
            executable = Executable.from_bytes(content)
            in_python = device.load(executable)
            results = in_python.run(None, function.inputs)

            def stored(slots, arrays):
                layouts = [(slot.form.channels_last, slot.form.aligned) for slot in slots]
                return {s.name: stored_bytes(x, *how) for s, x, how in zip(slots, arrays, layouts)}

            in_c = board.open().load(content)
            got = in_c.run(**stored(executable.inputs, function.inputs.values()))
            assert got == stored(executable.outputs, results), seed
            assert in_c.program.stats.write_beats == in_python.stats.write_beats, seed


def test_random_executables_give_pythons_bytes():
    same_in_c_and_python(range(60))


def test_addresses_above_four_gibibytes():
    same_in_c_and_python(
        range(60, 70), data_width=128, address_width=40, memory_base=0x87_0000_0000
    )


@pytest.mark.verify
def test_five_hundred_random_executables_give_pythons_bytes():
    same_in_c_and_python(range(1000, 1500))


def test_tensors_by_name(loaded):
    def find(side, name):
        return library().spe_find(ctypes.byref(side), name, ctypes.byref(tensor))

    tensor, program = Tensor(), loaded.program
    assert not any(find(program.inputs, name) for name in (b"fram", b"frames", b"", b"planes"))
    assert find(program.outputs, b"planes")
    assert (tensor.kind, tensor.size, tensor.shape[: tensor.rank]) == (b"u", 1, [3, 6, 6])
    assert bytes_of(tensor).tobytes() == PLANES["planes"]


def test_the_callers_own_memory(board, loaded):
    """The input is at an odd address, and the output is another device's: it is never synced."""
    unmapped = Memory(None, board.buffer.address + SPARE + 256, 200)
    bindings = [("frame", False, board.memory(SPARE + 1, 105)), ("planes", True, unmapped)]
    bound = board.load(prepared().to_bytes(), bindings=bindings)
    board.cache.log.clear()
    bound.run(frame=FRAME.tobytes())
    assert board.buffer.array[SPARE + 256 :][:108].tobytes() == PLANES["planes"]
    assert bound.nbytes == loaded.nbytes - 256 and board.cache.log == [("clean", SPARE + 1, 105)]


def test_memory_and_bindings_that_will_not_do(board, loaded):
    content, at, spare = prepared().to_bytes(), board.memory, board.memory(SPARE, 108)
    for bindings, cause in [
        ([("planes", False, spare)], "no such input: planes"),
        ([("planes", True, at(SPARE, 107))], "smaller than its tensor"),
        ([("frame", False, at(64, 105))], "overlaps the program's own"),
        ([("frame", False, at(SPARE + 107, 105)), ("planes", True, spare)], "overlaps another"),
        ([("frame", False, spare)] * 2, "bound twice"),
        ([("frame", False, Memory(None, (1 << 32) - 104, 105))], "4 GiB"),
        ([("frame", False, Memory(None, 1 << 32, 105))], "past the engine's addresses"),
    ]:
        with refused(f"BAD_ARGUMENT: .*{cause}"):
            board.load(content, bindings=bindings)
    for memory in at(0, loaded.nbytes - 1), at(32, SPARE), Memory(None, 0, SPARE):
        with refused("BAD_ARGUMENT: the memory"):
            board.load(content, memory=memory)
    assert loaded.run() == PLANES


def test_a_hosts_part(board):
    def host(part):
        inputs, outputs = tensors_in(part.inputs), tensors_in(part.outputs)
        seen.append((part.index, ctypes.string_at(part.onnx, part.size), outputs["text"].kind))
        bytes_of(outputs["b"]).view("f4")[:] = bytes_of(inputs["a"]).view("f4").cumsum()
        return len(seen) == 2

    content, seen = with_a_host().to_bytes(), []
    with refused("BAD_ARGUMENT: the file has parts for a host"):
        board.load(content)
    loaded = board.load(content, host=host)
    assert loaded.run(x=ROWS.tobytes()) == {"y": ROWS.T.cumsum().reshape(6, 4).T.tobytes()}
    with refused("HOST_FAILED"):
        loaded.run()
    assert loaded.run(x=(-ROWS).tobytes()) == {"y": (-ROWS).T.cumsum().reshape(6, 4).T.tobytes()}
    assert seen == [(0, b"a model", b"\0")] * 3 and loaded.program.stats.write_beats >= 24


def test_an_engine_that_cannot_run_the_file(board, monkeypatch):
    def needing(**what):
        return replace(prepared(), requirements=replace(prepared().requirements, **what)).to_bytes()

    for content, cause in [
        (prepared(EngineParameters(data_width=128)).to_bytes(), "data width"),
        (needing(concat_inputs=8), "number of inputs.*concat"),
        (needing(cores=(("net", 0),)), "lacks a core.*: net"),
    ]:
        with refused(f"WRONG_ENGINE: .*{cause}"):
            board.load(content)

    read, readings = board.backend.read_register, {}
    monkeypatch.setattr(board.backend, "read_register", lambda at: readings.get(at, read(at)))
    readings[registers.CAPABILITIES.offset] = 0
    readings[registers.CONFIG.offset] = registers.encode_config(
        EngineParameters(operators=["crop"])
    )
    board.open().load(needing(units=("crop",)))
    for unit in "logical", "convert":
        with refused(f"WRONG_ENGINE: the engine lacks a unit: {unit}"):
            board.load(needing(units=("crop", unit)))
    for register, cause in (registers.VERSION, "ABI version"), (registers.ID, "no streampe engine"):
        readings[register.offset] = 7
        with refused(f"WRONG_ENGINE: .*{cause}"):
            board.open()


def test_a_fault_names_its_step_and_the_next_run_works(board, loaded):
    start = loaded.inputs["frame"].memory.address
    board.backend.fail("read", start, start + 105)
    with refused("FAULT: memory answered a read with an error: concat, call 1") as caught:
        loaded.run()
    assert caught.value.fault == Fault.READ
    with refused("has failed"):
        call("wait", loaded.program, 1000)
    board.backend.clear_faults()
    assert loaded.run() == PLANES


def test_a_timeout_aborts_the_run(board, loaded):
    board.backend.configure(read_latency=5000)
    with refused("TIMEOUT") as caught:
        loaded.run(timeout=5)
    assert caught.value.fault == Fault.ABORTED
    assert board.backend.read_register(registers.STATUS.offset) & 3 == 0
    assert loaded.run() == PLANES


def test_start_wait_and_abort(board, loaded):
    call("start", loaded.program)
    with refused("BUSY"):
        call("start", loaded.program)
    with refused("BUSY"):
        board.load(prepared().to_bytes())
    call("abort", board.engine)
    with refused("was aborted"):
        call("wait", loaded.program, 1000)
    call("start", loaded.program)
    board.open()  # As the next process does.
    assert loaded.run(frame=FRAME[::-1].tobytes())["planes"] == planes_of(FRAME[::-1]).tobytes()


def test_a_dead_bus_is_reported_until_it_recovers(board, loaded):
    board.backend.configure(read_latency=1000)
    call("start", loaded.program)
    board.backend.run(50)
    board.backend.freeze()
    for action in lambda: call("wait", loaded.program, 3), loaded.run:
        with refused("DEAD_BUS"):
            action()
    board.backend.thaw()
    assert loaded.run() == PLANES


def test_a_reset_and_a_sync_that_fails(board, loaded):
    call("start", loaded.program)
    board.backend.reset()
    with refused("FAULT: the engine was reset"):
        call("wait", loaded.program, 3)
    assert loaded.run() == PLANES
    board.sync_result = -1
    with refused("PORT_FAILED"):
        loaded.run()


def test_a_core_its_registers_and_its_timeout():
    x, value = np.arange(48, dtype=np.uint8).reshape(3, 2, 8), ctypes.c_uint32()
    cores = [core.imported() for core in toy_cores.CORES]
    with open_compiled(operators=["crop"], cores=cores) as device:
        # The file is for an engine that has this core in another place.
        engine = EngineParameters(operators=["crop"], cores=device.parameters.cores[1::-1])
        function = trace(lambda d, x: {"y": d.stream(x[::-1], "bytes")}, {"x": x}, engine=engine)
        loaded = Board(device.backend, 1 << 16).open().load(function.to_bytes())
        call("core_write", loaded.program, b"bytes", toy_cores.AMOUNT, 5)
        call("core_read", loaded.program, b"bytes", toy_cores.AMOUNT, ctypes.byref(value))
        assert value.value == 5 and loaded.run(x=x.tobytes()) == {"y": (x[::-1] + 5).tobytes()}

        for core, offset, cause in [
            (b"odd", 0, "BAD_ARGUMENT: the program uses no such core: odd"),
            (b"bytes", 1 << 28, "BAD_ARGUMENT: the offset"),
            (b"bytes", toy_cores.REFUSED, "FAULT: a core answered with an error"),
        ]:
            with refused(cause):
                call("core_write", loaded.program, core, offset, 0)
        call("core_write", loaded.program, b"bytes", toy_cores.PAUSE, 2 * toy_cores.TIMEOUT)
        with refused("FAULT: a core neither took nor gave.*: bytes"):
            loaded.run()
        assert loaded.run() == {"y": x[::-1].tobytes()}
