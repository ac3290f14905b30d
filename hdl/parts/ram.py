"""Memory with one write port and one read port."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Shape, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out


class Ram(wiring.Component):
    """``depth`` words, read combinationally.

    With ``block``, the user registers ``read_data`` and ignores it when the same word is being
    written, which lets synthesis use block RAM without bypass logic.
    """

    write: Signal
    write_address: Signal
    write_data: Any
    read_address: Signal
    read_data: Any

    def __init__(self, shape: ShapeLike, depth: int, *, block: bool = False) -> None:
        self._width, self._depth, self._block = Shape.cast(shape).width, depth, block
        super().__init__(
            {
                "write": In(1),
                "write_address": In(range(depth)),
                "write_data": In(shape),
                "read_address": In(range(depth)),
                "read_data": Out(shape),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if self._depth == 1:
            word = Signal(self._width, reset_less=True)
            with m.If(self.write):
                m.d.sync += word.eq(self.write_data)
            m.d.comb += self.read_data.eq(word)
            return m

        attrs = {"no_rw_check": 1} if self._block else {"ram_style": "distributed"}
        m.submodules.words = words = memory.Memory(
            shape=self._width, depth=self._depth, init=[], attrs=attrs
        )
        write, read = words.write_port(), words.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(self.write),
            write.addr.eq(self.write_address),
            write.data.eq(self.write_data),
            read.addr.eq(self.read_address),
            self.read_data.eq(read.data),
        ]
        return m
