"""The engine's two ports keep AXI's rules for ever, whatever software, descriptors and cores do.

Each proof is of the whole ``Engine``, with the components that it does not rely on left free.
The unit that talks to users' cores is always among those, so nothing is assumed of a core.
"""

import pytest
from amaranth import Cat, Const

from streampe.abi import EngineParameters
from streampe.hdl import Engine
from streampe.hdl.cores.unit import StreamUnit
from streampe.hdl.engine.decoder import Decoder
from streampe.hdl.engine.fetcher import Fetcher
from streampe.hdl.engine.gather import Gather
from streampe.hdl.engine.read_port import ReadPort
from streampe.hdl.engine.reader import Reader
from streampe.hdl.engine.switchyard import Switchyard
from streampe.hdl.engine.write_port import WritePort
from streampe.hdl.engine.writer import Writer
from streampe.hdl.parts.banks import LaneQueue
from streampe.hdl.parts.fifo import Fifo
from streampe.hdl.parts.ram import Ram
from support.hdl.toy_cores import CORES

from . import lemmas
from .harness import Scope, implies
from .protocols import (
    MAX_BEATS,
    PAGE_BYTES,
    axi_lite_slave,
    axi_reads,
    axi_writes,
    fires,
    in_order,
    legal_burst,
    write_bursts,
)
from .solver import Disproved, prove

pytestmark = pytest.mark.verify

DATAPATH = {ReadPort, Fetcher, Decoder, Reader, Switchyard, StreamUnit, Writer, WritePort}
WITH_CORES = {"cores": [core.parameters for core in CORES]}

every_engine = pytest.mark.parametrize(
    "options",
    [{}, {"data_width": 128, "address_width": 49}, WITH_CORES],
    ids=["64", "128", "with cores"],
)


class Setting:
    """An engine in which only the ``real`` components of the datapath keep their logic."""

    def __init__(self, real, *, free=(), **options):
        self.s = s = Scope()
        self.engine = s.add("engine", Engine(**options), free=[*DATAPATH - {*real}, *free])
        self.bus, self.word_bytes = self.engine.memory, self.engine.parameters.word_bytes
        supervisor = self.engine["supervisor"]
        self.idle, self.stop = ~supervisor.report.status.busy, supervisor.stop
        self.run = s.scope("run", reset=supervisor.clear)
        lemmas.supervisor(s, supervisor)

        registers = self.engine["registers"]
        self.window = Window(registers.window_first, registers.window_last)
        bounds = Cat(registers.window_first, registers.window_last)
        s.asserts("window_is_fixed_during_a_run", self.idle | (bounds == s.past(bounds)))

    def prove(self, directory, *, depth, cover_depth):
        """The assumptions are the same for every engine, so one shows that they allow traffic."""
        is_default = self.engine.parameters == EngineParameters()
        prove(self.s, directory, depth=depth, cover_depth=cover_depth if is_default else None)

    def covers_stop_while(self, stalled):
        self.s.covers(
            "stop_awaits_the_bus", self.engine.interrupt & self.s.ever(self.stop & stalled)
        )


class Window:
    def __init__(self, first, last):
        self.first, self.last = first, last

    def holds(self, first, last):
        return (self.first <= first) & (last <= self.last)


def covers_a_second_turn(s, side):
    turns = side["walker"]["turns"]
    s.covers("joined_patterns_take_turns", turns.joined & turns.served & (turns.slot == 1))


@pytest.mark.parametrize("options", [{}, WITH_CORES], ids=["alone", "with cores"])
def test_the_control_port_answers_every_request_exactly_once(options, tmp_path):
    s = Scope()
    axi_lite_slave(s, s.add("engine", Engine(**options), free=DATAPATH).control, patience=3)
    prove(s, tmp_path, depth=8, cover_depth=14)


def prove_reads(directory, **options):
    at = Setting([ReadPort, Fetcher, Reader], free=[Gather, Fifo, Ram], **options)
    s, ar = at.s, at.bus.ar
    unanswered = axi_reads(s, at.bus)
    legal_burst(s, "ar_burst", ar.payload, at.word_bytes, when=ar.valid)
    s.asserts("idle_means_no_read_is_open", implies(at.idle, ~ar.valid & (unanswered == 0)))
    lemmas.walker(s, at.engine["reader"]["walker"], at.word_bytes)
    lemmas.read_port(s, at.engine["read_port"], unanswered)

    end = ar.payload.addr + (ar.payload.len + 1) * at.word_bytes
    ends_page = end[: PAGE_BYTES.bit_length() - 1] == 0
    s.covers("longest_burst_ends_a_page", fires(ar) & (ar.payload.len == MAX_BEATS - 1) & ends_page)
    covers_a_second_turn(s, at.engine["reader"])
    at.covers_stop_while(ar.valid & ~ar.ready)
    at.prove(directory, depth=6, cover_depth=24)


@every_engine
def test_read_bursts_are_legal_and_finished_before_the_engine_is_idle(options, tmp_path):
    prove_reads(tmp_path, **options)


def test_a_walker_with_larger_pages_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr("streampe.hdl.engine.walker.PAGE_BYTES", 2 * PAGE_BYTES)
    with pytest.raises(Disproved, match="is_legal"):
        prove_reads(tmp_path)


@every_engine
def test_the_writer_makes_legal_bursts_within_the_window(options, tmp_path):
    at = Setting([Writer], free=[LaneQueue, Fifo, Ram], **options)
    port = at.engine["write_port"]
    bursts = write_bursts(at.run, port.requests, port.beats, at.window, output=True)
    lemmas.writer(at.run, at.engine["writer"], bursts, at.window)
    covers_a_second_turn(at.run, at.engine["writer"])
    at.prove(tmp_path, depth=8, cover_depth=34)


@every_engine
def test_the_write_port_sends_the_writers_bursts_unchanged_or_not_at_all(options, tmp_path):
    at = Setting([WritePort], **options)
    s, aw, w, port = at.s, at.bus.aw, at.bus.w, at.engine["write_port"]
    bursts = write_bursts(at.run, port.requests, port.beats, at.window, output=False)
    bus, size = axi_writes(s, at.bus), at.word_bytes.bit_length() - 1
    requests = in_order(
        at.run,
        "requests",
        bits=7,
        enters=port.requests.valid,
        item=port.requests.payload,
        view=lambda request: Cat(request.strays, request.address[size:], request.len),
        leaves=bus.offered,
        result=Cat(Const(0, 1), aw.payload.addr[size:], aw.payload.len),
    )
    beats = in_order(
        at.run,
        "beats",
        bits=11,
        enters=port.beats.valid,
        item=port.beats.payload,
        view=lambda beat: Cat(beat.data, beat.strb, beat.last),
        leaves=fires(w),
        result=Cat(w.payload.data, w.payload.strb, w.payload.last),
    )
    legal_burst(s, "aw_burst", aw.payload, at.word_bytes, when=bus.offered & (requests.ahead == 0))
    s.asserts("idle_means_no_write_is_open", implies(at.idle, bus.unanswered == 0))
    lemmas.write_port(at.run, port, bus, bursts, requests, beats)

    s.covers("data_before_address", fires(w) & aw.valid & ~aw.ready)
    s.covers("two_bursts_are_open", bus.unanswered == 2)
    s.covers("followed_beat_is_sent", fires(w) & (beats.ahead == 0) & s.ever(fires(w)))
    at.covers_stop_while(w.valid & ~w.ready)
    at.prove(tmp_path, depth=6, cover_depth=22)
