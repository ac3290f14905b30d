"""A ShuffleNet V2 unit: let a branch transform half of the channels, then join and shuffle.

The split and the shuffle cost nothing. The half that is left alone is a view, and the concat writes
through a view in which its two halves alternate.
"""

import numpy as np

from streampe.driver import open_device

x = np.random.default_rng(0).standard_normal((1, 116, 14, 14)).astype(np.float16)

with open_device("sim") as device:
    features = device.tensor(x, channels_last=True)
    shortcut = features[:, :58]
    branch = device.copy(features[:, 58:], channels_last=True)
    cycles = device.stats.cycles

    # A convolution engine would take branch.device_address here. A ReLU stands in for it.
    activations = branch.view()
    np.maximum(activations, 0, out=activations)
    branch.flush()

    shuffled = device.empty(x.shape, x.dtype, channels_last=True)
    pairs = shuffled.reshape(1, 58, 2, 14, 14)
    device.concat([shortcut[:, :, None], branch[:, :, None]], axis=2, out=pairs)

    expected = np.stack([x[:, :58], np.maximum(x[:, 58:], 0)], axis=2).reshape(x.shape)
    assert shuffled.numpy().tobytes() == expected.tobytes()
    print(f"{shuffled.shape} matches numpy; {cycles + device.stats.cycles:,} cycles")
