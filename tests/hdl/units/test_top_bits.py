"""The top bit of every count reaches its counter: without it, each of these would end at once."""

import pytest

from streampe import abi
from streampe.abi.commands import EXPAND_COMMAND
from streampe.hdl import Concat, Crop, Logical, SequenceExpand
from streampe.sim import StreamBench

HUGE = (1 << 27) + 8
BEATS = 24


@pytest.mark.parametrize(
    ("make", "command", "sent"),
    [
        (Concat, abi.concat_command([(HUGE,), (4,)], 0), BEATS),
        (Crop, abi.crop_command((HUGE + 4,), (0,), (HUGE,)), BEATS - 1),
        (Logical, abi.logical_command("not", (HUGE,)), BEATS),
        (
            SequenceExpand,
            abi.Word(EXPAND_COMMAND, elements=HUGE, length=32776, repeats=1),
            BEATS - 1,
        ),
    ],
)
def test_a_huge_tensor_goes_on(make, command, sent):
    unit = make()
    port = unit.x if make is Logical else unit.i[0] if make is Concat else unit.i
    bench = StreamBench(unit)
    bench.source(unit.cmd, [command])
    bench.source(port, [{"keep": 0b1111}] * BEATS)
    sink, status = bench.sink(unit.o), bench.probe(unit.status)
    bench.run(max_cycles=200)
    assert [beat.last for beat in sink.payloads] == [0] * sent
    assert not any(status)
