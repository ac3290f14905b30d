"""cocotbext-axi's stream models send random tensors through an exported unit."""

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, ValueChange
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from streampe import abi, golden
from streampe.abi.commands import COMPARE_TABLES, LOGICAL_TABLES, UNIT_STATUS
from support.hdl.patterns import AWKWARD_FP16, any_bits, single_bits
from support.hdl.shuffle_jobs import lookup_job, move_job

from .bench import CLOCK_NS, model, pause_at_random, start

TENSORS = 30


def random_shape(rng):
    """Mostly narrow and odd, as the hard cases are."""
    return rng.integers(1, [3, 4, 7, 10])[-rng.integers(1, 5) :].tolist()


def concat_job(rng, lanes):
    shape = random_shape(rng)
    axis = int(rng.integers(len(shape)))
    extents = [1 + rng.integers(5), *rng.integers(0, 5, rng.integers(4))]
    xs = [any_bits(rng, (*shape[:axis], n, *shape[axis + 1 :])) for n in rng.permutation(extents)]
    command = abi.concat_command([x.shape for x in xs], axis, lanes=lanes)
    return [command], xs, golden.concat(xs, axis)


def split_job(rng, lanes):
    """A concat in reverse."""
    commands, parts, whole = concat_job(rng, lanes)
    return commands, [whole], parts


def crop_job(rng, lanes):
    x = any_bits(rng, np.add(random_shape(rng), 1))
    offsets = rng.integers(x.shape)
    shape = rng.integers(x.shape - offsets) + 1
    command = abi.crop_command(x.shape, offsets, shape, lanes=lanes)
    return [command], [x], golden.crop(x, offsets, shape)


def logical_job(rng, lanes):
    op = str(rng.choice([*LOGICAL_TABLES, *COMPARE_TABLES]))
    shape = [rng.integers(1, 20), rng.integers(1, 12)]
    held = op != "not" and rng.random() < 0.3
    shapes = [shape] if op == "not" else [shape, [shape[0], 1] if held else shape]
    if op in COMPARE_TABLES:
        reference, xs = getattr(golden, op), [rng.choice(AWKWARD_FP16, n) for n in shapes]
    else:
        reference = getattr(golden, f"logical_{op}")
        xs = [single_bits(rng, n, np.float16) for n in shapes]
    command = abi.logical_command(op, shape, hold=shape[1] if held else 1, lanes=lanes)
    return [command], xs, reference(*xs, dtype=np.float16)


def sequence_expand_job(rng, lanes):
    count, width = rng.integers(1, [6, 8])
    rows, repeats = rng.integers(1, 5, count), rng.permutation([2, *rng.integers(0, 4, count - 1)])
    x = any_bits(rng, (rows.sum(), width))
    x_lod, y_lod = ([[0, *np.cumsum(counts).tolist()]] for counts in (rows, repeats))
    commands = abi.sequence_expand_commands(rows * width, repeats)
    return commands, [x], golden.sequence_expand(x, y_lod, x_lod=x_lod)[0]


def shuffle_job(rng, lanes):
    """Shuffle has a lane for each byte, as in the engine."""
    return (lookup_job if rng.random() < 0.15 else move_job)(rng, 2 * lanes)


class Unit:
    """The models around a core, whose default name tells which unit it is."""

    def __init__(self, dut, seed):
        def attach(cls, prefix):
            return model(cls, AxiStreamBus.from_prefix(dut, prefix), dut)

        def buses(side):
            names = [f"{side}_axis", *(f"{side}{k:02}_axis" for k in range(8))]
            return [name for name in names if hasattr(dut, f"{name}_tdata")]

        self.dut, self.rng, self.status = dut, np.random.default_rng(seed), 0
        self.inputs = [attach(AxiStreamSource, bus) for bus in buses("s")]
        self.commands = attach(AxiStreamSource, "s_axis_cmd")
        self.outputs = [attach(AxiStreamSink, bus) for bus in buses("m")]
        self.lanes = self.outputs[0].byte_lanes // 2
        pause_at_random([self.commands, *self.inputs, *self.outputs], self.rng)

    async def start(self):
        await start(self.dut)
        cocotb.start_soon(self._gather_status())

    async def _gather_status(self):
        while True:
            self.status |= int(self.dut.status.value)
            await ValueChange(self.dut.status)

    def job(self):
        """Return a random job's commands, input arrays and results."""
        jobs = {
            "streampe_concat": concat_job,
            "streampe_split": split_job,
            "streampe_crop": crop_job,
            "streampe_logical": logical_job,
            "streampe_sequence_expand": sequence_expand_job,
            "streampe_shuffle": shuffle_job,
        }
        commands, xs, results = jobs[self.dut._name](self.rng, self.lanes)
        return commands, xs, results if isinstance(results, list) else [results]

    def send(self, commands, packets):
        for command in commands:
            self.commands.send_nowait(int(command).to_bytes(self.commands.byte_lanes, "little"))
        for source, packet in zip(self.inputs, packets):
            if packet:
                source.send_nowait(packet)

    async def receive(self, output=0):
        """Return a packet's bytes, which must be dense: TKEEP is low only after them."""
        frame = await self.outputs[output].recv(compact=False)
        size = sum(frame.tkeep)
        assert frame.tkeep == [1] * size + [0] * (-size % (2 * self.lanes))
        return bytes(frame.tdata[:size])

    async def receive_like(self, results):
        """An empty result has no packet."""
        return [await self.receive(k) if y.size else b"" for k, y in enumerate(results)]

    async def require_rest(self):
        for sink in self.outputs:
            sink.clear_pause_generator()
            sink.pause = False
        await ClockCycles(self.dut.aclk, 50)
        assert all(sink.empty() and sink.idle() for sink in self.outputs)
        assert all(source.idle() for source in [self.commands, *self.inputs])


@cocotb.test(timeout_time=30_000 * CLOCK_NS, timeout_unit="ns")
async def tensors_back_to_back_match_golden(dut):
    unit = Unit(dut, seed=1)
    await unit.start()
    jobs = [unit.job() for _ in range(TENSORS)]
    for commands, xs, _ in jobs:
        unit.send(commands, [x.tobytes() for x in xs])
    for index, (*_, results) in enumerate(jobs):
        assert await unit.receive_like(results) == [y.tobytes() for y in results], f"tensor {index}"
    await unit.require_rest()
    assert unit.status == 0


@cocotb.test(timeout_time=10_000 * CLOCK_NS, timeout_unit="ns")
@cocotb.parametrize(fault=["short", "long"])
async def a_misframed_packet_is_reported_and_the_next_is_right(dut, fault):
    unit = Unit(dut, seed=2)
    await unit.start()
    commands, xs, results = next(job for job in iter(unit.job, None) if job[1][0].size > 1)
    first, *others = packets = [x.tobytes() for x in xs]
    unit.send(commands, [first[:2] if fault == "short" else first + bytes(40), *others])
    unit.send(commands, packets)
    assert [*map(len, await unit.receive_like(results))] == [y.nbytes for y in results]
    assert await unit.receive_like(results) == [y.tobytes() for y in results]
    await unit.require_rest()
    assert unit.status == UNIT_STATUS.mask(fault)
