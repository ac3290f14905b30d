from itertools import groupby

import numpy as np
import pytest

from streampe.hdl.adapters.repeater import Repeater
from streampe.hdl.parts.gearbox import Gearbox
from streampe.sim import StreamBench
from support.hdl.framings import as_beats, kept, packet, random_tensor


@pytest.mark.parametrize("words", [[7], [7, 7], [1, 2, 3], [5, 5, 5, 1, 9, 9], [4, 0, 4]])
@pytest.mark.parametrize("stall", [0, 0.5])
def test_repeater_cycles_through_its_words(words, stall):
    repeater = Repeater(4, [(word, len([*run])) for word, run in groupby(words)])
    bench = StreamBench(repeater, stall=stall)
    sink = bench.sink(repeater.o, beats=24)
    bench.run(linger=0)
    assert sink.bits == (words * 24)[:24]
    assert stall or sink.cycles == list(range(1, 25))


GEARS = [(1, 1), (1, 4), (3, 4), (4, 3), (4, 4), (6, 4), (4, 6), (8, 1), (2, 11), (11, 2)]


@pytest.mark.parametrize(("lanes_in", "lanes_out"), GEARS)
@pytest.mark.parametrize("stall", [0, 0.5])
def test_gearbox_repacks_packets_of_every_length(rng, lanes_in, lanes_out, stall):
    tensors = [random_tensor(rng, length, 8) for length in rng.permutation(26) + 1]
    gearbox = Gearbox(lanes_in=lanes_in, lanes_out=lanes_out, element_bits=8)
    bench = StreamBench(gearbox, stall=stall)
    bench.source(gearbox.i, [beat for tensor in tensors for beat in packet(tensor, lanes_in)])
    sink = bench.sink(gearbox.o, packets=len(tensors))
    bench.run()
    expected = [beat for tensor in tensors for beat in packet(tensor, lanes_out)]
    assert kept(as_beats(sink.payloads)) == kept(expected)


@pytest.mark.parametrize(("lanes_in", "lanes_out"), GEARS)
def test_gearbox_keeps_its_narrower_side_busy(lanes_in, lanes_out):
    gearbox = Gearbox(lanes_in=lanes_in, lanes_out=lanes_out, element_bits=8)
    bench = StreamBench(gearbox)
    source = bench.source(gearbox.i, packet(np.zeros(132, np.uint8), lanes_in))
    sink = bench.sink(gearbox.o, packets=1)
    bench.run()
    cycles = (source if lanes_in < lanes_out else sink).cycles
    assert cycles[-1] - cycles[0] == len(cycles) - 1
