"""Push numpy arrays through one stream unit in Amaranth's simulator."""

from __future__ import annotations

import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, prod
from typing import Any

import numpy as np
import numpy.typing as npt

from ...abi import Word
from ...abi.commands import COMPARE_COMMAND, EXPAND_COMMAND, LOGICAL_COMMAND, UNIT_STATUS
from ...abi.conversions import CONVERT_COMMAND, Format
from ...abi.shuffle import SHUFFLE_COMMAND
from ..errors import ProtocolError
from .streams import Monitor, StreamBench

__all__ = ["UnitJob", "UnitResult", "run_unit"]


class UnitJob:
    """One tensor's work: its command (a list of beats for SequenceExpand) and its input packets.

    Arrays go to the unit's inputs in order, in C order, as bits; ``None`` or an empty array sends
    no packet. Nothing makes them agree with the command, so a packet may be short or long.
    The output is flat unless it has a ``shape``; its ``dtype`` follows from the inputs.
    """

    def __init__(
        self,
        command: Word | Sequence[Word],
        *inputs: npt.NDArray[Any] | None,
        shape: Sequence[int] | None = None,
        dtype: npt.DTypeLike | None = None,
    ) -> None:
        self.commands = [command] if isinstance(command, Word) else command
        if not isinstance(self.commands, Sequence) or not all(
            isinstance(word, Word) for word in self.commands
        ):
            raise TypeError(f"command must come from a streampe.abi helper, not be {command!r}")
        for array in inputs:
            if not (array is None or isinstance(array, np.ndarray)):
                raise TypeError(f"each input must be a numpy array, not {type(array).__name__}")
        self.inputs = inputs
        self.shape = None if shape is None else tuple(shape)
        self.dtype = None if dtype is None else np.dtype(dtype)


@dataclass(frozen=True)
class UnitResult:
    """What a unit did."""

    outputs: list[npt.NDArray[Any]]
    """One array per job, empty where the job has no output packet."""

    status: list[tuple[int, str]]
    """The cycle and name of each pulse on ``status``."""

    cycles: dict[str, list[list[int]]]
    """``cycles[port][job]`` lists the cycles in which that job's beats crossed that port."""

    @property
    def output(self) -> npt.NDArray[Any]:
        """The output of the only job."""
        if len(self.outputs) != 1:
            raise ValueError(f"there were {len(self.outputs)} jobs; use outputs")
        return self.outputs[0]

    @property
    def faults(self) -> list[str]:
        """The names in ``status``."""
        return [name for _, name in self.status]

    def gaps(self, port: str = "o") -> list[int]:
        """Return the idle clocks on ``port`` between each packet and the next."""
        packets = [cycles for cycles in self.cycles[port] if cycles]
        return [after[0] - before[-1] - 1 for before, after in pairwise(packets)]


def run_unit(
    unit: Any,
    *jobs: UnitJob,
    stall: float | Mapping[str, float] = 0.0,
    seed: int = 0,
    max_cycles: int | None = None,
    vcd: str | os.PathLike[str] | None = None,
) -> UnitResult:
    """Run ``jobs`` back to back on a stream unit, checking its handshakes and packets.

    ``stall`` is the chance that a port pauses in a cycle: one for all ports, or one for each of
    some ports by name (``"cmd"``, ``"i"``, ``"i[0]"``, ``"x"``, ``"y"``, ``"o"``).
    ``max_cycles`` defaults to many times what the jobs need.
    """
    inputs = _input_ports(unit)
    names = ["cmd", *inputs, "o"]
    stalls = dict(stall) if isinstance(stall, Mapping) else dict.fromkeys(names, stall)
    if unknown := sorted(stalls.keys() - names):
        raise ValueError(f"stall names {unknown}, but the unit's ports are {names}")
    for job in jobs:
        _check(job, unit, len(inputs))

    junk = random.Random(seed)
    sent = {"cmd": [[int(word) for word in job.commands] for job in jobs]}
    for k, name in enumerate(inputs):
        arrays = [job.inputs[k] if k < len(job.inputs) else None for job in jobs]
        sent[name] = [list(_beats(array, unit, junk)) for array in arrays]

    bench, monitors = StreamBench(unit, seed=seed), {}
    for name, port in {"cmd": unit.cmd, **inputs}.items():
        beats = [beat for packet in sent[name] for beat in packet]
        monitors[name] = bench.source(port, beats, stall=stalls.get(name), name=name)
    due = sum(map(_has_output, jobs))
    sink = bench.sink(unit.o, packets=due, stall=stalls.get("o"), name="o")
    status = bench.probe(unit.status)
    if max_cycles is None:
        # Far more than any working unit needs: the limit only stops one that hangs.
        work = sum(len(packet) + 16 for packets in sent.values() for packet in packets)
        work += sum(_work(word) for job in jobs for word in job.commands)
        max_cycles = int((500 + 4 * work) / (1 - max(stalls.values(), default=0)))
    bench.run(max_cycles=max_cycles, vcd=vcd)

    packets = list(_packets(sink, unit))
    if len(packets) != due:
        raise ProtocolError(f"o sent {len(packets)} packets, but the commands ask for {due}")
    received = [packets.pop(0) if _has_output(job) else (b"", []) for job in jobs]
    cycles = {}
    for name, monitor in monitors.items():
        taken = iter(monitor.cycles)
        cycles[name] = [[next(taken) for _ in packet] for packet in sent[name]]
    return UnitResult(
        outputs=[_array(job, data) for job, (data, _) in zip(jobs, received)],
        status=[
            (cycle, name)
            for cycle, bits in enumerate(status)
            if bits
            for name, pulse in UNIT_STATUS.unpack(bits).items()
            if pulse
        ],
        cycles={**cycles, "o": [taken_at for _, taken_at in received]},
    )


def _input_ports(unit: Any) -> dict[str, Any]:
    if not all(hasattr(unit, name) for name in ("cmd", "o", "status", "lanes")):
        raise TypeError(f"unit must be a stream unit such as Concat(), not {unit!r}")
    if isinstance(unit.o, Sequence) or unit.element_bits % 8:
        raise ValueError("run_unit needs one output and elements of whole bytes: use StreamBench")
    if not hasattr(unit, "i"):
        return {"x": unit.x, "y": unit.y}
    if isinstance(unit.i, Sequence):
        return {f"i[{k}]": port for k, port in enumerate(unit.i)}
    return {"i": unit.i}


def _check(job: UnitJob, unit: Any, inputs: int) -> None:
    if not isinstance(job, UnitJob):
        raise TypeError(f"each job must be a UnitJob(command, *arrays), not {type(job).__name__}")
    kind = type(unit).__name__
    if len(job.inputs) > inputs:
        raise ValueError(f"a job has {len(job.inputs)} arrays, but this {kind} takes {inputs}")
    width = len(unit.cmd.payload.as_value())
    for word in job.commands:
        extended = (word.layout, width) == (LOGICAL_COMMAND, COMPARE_COMMAND.width)
        if word.layout.width != width and not extended:
            raise ValueError(
                f"a command has {word.layout.width} bits, but this {kind} takes {width}: "
                "give the command's helper the unit's own parameters"
            )
    narrow = [a.dtype for a in job.inputs if a is not None and a.itemsize * 8 < unit.element_bits]
    if narrow and _logical_command(job) is None and _conversion(job) is None:
        raise ValueError(f"{narrow[0]} is narrower than this {kind}'s {unit.element_bits} bits")


def _logical_command(job: UnitJob) -> dict[str, int] | None:
    if job.commands and job.commands[0].layout in (LOGICAL_COMMAND, COMPARE_COMMAND):
        return LOGICAL_COMMAND.unpack(int(job.commands[0]))
    return None


def _conversion(job: UnitJob) -> dict[str, int] | None:
    if job.commands and job.commands[0].layout is CONVERT_COMMAND:
        return CONVERT_COMMAND.unpack(int(job.commands[0]))
    return None


def _work(word: Word) -> int:
    """Return at least as many elements as a command reads or writes."""
    if word.layout is EXPAND_COMMAND:
        return word.get("length", 0) * (word.get("repeats", 0) + 1)
    if word.layout is SHUFFLE_COMMAND:
        return 4 * word["elements"] + word.get("tiles", 0) * word.get("tile_out", 0)
    return word.get("elements", 0) + 2 * word.get("x_lanes", 0) + 4 * word.get("lanes", 0)


def _has_output(job: UnitJob) -> bool:
    if job.shape is not None:
        return prod(job.shape) > 0
    return any(map(_yields_elements, job.commands))


def _yields_elements(word: Word) -> bool:
    if word.layout is EXPAND_COMMAND:
        return bool(word.get("length") and word.get("repeats"))
    segments = (window["segments"] for window in word.get("windows", ()))
    return _work(word) > 0 and all(kept["end"] > dropped["end"] for dropped, kept, _ in segments)


def _beats(array: npt.NDArray[Any] | None, unit: Any, junk: random.Random) -> Iterator[int]:
    """Cut an array into a packet. Junk fills the last beat, as it may on a real stream."""
    data = b"" if array is None else array.astype(array.dtype.newbyteorder("<")).tobytes()
    lane_bytes = unit.element_bits // 8
    size, layout = unit.lanes * lane_bytes, unit.o.payload.shape()
    for start in range(0, len(data), size):
        part = data[start : start + size]
        lanes = int.from_bytes(part + junk.randbytes(size - len(part)), "little")
        keep = (1 << ceil(len(part) / lane_bytes)) - 1
        last = int(start + size >= len(data))
        yield lanes | (keep << layout["keep"].offset) | (last << layout["last"].offset)


def _packets(sink: Monitor, unit: Any) -> Iterator[tuple[bytes, list[int]]]:
    """Yield each packet's bytes and cycles, checking that it is densely packed."""
    lane_bytes, data, cycles = unit.element_bits // 8, bytearray(), []
    for cycle, beat in zip(sink.cycles, sink.payloads):
        kept = beat.keep.bit_length()
        if beat.keep != (1 << kept) - 1 or kept < (1 if beat.last else unit.lanes):
            raise ProtocolError(
                f"o sent keep={beat.keep:0{unit.lanes}b} with last={beat.last} in cycle {cycle}; "
                "only a last beat may be partial, and it fills its lowest lanes"
            )
        data += beat.data.as_bits().to_bytes(unit.lanes * lane_bytes, "little")[: kept * lane_bytes]
        cycles.append(cycle)
        if beat.last:
            yield bytes(data), cycles
            data, cycles = bytearray(), []
    if cycles:
        raise ProtocolError(f"o began a packet in cycle {cycles[0]} that no command asks for")


def _array(job: UnitJob, data: bytes) -> npt.NDArray[Any]:
    dtype = next((a.dtype for a in job.inputs if a is not None), np.dtype(np.float16))
    if (command := _logical_command(job)) is not None:
        dtype = np.dtype(np.float16 if command["mode_mask"] else bool)
        results = command["groups"] * command["group_bytes"] // 2 ** command["mode_size"]
        if len(data) == results * dtype.itemsize + 1:
            data = data[:-1]  # An odd number of one-byte results ends halfway through a lane.
    if (command := _conversion(job)) is not None:
        if target := Format(command["conversion_target"]):
            integer = target is Format.BYTE or command["conversion_integer_target"]
            integer_kind = "i" if command["conversion_signed"] else "u"
            kind = integer_kind if integer else "f"
            dtype = np.dtype(f"{kind}{target.bytes}")
        elements = (
            prod(job.shape)
            if job.shape is not None
            else sum(a.size for a in job.inputs if a is not None)
        )
        if len(data) == elements * dtype.itemsize + 1:
            data = data[:-1]
    dtype = dtype if job.dtype is None else job.dtype
    count, rest = divmod(len(data), dtype.itemsize)
    shape = (count,) if job.shape is None else job.shape
    if rest or count != prod(shape):
        raise ValueError(f"the unit sent {len(data):,} bytes, which is not {dtype}{list(shape)}")
    return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype).reshape(shape)
