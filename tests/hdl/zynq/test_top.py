import pytest

from streampe import golden
from streampe.driver import Device
from support.boards.zynq_model import ZynqModel
from support.hdl.framings import random_tensor


@pytest.mark.parametrize(
    ("family", "control_bits", "memory_base"),
    [("zynq7000", 32, 0x1FF0_0000), ("zynqmp", 128, 0x8_7000_0000)],
)
def test_the_driver_runs_every_operator_through_the_processors_pins(
    rng, family, control_bits, memory_base
):
    x, y = random_tensor(rng, (6, 9, 3)), random_tensor(rng, (6, 9, 1))
    lod = [[0, 2, 2, 3, 4, 4, 7]]
    with Device(ZynqModel(family, control_bits=control_bits, memory_base=memory_base)) as device:
        assert device.parameters.data_width == {"zynq7000": 64, "zynqmp": 128}[family]
        for result, expected in [
            (device.concat([x, y], axis=2), golden.concat([x, y], 2)),
            (device.crop(x, (1, 2, 0), (4, 5, 2)), golden.crop(x, (1, 2, 0), (4, 5, 2))),
            (device.logical_xor(x, y), golden.logical_xor(x, y)),
            (device.sequence_expand(x, lod), golden.sequence_expand(x, lod)[0]),
        ]:
            assert result.numpy().tobytes() == expected.tobytes()
