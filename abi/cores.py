"""A user's core, as the engine and the driver see it: plain data, with no Verilog in it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from math import prod
from typing import Any

__all__ = ["MAX_CORES", "CoreParameters", "CoreStream"]

MAX_CORES = 4
DIGEST_BITS = 32
MAX_CORE_BEAT_BITS = 1 << 15
MAX_LATENCY = 4096
MAX_TIMEOUT_CLOCKS = (1 << 32) - 1

DEFAULT_TIMEOUT_CLOCKS = 10_000_000
"""80 ms at 125 MHz."""

CORE_OFFSET_BITS = 28
"""Width of a byte address on a core's AXI4-Lite port."""

ACCESS_TIMEOUT_CLOCKS = 1 << 14
"""How long a core may take to answer on its AXI4-Lite port."""

_INTEGER_TYPE = re.compile(r"u?int([1-9]|[12][0-9]|3[0-2])")
_OTHER_TYPE_BITS = {"bipolar": 1, "float16": 16, "float32": 32}


@dataclass(frozen=True, kw_only=True)
class CoreStream:
    """What a core takes or gives: samples of ``shape``, in beats of ``per_beat`` elements.

    ``type`` is ``intN`` or ``uintN`` for N up to 32, ``bipolar``, ``float16`` or ``float32``.
    A beat has element 0 lowest, and is padded to whole bytes. The ``int4`` elements 1, -2 and 3
    are the bytes 01 fe 03 in memory, and the beat 0x03e1.
    """

    type: str
    shape: tuple[int, ...]
    per_beat: int

    def __post_init__(self) -> None:
        if not isinstance(self.type, str) or not (
            self.type in _OTHER_TYPE_BITS or _INTEGER_TYPE.fullmatch(self.type)
        ):
            raise ValueError(
                "type must be intN or uintN for N from 1 to 32, bipolar, float16 or float32, "
                f"not {self.type!r}"
            )
        if not isinstance(self.shape, list | tuple) or not all(map(_is_count, self.shape)):
            raise ValueError(f"shape must list positive integers, not {self.shape!r}")
        object.__setattr__(self, "shape", tuple(self.shape))
        if not _is_count(self.per_beat) or self.elements % self.per_beat:
            raise ValueError(
                f"per_beat must divide the {self.elements:,} elements of shape "
                f"{list(self.shape)}, not be {self.per_beat!r}"
            )
        if self.beat_bits > MAX_CORE_BEAT_BITS:
            raise ValueError(
                f"per_beat makes a beat of {self.beat_bits:,} bits; "
                f"the limit is {MAX_CORE_BEAT_BITS:,}"
            )

    @property
    def element_bits(self) -> int:
        """Bits of an element in a beat."""
        if integer := _INTEGER_TYPE.fullmatch(self.type):
            return int(integer[1])
        return _OTHER_TYPE_BITS[self.type]

    @property
    def element_bytes(self) -> int:
        """Bytes of an element in memory."""
        return next(size for size in (1, 2, 4) if self.element_bits <= 8 * size)

    @property
    def dtype(self) -> str:
        """The name of the smallest numpy type that holds an element."""
        if self.type == "bipolar":
            return "int8"
        return f"{self.type.rstrip('0123456789')}{8 * self.element_bytes}"

    @property
    def elements(self) -> int:
        """Elements in a sample."""
        return prod(self.shape)

    @property
    def beats(self) -> int:
        """Beats in a sample."""
        return self.elements // self.per_beat

    @property
    def beat_bits(self) -> int:
        """Bits of a beat's elements."""
        return self.per_beat * self.element_bits

    @property
    def tdata_bits(self) -> int:
        """Bits of a beat with its padding."""
        return self.beat_bits + -self.beat_bits % 8


@dataclass(frozen=True, kw_only=True)
class CoreParameters:
    """One core, checked. The fields are a description's keys, but for these two.

    ``control`` says whether the core has an AXI4-Lite port. ``sources_sha256`` stands for all
    else that decides what the core does: its logic, the files that it reads, and its ties.
    """

    name: str
    input: CoreStream
    output: CoreStream
    sources_sha256: str = ""
    last: str = "batch"
    control: bool = False
    timeout_clocks: int = DEFAULT_TIMEOUT_CLOCKS
    latency: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or not self.name.isprintable():
            raise ValueError(f"name must be printable text, not {self.name!r}")
        if self.last not in ("sample", "batch"):
            raise ValueError(f"last must be 'sample' or 'batch', not {self.last!r}")
        if not _is_count(self.timeout_clocks) or self.timeout_clocks > MAX_TIMEOUT_CLOCKS:
            raise ValueError(
                f"timeout_clocks must be an integer from 1 to {MAX_TIMEOUT_CLOCKS:,}, "
                f"not {self.timeout_clocks!r}"
            )
        if self.latency is None:
            return
        if type(self.latency) is not int or not 0 <= self.latency <= MAX_LATENCY:
            raise ValueError(
                f"latency must be an integer from 0 to {MAX_LATENCY:,}, not {self.latency!r}"
            )
        if self.input.beats != self.output.beats:
            raise ValueError(
                "a core with a latency gives a beat for each that it takes, but a sample has "
                f"{self.input.beats:,} in the input and {self.output.beats:,} in the output"
            )

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> CoreParameters:
        """Undo ``dataclasses.asdict``. Unknown keys are ignored, as everywhere in a manifest."""
        streams: dict[str, Any] = {
            side: CoreStream(**_fields_of(CoreStream, values[side])) for side in ("input", "output")
        }
        return cls(**_fields_of(cls, values) | streams)

    @property
    def digest(self) -> int:
        """What names this core in a register and in a command. It covers every field."""
        # Stored bitstreams hold this value, so a later field may count only where it is used.
        text = json.dumps(asdict(self), sort_keys=True)
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[: DIGEST_BITS // 8], "big")


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 1


def _fields_of(record: type, values: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(record) if field.name in values}
