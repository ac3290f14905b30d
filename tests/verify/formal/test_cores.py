"""The register window ends every access and keeps AXI's rules, whatever a core answers."""

import pytest
from amaranth import Value

from streampe.hdl.cores.window import RegisterWindow
from support.hdl.toy_cores import CORES

from .harness import Scope, implies
from .protocols import fires
from .solver import check

pytestmark = pytest.mark.verify

TIMEOUT = 4


def test_an_access_ends_in_time_and_holds_its_request(tmp_path):
    s = Scope()
    cores = [core.parameters for core in CORES[:2]]
    window = s.add("window", RegisterWindow(cores, timeout_clocks=TIMEOUT))
    outcome, bus, recovering = window.outcome, window.buses[1], window.recovering[1]
    s.assumes("a_hung_core_is_reset", (s.past(window.hung) & ~window.recovering) == 0)

    clocks = s.count(4, ~window.recovering.any(), clear=~outcome.accessing)
    s.asserts("the_access_ends", clocks <= TIMEOUT + 3)
    for name in "ar", "aw", "w":
        channel = getattr(bus, name)
        payload = Value.cast(channel.payload)
        stalled = s.past(channel.valid & ~channel.ready & ~recovering) & ~recovering
        s.asserts(f"{name}_is_held", implies(stalled, channel.valid & (payload == s.past(payload))))
        s.asserts(f"{name}_is_low_in_reset", implies(s.past(recovering), ~channel.valid))

    s.covers("a_read_is_answered", fires(bus.r))
    s.covers("a_write_follows_a_hang", fires(bus.b) & s.ever(window.hung[1]))
    check(s, tmp_path, depth=20)
