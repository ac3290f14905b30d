import pytest

from streampe.abi.bitstream import Bitstream
from support.boards.bitfiles import PAYLOAD, bit_file


def test_gives_the_part_and_the_word_order_that_the_fpga_manager_wants():
    bitstream = Bitstream.parse(bit_file("7z010clg400"))
    assert (bitstream.part, bitstream.payload) == ("7z010clg400", PAYLOAD)
    assert bitstream.to_bin() == bytes.fromhex("ffffffff bb000000 44002211 665599aa 00000020")


def test_writes_a_file_that_differs_only_by_its_date():
    written = Bitstream.parse(bit_file()).to_bit("top")
    assert written == bit_file().replace(b"2000/01/01", b"1970/01/01")


def test_refuses_a_file_cut_anywhere():
    whole = bit_file()
    for length in range(len(whole)):
        with pytest.raises(ValueError, match="ends too early"):
            Bitstream.parse(whole[:length])


@pytest.mark.parametrize(
    "content",
    [
        bytes(64),
        bit_file(payload=bytes(16)),
        bit_file(payload=PAYLOAD + b"\0"),
        bit_file(payload=b"\0\0" + PAYLOAD + b"\0\0"),
    ],
)
def test_refuses_other_files(content):
    with pytest.raises(ValueError, match=r"not a Xilinx \.bit file"):
        Bitstream.parse(content)
