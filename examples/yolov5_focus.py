"""YOLOv5's Focus layer: four step-2 slices of an image, joined along the channels.

The slices are views, so one PE does it all. Meanwhile the host prepares the next frame.
"""

import numpy as np

from streampe.driver import ConcatPE, open_device

SIZE, CORNERS = 128, [(0, 0), (1, 0), (0, 1), (1, 1)]
rng = np.random.default_rng(0)


def capture():
    return rng.random((1, 3, SIZE, SIZE)).astype(np.float16)


with open_device("sim") as device:
    image = device.empty((1, 3, SIZE, SIZE), np.float16, channels_last=True)
    joined = device.empty((1, 12, SIZE // 2, SIZE // 2), np.float16, channels_last=True)
    slices = [image[..., y::2, x::2] for y, x in CORNERS]
    focus = ConcatPE(device, inputs=slices, axis=1, output=joined)
    focus.apply()

    upcoming = capture()
    for number in range(3):
        frame = upcoming
        image.write(frame)
        focus.dispatch(wait=False)
        upcoming = capture()
        focus.wait()

        result = joined.numpy()
        expected = np.concatenate([frame[..., y::2, x::2] for y, x in CORNERS], axis=1)
        assert result.tobytes() == expected.tobytes()
        print(f"frame {number}: {result.shape} matches numpy; {device.stats.cycles:,} cycles")
