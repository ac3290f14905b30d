"""From FASM to frames, and from bits back to features, on a made-up chip."""

import pytest

from streampe.synth import ToolError
from streampe.synth.xc7 import readback
from streampe.synth.xc7.database import Database
from streampe.synth.xc7.fasm import assemble
from support.tools.xray import PART, write_database

DESIGN = """
# A comment
INT_X0Y0.EAST.A  # Another
INT_X0Y0.WEST.A
INT_X0Y1.EAST.B { note = "x" }
INT_X0Y1.EAST.B = 1
RAM_X1Y0.WIDTH_4
RAM_X1Y0.WIDTH_2 = 1'b0
RAM_X1Y0.Y0.INIT[3:0] = 4'b01_01
RAM_X1Y0.Y0.INIT[10:4] = 7'h40
RAM_X1Y0.Y0.INIT[11]
"""
# Frame, word and bit, worked out from the tiles' places.
BITS = {
    *[(0x100, 0, 0), (0x100, 0, 1), (0x101, 3, 1), (0x101, 3, 31)],
    *[(0x183, 51, 5), (0x19B, 51, 0)],
    *[(0x800000, 91, 0), (0x800002, 92, 0), (0x80000A, 96, 0), (0x80000B, 96, 16)],
}


@pytest.fixture
def database(tmp_path):
    return Database(write_database(tmp_path), PART)


def listed(bits):
    return readback.parse_bits("".join(f"bit_{f:08x}_{w:03}_{b:02}\n" for f, w, b in bits))


def test_the_frames_hold_the_features_bits_and_no_others(database):
    found = set()
    for line in assemble(DESIGN.splitlines(), database).frames().splitlines():
        address, words = line.split()
        words = [int(word, 16) for word in words.split(",")]
        assert len(words) == 101
        found |= {
            (int(address, 16), w, b) for w in range(101) for b in range(32) if words[w] >> b & 1
        }
    assert found == BITS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("INT_X9Y9.EAST.A", "has no tile INT_X9Y9"),
        ("INT_X0Y0.NORTH.A", "INT_X0Y0.NORTH.A is unknown"),
        ("RAM_X1Y0.Y0.INIT[12] = 0", r"INIT\[12\] is unknown"),
        ("RAM_X1Y0.WIDTH_9", "RAM_X1Y0.WIDTH_4 and RAM_X1Y0.WIDTH_9 conflict"),
        ("RAM_X1Y0.WIDTH_1", "RAM_X1Y0.WIDTH_4 and RAM_X1Y0.WIDTH_1 conflict"),
        ("INT_X0Y0.EAST.B", "INT_X0Y0.EAST.A and INT_X0Y0.EAST.B conflict"),
        ("INT_X0Y0.EAST.D", "INT_X0Y0.EAST.A and INT_X0Y0.EAST.D conflict"),
        ("RAM_X1Y0.Y0.INIT[1]", "given as both 0 and 1"),
        ("RAM_X1Y0.Y0.INIT[1:0] = 4", "line 12 is not valid FASM"),
        ("RAM_X1Y0.Y0.INIT[0:1] = 0", "line 12 is not valid FASM"),
        ("RAM_X1Y0.WIDTH_4 = 1'b2", "line 12 is not valid FASM"),
        ("RAM_X1Y0", "line 12 is not valid FASM"),
    ],
)
def test_a_wrong_line_is_named(database, line, cause):
    with pytest.raises(ToolError, match=cause):
        assemble([*DESIGN.splitlines(), line], database)


def test_the_bits_read_back_to_the_features_that_have_any(database):
    assert {".".join(feature) for feature in readback.decode(listed(BITS), database)} == {
        *("INT_X0Y0.EAST.A", "INT_X0Y1.EAST.B", "RAM_X1Y0.WIDTH_4", "RAM_X1Y0.ALWAYS"),
        *(f"RAM_X1Y0.Y0.INIT[{n}]" for n in (0, 2, 10, 11)),
    }
    readback.compare(listed(BITS), assemble(DESIGN.splitlines(), database).bits)


@pytest.mark.parametrize("flipped", [(0x100, 0, 1), (0x100, 0, 2)])
def test_one_bit_lost_or_gained_fails_the_comparison(database, flipped):
    wanted = assemble(DESIGN.splitlines(), database)
    with pytest.raises(ToolError, match=f"1 bits .* first bit {flipped[2]} of frame 0x100"):
        readback.compare(listed(BITS ^ {flipped}), wanted.bits)


def test_a_bit_that_belongs_to_no_whole_feature_is_refused(database):
    with pytest.raises(ToolError, match=r"mean nothing .* first bit 2 of frame 0x100"):
        readback.decode(listed(BITS | {(0x100, 0, 2)}), database)
