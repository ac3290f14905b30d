"""The contents of an executable as records, and back from records that have been checked."""

from __future__ import annotations

import struct
from collections.abc import Iterable

import numpy as np

from ....abi import ABI_VERSION, UNITS
from ....abi.executable import NO_BUFFER, SCALE_FORMAT, Storage
from ....abi.registers import CAPABILITIES, CONFIG
from ....golden.rules.lod import check_lod
from ....golden.rules.scales import check_scale
from ...operators.form import Form
from ..contents import IMAGE, ByteRange, EngineRun, HostPart, Requirements, Slot
from .records import Fields

_RANGES = ("writes", "needs", "fills")


def requirements_fields(needed: Requirements) -> Fields:
    config = {field.name: 1 for field in CONFIG.layout.fields if field.name in needed.units}
    capabilities = {
        field.name: 1 for field in CAPABILITIES.layout.fields if field.name in needed.units
    }
    config.update(data_width=needed.data_width, inputs=needed.concat_inputs)
    return {
        "abi_version": ABI_VERSION,
        "config": CONFIG.layout.pack(**config),
        "capabilities": CAPABILITIES.layout.pack(**capabilities),
        "cores": [{"name": name, "digest": digest} for name, digest in needed.cores],
    }


def requirements_from(header: Fields) -> Requirements:
    found = CONFIG.layout.unpack(header["config"])
    found |= CAPABILITIES.layout.unpack(header["capabilities"])
    units = tuple(unit for unit in UNITS if found[unit])
    cores = tuple((core["name"], core["digest"]) for core in header["cores"])
    return Requirements(found["data_width"], units, found["inputs"], cores)


def stage_fields(stage: EngineRun | HostPart) -> Fields:
    if isinstance(stage, HostPart):
        return {"content": stage.onnx, **sides_fields(stage.inputs, stage.outputs)}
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


def stage_from(fields: Fields) -> EngineRun | HostPart:
    if not fields["list_bytes"]:
        inputs, outputs = (tuple(map(slot_from, fields[side])) for side in ("inputs", "outputs"))
        return HostPart(fields["content"], inputs, outputs)
    return EngineRun(
        image=fields["content"],
        list_bytes=fields["list_bytes"],
        pattern_buffers=tuple(IMAGE if k == NO_BUFFER else k for k in fields["patterns"]),
        names=tuple(step["name"] for step in fields["steps"]),
        cycles=fields["cycles_high"] << 32 | fields["cycles_low"],
        **{name: tuple(ByteRange(**part) for part in fields[name]) for name in _RANGES},
    )


def sides_fields(inputs: Iterable[Slot], outputs: Iterable[Slot]) -> Fields:
    return {"inputs": list(map(slot_fields, inputs)), "outputs": list(map(slot_fields, outputs))}


def slot_fields(slot: Slot) -> Fields:
    fields = {
        "name": slot.name,
        "buffer": NO_BUFFER if slot.buffer is None else slot.buffer,
        "offset": slot.offset,
        "lod": [{"offsets": level} for level in slot.lod],
        "scale": b"" if slot.scale is None else struct.pack(SCALE_FORMAT, *slot.scale),
    }
    if (form := slot.form) is not None:
        fields["storage"] = _storage(form)
        fields.update(
            kind=ord(form.dtype.kind), element_bytes=form.dtype.itemsize, shape=form.shape
        )
    return fields


def _storage(form: Form) -> Storage:
    if form.aligned:
        return Storage.ALIGNED
    return Storage.CHANNELS_LAST if form.channels_last else Storage.DENSE


def slot_from(fields: Fields) -> Slot:
    name, shape, storage = fields["name"], fields["shape"], fields["storage"]
    form = None
    if fields["kind"]:
        dtype = np.dtype(chr(fields["kind"]) + str(fields["element_bytes"]))  # Such as "f2".
        form = Form(
            shape, dtype, channels_last=storage != Storage.DENSE, aligned=storage == Storage.ALIGNED
        )
    lod = tuple(level["offsets"] for level in fields["lod"])
    check_lod(f"the lod of {name!r}", lod)
    scale = check_scale(struct.unpack(SCALE_FORMAT, fields["scale"])) if fields["scale"] else None
    buffer = None if fields["buffer"] == NO_BUFFER else fields["buffer"]
    return Slot(name, form, buffer, fields["offset"], lod, scale)
