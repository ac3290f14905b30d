"""Random bit patterns that lean towards the awkward ones."""

import numpy as np

AWKWARD_FP16 = np.array(
    [0, 0x8000, 1, 0x8001, 0x03FF, 0x0400, 0x3C00, 0xBC00, 0x3C01, 0x7BFF, 0x7C00, 0xFC00, 0x7C01,
     0xFE00, 0x0100, 0x0080],
    np.uint16,
).view(np.float16)  # fmt: skip


def any_bits(rng, shape, dtype=np.float16):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(size), dtype).reshape(shape)


def single_bits(rng, shape, dtype):
    """Half the elements are zero; the others have one bit set, often the sign bit."""
    size = np.dtype(dtype).itemsize
    position = np.minimum(rng.integers(0, 10 * size, shape), 8 * size - 1).astype(f"u{size}")
    return ((rng.random(shape) < 0.5).astype(f"u{size}") << position).view(dtype)
