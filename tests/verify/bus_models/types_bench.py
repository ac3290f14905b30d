"""The stream models send every type through an exported Convert, or a Logical that compares all."""

import cocotb
import numpy as np

from streampe.abi.commands import UNIT_STATUS
from support.hdl import comparisons, conversions
from support.relations import RELATIONS

from .bench import CLOCK_NS
from .unit_bench import Unit


def convert_job(rng, lanes, turn):
    pair = conversions.PAIRS[turn % len(conversions.PAIRS)]
    return conversions.random_case(rng, *pair, rng.integers(5, 90))


def compare_job(rng, lanes, turn):
    values = comparisons.extremes(comparisons.TYPES[turn % len(comparisons.TYPES)])
    count, hold = rng.integers([5, 1], [20, 4])
    x, y = rng.choice(values, count * hold), rng.choice(values, count)
    op, scalar = rng.choice([*RELATIONS]), rng.random() < 0.3
    job, truths = comparisons.case(lanes, op, x, y[0].item() if scalar else y)
    return job, np.array(truths)


def whole_lanes(array):
    return b"" if array is None else array.tobytes() + bytes(array.nbytes % 2)


async def started(dut, seed, count):
    unit = Unit(dut, seed)
    await unit.start()
    make = {"streampe_convert": convert_job, "streampe_logical": compare_job}[dut._name]
    return unit, [make(unit.rng, unit.lanes, turn) for turn in range(count)]


async def require(unit, result):
    packet = await unit.receive()
    assert len(packet) == len(whole_lanes(result))
    assert packet[: result.nbytes] == result.tobytes()


@cocotb.test(timeout_time=30_000 * CLOCK_NS, timeout_unit="ns")
async def every_type_back_to_back(dut):
    unit, jobs = await started(dut, seed=1, count=33)
    for job, _ in jobs:
        unit.send(job.commands, map(whole_lanes, job.inputs))
    for _, result in jobs:
        await require(unit, result)
    await unit.require_rest()
    assert unit.status == 0


@cocotb.test(timeout_time=10_000 * CLOCK_NS, timeout_unit="ns")
@cocotb.parametrize(fault=["short", "long"])
async def a_misframed_packet_is_reported_and_the_next_is_right(dut, fault):
    unit, [*_, (job, result)] = await started(dut, seed=2, count=4)
    first, *others = packets = [*map(whole_lanes, job.inputs)]
    unit.send(job.commands, [first[:2] if fault == "short" else first + bytes(40), *others])
    unit.send(job.commands, packets)
    assert len(await unit.receive()) == len(whole_lanes(result))
    await require(unit, result)
    await unit.require_rest()
    assert unit.status == UNIT_STATUS.mask(fault)
