"""Logical's schedule: which word of x meets which element of y, and when.

``cmd`` is Logical's command. x is cut into *groups*, each served by one held element of y; where
y is a scalar or a stream, all of x is one group. ``o`` gives a *step* for each word of x that each
group touches:

    enters_x, enters_y  take the next word from that input
    first               the step decides the results from this byte of the word to its end
    y_byte              where the held element lies in y's word
    complete, last      no later step overwrites any of the word's results; and x ends with it

Twelve bytes of x in groups of three, against the four bytes PQRS of y, in words of eight:

    step  group  enters  first  y_byte  the word's results
    0     P      x, y    0      0       PPPPPPPP
    1     Q              3      1       PPPQQQQQ
    2     R              6      2       PPPQQQRR  complete
    3     R      x       0      2       RRRRRRRR
    4     S              1      3       RSSSSSSS  complete, last

A step need not know where its group ends, since the next one overwrites the rest.
"""

from __future__ import annotations

from math import ceil
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...abi.commands import SecondOperand
from ...abi.parameters import LANE_BYTES
from ..parts.counters import Countdown
from ..parts.fifo import SkidBuffer
from ..parts.logic import lookup
from ..parts.stage import assign, carry, stage


class LogicalSchedule(wiring.Component):
    """Plan the steps of each command.

    ``cmd``: in, Logical's command.
    ``inputs_idle``: in, the last command's packets have all arrived; the next waits for this.
    ``o``: out, the steps.

    Latency: four clocks. Throughput: one step per clock.
    """

    cmd: stream.Interface
    inputs_idle: Signal
    o: stream.Interface

    def __init__(self, *, lanes: int, command: data.StructLayout) -> None:
        self._word_bytes = lanes * LANE_BYTES
        byte = range(self._word_bytes)
        flags = {"enters_x": 1, "enters_y": 1, "complete": 1, "last": 1}
        self.settings = [
            name for name in ("mode", "scalar", "extension") if name in command.members
        ]
        """The fields of the command that every step repeats."""
        settings = {name: command.members[name] for name in self.settings}
        plan = {**settings, "first": byte, "y_byte": byte, **flags}
        super().__init__(
            {
                "cmd": In(stream.Signature(command)),
                "inputs_idle": In(1),
                "o": Out(stream.Signature(data.StructLayout(plan))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        command, word_bytes = self.cmd.payload, self._word_bytes
        byte_bits = exact_log2(word_bytes)
        m.submodules.groups = groups = Countdown(len(command.groups))
        m.submodules.words = words = Countdown(len(command.group_bytes) - byte_bits)
        m.submodules.skid = skid = SkidBuffer(self.o.payload.shape())
        wiring.connect(m, skid.o, wiring.flipped(self.o))

        idle, running, next_group = Signal(init=1), Signal(), Signal()
        held = stage(m, "held", 1, advance=idle, **carry(command, *self.settings, "group_bytes"))
        first, y_byte = Signal(byte_bits, reset_less=True), Signal(byte_bits, reset_less=True)
        whole_words, odd_bytes = held.group_bytes[byte_bits:], held.group_bytes[:byte_bits]
        end = first + odd_bytes
        with m.If(idle):
            m.d.sync += [
                idle.eq(~self.cmd.valid),
                running.eq(self.cmd.valid & command.groups.any()),
            ]
            m.d.sync += [first.eq(0), y_byte.eq(0)]
        with m.Else():
            with m.If(next_group):
                next_y = lookup(
                    lambda at, size: (at + 2**size) % word_bytes, y_byte, held.mode.size
                )
                m.d.sync += [first.eq(end), y_byte.eq(next_y)]
            with m.If(~running | (next_group & groups.last)):
                m.d.sync += [running.eq(0), idle.eq(self.inputs_idle)]

        # A group touches its whole words, and up to two more for its odd bytes and its start.
        group = stage(
            m,
            "group",
            running,
            advance=next_group,
            **carry(held, *self.settings),
            first=first,
            y_byte=y_byte,
            whole=whole_words,
            extra=lookup(lambda at, n: ceil((at + n) / word_bytes), first, odd_bytes),
            aligned=lookup(lambda at, n: (at + n) % word_bytes == 0, first, odd_bytes),
            last=groups.last,
        )
        step = stage(
            m,
            "step",
            group.valid,
            advance=next_group,
            **carry(group, *self.settings, "first", "y_byte", "last"),
            completes=group.aligned | group.last,
            enters_y=(group.mode.operand != SecondOperand.SCALAR) & (group.y_byte == 0),
        )
        # After its first step a group starts each word at byte 0, and a held y stays.
        with m.If(~next_group & skid.i.ready):
            m.d.sync += [
                step.first.eq(0),
                step.enters_y.eq(step.mode.operand == SecondOperand.STREAM),
            ]

        m.d.comb += [
            self.cmd.ready.eq(idle),
            next_group.eq(~step.valid | (skid.i.ready & words.last)),
            *assign(groups, load=idle, whole=command.groups, step=next_group),
            *assign(words, load=next_group, step=skid.i.ready, **carry(group, "whole", "extra")),
            skid.i.valid.eq(step.valid),
            *assign(
                skid.i.payload,
                **carry(step, *self.settings, "first", "y_byte", "enters_y"),
                enters_x=step.first == 0,
                complete=~words.last | step.completes,
                last=words.last & step.last,
            ),
        ]
        return m
