"""A Zynq board around the simulated engine: what is there beneath both Linux and PYNQ."""

import hashlib
import mmap
from operator import index

import numpy as np

from streampe.abi import EngineParameters, registers
from streampe.abi.bitstream import Bitstream
from streampe.abi.manifest import Manifest
from streampe.abi.zynq import ZYNQ_FAMILIES
from support.boards.bitfiles import bit_file
from support.boards.cache import Cache
from support.boards.dtbo import dtbo, overlay_nodes
from support.boards.simulators import open_engine

MEMORY_BYTES = 1 << 20
PARTS = {"zynq7000": "xc7z020clg400-1", "zynqmp": "xczu3eg-sbva484-1-i"}
MEMORY_BASES = {"zynq7000": 0x1800_0000, "zynqmp": 0x8_9000_0000}
BIN = Bitstream.parse(bit_file()).to_bin()
CLOCKS_PER_ACCESS = 100


def parameters_of(family):
    chip = ZYNQ_FAMILIES[family]
    return EngineParameters(data_width=chip.data_width, address_width=chip.address_width)


def write_build(folder, family="zynq7000", buffer_bytes=64 << 20, **manifest):
    """Leave what `streampe build` would, and return the path of the .bit."""
    folder.mkdir(parents=True, exist_ok=True)
    chip = family if family in PARTS else "zynq7000"
    files = {"bit": bit_file(), "bin": BIN}
    fields = {
        "part": PARTS.get(family),
        "family": family,
        "clock_hz": 100_000_000,
        "parameters": parameters_of(chip),
        "toolchain": "vivado",
        "sha256": {kind: hashlib.sha256(content).hexdigest() for kind, content in files.items()},
    } | manifest
    files["json"] = Manifest(**fields).to_json().encode()
    files["dtbo"] = dtbo(chip, overlay_nodes(chip, fields["clock_hz"], buffer_bytes))
    for kind, content in files.items():
        (folder / f"streampe.{kind}").write_bytes(content)
    return folder / "streampe.bit"


class ZynqBoard:
    """Its kernel's files lie under ``root``. Indexing it accesses the engine's registers."""

    def __init__(self, root, family="zynq7000"):
        self.root, self.family = root, family
        self.memory_base, self.control_base = (
            MEMORY_BASES[family],
            ZYNQ_FAMILIES[family].control_base,
        )
        self.engine = open_engine(parameters_of(family), self.memory_base, MEMORY_BYTES)
        root.mkdir(parents=True)
        self.cached_file = root / "cached"
        self.cached_file.write_bytes(bytes(MEMORY_BYTES))
        with self.cached_file.open("r+b") as file:
            self.cache = Cache(
                np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8), self.engine.memory
            )
        self.loaded = False
        self.history = []
        """What was done to set the board up, in order."""
        self.accesses = 0
        self.overrides = {}
        """Register values that stand in for the engine's, by offset."""
        self.on_access = self.on_clock = self.on_doorbell = lambda: None
        self._running = False

    def load(self, image):
        """Return whether the FPGA took ``image``."""
        self.history.append("load")
        self.engine.reset()
        self.loaded = image == BIN
        return self.loaded

    def run(self, seconds):
        """Let time pass, until the engine is done."""
        self.engine.wait(seconds)
        self._clocked()

    def __getitem__(self, word):
        offset = self._access(word)
        value = self.overrides.get(offset, self.engine.read_register(offset))
        self._clocked()
        return np.uint32(value)

    def __setitem__(self, word, value):
        offset = self._access(word)
        if offset == registers.START.offset:
            self.on_doorbell()
            self._running = True
        self.engine.write_register(offset, index(value))
        self._clocked()

    def _access(self, word):
        assert self.loaded, "a register access with no bitstream hangs the processor"
        self.on_access()
        self.accesses += 1
        if self._running:
            self.engine.run(CLOCKS_PER_ACCESS)
        return 4 * index(word)  # A slice is not one 32-bit access.

    def _clocked(self):
        if self._running:
            self.cache.engine_ran()
            self._running = not self.engine.interrupt
        self.on_clock()
