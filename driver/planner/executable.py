"""What the compiler makes: plain data that lacks only addresses."""

from __future__ import annotations

import os
from dataclasses import dataclass

from ...abi.executable import Role
from . import file
from .contents import Constant, EngineRun, HostPart, Requirements, Slot
from .file import Fields, fields


@dataclass(frozen=True, repr=False)
class Executable:
    """``stages`` to run in order on numbered buffers, whose sizes are ``buffers``.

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
            fields.requirements_from(header),
            tuple(buffer["size"] for buffer in buffers),
            tuple(map(fields.stage_from, header["stages"])),
            tuple(map(fields.slot_from, header["inputs"])),
            tuple(map(fields.slot_from, header["outputs"])),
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
    return {
        **fields.requirements_fields(executable.requirements),
        "buffers": buffers,
        "stages": list(map(fields.stage_fields, executable.stages)),
        **fields.sides_fields(executable.inputs, executable.outputs),
    }
