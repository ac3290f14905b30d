# amaranth: UnusedElaboratable=no
import pytest
from amaranth.hdl import Instance, Module, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from streampe.sim import CycleLimitError, ProtocolError, StreamBench

PAIR = data.StructLayout({"value": 8, "last": 1})


class Stage(wiring.Component):
    """A register stage, with one of the classic mistakes on request."""

    def __init__(self, shape=8, mistake=None):
        self.mistake = mistake
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform):
        m = Module()
        full = Signal()
        m.d.comb += self.i.ready.eq(~full | self.o.ready)
        m.d.comb += self.o.valid.eq(full & (self.o.ready if self.mistake == "waits" else 1))
        with m.If(self.i.ready | (self.mistake == "drops")):
            m.d.sync += full.eq(self.i.valid & self.i.ready)
        with m.If(self.i.ready | (self.mistake == "changes")):
            m.d.sync += self.o.payload.eq(self.i.payload)
        return m


def through(stage, payloads, max_cycles=2000, **options):
    bench = StreamBench(stage, **options)
    source = bench.source(stage.i, payloads)
    sink = bench.sink(stage.o, beats=len(payloads))
    bench.run(max_cycles=max_cycles)
    return source, sink


def test_without_stalls_a_beat_moves_in_every_cycle():
    source, sink = through(Stage(), [5, 6, 7])
    assert (source.cycles, sink.cycles, sink.bits) == ([0, 1, 2], [1, 2, 3], [5, 6, 7])


def test_stalls_follow_the_seed():
    runs = [through(Stage(), range(50), stall=0.5, seed=seed)[1] for seed in (1, 1, 2)]
    assert all(run.bits == list(range(50)) for run in runs)
    assert runs[0].cycles == runs[1].cycles != runs[2].cycles
    assert runs[0].cycles[-1] > 100


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        ("drops", ProtocolError, "o dropped valid in cycle"),
        ("changes", ProtocolError, "o changed its payload in cycle"),
        ("waits", CycleLimitError, "after 2,000 cycles: i has taken .* o has sent"),
    ],
)
def test_catches_a_broken_handshake(mistake, error, message):
    with pytest.raises(error, match=message):
        through(Stage(mistake=mistake), range(100), stall=0.5)


def test_payloads_keep_their_shape():
    assert through(Stage(signed(8)), [-3, 4])[1].payloads == [-3, 4]
    _, sink = through(Stage(PAIR), [{"value": 9}, 0x107])
    assert [(beat.value, beat.last) for beat in sink.payloads] == [(9, 0), (7, 1)]


def test_a_sink_counts_packets_and_a_probe_sees_every_cycle(tmp_path):
    stage = Stage(PAIR)
    bench = StreamBench(stage)
    bench.source(stage.i, [{"value": 1}, {"value": 2, "last": 1}])
    bench.sink(stage.o, packets=1)
    valid, seen = bench.probe(stage.o.valid), bench.monitor(stage.o)
    bench.run(linger=2, vcd=tmp_path / "stage.vcd")
    assert (valid, seen.cycles) == ([0, 1, 1, 0, 0], [1, 2])
    assert "o__valid" in (tmp_path / "stage.vcd").read_text()


def test_refuses_bad_input():
    with pytest.raises(ValueError, match="0x100 does not fit the 8 bits of i"):
        through(Stage(), [256])
    with pytest.raises(ValueError, match=r"stall must be a probability .* not 1"):
        through(Stage(), [1], stall=1)


def test_a_verilog_instance_is_named_instead_of_hanging():
    class Wrapped(Stage):
        def elaborate(self, platform):
            m = Module()
            m.submodules.inner = Instance("their_fifo", i_valid=self.i.valid, o_ready=self.i.ready)
            return m

    design = Wrapped()
    bench = StreamBench(design)
    bench.source(design.i, [1])
    with pytest.raises(ValueError, match=r"Instance of their_fifo.*import_verilog"):
        bench.run()
