"""Send tensors of symbolic elements through a unit, and say what must come out."""

import numpy as np
from amaranth import Cat, Const, Value

from streampe.hdl.adapters.wrapper import output_ports

from .harness import implies
from .protocols import fires, stream


class Delivery:
    """A unit's command beats, and the elements of each input packet and of each output packet."""

    def __init__(self, commands, inputs, *outputs):
        self.commands, self.inputs, self.outputs = commands, inputs, outputs


class Symbols:
    """Elements that the solver picks. Arrays hold their numbers, which golden moves around."""

    def __init__(self, scope, bits):
        self._scope, self._bits, self._values = scope, bits, []

    def tensor(self, shape):
        start, size = len(self._values), int(np.prod(shape))
        self._values += [self._scope.constant(self._bits) for _ in range(size)]
        return np.arange(start, start + size, dtype=np.int32).reshape(shape)

    def __getitem__(self, numbers):
        return [self._values[number] for number in np.ravel(numbers)]


def delivers(s, unit, inputs, jobs, *, pauses, within):
    """Exactly the outputs of ``jobs`` leave ``unit``, in ``within`` clocks and one per pause.

    The solver spends up to ``pauses`` clocks of delay on any beats of any ports.
    Lanes that are not kept, and data that is not valid, hold anything.
    Return the depth that decides it.
    """
    delays = []

    def send(port, payloads, idle):
        position = s.count(len(payloads).bit_length(), fires(port))
        due, pause = position < len(payloads), s.choice(1) & ~s.past(port.valid & ~port.ready)
        s.m.d.comb += [port.valid.eq(due & ~pause), port.payload.eq(idle)]
        for index, payload in enumerate(payloads):
            with s.m.If(port.valid & (position == index)):
                s.m.d.comb += port.payload.eq(payload)
        delays.append(due & pause)
        return ~due

    sent = [send(unit.cmd, [word for job in jobs for word in job.commands], 0)]
    for k, port in enumerate(inputs):
        beats = [beat for job in jobs for beat in _beats(job.inputs[k], unit.lanes)]
        spare = [s.constant(unit.element_bits)] * unit.lanes
        payloads = [Cat(*(data + spare)[: unit.lanes], keep, last) for data, keep, last in beats]
        sent.append(send(port, payloads, s.choice(len(Value.cast(port.payload)))))

    received, in_place = [], []
    for k, out in enumerate(output_ports(unit)):
        beats = [beat for job in jobs for beat in _beats(job.outputs[k], unit.lanes)]
        s.m.d.comb += out.ready.eq(s.choice(1))
        stream(s, f"o{k}", out, output=True)
        position = s.count(len(beats).bit_length(), fires(out))
        delays.append(out.valid & ~out.ready)
        right = Cat((position == n) & _is_beat(out.payload, *beat) for n, beat in enumerate(beats))
        in_place.append(implies(out.valid, right.any()))
        received.append(position == len(beats))
        if pauses:
            s.covers(f"valid{k}_awaits_no_ready", out.valid & ~out.ready & ~s.ever(out.ready))

    spent = s.count((pauses + len(delays)).bit_length(), sum(delays))
    complete, clock = Cat(*received, *sent).all(), s.count(8, 1)
    s.assumes("few_pauses", spent <= pauses)
    s.asserts("each_element_is_in_its_place", Cat(in_place).all())
    s.asserts("no_fault_is_reported", Value.cast(unit.status) == 0)
    s.asserts("all_is_delivered", implies(clock >= within + pauses, complete))
    s.covers("every_pause_is_spent", complete & (spent == pauses))
    return within + pauses + 2


def _beats(elements, lanes):
    starts = range(0, len(elements), lanes)
    for start in starts:
        data = elements[start : start + lanes]
        yield data, Const((1 << len(data)) - 1, lanes), Const(start == starts[-1], 1)


def _is_beat(payload, data, keep, last):
    lanes = (lane == element for lane, element in zip(payload.data, data))
    return Cat(payload.keep == keep, payload.last == last, *lanes).all()
