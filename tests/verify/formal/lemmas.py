"""Invariants of inner registers, without which induction would start from unreachable states.

They are asserted, never assumed, so a stale one can fail a proof but cannot make one pass.
They reach only what a component names with ``expose``.
"""

from amaranth import Cat, Const, Mux, Value

from .harness import implies
from .protocols import MAX_BEATS, PAGE_BYTES, REQUEST_SLACK, fires, follow, within_page


def supervisor(parent, part):
    s, status = parent.scope("supervisor_lemma"), part.report.status
    s.asserts("idle_means_cleared", part.clear == ~status.busy)
    s.asserts("only_a_run_stops", implies(part.stop, status.busy))
    s.asserts("done_means_idle", implies(status.done, ~status.busy))


def output_queues(unit):
    """Return the Fifos through which all of a stream unit's results leave."""
    return output_queues(unit["packer"]) if "packer" in unit else unit["queues"]


def capacity(part):
    """Return the depth of a Fifo's memory."""
    return 1 << len(part["head"])


def fifo(parent, name, part, *, overrun=None, order=None):
    """Return the items in a Fifo, whose producer has this ``overrun`` and keeps this ``order``."""
    s, head = parent.scope(f"{name}_lemma"), part["head"]
    stored = s.wire((part["tail"] - head)[: len(head)])
    level = s.wire(stored + sum(stage.valid for stage in part["stages"]))
    if overrun is not None:
        s.asserts("room_falls_in_time", stored <= capacity(part) // 2 + overrun)
    if order is not None:
        s.asserts("level_is_known", order.inside == level)
        kept, before = Cat(order.kept[field] for field, _ in part.i.payload.shape()), 0
        for index, stage in enumerate(reversed(part["stages"])):
            holds_it = stage.valid & (order.ahead == before)
            s.asserts(f"stage_{index}_keeps_it", implies(holds_it, Value.cast(stage.item) == kept))
            before += stage.valid
        port = part["ram"]["words"].spare_port
        s.m.d.comb += port.addr.eq(head + order.ahead - before)
        in_memory = order.present & (order.ahead >= before)
        s.asserts("memory_keeps_it", implies(in_memory, port.data == kept))
    return level


def tally(parent, name, part):
    """Return the tokens in a Tally."""
    s, took = parent.scope(f"{name}_lemma"), part["took"]
    s.asserts("never_overdrawn", part.count >= took)
    s.asserts("some_is_right", part.some == (part.count > took))
    return s.wire(part.count - took)


def walker(parent, part, word_bytes):
    """Return how many bursts the Walker has begun and not yet handed over."""
    s = parent.scope("walker_lemma")
    turns = part["turns"]
    at_rest = turns.idle + turns["choosing"]
    at_work = turns.go + part["measuring"] + part["cutting"] + part["storing"]
    s.asserts("one_phase_at_a_time", at_rest + at_work <= 1)
    reach = _fits(part["state"].address, part["measured"].reach, word_bytes)
    s.asserts("reach_is_legal", implies(part["cutting"], reach))
    s.asserts("burst_is_legal", implies(part.o.valid, _is_consistent(part.o.payload, word_bytes)))
    return at_work + part.o.valid


def read_port(parent, part, unanswered):
    s, word = parent.scope("read_port_lemma"), part["word"]
    counted = part["open_bursts"] + part["tags"].i.valid
    closing = (word.valid & word.last) + part["closed"]
    s.asserts("open_bursts_are_counted", counted == part.ar.valid + unanswered + closing)
    s.asserts("count_does_not_wrap", counted <= 1 << len(part["open_bursts"]) - 1)


def write_port(parent, part, bus, bursts, requests, beats):
    s = parent.scope("write_port_lemma")
    waiting = fifo(s, "waiting", part["waiting"], overrun=bursts.requests, order=requests)
    fifo(s, "buffer", part["buffer"], overrun=bursts.beats, order=beats)
    complete = fifo(s, "complete", part["complete"])
    s.asserts("each_verdict_has_a_request", waiting == complete + bursts.inside)
    s.asserts("request_is_ready_first", implies(part["complete"].o.valid, part["waiting"].o.valid))
    legal = within_page(requests.kept.address, requests.kept.len, len(part.w.payload.strb))
    s.asserts("waiting_request_is_legal", implies(requests.present, legal))

    sendable, unanswered = (tally(s, name, part[name]) for name in ("sendable", "unanswered"))
    s.asserts("unsent_bursts_are_counted", sendable + bus.offered == bus.unsent)
    s.asserts("open_bursts_are_counted", unanswered + bus.offered == bus.unanswered)
    count = part["unanswered"].count
    s.asserts("count_does_not_wrap", count + bus.offered <= 1 << len(count) - 1)


def writer(parent, part, bursts, window):
    s, beats, scatter = parent.scope("writer_lemma"), part.beats, part["scatter"]
    word_bytes, checking = len(beats.payload.strb), sum(stage.valid for stage in part["stages"])
    begun = walker(s, part["walker"], word_bytes)
    s.asserts("few_requests_are_under_way", bursts.requests + begun + checking <= REQUEST_SLACK)

    cut = follow(
        s,
        bits=len(bursts.chosen),
        chosen=bursts.chosen,
        enters=fires(scatter.bursts),
        item=scatter.bursts.payload,
        leaves=beats.valid & beats.payload.last,
    )
    burst, request = cut.kept, bursts.kept
    s.asserts("the_same_burst_is_followed", cut.ahead == bursts.ahead)
    s.asserts("each_burst_is_requested", cut.inside == bursts.inside + checking)
    s.asserts("burst_is_legal", implies(cut.present, _is_consistent(burst, word_bytes)))
    inside = window.holds(burst.address, burst.address + burst.extra)
    same = (request.address == burst.address) & (request.len == burst.len)
    s.asserts("request_is_the_burst", implies(bursts.present, same & (request.strays | inside)))
    _scatter(s, scatter, cut, bursts.index)


def _scatter(parent, part, cut, index):
    """Count the beats from the output back to the first stage, which makes them."""
    s, burst, out = parent.scope("scatter_lemma"), cut.kept, part.o.payload
    word_bytes = len(out.strb)
    first_byte, ones = burst.address[: len(burst.last_byte)], Const((1 << word_bytes) - 1)
    maker, *stages = part["stages"]
    ended, within = 0, s.past(~out.last, when=part.o.valid)
    s.asserts("index_restarts", within | (index == 0))

    for n, (valid, beat) in enumerate([(part.o.valid, out), *((x.valid, x) for x in stages[::-1])]):
        strobes = Mux(index == 0, ones << first_byte, ones)[:word_bytes]
        strobes &= Mux(beat.last, ones >> ~burst.last_byte, ones)
        right = (index <= burst.len) & (beat.last == (index == burst.len)) & (beat.strb == strobes)
        s.asserts(f"beat_{n}_is_right", implies(valid & (cut.ahead == ended), right))
        index = s.wire(Mux(valid & beat.last, 0, index + valid)[: len(index)])
        ended, within = s.wire(ended + (valid & beat.last)), Mux(valid, ~beat.last, within)

    right = Cat(
        maker.len + index == burst.len,
        maker.last == (maker.len == 0),
        maker.first_byte == Mux(index == 0, first_byte, 0),
        maker.last_byte == burst.last_byte,
    )
    s.asserts("next_beat_is_right", implies(maker.valid & (cut.ahead == ended), right.all()))
    s.asserts("bursts_are_whole", maker.valid | ~within)
    s.asserts("bursts_are_counted", cut.inside == ended + maker.valid)


def _fits(address, extra, word_bytes):
    """Tell whether ``extra + 1`` bytes from ``address`` make one burst."""
    in_page, in_word = (address[: size.bit_length() - 1] for size in (PAGE_BYTES, word_bytes))
    return (in_page + extra < PAGE_BYTES) & (in_word + extra < MAX_BEATS * word_bytes)


def _is_consistent(burst, word_bytes):
    span = burst.address[: len(burst.last_byte)] + burst.extra
    return _fits(burst.address, burst.extra, word_bytes) & (span == Cat(burst.last_byte, burst.len))
