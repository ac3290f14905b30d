"""The simulated ECP5 top, UART included, behind a pseudo-terminal."""

import ctypes
import os
import random
import select
import tty
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from streampe.driver import open_device
from streampe.sim.fast.compiler import ENGINE_SOURCES, PACKAGE, Blueprint, load_model

BAUD, DIVISOR, MEMORY_BYTES = 1_000_000, 4, 64 * 1024
STOP_BIT = 1 << 9
QUIET_CLOCKS = 64
"""Longer than the board takes to answer, once it has copied the request."""


@cache
def _model():
    arguments = {"clock_hz": BAUD * DIVISOR, "baud": BAUD, "memory_bytes": MEMORY_BYTES}
    sources = [*ENGINE_SOURCES, PACKAGE / "hdl/serial"]
    model = load_model(
        Blueprint("streampe.hdl.serial:SerialTop", sources, arguments),
        Path(__file__).with_name("uart.cpp"),
        constants={"DIVISOR": DIVISOR},
    )
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    model.power_on.restype, model.power_off.argtypes = pointer, [pointer]
    model.exchange.restype = size
    model.exchange.argtypes = [pointer, pointer, size, pointer, size, size]
    return model


class Terminal:
    """A pseudo-terminal at ``port``, where ``answer`` replies to whatever is written.

    It takes its turn just before each of pyserial's reads, so however slow the simulation or
    busy the machine, the host's timeout only ever ends a true silence.
    """

    def __enter__(self):
        serial = pytest.importorskip("serial")
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port, self._plugged = os.ttyname(self._slave), True
        real_read = serial.Serial.read

        def read(port, size=1):
            if self._plugged:
                self._take_turn()
            return real_read(port, size)

        self._patch = pytest.MonkeyPatch()
        self._patch.setattr(serial.Serial, "read", read)
        return self

    def __exit__(self, *exception):
        self._patch.undo()
        self.unplug()

    def unplug(self):
        if self._plugged:
            self._plugged = False
            os.close(self._master)
            os.close(self._slave)

    def open(self, **options):
        """A pseudo-terminal has no rate, but a high one shortens the wait for a lost reply."""
        hasty = {"port": self.port, "baud": 4_000_000, "reply_timeout": 0.001}
        return open_device("serial", **hasty | options)

    def answer(self, request):
        return b""

    def _take_turn(self):
        request = b""
        while select.select([self._master], [], [], 0)[0]:
            request += os.read(self._master, 4096)
        with suppress(BlockingIOError):  # An overrun.
            os.write(self._master, self.answer(request))


class Noise:
    """Drops, repeats, or flips a bit of one in ``period`` symbols of ``bits`` bits."""

    def __init__(self, bits, period):
        self.bits, self.period, self.rng, self.faults = bits, period, random.Random(bits), 0

    def __call__(self, symbols):
        damaged = []
        for symbol in symbols:
            if self.rng.randrange(self.period):
                damaged.append(symbol)
                continue
            self.faults += 1
            flipped = symbol ^ (1 << self.rng.randrange(self.bits))
            damaged += self.rng.choice([[], [symbol, symbol], [flipped], [flipped]])
        return damaged


class SerialBoard(Terminal):
    """``to_board`` may damage 10-bit symbols on their way, and ``to_host`` bytes."""

    def __init__(self):
        self._model = _model()
        self._board = self._model.power_on()
        self.to_board = self.to_host = list
        self.bytes_in = self.bytes_out = 0

    def __exit__(self, *exception):
        super().__exit__()
        self._model.power_off(self._board)

    def add_noise(self, period):
        self.to_board, self.to_host = Noise(10, period), Noise(8, period)

    def power_cycle(self):
        self._model.power_off(self._board)
        self._board = self._model.power_on()

    def answer(self, request):
        if not request:
            return b""
        symbols = np.array(self.to_board([STOP_BIT | (byte << 1) for byte in request]), np.uint16)
        reply = np.empty(1 << 14, np.uint8)
        size = self._model.exchange(
            self._board,
            symbols.ctypes.data,
            len(symbols),
            reply.ctypes.data,
            len(reply),
            QUIET_CLOCKS + 2 * len(symbols),
        )
        self.bytes_in += len(request)
        self.bytes_out += size
        return bytes(self.to_host(reply[:size].tolist()))
