"""The engine's control registers and fault codes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from .cores import ACCESS_TIMEOUT_CLOCKS, CORE_OFFSET_BITS, MAX_CORES
from .layout import Field, Layout
from .parameters import EXTENSIONS, OPERATORS, EngineParameters

__all__ = [
    "CAPABILITIES",
    "CONFIG",
    "CONTROL",
    "CONTROL_ADDRESS_BITS",
    "CORES",
    "CORE_ACCESS",
    "CORE_DATA",
    "CORE_DIGESTS",
    "CORE_STATUS",
    "CYCLES",
    "ENGINE_ID",
    "FAULT_DESCRIPTIONS",
    "ID",
    "LIST_HIGH",
    "LIST_LOW",
    "READ_BEATS",
    "REGISTERS",
    "START",
    "STATUS",
    "STEP",
    "VERSION",
    "WINDOW_FIRST_HIGH",
    "WINDOW_FIRST_LOW",
    "WINDOW_LAST_HIGH",
    "WINDOW_LAST_LOW",
    "WRITE_BEATS",
    "Fault",
    "Register",
    "decode_config",
    "encode_capabilities",
    "encode_config",
]

ENGINE_ID = int.from_bytes(b"STPE", "big")
CONTROL_ADDRESS_BITS = 12
REGISTER_SPACING = 16
"""Keeps every register in data bits 31:0 of a control port up to 128 bits wide."""

LIST_ALIGNMENT = 64
LIST_GRANULE = 16
LIST_BITS = 26
MAX_LIST_BYTES = (1 << LIST_BITS) - LIST_GRANULE
STEP_BITS = 22


class Fault(IntEnum):
    """Why a run ended early."""

    NONE = 0
    ABORTED = 1
    FETCH = 2
    READ = 3
    WRITE = 4
    DESCRIPTOR = 5
    WINDOW = 6
    PACKET = 7
    STALLED = 8
    TIMEOUT = 9


FAULT_DESCRIPTIONS = {
    Fault.NONE: "the run was completed",
    Fault.ABORTED: "the host aborted the run",
    Fault.FETCH: "memory answered a descriptor fetch with an error",
    Fault.READ: "memory answered a read with an error",
    Fault.WRITE: "memory answered a write with an error",
    Fault.DESCRIPTOR: "a descriptor word is invalid, or names a unit or core that the engine lacks",
    Fault.WINDOW: "a write would have left the write window",
    Fault.PACKET: "a pattern's length disagrees with the unit's command",
    Fault.STALLED: "a descriptor waits for data that none of its patterns supplies",
    Fault.TIMEOUT: "a core neither took nor gave a beat for its timeout_clocks",
}


@dataclass(frozen=True)
class Register:
    """A 32-bit register. Reading has no side effect; a write-only register reads as zero."""

    name: str
    offset: int
    access: Literal["r", "w", "rw"]
    doc: str
    layout: Layout


REGISTERS: list[Register] = []


def _register(name: str, access: Literal["r", "w", "rw"], doc: str, *fields: Field) -> Register:
    """Declare the next register. Stored bitstreams fix the offsets, so a new one goes last."""
    layout = Layout(*fields) if fields else Layout(Field("value", 32, doc))
    REGISTERS.append(Register(name, len(REGISTERS) * REGISTER_SPACING, access, doc, layout))
    return REGISTERS[-1]


ID = _register("ID", "r", f"Always {ENGINE_ID:#x}, the letters STPE")
VERSION = _register("VERSION", "r", "The ABI version")
CONFIG = _register(
    "CONFIG",
    "r",
    "The engine's parameters",
    Field("data_width", 8, "Bits in a memory word"),
    Field("address_width", 8, "Bits in a memory address"),
    Field("inputs", 8, "Inputs of the Concat unit"),
    *(Field(name, 1, f"The engine has {name}") for name in OPERATORS),
)
STATUS = _register(
    "STATUS",
    "r",
    "The state of the current or last run",
    Field("busy", 1, "The engine may touch memory"),
    Field("done", 1, "A run has ended and is not yet acknowledged; this is the interrupt line"),
    Field("wrapped", 1, "The run took 2^32 cycles or more, so the counters have wrapped"),
    Field("reserved", 1, "Zero"),
    Field("fault", 4, "The run's first fault"),
)
CONTROL = _register(
    "CONTROL",
    "w",
    "Commands; each may be repeated without harm",
    Field("acknowledge", 1, "Clear done"),
    Field("abort", 1, "If busy, finish the open bursts and end the run"),
)
START = _register(
    "START",
    "w",
    "The doorbell; ignored while busy or done",
    Field("bytes", LIST_BITS, f"Length of the descriptor list, a multiple of {LIST_GRANULE}"),
)
LIST_LOW = _register(
    "LIST_LOW", "rw", f"Address of the descriptor list, a multiple of {LIST_ALIGNMENT}: bits 31:0"
)
LIST_HIGH = _register("LIST_HIGH", "rw", "Address of the descriptor list: bits above 31")
WINDOW_FIRST_LOW = _register("WINDOW_FIRST_LOW", "rw", "First writable byte: bits 31:0")
WINDOW_FIRST_HIGH = _register("WINDOW_FIRST_HIGH", "rw", "First writable byte: bits above 31")
WINDOW_LAST_LOW = _register("WINDOW_LAST_LOW", "rw", "Last writable byte: bits 31:0")
WINDOW_LAST_HIGH = _register("WINDOW_LAST_HIGH", "rw", "Last writable byte: bits above 31")
STEP = _register(
    "STEP",
    "r",
    "Progress through the list",
    Field(
        "index", STEP_BITS, "Descriptors completed; after a fault, the index of the one at fault"
    ),
)
CYCLES = _register("CYCLES", "r", "Clocks from the doorbell until the last write response is seen")
READ_BEATS = _register("READ_BEATS", "r", "Words read in the run, descriptors included")
WRITE_BEATS = _register("WRITE_BEATS", "r", "Words written in the run")
CAPABILITIES = _register(
    "CAPABILITIES",
    "r",
    "Further units. An engine ignores the descriptor bits of those it lacks: use only these",
    *(Field(name, 1, f"The engine has {name}") for name in EXTENSIONS),
)
CORES = _register("CORES", "r", "How many cores the engine has ports for")
CORE_DIGESTS = [
    _register(f"CORE_DIGEST_{number}", "r", f"The digest of core {number}")
    for number in range(MAX_CORES)
]
CORE_STATUS = _register(
    "CORE_STATUS",
    "r",
    "What became of the cores; bit n of a mask is core n's",
    Field("timed_out", MAX_CORES, "Mask: the core timed out in the last run"),
    Field("reset", MAX_CORES, "Mask: the last run's fault reset the core"),
    Field("accessing", 1, "A CORE_ACCESS is under way"),
    Field("refused", 1, "The last one was answered with an error, or the core has no such port"),
    Field(
        "unanswered", 1, f"It had no answer in {ACCESS_TIMEOUT_CLOCKS:,} clocks: the core is reset"
    ),
)
CORE_ACCESS = _register(
    "CORE_ACCESS",
    "w",
    "Start an access on a core's AXI4-Lite port; ignored during another",
    Field("offset", CORE_OFFSET_BITS, "The byte address"),
    Field("core", (MAX_CORES - 1).bit_length(), "The core's number"),
    Field("write", 1, "Write CORE_DATA, instead of reading into it"),
)
CORE_DATA = _register("CORE_DATA", "rw", "What an access writes, or has read")


def encode_config(parameters: EngineParameters) -> int:
    """Return the CONFIG register of an engine built with ``parameters``."""
    return CONFIG.layout.pack(
        data_width=parameters.data_width,
        address_width=parameters.address_width,
        inputs=parameters.inputs,
        **{name: name in parameters.operators for name in OPERATORS},
    )


def encode_capabilities(parameters: EngineParameters) -> int:
    """Return the CAPABILITIES register of an engine built with ``parameters``."""
    return CAPABILITIES.layout.pack(**{name: name in parameters.operators for name in EXTENSIONS})


def decode_config(word: int, capabilities: int = 0) -> EngineParameters:
    """Return the parameters in CONFIG and CAPABILITIES, or raise ``ValueError``."""
    fields = CONFIG.layout.unpack(word) | CAPABILITIES.layout.unpack(capabilities)
    operators = [name for name in OPERATORS + EXTENSIONS if fields.pop(name)]
    return EngineParameters(**fields, operators=operators, cores=())
