"""The way into an accelerator and out of it, with no loop on the CPU.

One program letterboxes a camera's BGR pixels and makes normalised RGB planes of them. Then a
DPU's int8 result, in NHWC, comes back as fp32 in NCHW.
"""

import numpy as np

from streampe.driver import DequantizePE, PadPE, Program, open_device

HEIGHT, WIDTH, GREY = 96, 128, 114
BORDERS = [(0, 0), (0, 0), ((WIDTH - HEIGHT) // 2,) * 2, (0, 0)]
MEAN, SCALE = np.int32([124, 116, 104]), 1 / np.float32([58.4, 57.1, 57.4])
DPU_SCALE = 2.0**-3
rng = np.random.default_rng(0)

with open_device("sim") as device:
    frame = device.empty((1, 3, HEIGHT, WIDTH), np.uint8, channels_last=True)
    letterbox = PadPE(device, input=frame, pad_width=BORDERS, value=GREY)
    letterbox.init()
    # The view reverses the channels for nothing, and the result of a view has plain storage.
    rgb = letterbox.param.output[:, ::-1]
    normalise = DequantizePE(device, input=rgb, scale=SCALE, zero_point=MEAN)
    prepare = Program(device, [letterbox, normalise])
    prepare.apply()

    for number in range(2):
        pixels = rng.integers(0, 256, (1, HEIGHT, WIDTH, 3), np.uint8)
        frame.write(pixels.transpose(0, 3, 1, 2))
        prepare.dispatch()

        planes = normalise.param.output.view()
        boxed = np.pad(pixels[..., ::-1].transpose(0, 3, 1, 2), BORDERS, constant_values=GREY)
        expected = np.float32(boxed - MEAN[:, None, None]) * SCALE[:, None, None]
        assert planes.flags.c_contiguous
        assert planes.tobytes() == expected.astype(np.float16).tobytes()
        print(f"frame {number}: {planes.shape} matches numpy; {device.stats.cycles:,} cycles")

    # On a board, device.from_address would name the DPU's own buffer.
    detections = rng.integers(-128, 128, (1, 16, 16, 255), np.int8)
    nhwc = device.tensor(detections)
    result = device.dequantize(nhwc.transpose(0, 3, 1, 2), DPU_SCALE, dtype=np.float32).view()
    assert result.flags.c_contiguous
    assert result.tobytes() == np.float32(detections.transpose(0, 3, 1, 2) * DPU_SCALE).tobytes()
    print(f"result: {result.shape} matches numpy; {device.stats.cycles:,} cycles")
