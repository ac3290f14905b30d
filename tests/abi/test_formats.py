"""The bits of ABI version 1. Bitstreams in the field depend on them, so these never change."""

import pytest

from streampe import abi
from streampe.abi import registers
from streampe.abi.descriptors import (
    Loop,
    Operator,
    Pattern,
    Read,
    Step,
    Write,
    assemble,
    image_bytes,
)
from streampe.abi.layout import Field, Layout


def test_register_offsets():
    names = """ID VERSION CONFIG STATUS CONTROL START LIST_LOW LIST_HIGH WINDOW_FIRST_LOW
        WINDOW_FIRST_HIGH WINDOW_LAST_LOW WINDOW_LAST_HIGH STEP CYCLES READ_BEATS WRITE_BEATS
        CAPABILITIES CORES CORE_DIGEST_0 CORE_DIGEST_1 CORE_DIGEST_2 CORE_DIGEST_3 CORE_STATUS
        CORE_ACCESS CORE_DATA"""
    assert [(r.name, r.offset) for r in registers.REGISTERS] == list(
        zip(names.split(), range(0, 400, 16))
    )
    assert registers.STATUS.layout.pack(done=1, fault=abi.Fault.WINDOW) == 0x62
    assert registers.CONTROL.layout.pack(abort=1) == 2


def test_config():
    engine = abi.EngineParameters(data_width=128, address_width=40, inputs=3, operators=["crop"])
    assert registers.encode_config(engine) == 0x02_03_28_80
    assert registers.decode_config(0x02_03_28_80) == engine


def test_descriptor_words():
    source = Pattern(0x3_0000_1000, 6, (Loop(5, 8), Loop(2, 100)))
    write = Write(Pattern(0x2000, 30, (Loop(2, 32),)), fill=2)
    step = Step(Operator.COPY, (Read(source, 7), Read(b"table", 0, widen=True)), write, fence=True)
    image = assemble([step], 0x40)
    assert len(image) == image_bytes([step])
    assert [f"{int.from_bytes(image[n : n + 8], 'little'):016x}" for n in range(0, 80, 8)] == [
        "9000000000000008",  # STEP, last: fence
        "2000000000700003",  # READ: lookahead 7, region 3
        "4000010000000005",  # RUN: 6 bytes at 0x1000
        "5000000030000004",  # LOOP: 5 times, jump 3
        "50000003f0000001",  # LOOP: twice, jump 63
        "2000000010020000",  # READ: widen, channel 1
        "c000000900000004",  # RUN, last: the table behind the list
        "3000000000040000",  # WRITE: fill 2
        "400002000000001d",  # RUN: 30 bytes at 0x2000
        "d000000010000001",  # LOOP, last: twice, jump 1
    ]
    assert image[80:] == b"table".ljust(16, b"\0")


def test_command_words():
    segments = 3 | (3 + 5) << 36 | 9 << 44
    concat = abi.concat_command([(2, 3), (2, 41)], 1, inputs=2)
    assert int(concat) == 88 | 6 << 28 | 82 << 56 | segments << 84
    crop = abi.crop_command((2, 12), (0, 1), (2, 9), dimensions=1)
    assert int(crop) == 24 | (1 | 6 << 36 | 1 << 44 | 8 << 72) << 28
    mode = 0b0010 | 1 << 4 | 1 << 5 | 1 << 7 | 1 << 8 | 4 << 11
    less = abi.logical_command("less_than", (5,), scalar=1.0)
    assert int(less) == 5 | 1 << 56 | 10 << 84 | 0x3C00 << 113 | mode << 129
    beats = abi.sequence_expand_commands([3], [32769])
    assert list(map(int, beats)) == [
        3 | 32767 << 16 | 1 << 31 | 3 << 32,
        3 | 2 << 16 | 3 << 32 | 1 << 60,
    ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: abi.concat_command([(2, 3), (3, 3)], 1), "differ"),
        (lambda: abi.concat_command([(2, 3)], 2), "axis"),
        (lambda: abi.concat_command([(1,)] * 5, 0), "1 to 4 shapes, not 5"),
        (lambda: abi.concat_command([(1 << 27,)] * 2, 0), "elements must lie in 0..268,435,455"),
        (lambda: abi.crop_command((4, 4), (1, 1), (4, 2)), "does not fit dimension 0"),
        (lambda: abi.crop_command((4, 4), (-1, 1), (2, 2)), "offsets must hold no negative"),
        (lambda: abi.crop_command((4, 4), (1, 1), (2, 2), dimensions=1), "1 dimensions at most"),
        (lambda: abi.logical_command("nand", (4,)), "op must be one of"),
        (lambda: abi.logical_command("equal", (4,), element_bytes=1), "floating=False"),
        (lambda: abi.logical_command("and", (4,), hold=3), "hold must divide"),
        (lambda: abi.sequence_expand_commands([1, 2], [1]), "2 lengths but 1 repeats"),
        (lambda: abi.EngineParameters(operators="crop"), "operators must list"),
        (lambda: Layout(Field("a", 2, "")).pack(b=1), "no field named b"),
        (lambda: assemble([], 8), "multiple of 64"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
