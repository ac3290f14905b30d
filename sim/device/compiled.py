"""The harness in the fast simulator, with the run loop and the memory model in C++."""

from __future__ import annotations

import ctypes
import weakref
from ctypes import c_bool, c_char_p, c_size_t, c_uint8, c_uint64, c_void_p
from itertools import chain

import numpy as np
import numpy.typing as npt

from ...abi import ddr, parameters
from ...hdl import axi
from ..bench.streams import CLOCK_PERIOD
from ..fast.compiler import PACKAGE, Blueprint, load_model
from ..progress import ProgressReporter
from ..waveform import Waveform
from . import memory
from .machine import Machine, Stretch
from .memory import Breach, Conditions


class _CStretch(ctypes.Structure):
    _fields_ = [
        (name, c_uint64)
        for name in ("cycles", "answer", "open_bursts", "breached", "breach", "channel")
    ]


def _load(
    design: Blueprint, word_bytes: int, waveform: bool, progress: ProgressReporter
) -> ctypes.CDLL:
    constants = {
        "WORD_BYTES": word_bytes,
        "WAVEFORM": int(waveform),
        "HALF_PERIOD_NS": round(CLOCK_PERIOD / 2e-9),
        "BREACHES": ",".join(breach.name for breach in Breach),
        "MAX_BURST_BEATS": parameters.MAX_BURST_BEATS,
        "PAGE_BYTES": parameters.PAGE_BYTES,
        "INCR": axi.INCR,
        "OKAY": axi.OKAY,
        "SLVERR": memory.SLVERR,
        "DECERR": memory.DECERR,
        "OUTSTANDING": memory.OUTSTANDING,
        "JUNK_BYTE": memory.JUNK_BYTE,
        "DICE_BITS": memory.DICE_BITS,
        "DDR_BANKS": ddr.BANKS,
        "DDR_TURN_ATOMS": ddr.TURN_ATOMS,
        "DDR_POSTED_ATOMS": ddr.POSTED_ATOMS,
    }
    loop = PACKAGE / "sim/fast/machine.cpp"
    library = load_model(design, loop, constants=constants, waveform=waveform, progress=progress)
    library.machine_open.argtypes = [c_void_p, c_uint64, c_uint64]
    library.machine_open.restype = c_void_p
    library.machine_configure.argtypes = [c_void_p, c_void_p, c_void_p, c_size_t, c_bool, c_void_p]
    library.machine_run.argtypes = [
        c_void_p,
        c_uint64,
        c_bool,
        c_uint8,
        c_void_p,
        c_size_t,
        c_void_p,
    ]
    library.machine_close.argtypes = [c_void_p]
    if waveform:
        library.machine_waveform.argtypes, library.machine_waveform.restype = [c_void_p], c_char_p
    return library


class CompiledMachine(Machine):
    name = "cxxrtl"
    stride = 8192
    abort_timeout = 2.0

    def __init__(
        self,
        design: Blueprint,
        array: npt.NDArray[np.uint8],
        base: int,
        word_bytes: int,
        vcd: str | None,
        progress: ProgressReporter,
    ) -> None:
        self._library = library = _load(design, word_bytes, vcd is not None, progress)
        self._array = array  # The model holds only its address.
        self._cycle = 0
        self.waveform = None if vcd is None else Waveform(vcd)
        self._handle = library.machine_open(array.ctypes.data, array.size, base)
        self._close = weakref.finalize(self, library.machine_close, self._handle)
        self._close.atexit = False  # The driver's own exit handlers may still need the engine.
        if vcd is not None:
            self.stride //= 16

    def run(self, cycles: int, *, request: int = 0, reset: bool = False, until: int = 0) -> Stretch:
        activity, stretch = ctypes.create_string_buffer(cycles), _CStretch()
        self._library.machine_run(
            self._handle, request, reset, until, activity, cycles, ctypes.byref(stretch)
        )
        self._cycle += stretch.cycles
        if self.waveform is not None:
            self.waveform.write(self._library.machine_waveform(self._handle).decode())
            self.waveform.flush()
        if stretch.breached:
            channel = ("AR", "AW", "W")[stretch.channel]
            raise list(Breach)[stretch.breach].error(channel, self._cycle)
        return Stretch(activity.raw[: stretch.cycles], stretch.answer, stretch.open_bursts)

    def configure(self, conditions: Conditions) -> None:
        timing, failures = conditions.timing, conditions.failures
        latencies = timing.read_latency, timing.write_latency, timing.jitter
        self._library.machine_configure(
            self._handle,
            (c_uint64 * 5)(*latencies, timing.stall_threshold, timing.seed),
            (c_uint64 * (3 * len(failures)))(*chain(*failures)),
            len(failures),
            conditions.frozen,
            None if conditions.ddr is None else (c_uint64 * len(conditions.ddr))(*conditions.ddr),
        )

    def close(self) -> None:
        self._close()
        if self.waveform is not None:
            self.waveform.close()
