"""`streampe run` and `streampe inspect` on a saved executable, which need no onnx."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

from ..driver import Executable, Host, OpenCv
from ..driver.planner.contents import Slot
from ..driver.text import printable
from . import models, run_model
from .device_options import SIMULATORS

_COMPILE_OPTIONS = (
    *("input_shape", "channels_last", "data_width", "operators", "min_bytes", "on_host"),
    *("board", "clock"),
)
"""These apply when a model is compiled, and are refused for a saved executable."""


def is_executable(name: str) -> bool:
    return name.lower().endswith(".spe")


def run(path: str, sources: Sequence[str], args: argparse.Namespace) -> int:
    """``args`` has the flags of `streampe run`."""
    run_model.refuse_operator_flags(args)
    executable = _load(path, args)
    host, needed = _host(path, executable), executable.requirements
    engine = {"data_width": needed.data_width}
    if needed.concat_inputs:
        engine["inputs"] = needed.concat_inputs
    input_names = [x.name for x in executable.inputs]
    output_names = [y.name for y in executable.outputs]
    return run_model.run_on_files(
        sources,
        args,
        (input_names, [], output_names, [path]),
        lambda device, feeds, report: device.load(executable, host=host),
        engine if args.device in SIMULATORS else {},
    )


def inspect(path: str, args: argparse.Namespace) -> int:
    """``args`` has the flags of `streampe inspect`."""
    if args.measure or args.device != "sim":
        raise ValueError(
            "a saved executable has no layers to measure; `streampe run` counts cycles"
        )
    executable = _load(path, args)
    if args.json:
        print(json.dumps(_as_json(executable), indent=1))
    else:
        print(*summary(executable), sep="\n")
    return 0


def summary(executable: Executable) -> list[str]:
    lines = [
        f"{side}: {printable(slot.name)}, {slot.form or 'a value that only a host can hold'}"
        for side, slots in (("Input", executable.inputs), ("Output", executable.outputs))
        for slot in slots
    ]
    needed, totals = executable.requirements, _totals(executable)
    units = [
        f"concat of {needed.concat_inputs} inputs" if unit == "concat" else unit
        for unit in needed.units
    ]
    cores = [f"the core {name!r}" for name, _ in needed.cores]
    needs = [f"{needed.data_width} bits", *units, *cores]
    return [
        *lines,
        f"Needs: {', '.join(needs)}",
        f"Cycles: {totals['cycles']:,} estimated",
        f"Stages: {totals['doorbells']:,} for the engine, {totals['host_parts']:,} for the host",
        f"Device memory: {totals['device_memory']:,} bytes of tensors",
    ]


def _totals(executable: Executable) -> dict[str, int]:
    return {
        "cycles": executable.cycles,
        "doorbells": len(executable.runs),
        "host_parts": len(executable.stages) - len(executable.runs),
        "device_memory": sum(executable.buffers),
    }


def _as_json(executable: Executable) -> dict[str, Any]:
    def tensor(slot: Slot) -> dict[str, Any]:
        form = asdict(slot.form) | {"dtype": slot.form.dtype.name} if slot.form else {}
        return {"name": slot.name, **form}

    return {
        "inputs": list(map(tensor, executable.inputs)),
        "outputs": list(map(tensor, executable.outputs)),
        "needs": asdict(executable.requirements),
        "totals": _totals(executable),
    }


def _load(path: str, args: argparse.Namespace) -> Executable:
    for name in _COMPILE_OPTIONS:
        value = vars(args).get(name)
        is_given = value is not None and value is not False and value != []  # 0 counts.
        if is_given:
            flag = "--" + name.replace("_", "-")
            raise ValueError(f"{path} is already compiled; give {flag} to `streampe compile`")
    return Executable.load(path)


def _host(path: str, executable: Executable) -> Host | None:
    if not _totals(executable)["host_parts"]:
        return None
    if models.has_onnx():
        from ..model import OnnxRuntime

        return OnnxRuntime()
    if find_spec("cv2"):
        return OpenCv()
    raise ValueError(f"{path} has parts for a host, which needs the onnx extra or OpenCV")
