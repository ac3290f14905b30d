# amaranth: UnusedElaboratable=no
import pytest

from streampe.abi import EngineParameters
from streampe.hdl.serial import SerialTop


def test_keeps_its_arguments():
    top = SerialTop(clock_hz=50_000_000, memory_bytes=4096, inputs=2, operators=["concat"])
    assert (top.clock_hz, top.baud, top.memory_bytes) == (50_000_000, 1_000_000, 4096)
    assert top.parameters == EngineParameters(inputs=2, operators=["concat"])
    assert list(top.signature.members) == ["rx", "tx"]


@pytest.mark.parametrize("memory_bytes", [0, 100, 4096.0, 1 << 25])
def test_refuses_a_memory_size(memory_bytes):
    with pytest.raises(ValueError, match=f"memory_bytes .* not {memory_bytes}"):
        SerialTop(clock_hz=50_000_000, memory_bytes=memory_bytes)
