"""Serve the guest's register accesses from a simulated engine, and drive its interrupt line."""

from __future__ import annotations

import select
import socket
import struct
import threading
from contextlib import suppress

from ..device.simulator import SimulatorBackend

MESSAGE = struct.Struct("4I")
"""Kind, offset, value and the line's level. bridge.c shows an exchange."""
READ, WRITE, LINE = range(3)

STRIDE = 1024
"""Cycles between looks at the socket: a few milliseconds."""


class Fabric(threading.Thread):
    """Runs until ``bridge`` closes. The engine's clock runs during an access and during a run."""

    def __init__(self, engine: SimulatorBackend, bridge: socket.socket) -> None:
        super().__init__(name="fabric", daemon=True)
        self.failure: Exception | None = None
        """What stopped the simulation, and with it the guest."""
        self._engine, self._bridge = engine, bridge

    def run(self) -> None:
        with self._bridge:
            try:
                with suppress(ConnectionError):
                    self._serve()
            except Exception as error:
                self.failure = error

    def _serve(self) -> None:
        engine, bridge = self._engine, self._bridge
        while True:
            if engine.running and not select.select([bridge], [], [], 0)[0]:
                engine.run(STRIDE)
                if engine.interrupt:
                    bridge.send(MESSAGE.pack(LINE, 0, 0, True))
                continue
            if not (request := bridge.recv(MESSAGE.size)):
                return
            kind, offset, value, _ = MESSAGE.unpack(request)
            if kind == WRITE:
                engine.write_register(offset, value)
            else:
                value = engine.read_register(offset)
            bridge.send(MESSAGE.pack(kind, offset, value, engine.interrupt))
