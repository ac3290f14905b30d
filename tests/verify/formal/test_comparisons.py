"""A Logical with ``compare`` orders every pair of values of every type."""

import numpy as np
import pytest
from amaranth import Array, Cat, Const, Mux

from streampe import abi
from streampe.abi.commands import COMPARE_COMMAND
from streampe.hdl import Logical
from support.hdl.comparisons import TYPES
from support.relations import RELATIONS

from .harness import Scope
from .solver import check

pytestmark = pytest.mark.verify


def meaning(bits, dtype):
    """Return a number that is ordered as the element is, and whether that is a NaN."""
    if dtype.kind != "f":
        return bits.as_signed() if dtype.kind == "i" else bits, Const(0)
    infinity = int(np.array(np.inf, dtype).view(f"u{dtype.itemsize}"))
    return Mux(bits[-1], -bits[:-1], bits[:-1]), bits[:-1] > infinity


def test_every_comparison_is_right_for_every_pair_of_words_of_every_type(tmp_path):
    s, unit = Scope(), Logical(lanes=4, compare=True)
    s.m.submodules.unit = unit
    x, y, commands, results = s.constant(64), s.constant(64), [], []
    for dtype in map(np.dtype, TYPES):
        bits = 8 * dtype.itemsize
        pairs = [
            [meaning(word.word_select(n, bits), dtype) for word in (x, y)]
            for n in range(64 // bits)
        ]
        for op, relation in RELATIONS.items():
            command = abi.logical_command(
                op,
                [len(pairs)],
                element_bytes=dtype.itemsize,
                floating=dtype.kind == "f",
                signed=dtype.kind == "i",
                mask=False,
            )
            commands.append(Const(int(command), COMPARE_COMMAND.width))
            truths = [
                Mux(a_nan | b_nan, op == "not_equal", relation(a, b))
                for (a, a_nan), (b, b_nan) in pairs
            ]
            results.append((len(pairs), s.wire(Cat(truths))))

    chosen = s.constant(range(len(commands)))
    s.assumes("a_comparison_is_chosen", chosen < len(commands))
    clock = s.count(5, 1)
    s.m.d.comb += [unit.cmd.valid.eq(clock == 0), unit.cmd.payload.eq(Array(commands)[chosen])]
    for port, word in (unit.x, x), (unit.y, y):
        s.m.d.comb += [port.valid.eq(1), port.payload.eq(Cat(word, Const(0b11111)))]
    got = Cat(unit.o.payload.data.as_value()[::8])
    right = Array(got[:count] == truths for count, truths in results)[chosen]
    s.asserts("is_right", ~unit.o.valid | right)
    s.asserts("is_on_time", unit.o.valid | (clock < Logical.LATENCY))
    s.covers("a_result_comes", unit.o.valid)
    check(s, tmp_path, depth=Logical.LATENCY + 2)
