"""A ShuffleNet V2 unit: split the channels, let a branch transform one half, and join them.

The channel shuffle that follows the concat costs nothing: seen as columns of single elements,
the two halves concatenate into alternating channels.
"""

import numpy as np

from streampe.driver import ConcatPE, SplitPE, open_device

x = np.random.default_rng(0).standard_normal((1, 116, 14, 14)).astype(np.float16)


def column(device, tensor):
    """The same memory under another shape."""
    return device.from_address(tensor.device_address, (np.prod(tensor.shape), 1), tensor.dtype)


with open_device("sim") as device:
    split = SplitPE(device, input=device.tensor(x, channels_last=True), axis=1, num=2)
    split.apply()
    shortcut, branch = split.param.outputs
    shuffled = device.empty(x.shape, x.dtype, channels_last=True)
    concat = ConcatPE(
        device,
        inputs=[column(device, shortcut), column(device, branch)],
        output=device.from_address(shuffled.device_address, (x.size // 2, 2), x.dtype),
        axis=1,
    )
    concat.apply()

    split.dispatch()
    cycles = device.stats.cycles
    # A convolution engine would take branch.device_address here. A ReLU stands in for it.
    activations = branch.view()
    np.maximum(activations, 0, out=activations)
    branch.flush()
    concat.dispatch()

    expected = np.stack([x[:, :58], np.maximum(x[:, 58:], 0)], axis=2).reshape(x.shape)
    assert shuffled.numpy().tobytes() == expected.tobytes()
    print(f"{shuffled.shape} matches numpy; {cycles + device.stats.cycles:,} cycles")
