"""A small job, for tests that need some run."""

import numpy as np

from streampe.driver import ConcatPE
from support.hdl.patterns import any_bits


def noise(rng, *shape, dtype=np.float16):
    return any_bits(rng, shape, dtype)


class Doubler:
    """A planned concat of a tensor with itself."""

    def __init__(self, device, rng, rows=8, x=None, output=None):
        self.rng = rng
        self.x = device.tensor(noise(rng, rows, 6)) if x is None else x
        self.pe = ConcatPE(device, inputs=[self.x] * 2, axis=1, output=output)
        self.pe.apply()
        self.output = self.pe.param.output

    def works(self):
        """Run on new data, and return whether the result is right."""
        frame = noise(self.rng, *self.x.shape)
        self.x.write(frame)
        self.pe.dispatch()
        return self.output.numpy().tobytes() == doubled(frame)


def doubled(array):
    return np.hstack([np.asarray(array)] * 2).tobytes()
