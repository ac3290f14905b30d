import json

import pytest
from amaranth import Module
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from streampe.synth import measure
from streampe.synth.area import Area
from streampe.synth.tools import ToolError

LIMITS = {
    "concat": (1400, 0),
    "crop": (1600, 0),
    "engine": (10_000, 18),
    "engine_four": (6200, 8),
    "engine_concat": (4000, 8),
}
"""LUTs and RAMB36."""


def test_luts_include_those_used_as_memory():
    cells = {"LUT1": 1, "LUT6": 2, "RAM32M": 3, "RAM64X1D": 1, "SRLC32E": 5, "CARRY4": 9}
    found = Area.of(cells | {"FDRE": 6, "FDSE": 1, "RAMB18E1": 3, "RAMB36E1": 1})
    assert found == Area(22, 3, 14, 5, flip_flops=7, ramb36=2.5, dsps=0)


def test_a_cell_of_unknown_size_is_not_counted_as_nothing():
    with pytest.raises(ToolError, match="RAM16X4S"):
        Area.of({"RAM16X4S": 1})


class Sample(wiring.Component):
    """A 4-bit table in LUTs, one RAMB18, and an adder between the ports with no register."""

    a: In(16)
    b: In(16)
    total: Out(16)
    small: Out(4)
    large: Out(16)

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.total.eq(self.a + self.b)
        for out, depth, domain in [(self.small, 32, "comb"), (self.large, 1024, "sync")]:
            m.submodules += (table := memory.Memory(shape=len(out), depth=depth, init=[]))
            write, read = table.write_port(), table.read_port(domain=domain)
            m.d.comb += [write.addr.eq(self.a), write.data.eq(self.b), write.en.eq(self.a[-1])]
            m.d.comb += [read.addr.eq(self.b), out.eq(read.data)]
        return m


@pytest.mark.synth
def test_area_and_median_clock_of_a_known_circuit(monkeypatch):
    monkeypatch.setattr(measure, "CONFIGURATIONS", {"sample": Sample})
    found = json.loads(json.dumps(measure.measure_all()))["sample"]
    assert (found["ram_luts"], found["ramb36"]) == (4, 0.5)
    assert 16 <= found["logic_luts"] <= 20
    assert len(found["ecp5_mhz_by_seed"]) == 3
    assert found["ecp5_mhz"] == sorted(found["ecp5_mhz_by_seed"])[1]


@pytest.mark.synth
def test_clock_times_paths_between_ports_and_keeps_the_critical_path(tmp_path):
    found = measure.clock(Sample(), seeds=[4], keep_dir=tmp_path)
    log = (tmp_path / "nextpnr-4.log").read_text()
    assert "Critical path report for clock" in log
    assert f"{found.by_seed[4]:.2f} MHz" in log
    assert 50 < found.median < 400


@pytest.mark.synth
@pytest.mark.parametrize("name", LIMITS)
def test_area_stays_within_its_limit(name):
    found = measure.area(measure.CONFIGURATIONS[name]())
    most_luts, most_ramb36 = LIMITS[name]
    assert found.luts <= most_luts, found
    assert found.ramb36 <= most_ramb36, found
