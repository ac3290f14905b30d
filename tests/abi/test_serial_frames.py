from hypothesis import given
from hypothesis import strategies as st

from streampe.abi.serial import FLAG, HEADER_BYTES, decode_frame, encode_frame

awkward = st.lists(st.sampled_from([0x7E, 0x7D, 0x5E, 0x5D, 0x20, 0]), min_size=HEADER_BYTES)


def test_a_frame_is_flag_escaped_message_crc_flag():
    assert encode_frame(b"123456789") == b"\x7e123456789\x26\x39\xf4\xcb\x7e"
    assert encode_frame(b"\x7e\x7d").startswith(b"\x7e\x7d\x5e\x7d\x5d")


@given(awkward.map(bytes) | st.binary(min_size=HEADER_BYTES))
def test_messages_survive_and_hold_no_flag(message):
    body = encode_frame(message)[1:-1]
    assert FLAG not in body
    assert decode_frame(body) == message


def test_no_lost_byte_or_flipped_bit_changes_a_message():
    message = bytes(range(0x70, 0x84))
    body = encode_frame(message)[1:-1]
    for at in range(len(body)):
        for damage in [b"", *(bytes([body[at] ^ 1 << bit]) for bit in range(8))]:
            assert decode_frame(body[:at] + damage + body[at + 1 :]) in (None, message)


def test_less_than_a_header_is_no_message():
    assert decode_frame(b"") is None
    assert decode_frame(encode_frame(bytes(HEADER_BYTES - 1))[1:-1]) is None
