"""A U-Net skip connection: crop the encoder's map to the decoder's size, then concat.

The tensors are aligned, as Paddle Lite's convolution engines read and write them.
"""

import numpy as np

from streampe.driver import ConcatPE, CropPE, Program, open_device

rng = np.random.default_rng(0)
encoded = rng.random((1, 12, 41, 41)).astype(np.float16)
decoded = rng.random((1, 12, 33, 33)).astype(np.float16)

with open_device("sim") as device:
    skip = device.tensor(encoded, channels_last=True, aligned=True, scale=(1 / 127, 127))
    upsampled = device.tensor(decoded, channels_last=True, aligned=True, scale=(2 / 127, 63.5))

    crop = CropPE(device, input=skip, axis=2, offsets=[4], shape=upsampled.shape[2:])
    crop.init()
    concat = ConcatPE(device, inputs=[crop.param.output, upsampled], axis=1)
    program = Program(device, [crop, concat])
    program.apply()
    program.dispatch()

    result = concat.param.output
    expected = np.concatenate([encoded[..., 4:-4, 4:-4], decoded], axis=1)
    assert result.numpy().tobytes() == expected.tobytes()
    assert result.aligned and result.scale == upsampled.scale
    print(f"{result.shape} matches numpy; {device.stats.cycles:,} cycles")
