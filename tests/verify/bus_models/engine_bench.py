"""The real driver runs every operator on the exported engine, through cocotbext-axi."""

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge

from streampe import golden
from streampe.abi.parameters import PAGE_BYTES
from streampe.abi.registers import Fault
from streampe.driver import (
    ConcatPE,
    CopyPE,
    CropPE,
    Device,
    DeviceError,
    LogicalPE,
    LookupPE,
    PadPE,
    Program,
    QuantizePE,
    SequenceExpandPE,
    SplitPE,
    TransposePE,
)
from support.hdl.patterns import AWKWARD_FP16, any_bits, single_bits

from .backend import HEAP_BYTES, MEMORY_BYTES, BusModels
from .bench import CLOCK_NS, start


class Placer:
    """Places each tensor at any byte shortly before a page boundary, among random guard bytes."""

    def __init__(self, backend, rng):
        self.backend, self.rng, self.device = backend, rng, Device(backend)
        self._page, self._results = HEAP_BYTES // PAGE_BYTES, []

    def place(self, like, **notes):
        self._page += 2
        at = self._page * PAGE_BYTES - int(self.rng.integers(1, min(like.nbytes, 300) + 1))
        assert like.nbytes < PAGE_BYTES and at + like.nbytes < MEMORY_BYTES
        return self.device.from_address(self.backend.base + at, like.shape, like.dtype, **notes)

    def input(self, array, **notes):
        tensor = self.place(array, **notes)
        tensor.write(array)
        return tensor

    def output(self, expected):
        tensor = self.place(expected)
        self._results.append((tensor.device_address - self.backend.base, expected.tobytes()))
        return tensor

    def run(self, *pes):
        """Require that the outputs get their expected bytes, and that no other byte changes."""
        program = Program(self.device, pes)
        program.apply()
        expected = self.backend.memory.copy()
        for at, data in self._results:
            expected[at : at + len(data)] = np.frombuffer(data, np.uint8)
        program.dispatch()
        np.testing.assert_array_equal(self.backend.memory, expected)
        self._page, self._results = HEAP_BYTES // PAGE_BYTES, []

    def concat(self, shapes, axis, dtype=np.float16):
        xs = [any_bits(self.rng, shape, dtype) for shape in shapes]
        output = self.output(golden.concat(xs, axis))
        return ConcatPE(self.device, inputs=[*map(self.input, xs)], axis=axis, output=output)

    def crop(self, input_shape, offsets, shape, dtype=np.float16):
        x = any_bits(self.rng, input_shape, dtype)
        output = self.output(golden.crop(x, offsets, shape))
        return CropPE(self.device, input=self.input(x), offsets=offsets, shape=shape, output=output)

    def unary(self, pe, x, expected, **options):
        return pe(self.device, input=self.input(x), output=self.output(expected), **options)

    def logical(self, op, reference, *arrays, dtype=bool):
        output = self.output(reference(*arrays, dtype=dtype))
        operands = dict(zip("xy", map(self.input, arrays)))
        return LogicalPE(self.device, op=op, **operands, dtype=dtype, output=output)

    def sequence_expand(self, rows, repeats, width, dtype=np.float16):
        x = any_bits(self.rng, (sum(rows), width), dtype)
        x_lod, y_lod = ([[0, *np.cumsum(counts).tolist()]] for counts in (rows, repeats))
        output = self.output(golden.sequence_expand(x, y_lod, x_lod=x_lod)[0])
        return SequenceExpandPE(self.device, x=self.input(x, lod=x_lod), y_lod=y_lod, output=output)


def engine_test(body):
    """Make a cocotb test of a blocking function of a :class:`Placer`."""

    async def test(dut):
        rng = np.random.default_rng(list(body.__name__.encode()))
        backend = BusModels(dut, rng)
        await start(dut)

        def drive():
            rig = Placer(backend, rng)
            with rig.device:
                body(rig)

        await bridge(drive)()

    return cocotb.test(name=body.__name__, timeout_time=60_000 * CLOCK_NS, timeout_unit="ns")(test)


@engine_test
def concat(rig):
    rig.run(
        rig.concat([(90, 3), (90, 1)], 1),
        rig.concat([(21, 3), (21, 1), (21, 5)], 1, np.uint8),
        rig.concat([(3, 70), (1, 70)], 0),
        rig.concat([(4, n) for n in (2, 9, 1, 33, 4, 1)], 1, np.float32),
    )


@engine_test
def crop(rig):
    rig.run(
        rig.crop((9, 13, 3), (1, 2, 0), (7, 9, 2)),
        rig.crop((5, 211), (1, 7), (3, 197), np.uint8),
        rig.crop((2, 3, 3, 3, 3, 5), (0, 1, 1, 0, 1, 1), (2, 2, 2, 2, 2, 3)),
    )


@engine_test
def logical(rig):
    def truths(shape, dtype=np.float16):
        return single_bits(rig.rng, shape, dtype)

    rig.run(
        rig.logical("and", golden.logical_and, truths(333), truths(333), dtype=np.float16),
        rig.logical("or", golden.logical_or, truths((7, 19), "i1"), truths((7, 1), "i1")),
        rig.logical("xor", golden.logical_xor, truths((5, 23), "f4"), truths((1, 23), "f4")),
        rig.logical("not", golden.logical_not, truths(41, "i8")),
        rig.logical("less_equal", golden.less_equal, *rig.rng.choice(AWKWARD_FP16, (2, 150))),
    )


@engine_test
def sequence_expand(rig):
    rig.run(
        rig.sequence_expand([2, 1, 4, 3], [3, 0, 1, 2], 3),
        rig.sequence_expand([1] * 20, rig.rng.integers(0, 4, 20), 5, np.uint8),
        rig.sequence_expand([2, 3], [2, 2], 67),
    )


@engine_test
def shuffle(rig):
    x, y = any_bits(rig.rng, (33, 29), np.uint8), any_bits(rig.rng, (170, 3))
    widths = [(0, 0), (2, 1)]
    rig.run(
        rig.unary(TransposePE, x, x.T, axes=(1, 0)),
        rig.unary(PadPE, y, np.pad(y, widths, "reflect"), pad_width=widths, mode="reflect"),
    )
    assert {"SHUFFLE", "READ.header"} <= rig.backend.features


@engine_test
def patterns_in_rotation(rig):
    x = any_bits(rig.rng, (400, 5), np.uint8)
    outputs = [rig.output(part) for part in np.split(x, 5, 1)]
    rig.run(
        rig.concat([(400, 1)] * 5, 1, np.uint8),
        SplitPE(rig.device, input=rig.input(x), axis=1, outputs=outputs),
    )
    assert {"READ.joined", "WRITE.joined"} <= rig.backend.features


@engine_test
def conversions(rig):
    x, codes = any_bits(rig.rng, 75, np.float32), any_bits(rig.rng, 45, np.uint8)
    scores, table = np.float16(rig.rng.normal(0, 40, 91)), any_bits(rig.rng, 256, np.uint8)
    rig.run(
        rig.unary(CopyPE, x, golden.copy(x, dtype=np.float16), dtype=np.float16),
        rig.unary(CopyPE, codes, np.float32(codes), dtype=np.float32),
        rig.unary(QuantizePE, scores, golden.quantize(scores, 0.5, 3), scale=0.5, zero_point=3),
        rig.unary(LookupPE, codes, table[codes], table=table),
    )
    assert "STEP.conversion_target" in rig.backend.features


@engine_test
def a_step_reads_what_the_one_before_wrote(rig):
    x, y = any_bits(rig.rng, (2, 40, 5))
    joined = golden.concat([x, y], 1)
    middle, output = rig.output(joined), rig.output(golden.crop(joined, (30, 3), (10, 5)))
    rig.run(
        ConcatPE(rig.device, inputs=[rig.input(x), rig.input(y)], axis=1, output=middle),
        CropPE(rig.device, input=middle, offsets=(30, 3), shape=(10, 5), output=output),
    )


@engine_test
def an_error_response_is_reported_and_the_next_job_is_right(rig):
    x = any_bits(rig.rng, 200)
    absent = rig.device.from_address(rig.backend.base + MEMORY_BYTES, x.shape, x.dtype)
    present = rig.input(x)
    for fault, source, output in (Fault.READ, absent, present), (Fault.WRITE, present, absent):
        pe = ConcatPE(rig.device, inputs=[source], output=output)
        pe.apply()
        with pytest.raises(DeviceError) as caught:
            pe.dispatch()
        assert caught.value.fault == fault
        present.write(x)
    rig.run(rig.concat([(9, 3), (9, 1)], 1))
