from itertools import pairwise

import numpy as np
import pytest

from streampe.sim import ProtocolError
from streampe.sim.device.memory import DECERR, SLVERR, Breach
from support.hdl.puppet import (
    BASE,
    EAGER,
    SIMULATORS,
    SIZE,
    history,
    needs_compiler,
    open_puppet,
    play,
    start,
)


@pytest.fixture(params=SIMULATORS)
def puppet(request):
    backend = open_puppet(request.param)
    backend.memory.view("<u8")[:] = np.arange(SIZE // 8)
    yield backend
    backend.close()


def burst(channel, offset=0, beats=1, **fields):
    request = {"addr": BASE + offset, "len": beats - 1, "size": 3, "burst": 1, "cache": 3}
    return {f"{channel}valid": 1, channel: request | fields}


def beat(data=0, strb=0xFF, last=1):
    return {"wvalid": 1, "w": {"data": data, "strb": strb, "last": last}}


def cycles(seen, field):
    return [cycle for cycle, pins in enumerate(seen) if pins[field]]


def test_the_first_read_beat_comes_30_cycles_after_its_address(puppet):
    seen = play(puppet, [burst("ar", 8, 3), burst("ar", 64, 2)])
    assert (cycles(seen, "ar"), cycles(seen, "r")) == ([0, 1], [30, 31, 32, 33, 34])
    assert [pins.rdata for pins in seen if pins.r] == [1, 2, 3, 8, 9]
    assert cycles(seen, "rlast") == [32, 34]


def test_write_data_follows_its_address_and_the_response_takes_20_cycles(puppet):
    seen = play(puppet, [burst("aw", 8, 2) | beat(0xAABB, 0b10, last=0), beat(7)], 30)
    assert [cycles(seen, name) for name in ("aw", "w", "b")] == [[0], [1, 2], [22]]
    assert puppet.memory.view("<u8")[:4].tolist() == [0, 0xAA01, 7, 3]


def test_eight_reads_and_eight_writes_may_be_outstanding(puppet):
    seen = play(puppet, [burst("ar")] * 9 + [burst("aw")] * 9)
    assert cycles(seen, "ar") == [*range(8), 31]
    assert cycles(seen, "aw") == [*range(32, 40)]


def test_latency_is_an_option(puppet):
    puppet.configure(read_latency=1, write_latency=5)
    seen = play(puppet, [burst("ar") | burst("aw") | beat()], 10)
    assert (cycles(seen, "r"), cycles(seen, "b")) == ([1], [6])


def test_a_read_sees_a_write_only_after_its_response(puppet):
    script = [burst("aw", 8) | beat(99) | {"idle": 19}, burst("ar", 8), burst("ar", 8)]
    seen = play(puppet, script)
    assert (cycles(seen, "b"), cycles(seen, "ar")) == ([21], [21, 22])
    assert [pins.rdata for pins in seen if pins.r] == [1, 99]


def test_errors_answer_for_failed_words_and_outside_the_memory(puppet):
    puppet.fail("read", BASE + 15, BASE + 16)
    puppet.fail("write", BASE, BASE + 8)
    reads = [burst("ar", 0, 3), burst("ar", -8), burst("ar", SIZE)]
    writes = [burst("aw", 0, 2) | beat(5, last=0), beat(6), burst("aw", SIZE) | beat()]
    seen = play(puppet, reads + writes, 40)
    assert [pins.rresp for pins in seen if pins.r] == [0, SLVERR, 0, DECERR, DECERR]
    assert [pins.bresp for pins in seen if pins.b] == [SLVERR, DECERR]
    assert puppet.memory.view("<u8")[:2].tolist() == [0, 6]

    puppet.clear_faults()
    puppet.reset()
    assert [pins.rresp for pins in play(puppet, reads[:1], 40) if pins.r] == [0, 0, 0]


def test_a_frozen_memory_answers_after_it_thaws(puppet):
    start(puppet, [burst("ar")])
    puppet.freeze()
    puppet.run(60)
    puppet.thaw()
    assert cycles(history(puppet, 70), "r") == [63]


FULL = {"ar": [burst("ar")] * 8, "aw": [burst("aw")] * 8}
RUDE = {"rude": 1}
BREACHES = [
    ("W", Breach.DROPPED, [beat() | RUDE]),
    ("W", Breach.CHANGED, [beat(1) | RUDE, beat(2)]),
    ("W", Breach.CHANGED, [beat(strb=1) | RUDE, beat(strb=3)]),
    ("W", Breach.LAST, [burst("aw", 0, 2) | beat(last=1)]),
    ("W", Breach.LAST, [burst("aw", 0, 1) | beat(last=0)]),
    ("W", Breach.STROBE, [burst("aw", 3) | beat(strb=0b1100)]),
]
for name in "ar", "aw":
    BREACHES += [
        (name.upper(), breach, script)
        for breach, script in [
            (Breach.DROPPED, [*FULL[name], burst(name) | RUDE]),
            (Breach.CHANGED, [*FULL[name], burst(name) | RUDE, burst(name, 8)]),
            (Breach.CHANGED, [*FULL[name], burst(name) | RUDE, burst(name, prot=1)]),
            (Breach.LENGTH, [burst(name, 0, 17)]),
            (Breach.SIZE, [burst(name, size=2)]),
            (Breach.SIZE, [burst(name, size=4)]),
            (Breach.BURST, [burst(name, burst=0)]),
            (Breach.BURST, [burst(name, burst=3)]),
            (Breach.CACHE, [burst(name, cache=0b0100)]),
            (Breach.PAGE, [burst(name, 4096 - 8, 2)]),
        ]
    ]


@pytest.mark.parametrize(("channel", "breach", "script"), BREACHES)
def test_rejects_a_breach_until_reset(puppet, channel, breach, script):
    with pytest.raises(ProtocolError, match=f"channel {channel} {breach.value}"):
        play(puppet, script, 20)
    with pytest.raises(ProtocolError):
        puppet.run(1)
    puppet.reset()
    puppet.run(1)


def test_rejects_valid_in_reset(puppet):
    puppet.freeze()
    puppet.write_register(EAGER, 1)
    with pytest.raises(ProtocolError, match=Breach.RESET.value):
        puppet.reset()


def test_accepts_what_is_just_inside_the_rules(puppet):
    script = [burst("ar", 4096 - 128, 16), burst("aw", 4096 - 5) | beat(strb=0b11111000)]
    seen = play(puppet, script, 50)
    assert (len(cycles(seen, "r")), len(cycles(seen, "b"))) == (16, 1)


def random_script(rng):
    script = []
    while len(script) < 56:
        beats, offset = int(rng.integers(1, 5)), 8 * int(rng.integers(12))
        lines = [
            beat(int(rng.integers(1 << 62)), int(rng.integers(256)), last=n == beats - 1)
            for n in range(beats)
        ]
        lines[0] |= burst("aw", offset, beats) | burst("ar", 8 * int(rng.integers(12)), beats)
        script += [*lines, {"rwait": 1, "bwait": 1, "idle": int(rng.integers(6))}]
    return script


@needs_compiler
@pytest.mark.parametrize("seed", range(3))
def test_both_models_agree_pin_for_pin_under_random_stalls(seed):
    script, runs = random_script(np.random.default_rng(seed)), []
    for simulator in "amaranth", "cxxrtl":
        backend = open_puppet(simulator, stall=0.3, jitter=25, read_latency=9, seed=seed)
        backend.fail("read", BASE + 40, BASE + 48)
        backend.fail("write", BASE + 16, BASE + 17)
        seen = play(backend, script, 400)
        runs.append(([pins.as_bits() for pins in seen], backend.memory.tobytes(), backend.cycle))
    assert runs[0] == runs[1]
    assert len(cycles(seen, "b")) == sum("aw" in line for line in script)
    assert 0.2 < 1 - len(cycles(seen[300:], "arready")) / 100 < 0.45
    for before, after in pairwise(seen):
        assert not (before.rvalid and not before.r) or (after.rvalid, after.rdata) == (
            1,
            before.rdata,
        )
        assert not (before.bvalid and not before.b) or after.bvalid
