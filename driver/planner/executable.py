"""What the compiler makes: plain data that lacks only addresses."""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...abi import ABI_VERSION, UNITS, EngineParameters
from ...abi.executable import NO_BUFFER, SCALE_FORMAT, Role, Storage
from ...abi.registers import CAPABILITIES, CONFIG
from ...golden.rules.lod import check_lod
from ...golden.rules.scales import Scale, check_scale
from ..operators.form import Form
from ..operators.labels import Levels
from . import file
from .file import Fields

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
    """What each descriptor is for, to tell users."""
    writes: tuple[ByteRange, ...]
    """Everything that is written lies in these."""
    needs: tuple[ByteRange, ...]
    """What must hold sound data beforehand."""
    fills: tuple[ByteRange, ...]
    """Where every byte is written."""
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


@dataclass(frozen=True, repr=False)
class Executable:
    """``stages`` to run in order on numbered ``buffers``, of which this has the sizes.

    Each input, each output and each constant has a buffer to itself, and fills it.
    """

    requirements: Requirements
    buffers: tuple[int, ...]
    stages: tuple[EngineRun | HostPart, ...]
    inputs: tuple[Slot, ...] = ()
    outputs: tuple[Slot, ...] = ()
    constants: tuple[Constant, ...] = ()

    def __repr__(self) -> str:
        inputs, outputs = ([slot.name for slot in side] for side in (self.inputs, self.outputs))
        return f"<Executable {inputs} -> {outputs}, about {self.cycles:,} cycles>"

    @property
    def runs(self) -> list[EngineRun]:
        return [stage for stage in self.stages if isinstance(stage, EngineRun)]

    @property
    def cycles(self) -> int:
        """The planner's estimate for the engine's runs."""
        return sum(run.cycles for run in self.runs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file whole, or leave what was there."""
        file.write(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Executable:
        """Read a file. ``ValueError`` names it, and says why it is not safe to run."""
        try:
            return cls.from_bytes(file.read(os.fspath(path)))
        except ValueError as error:
            raise ValueError(f"cannot load {os.fspath(path)}: {error}") from None

    def to_bytes(self) -> bytes:
        """Return what :meth:`save` writes. It has passed the checks of a load."""
        try:
            content = file.pack(_header_fields(self))
            self.from_bytes(content)
        except ValueError as error:
            raise ValueError(f"cannot save the executable: {error}") from None
        return content

    @classmethod
    def from_bytes(cls, content: bytes) -> Executable:
        header = file.unpack(content)
        file.check(header)
        buffers = header["buffers"]
        return cls(
            _requirements(header),
            tuple(buffer["size"] for buffer in buffers),
            tuple(map(_stage, header["stages"])),
            tuple(map(_slot, header["inputs"])),
            tuple(map(_slot, header["outputs"])),
            tuple(
                Constant(k, each["content"]) for k, each in enumerate(buffers) if each["content"]
            ),
        )


def _header_fields(executable: Executable) -> Fields:
    buffers: list[Fields] = [{"size": size} for size in executable.buffers]
    for role, slots in (Role.INPUT, executable.inputs), (Role.OUTPUT, executable.outputs):
        for index, slot in enumerate(slots):
            if slot.buffer is not None:
                buffers[slot.buffer].update(role=role, slot=index)
    for number, content in executable.constants:
        buffers[number].update(role=Role.CONSTANT, content=content)
    needed = executable.requirements
    config, capabilities = (
        {field.name: 1 for field in register.layout.fields if field.name in needed.units}
        for register in (CONFIG, CAPABILITIES)
    )
    config.update(data_width=needed.data_width, inputs=needed.concat_inputs)
    return {
        "abi_version": ABI_VERSION,
        "config": CONFIG.layout.pack(**config),
        "capabilities": CAPABILITIES.layout.pack(**capabilities),
        "cores": [{"name": name, "digest": digest} for name, digest in needed.cores],
        "buffers": buffers,
        "stages": list(map(_stage_fields, executable.stages)),
        **_sides_fields(executable),
    }


def _requirements(header: Fields) -> Requirements:
    found = CONFIG.layout.unpack(header["config"])
    found |= CAPABILITIES.layout.unpack(header["capabilities"])
    units = tuple(unit for unit in UNITS if found[unit])
    cores = tuple((core["name"], core["digest"]) for core in header["cores"])
    return Requirements(found["data_width"], units, found["inputs"], cores)


_RANGES = ("writes", "needs", "fills")


def _stage_fields(stage: EngineRun | HostPart) -> Fields:
    if isinstance(stage, HostPart):
        return {"content": stage.onnx, **_sides_fields(stage)}
    cycles_high, cycles_low = divmod(stage.cycles, 1 << 32)
    return {
        "list_bytes": stage.list_bytes,
        "cycles_low": cycles_low,
        "cycles_high": cycles_high,
        "content": stage.image,
        "patterns": [NO_BUFFER if k == IMAGE else k for k in stage.pattern_buffers],
        "steps": [{"name": name} for name in stage.names],
        **{name: [part._asdict() for part in getattr(stage, name)] for name in _RANGES},
    }


def _stage(fields: Fields) -> EngineRun | HostPart:
    if not fields["list_bytes"]:
        inputs, outputs = (tuple(map(_slot, fields[side])) for side in ("inputs", "outputs"))
        return HostPart(fields["content"], inputs, outputs)
    return EngineRun(
        image=fields["content"],
        list_bytes=fields["list_bytes"],
        pattern_buffers=tuple(IMAGE if k == NO_BUFFER else k for k in fields["patterns"]),
        names=tuple(step["name"] for step in fields["steps"]),
        cycles=fields["cycles_high"] << 32 | fields["cycles_low"],
        **{name: tuple(ByteRange(**part) for part in fields[name]) for name in _RANGES},
    )


def _sides_fields(owner: Executable | HostPart) -> Fields:
    return {side: list(map(_slot_fields, getattr(owner, side))) for side in ("inputs", "outputs")}


def _slot_fields(slot: Slot) -> Fields:
    fields = {
        "name": slot.name,
        "buffer": NO_BUFFER if slot.buffer is None else slot.buffer,
        "offset": slot.offset,
        "lod": [{"offsets": level} for level in slot.lod],
        "scale": b"" if slot.scale is None else struct.pack(SCALE_FORMAT, *slot.scale),
    }
    if (form := slot.form) is not None:
        storage = Storage.CHANNELS_LAST if form.channels_last else Storage.DENSE
        fields["storage"] = Storage.ALIGNED if form.aligned else storage
        fields.update(
            kind=ord(form.dtype.kind), element_bytes=form.dtype.itemsize, shape=form.shape
        )
    return fields


def _slot(fields: Fields) -> Slot:
    name, shape, storage, form = fields["name"], fields["shape"], fields["storage"], None
    if fields["kind"]:
        dtype = np.dtype(f"{fields['kind']:c}{fields['element_bytes']}")
        form = Form(shape, dtype, storage != Storage.DENSE, storage == Storage.ALIGNED)
    lod = tuple(level["offsets"] for level in fields["lod"])
    check_lod(f"the lod of {name!r}", lod)
    scale = check_scale(struct.unpack(SCALE_FORMAT, fields["scale"])) if fields["scale"] else None
    buffer = None if fields["buffer"] == NO_BUFFER else fields["buffer"]
    return Slot(name, form, buffer, fields["offset"], lod, scale)
