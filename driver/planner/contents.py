"""What an executable is made of: its stages, its named tensors, and the engine that it needs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ...abi import EngineParameters
from ...golden.rules.scales import Scale
from ..operators.form import Form
from ..operators.labels import Levels

IMAGE = -1
"""In place of a buffer's number: the run's own image, which holds its tables."""


class ByteRange(NamedTuple):
    """The bytes from ``start`` up to ``end`` of the buffer with this number."""

    buffer: int
    start: int
    end: int


@dataclass(frozen=True)
class EngineRun:
    """What one doorbell starts: ``list_bytes`` of descriptors, then their tables, in ``image``.

    The address in the k-th RUN word is an offset into the buffer ``pattern_buffers[k]``.
    """

    image: bytes
    list_bytes: int
    pattern_buffers: tuple[int, ...]
    names: tuple[str, ...]
    """The call or layer that each descriptor serves, for error messages."""
    writes: tuple[ByteRange, ...]
    """Everything that is written lies in these."""
    needs: tuple[ByteRange, ...]
    """What is read before the run has written it, and so must be valid beforehand."""
    fills: tuple[ByteRange, ...]
    """The parts of ``writes`` in which every byte is written."""
    cycles: int
    """The planner's estimate."""


@dataclass(frozen=True)
class Slot:
    """A named tensor at ``offset`` in a buffer.

    With no ``form`` it is a value that only a host can hold, such as a string, and has no buffer.
    Nor has an empty tensor.
    """

    name: str
    form: Form | None
    buffer: int | None = None
    offset: int = 0
    lod: Levels = ()
    scale: Scale | None = None


@dataclass(frozen=True)
class HostPart:
    """A serialised ONNX model, which the host runs between two doorbells."""

    onnx: bytes
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]


class Constant(NamedTuple):
    """What a whole buffer holds from the load on. Nothing writes it."""

    buffer: int
    content: bytes


@dataclass(frozen=True)
class Requirements:
    """What an engine must have to run an executable. Its board and its clock never matter."""

    data_width: int
    units: tuple[str, ...] = ()
    concat_inputs: int = 0
    """Concat's command has a field for each input. 0 if that unit is not used."""
    cores: tuple[tuple[str, int], ...] = ()
    """The name and the digest of each core that is used."""

    def check(self, engine: EngineParameters) -> None:
        """Raise ``ValueError``, with the remedy, unless ``engine`` has all this."""
        remedy = "compile it for this engine, with engine= or --manifest"
        if self.data_width != engine.data_width:
            raise ValueError(
                f"the executable is for a data width of {self.data_width} bits, "
                f"but this engine has {engine.data_width}; {remedy}"
            )
        for unit in self.units:
            engine.require(unit, "the executable")
        if self.concat_inputs not in (0, engine.inputs):
            raise ValueError(
                f"the executable is for a concat unit of {self.concat_inputs} inputs, "
                f"but this engine's has {engine.inputs}; {remedy}"
            )
        digests = {core.name: core.digest for core in engine.cores}
        for name, digest in self.cores:
            if name not in digests:
                raise ValueError(f"the executable needs the core {name!r}, which this engine lacks")
            if digests[name] != digest:
                raise ValueError(
                    f"the executable is for another version of the core {name!r}: digest "
                    f"{digest:#010x}, not this engine's {digests[name]:#010x}; {remedy}"
                )
