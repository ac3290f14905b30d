"""The C runtime through ctypes, on a simulated engine and behind a cache that is not coherent."""

import ctypes as c
import subprocess
import tempfile
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np

from streampe.abi import registers
from streampe.driver.runtime.c import export
from support.boards.cache import Cache

Status = IntEnum(
    "Status",
    "OK BAD_FILE WRONG_ENGINE BAD_ARGUMENT BUSY TIMEOUT FAULT DEAD_BUS HOST_FAILED PORT_FAILED",
    start=0,
)
CLOCKS_PER_MILLISECOND = 200
WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
u32, u64, pointer = c.c_uint32, c.c_uint64, c.c_void_p


def structure(**fields):
    return type("Structure", (c.Structure,), {"_fields_": list(fields.items())})


Memory = structure(data=pointer, address=u64, size=c.c_size_t)
Read, Write = c.CFUNCTYPE(u32, pointer, u32), c.CFUNCTYPE(None, pointer, u32, u32)
Clock, Sleep = c.CFUNCTYPE(u32, pointer), c.CFUNCTYPE(None, pointer, u32)
Sync = c.CFUNCTYPE(c.c_int, pointer, Memory)
Port = structure(
    context=pointer, read=Read, write=Write, clock=Clock, flush=Sync, invalidate=Sync, sleep=Sleep
)
Error = structure(message=c.c_char_p, subject=c.c_char_p, fault=u32, step=u32)
Tensors = structure(count=u32, private=pointer * 2)
Tensor = structure(
    name=c.c_char_p, kind=c.c_char, size=u32, storage=u32, rank=u32, shape=u32 * 32, memory=Memory
)
Part = structure(index=u32, onnx=pointer, size=c.c_size_t, inputs=Tensors, outputs=Tensors)
Host = c.CFUNCTYPE(c.c_int, pointer, c.POINTER(Part))
Binding = structure(name=c.c_char_p, is_output=c.c_int, memory=Memory)
Options = structure(bindings=c.POINTER(Binding), count=c.c_size_t, host=Host, context=pointer)
Stats = structure(cycles=u64, read_beats=u64, write_beats=u64, wrapped=c.c_int)
Program = structure(inputs=Tensors, outputs=Tensors, stats=Stats, private=u64 * 16)
Opaque = u64 * 16


@cache
def library():
    with tempfile.TemporaryDirectory() as folder:
        export(folder)
        command = ["cc", "-std=c99", *WARNINGS, "-shared", "-fPIC", "-o", "spe.so", "streampe.c"]
        subprocess.run(command, cwd=folder, check=True)
        loaded = c.CDLL(str(Path(folder, "spe.so")))
    loaded.spe_memory_needed.restype = c.c_size_t
    return loaded


class Refusal(Exception):
    def __init__(self, status, error):
        self.status, self.fault, self.step = Status(status), error.fault, error.step
        super().__init__(f"{self.status.name}: {error.message.decode()}: {error.subject.decode()}")


def call(name, *arguments):
    error = Error()
    passed = [c.byref(x) if isinstance(x, Program | Opaque) else x for x in arguments]
    if status := getattr(library(), f"spe_{name}")(*passed, c.byref(error)):
        raise Refusal(status, error)


def parse(content):
    parsed = Opaque()
    call("parse", parsed, content, c.c_size_t(len(content)))
    return parsed


class Board:
    """A port on ``backend``. Its clock is simulated time, and is about to wrap."""

    def __init__(self, backend, nbytes=1 << 20):
        self.backend, self.now, self.sync_result = backend, (1 << 32) - 3, 0
        self.buffer = backend.allocate(nbytes)
        self.cache = Cache(np.empty(nbytes, np.uint8), self.buffer.array)
        self.port = Port(
            None,
            Read(self._read),
            Write(lambda _, offset, value: backend.write_register(offset, value)),
            Clock(lambda _: self.now % (1 << 32)),
            Sync(lambda _, part: self._sync(self.cache.clean, part)),
            Sync(lambda _, part: self._sync(self.cache.invalidate, part)),
            Sleep(self._sleep),
        )
        self.engine = Opaque()

    def open(self):
        call("open", self.engine, c.byref(self.port))
        return self

    def memory(self, offset, nbytes):
        return Memory(self.cache.cpu.ctypes.data + offset, self.buffer.address + offset, nbytes)

    def load(self, content, *, memory=None, bindings=(), host=None):
        """By default the program gets the memory that it asks for and no more, at the start."""
        return Loaded(self, content, memory, bindings, host)

    def _read(self, _, offset):
        value = self.backend.read_register(offset)
        if offset == registers.STATUS.offset and value & registers.STATUS.layout.mask("done"):
            self.cache.engine_ran()
        return value

    def _sync(self, how, part):
        how(part.address - self.buffer.address, part.size)
        return self.sync_result

    def _sleep(self, _, at_most):
        self.backend.run(CLOCKS_PER_MILLISECOND)
        self.now += 1


class Loaded:
    def __init__(self, board, content, memory, bindings, host):
        self._content, self.program = content, Program()
        array = (Binding * len(bindings))(*(Binding(n.encode(), *rest) for n, *rest in bindings))
        self._host = Host(lambda _, part: host(part.contents)) if host else Host()
        parsed, options = parse(content), c.byref(Options(array, len(bindings), self._host))
        self.nbytes = library().spe_memory_needed(parsed, options)
        memory = memory or board.memory(0, self.nbytes)
        call("load", self.program, board.engine, parsed, memory, options)
        self.inputs, self.outputs = map(tensors_in, (self.program.inputs, self.program.outputs))

    def run(self, timeout=100_000, **inputs):
        """Take and return the bytes of tensors by name."""
        for name, content in inputs.items():
            bytes_of(self.inputs[name])[:] = np.frombuffer(content, np.uint8)
        call("run", self.program, timeout)
        return {name: bytes_of(y).tobytes() for name, y in self.outputs.items()}


def tensors_in(tensors):
    found = [Tensor() for _ in range(tensors.count)]
    for index, tensor in enumerate(found):
        assert library().spe_at(c.byref(tensors), index, c.byref(tensor))
    return {tensor.name.decode(errors="replace"): tensor for tensor in found}


def bytes_of(tensor):
    if not tensor.memory.data:
        return np.empty(0, np.uint8)
    return np.frombuffer((c.c_char * tensor.memory.size).from_address(tensor.memory.data), np.uint8)
