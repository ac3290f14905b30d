"""One set of rules per protocol, in terms of ports alone.

Each rule is asserted of the side that the design drives, and assumed of the other.
"""

from types import SimpleNamespace

from amaranth import Cat, Const, Mux, Signal, Value

from .harness import implies

# From the AXI specification and the Zynq's AXI3 ports, not from the code under proof.
PAGE_BYTES = 4096
MAX_BEATS = 16
INCR, OKAY = 1, 0

OPEN_BITS = 6
"""Enough to count any port's open transactions; that they never fill it is asserted."""

REQUEST_SLACK, BEAT_SLACK = 10, 16


def fires(port):
    return port.valid & port.ready


def stream(parent, name, port, *, output):
    """VALID is low after reset, and stays high with the same payload until READY.

    Return whether this is the first clock of a beat.
    """
    s = parent.scope(name)
    require = s.asserts if output else s.assumes
    payload, stalled = Value.cast(port.payload), s.past(port.valid & ~port.ready)
    require("silent_after_reset", implies(s.past(Const(0, 1), init=1), ~port.valid))
    require("valid_is_held", implies(stalled, port.valid))
    require("payload_is_held", implies(stalled, payload == s.past(payload)))
    return port.valid & ~stalled


def within_page(address, length, word_bytes):
    """Tell whether ``length + 1`` words, from the one that holds ``address``, share a page."""
    first = address[word_bytes.bit_length() - 1 : PAGE_BYTES.bit_length() - 1]
    return first + length < PAGE_BYTES // word_bytes


def legal_burst(parent, name, burst, word_bytes, *, when):
    """The payload of AR or AW obeys AXI4, and AXI3's limit on length."""
    s, size = parent.scope(name), word_bytes.bit_length() - 1
    for rule, holds in {
        "has_at_most_16_beats": burst.len < MAX_BEATS,
        "stays_in_its_page": within_page(burst.addr, burst.len, word_bytes),
        "is_aligned_and_full_width": (burst.size == size) & (burst.addr[:size] == 0),
        "increments": burst.burst == INCR,
    }.items():
        s.asserts(rule, implies(when, holds))


def axi_reads(parent, bus):
    """The handshakes of a master's reads. Return how many the slave has yet to finish."""
    s = parent.scope("reads")
    stream(s, "ar", bus.ar, output=True)
    stream(s, "r", bus.r, output=False)
    unanswered = s.count(OPEN_BITS, fires(bus.ar), down=fires(bus.r) & bus.r.payload.last)
    s.assumes("data_follows_its_address", implies(bus.r.valid, unanswered))
    s.asserts("few_are_open", ~unanswered.all())
    return unanswered


def axi_writes(parent, bus):
    """The handshakes of a master's writes.

    Return when an address is first ``offered``, and how many offered bursts are ``unanswered``
    and have data ``unsent``.
    """
    s = parent.scope("writes")
    offered = stream(s, "aw", bus.aw, output=True)
    stream(s, "w", bus.w, output=True)
    stream(s, "b", bus.b, output=False)

    def offered_until(event):
        return s.wire((s.count(OPEN_BITS, offered, down=event) + offered)[:OPEN_BITS])

    unanswered, unsent = map(offered_until, [fires(bus.b), fires(bus.w) & bus.w.payload.last])
    s.assumes(
        "response_follows_address_and_data",
        implies(bus.b.valid, (unanswered > bus.aw.valid) & (unanswered > unsent)),
    )
    s.asserts("data_belongs_to_an_offered_address", implies(bus.w.valid, unsent))
    s.asserts("few_are_open", ~unanswered.all() & (unanswered >= unsent))
    s.asserts("offer_is_counted", unanswered >= bus.aw.valid)
    return SimpleNamespace(offered=offered, unanswered=unanswered, unsent=unsent)


def axi_lite_slave(parent, bus, *, patience):
    """Each request is taken and answered, once and with OKAY, each within ``patience`` clocks."""
    s = parent.scope("lite")
    for name in ("ar", "aw", "w", "r", "b"):
        stream(s, name, getattr(bus, name), output=name in ("r", "b"))
    for name, requests, answer in ("read", [bus.ar], bus.r), ("write", [bus.aw, bus.w], bus.b):
        t = s.scope(name)
        pending = [t.count(2, fires(request), down=fires(answer)) for request in requests]
        taken = Cat(count == 1 for count in pending).all()
        presented = taken | Cat(request.valid for request in requests).all()
        t.asserts("one_whole_request_at_a_time", taken | (Cat(pending) == 0))
        t.asserts("no_answer_without_request", implies(answer.valid, taken))
        t.asserts("answer_is_okay", implies(answer.valid, answer.payload.resp == OKAY))
        waiting = presented & ~answer.valid
        t.asserts("answer_comes", t.count(4, waiting, clear=~waiting) <= patience)
        t.covers("second_answer", fires(answer) & t.ever(fires(answer)))
        t.covers("stalled_answer", fires(answer) & t.past(answer.valid & ~answer.ready))
    s.covers("data_before_address", fires(bus.b) & s.ever(bus.w.valid & ~bus.aw.valid))
    s.covers("address_before_data", fires(bus.b) & s.ever(bus.aw.valid & ~bus.w.valid))
    s.covers("both_at_once", fires(bus.b) & fires(bus.r))


def feed(parent, name, port, *, slack, output):
    """At most ``slack`` items come from the last clock with ``room`` on. Return how many have."""
    s = parent.scope(name)
    overrun = Signal(8)
    s.m.d.sync += overrun.eq(Mux(port.room, 0, overrun) + port.valid)
    (s.asserts if output else s.assumes)("heeds_room", overrun <= slack)
    return overrun


def follow(s, *, bits, enters, item, leaves, chosen=None):
    """Follow the item whose number, modulo ``2 ** bits``, the solver has ``chosen``.

    Return its value as ``kept``, how many items are ``inside``, how many of them are ``ahead``
    of it, and whether it is ``present``. What holds for that item holds for all.
    """
    chosen = s.constant(bits) if chosen is None else chosen
    inside, ahead = s.count(bits, enters, down=leaves), Signal(bits)
    s.m.d.comb += ahead.eq(Mux(s.ever(1), s.past((ahead - leaves)[:bits]), chosen))
    kept = s.past(item, when=enters & (inside == ahead))
    return SimpleNamespace(
        chosen=chosen, kept=kept, inside=inside, ahead=ahead, present=ahead < inside
    )


def in_order(parent, name, *, bits, enters, item, leaves, result, view=Value.cast):
    """The nth ``result`` is the ``view`` of the nth ``item``. Return what :func:`follow` does."""
    s = parent.scope(name)
    order = follow(s, bits=bits, enters=enters, item=item, leaves=leaves)
    s.asserts("nothing_is_invented", implies(leaves, order.inside))
    s.asserts("nothing_changes", implies(leaves & (order.ahead == 0), result == view(order.kept)))
    return order


def write_bursts(parent, requests, beats, window, *, output):
    """What the Writer promises the WritePort: the nth burst of ``beats`` suits request n.

    Return what :func:`follow` does, with each feed's overrun and the next beat's ``index``.
    """
    s, request, beat = parent.scope("bursts"), requests.payload, beats.payload
    require, word_bytes = s.asserts if output else s.assumes, len(beat.strb)
    ends = beats.valid & beat.last
    order = follow(s, bits=OPEN_BITS, enters=requests.valid, item=request, leaves=ends)
    order.index = s.count(MAX_BEATS.bit_length(), beats.valid, clear=ends)
    order.requests = feed(s, "requests", requests, slack=REQUEST_SLACK, output=output)
    order.beats = feed(s, "beats", beats, slack=BEAT_SLACK, output=output)

    byte, kept, mine = s.constant(range(word_bytes)), order.kept, beats.valid & (order.ahead == 0)
    address = s.wire(Cat(byte, kept.address[len(byte) :] + order.index))
    written = mine & ~kept.strays & beat.strb.bit_select(byte, 1)
    in_page = within_page(request.address, request.len, word_bytes)
    require("request_stays_in_its_page", implies(requests.valid, in_page))
    require("request_precedes_its_beats", implies(beats.valid, order.inside))
    require("last_marks_the_final_beat", implies(mine, beat.last == (order.index == kept.len)))
    require("some_byte_is_strobed", implies(mine, beat.strb))
    require("strobed_bytes_lie_in_the_window", implies(written, window.holds(address, address)))
    if output:
        s.covers("second_beat_is_partial", written & (order.index == 1) & ~beat.strb.all())
        s.covers("request_strays", requests.valid & request.strays)
    return order
