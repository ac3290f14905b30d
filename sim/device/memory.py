"""The memory behind a simulated engine. ``memory.h`` is the same model, for the compiled one."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from ...abi.parameters import MAX_BURST_BEATS, PAGE_BYTES
from ...hdl.axi import INCR, OKAY
from ..errors import ProtocolError
from ..options import require_integer, require_probability
from .ddr import DdrController, DdrSettings

OUTSTANDING = 8
SLVERR, DECERR = 0b10, 0b11
JUNK_BYTE = 0xA5
"""Fills read data that means nothing."""

DICE_BITS = 12
"""Each channel takes this many bits of one random number to decide whether it stalls."""

CACHE_MODIFIABLE, CACHE_ALLOCATE = 0b0010, 0b1100
MAX_LATENCY = 1 << 20
_MASK64 = (1 << 64) - 1


class Breach(Enum):
    """The ways to break the bus rules."""

    DROPPED = "dropped VALID before READY"
    CHANGED = "changed its payload before READY"
    RESET = "raised VALID in reset or straight after it"
    LENGTH = f"asked for a burst of more than {MAX_BURST_BEATS} beats"
    SIZE = "asked for beats that are not the width of the bus"
    BURST = "asked for a burst that is not INCR"
    CACHE = "used a reserved value of CACHE"
    PAGE = "asked for a burst that crosses a multiple of 4 KiB"
    LAST = "set WLAST on a beat that does not end its burst, or missed the one that does"
    STROBE = "set a strobe below the address of its burst"

    def error(self, channel: str, cycle: int) -> ProtocolError:
        return ProtocolError(f"AXI breach in cycle {cycle:,}: channel {channel} {self.value}")


@dataclass(frozen=True)
class MemoryTiming:
    """The defaults are those of the memory on which the peers were measured."""

    read_latency: int = 30
    """Cycles from a read address to its first beat."""
    write_latency: int = 20
    """Cycles from the last beat of a write to its response."""
    jitter: int = 0
    """Each burst takes up to this many cycles more."""
    stall: float = 0.0
    """The chance that a channel pauses in a cycle."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_integer("read_latency", self.read_latency, 1, MAX_LATENCY)
        require_integer("write_latency", self.write_latency, 1, MAX_LATENCY)
        require_integer("jitter", self.jitter, 0, MAX_LATENCY)
        require_probability("stall", self.stall)
        require_integer("seed", self.seed, 0, _MASK64)

    def require_default_latencies(self) -> None:
        """Refuse what a board's DDR would ignore."""
        for name in "read_latency", "write_latency":
            if getattr(self, name) != getattr(MemoryTiming, name):
                raise ValueError(f"{name} cannot be set with a board, whose DDR decides it")

    @property
    def stall_threshold(self) -> int:
        return int(self.stall * (1 << DICE_BITS))


class Failure(NamedTuple):
    """Words that overlap ``start`` up to ``stop`` answer with SLVERR."""

    write: bool
    start: int
    stop: int


@dataclass(frozen=True)
class Conditions:
    """All that may change about a memory while it runs."""

    timing: MemoryTiming = field(default_factory=MemoryTiming)
    failures: tuple[Failure, ...] = ()
    frozen: bool = False
    ddr: DdrSettings | None = None
    """A board's DDR, which decides the latencies in place of ``timing`` from the next reset on."""


class AxiRequest(NamedTuple):
    addr: int
    len: int
    size: int
    burst: int
    cache: int
    prot: int


class WriteBeat(NamedTuple):
    data: int
    strb: int
    last: int


class MasterPins(NamedTuple):
    """A channel is ``None`` while its VALID is low."""

    ar: AxiRequest | None
    aw: AxiRequest | None
    w: WriteBeat | None
    rready: int
    bready: int


class SlavePins(NamedTuple):
    rdata: int
    arready: int = 0
    awready: int = 0
    wready: int = 0
    rvalid: int = 0
    rresp: int = 0
    rlast: int = 0
    bvalid: int = 0
    bresp: int = 0


@dataclass
class _Read:
    request: AxiRequest
    beats: deque[tuple[int, int]]
    due: int = 0


@dataclass
class _Write:
    request: AxiRequest
    beats: list[WriteBeat] = field(default_factory=list)
    due: int = 0
    response: int = OKAY


class MemoryModel:
    """An in-order AXI slave over ``array`` that raises ``ProtocolError`` on a breach of the rules.

    It is as unkind as AXI allows: a read takes its data when its address is accepted, and a write
    lands only with its response, so a master that reads too soon after writing gets stale data.
    """

    def __init__(self, array: npt.NDArray[np.uint8], base: int, word_bytes: int) -> None:
        self._bytes, self._base, self._word_bytes = array.data, base, word_bytes
        self._junk = int.from_bytes(bytes([JUNK_BYTE]) * word_bytes, "little")
        self._reads: deque[_Read] = deque()
        self._writes: deque[_Write] = deque()
        self._answers: deque[_Write] = deque()
        self._cycle = 0
        self.configure(Conditions())
        self._clear()

    @property
    def open_bursts(self) -> int:
        return len(self._reads) + len(self._writes) + len(self._answers)

    def configure(self, conditions: Conditions) -> None:
        """Apply ``conditions`` and restart the random numbers from their seed."""
        self._conditions, self._state = conditions, int(conditions.timing.seed)

    def clock(self, master: MasterPins, reset: bool) -> None:
        """Take what the master showed at a rising edge, and set ``pins`` for the next cycle."""
        if reset:
            self._clear()
        else:
            self._check_handshakes(master)
            self._transfer(master)
            if self._ddr is not None:
                self._ddr.clock(self._cycle)
        self._cycle += 1
        if not reset:
            self._present(master)

    def _clear(self) -> None:
        for queue in self._reads, self._writes, self._answers:
            queue.clear()
        self._stalled: dict[str, AxiRequest | WriteBeat] = {}
        self._just_reset = True
        settings = self._conditions.ddr
        self._ddr = None if settings is None else DdrController(settings, self._cycle)
        self.pins = SlavePins(self._junk)

    def _require(self, holds: object, breach: Breach, channel: str) -> None:
        if not holds:
            raise breach.error(channel, self._cycle)

    def _check_handshakes(self, master: MasterPins) -> None:
        readies = self.pins.arready, self.pins.awready, self.pins.wready
        for channel, beat, ready in zip(("AR", "AW", "W"), master[:3], readies):
            self._require(beat is None or not self._just_reset, Breach.RESET, channel)
            if (stalled := self._stalled.pop(channel, None)) is not None:
                self._require(beat is not None, Breach.DROPPED, channel)
                self._require(beat == stalled, Breach.CHANGED, channel)
            if beat is not None and not ready:
                self._stalled[channel] = beat
        self._just_reset = False

    def _check_request(self, request: AxiRequest, channel: str) -> None:
        self._require(request.len < MAX_BURST_BEATS, Breach.LENGTH, channel)
        self._require(1 << request.size == self._word_bytes, Breach.SIZE, channel)
        self._require(request.burst == INCR, Breach.BURST, channel)
        reserved = request.cache & CACHE_ALLOCATE and not request.cache & CACHE_MODIFIABLE
        self._require(not reserved, Breach.CACHE, channel)
        end = self._address(request, request.len)
        self._require(request.addr // PAGE_BYTES == end // PAGE_BYTES, Breach.PAGE, channel)

    def _transfer(self, master: MasterPins) -> None:
        pins = self.pins
        if pins.rvalid and master.rready:
            self._reads[0].beats.popleft()
            if pins.rlast:
                self._reads.popleft()
        if pins.arready and (request := master.ar):
            self._check_request(request, "AR")
            beats = (self._load(self._address(request, n)) for n in range(request.len + 1))
            self._reads.append(_Read(request, deque(beats)))
            self._schedule(self._reads[-1], write=False)
        if pins.bvalid and master.bready:
            self._store(self._answers.popleft())
        if pins.wready and master.w:
            self._take(master.w)
        if pins.awready and master.aw:
            self._check_request(master.aw, "AW")
            self._writes.append(_Write(master.aw))

    def _take(self, beat: WriteBeat) -> None:
        write = self._writes[0]
        position = len(write.beats)
        self._require(beat.last == (position == write.request.len), Breach.LAST, "W")
        below = (1 << (write.request.addr % self._word_bytes)) - 1
        self._require(position > 0 or not beat.strb & below, Breach.STROBE, "W")
        response = self._response(self._address(write.request, position), write=True)
        write.response = max(write.response, response)
        write.beats.append(beat if response == OKAY else beat._replace(strb=0))
        if beat.last:
            self._schedule(write, write=True)
            self._answers.append(self._writes.popleft())

    def _present(self, master: MasterPins) -> None:
        threshold, frozen = self._conditions.timing.stall_threshold, self._conditions.frozen
        dice = self._random() if threshold else 0
        ar, aw, w, r, b = (
            not frozen and (dice >> (n * DICE_BITS)) % (1 << DICE_BITS) >= threshold
            for n in range(5)
        )
        reads, answers = self._reads, self._answers
        r = r and bool(reads) and reads[0].due <= self._cycle
        b = b and bool(answers) and answers[0].due <= self._cycle
        # A beat that is on offer stays there, whatever the dice say.
        r |= bool(self.pins.rvalid and not master.rready)
        b |= bool(self.pins.bvalid and not master.bready)
        rdata, rresp = reads[0].beats[0] if r else (self._junk, OKAY)
        self.pins = SlavePins(
            arready=ar and len(reads) < OUTSTANDING,
            awready=aw and len(self._writes) + len(answers) < OUTSTANDING,
            wready=w and bool(self._writes),
            rvalid=r,
            rdata=rdata,
            rresp=rresp,
            rlast=r and len(reads[0].beats) == 1,
            bvalid=b,
            bresp=answers[0].response if b else OKAY,
        )

    def _address(self, request: AxiRequest, beat: int) -> int:
        return (request.addr // self._word_bytes + beat) * self._word_bytes

    def _response(self, address: int, *, write: bool) -> int:
        if not 0 <= address - self._base < len(self._bytes):
            return DECERR
        for failure in self._conditions.failures:
            if failure.write == write and failure.start - self._word_bytes < address < failure.stop:
                return SLVERR
        return OKAY

    def _load(self, address: int) -> tuple[int, int]:
        if (response := self._response(address, write=False)) != OKAY:
            return self._junk, response
        offset = address - self._base
        return int.from_bytes(self._bytes[offset : offset + self._word_bytes], "little"), OKAY

    def _store(self, write: _Write) -> None:
        for position, beat in enumerate(write.beats):
            offset = self._address(write.request, position) - self._base
            for lane, byte in enumerate(beat.data.to_bytes(self._word_bytes, "little")):
                if (beat.strb >> lane) & 1:
                    self._bytes[offset + lane] = byte

    def _schedule(self, burst: _Read | _Write, *, write: bool) -> None:
        """Set the cycle at which ``burst`` is due, or have the DDR set it."""
        request, timing = burst.request, self._conditions.timing
        delay = self._random() % (int(timing.jitter) + 1) if timing.jitter else 0
        if self._ddr is not None:
            span = range(self._address(request, 0), self._address(request, request.len + 1))
            self._ddr.submit(self._cycle, span, burst, delay, write=write)
        else:
            latency = timing.write_latency if write else timing.read_latency
            burst.due = self._cycle + int(latency) + delay

    def _random(self) -> int:
        """SplitMix64, which is short enough to write alike in both languages."""
        self._state = x = (self._state + 0x9E3779B97F4A7C15) & _MASK64
        x = ((x ^ (x >> 30)) * 0xBF58476D1CE4E5B9) & _MASK64
        x = ((x ^ (x >> 27)) * 0x94D049BB133111EB) & _MASK64
        return x ^ (x >> 31)
