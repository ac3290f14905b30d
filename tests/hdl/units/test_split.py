import numpy as np
import pytest

from streampe import abi
from streampe.abi.commands import UNIT_STATUS
from streampe.hdl import Split
from streampe.sim import StreamBench
from support.hdl.framings import as_beats, kept, packet, random_tensor


def run(unit, jobs, stall):
    """Send each job's tensor, and require its parts. Return the monitors and what status said."""
    bench = StreamBench(unit, stall=stall)
    geometry = {"inputs": unit.outputs, "lanes": unit.lanes}
    commands = [abi.concat_command([y.shape for y in parts], 1, **geometry) for _, parts in jobs]
    bench.source(unit.cmd, commands)
    source = bench.source(unit.i, [beat for x, _ in jobs for beat in packet(x, unit.lanes)])
    expected = [
        [beat for _, parts in jobs for beat in packet(parts[k], unit.lanes)]
        for k in range(unit.outputs)
    ]
    sinks = [bench.sink(port, beats=len(beats)) for port, beats in zip(unit.o, expected)]
    status = bench.probe(unit.status)
    bench.run(max_cycles=5000)
    assert [kept(as_beats(sink.payloads)) for sink in sinks] == [*map(kept, expected)]
    return source, sinks, [bits for bits in status if bits]


def job(rng, rows, sections):
    x = random_tensor(rng, (rows, sum(sections)), 8)
    return x, np.split(x, np.cumsum(sections)[:-1], 1)


@pytest.mark.parametrize(("lanes", "stall"), [(1, 0.3), (4, 0), (4, 0.7), (8, 0.3)])
def test_each_output_gets_its_part(rng, lanes, stall):
    sections = [(3, 1, 1), (0, 2, 0), (21, 1, 9), (0, 0, 0), (1, 1, 1), (4, 8, 0)]
    jobs = [job(rng, rows, each) for rows, each in zip([5, 3, 4, 1, 1, 9], sections)]
    assert run(Split(outputs=3, lanes=lanes, element_bits=8), jobs, stall)[2] == []


def test_a_beat_comes_in_on_every_clock_and_a_whole_one_leaves_at_once(rng):
    jobs = [job(rng, 2, (4, 40)), job(rng, 20, (3, 1))]
    source, sinks, _ = run(Split(element_bits=8), jobs, 0)
    assert np.diff(source.cycles).tolist() == [1] * 21 + [4] + [1] * 19
    assert sinks[0].cycles[0] - source.cycles[0] == Split.LATENCY


def test_a_short_or_long_packet_is_reported_and_the_next_is_right(rng):
    x, parts = job(rng, 2, (3, 2))
    short = x[:1], [np.pad(part[:1], [(0, 1), (0, 0)]) for part in parts]
    long = np.vstack([x, x]), parts
    _, _, faults = run(Split(element_bits=8), [short, long, (x, parts)], 0.3)
    assert faults == [UNIT_STATUS.mask("short"), UNIT_STATUS.mask("long")]
