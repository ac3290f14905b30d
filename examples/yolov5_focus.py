"""YOLOv5's Focus layer: four step-2 slices of an image, joined along the channels.

One program does all five operators. While the engine runs, the host prepares the next frame.
"""

import numpy as np

from streampe.driver import ConcatPE, Program, SlicePE, open_device

SIZE, CORNERS = 128, [(0, 0), (1, 0), (0, 1), (1, 1)]
rng = np.random.default_rng(0)


def capture():
    return rng.random((1, 3, SIZE, SIZE)).astype(np.float16)


with open_device("sim") as device:
    image = device.empty((1, 3, SIZE, SIZE), np.float16, channels_last=True)
    slices = [
        SlicePE(device, input=image, axes=[2, 3], starts=corner, ends=[SIZE, SIZE], steps=[2, 2])
        for corner in CORNERS
    ]
    for pe in slices:
        pe.init()  # Allocates the output that the concat is to read.
    concat = ConcatPE(device, inputs=[pe.param.output for pe in slices], axis=1)
    focus = Program(device, [*slices, concat])
    focus.apply()

    upcoming = capture()
    for number in range(3):
        frame = upcoming
        image.write(frame)
        focus.dispatch(wait=False)
        upcoming = capture()
        focus.wait()

        result = concat.param.output.numpy()
        expected = np.concatenate([frame[..., y::2, x::2] for y, x in CORNERS], axis=1)
        assert result.tobytes() == expected.tobytes()
        print(f"frame {number}: {result.shape} matches numpy; {device.stats.cycles:,} cycles")
