"""Small files in the shape of a Xilinx .bit."""

PAYLOAD = bytes.fromhex("ffffffff 000000bb 11220044 aa995566 20000000")


def bit_file(part="7z020clg400", payload=PAYLOAD):
    texts = {b"a": "top;UserID=0XFFFFFFFF", b"b": part, b"c": "2000/01/01", b"d": "00:00:00"}
    header = bytes.fromhex("0009 0ff00ff00ff00ff000 0001")
    for tag, text in texts.items():
        header += tag + (len(text) + 1).to_bytes(2, "big") + text.encode() + b"\0"
    return header + b"e" + len(payload).to_bytes(4, "big") + payload
