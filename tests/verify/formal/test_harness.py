"""The harness refuses what is false, what it cannot prove, and what is true only vacuously."""

import pytest

from streampe import abi
from streampe.hdl import Crop
from streampe.hdl.parts.fifo import Fifo, SkidBuffer

from .delivery import Delivery, Symbols, delivers
from .harness import Scope
from .protocols import stream
from .solver import Disproved, check, prove

pytestmark = pytest.mark.verify


def test_a_false_property_fails(tmp_path):
    s = Scope()
    stream(s, "o", s.add("fifo", Fifo(8), free=[Fifo]).o, output=True)
    with pytest.raises(Disproved, match=r"Assert failed.*silent_after_reset"):
        prove(s, tmp_path, depth=3)


def test_a_property_that_fails_only_beyond_the_depth_is_not_proved(tmp_path):
    s = Scope()
    s.asserts("never_a_hundred", s.count(8, s.choice(1)) != 100)
    with pytest.raises(Disproved, match=r"Assert failed.*never_a_hundred"):
        prove(s, tmp_path, depth=3)


def test_an_assumption_that_excludes_all_traffic_is_noticed(tmp_path):
    s = Scope()
    buffer = s.add("buffer", SkidBuffer(8))
    stream(s, "o", buffer.o, output=True)
    s.assumes("too_much", ~buffer.i.valid)
    s.covers("traffic", buffer.o.valid)
    with pytest.raises(Disproved, match=r"Unreached.*traffic"):
        prove(s, tmp_path, depth=3, cover_depth=6)


def test_an_element_in_the_wrong_place_fails(tmp_path):
    s = Scope()
    s.m.submodules.unit = unit = Crop(dimensions=1, lanes=1, element_bits=8)
    symbols = Symbols(s, 8)
    x, command = symbols.tensor(2), abi.crop_command([2], [1], [1], dimensions=1, lanes=1)
    jobs = [Delivery([int(command)], [symbols[x]], symbols[x[:1]])]
    with pytest.raises(Disproved, match=r"Assert failed.*each_element_is_in_its_place"):
        check(s, tmp_path, depth=delivers(s, unit, [unit.i], jobs, pauses=0, within=18))
