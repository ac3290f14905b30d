"""Tensors as the beats of each framing, and back."""

import numpy as np


def random_tensor(rng, shape, element_bits=16):
    """Return arbitrary bits; of fp16 values, about half are zero."""
    if element_bits != 16:
        return rng.integers(
            0, 1 << element_bits, shape, np.min_scalar_type((1 << element_bits) - 1)
        )
    bits = rng.integers(0, 1 << 16, shape, np.uint16)
    return np.where(rng.random(shape) < 0.5, bits & 0x8000, bits).view(np.float16)


def _elements(tensor):
    return tensor.view(f"u{tensor.itemsize}")


def counted(tensor, lanes):
    """Return beats without keep or last. The lanes past the end hold junk."""
    flat = _elements(tensor).ravel().tolist()
    flat += [1] * (-len(flat) % lanes)
    return [{"data": flat[at : at + lanes]} for at in range(0, len(flat), lanes)]


def packet(tensor, lanes):
    return [
        {**beat, "keep": (1 << min(left, lanes)) - 1, "last": left <= lanes}
        for beat, left in zip(counted(tensor, lanes), range(tensor.size, 0, -lanes))
    ]


def video(frame, pixels=1):
    """Return the beats of a (height, width, channels) frame. Zeros fill a line's last."""
    padded = np.pad(_elements(frame), [(0, 0), (0, -frame.shape[1] % pixels), (0, 0)])
    return [
        {"data": beat, "user": x == y == 0, "last": x == len(line) - 1}
        for y, line in enumerate(padded.reshape(len(frame), -1, pixels * frame.shape[2]).tolist())
        for x, beat in enumerate(line)
    ]


def as_beats(payloads):
    """Return what a sink received, in the form that :func:`packet` and :func:`video` give."""
    return [
        {name: list(beat[name]) if name == "data" else beat[name] for name, _ in beat.shape()}
        for beat in payloads
    ]


def kept(beats):
    """Return beats without the lanes that ``keep`` leaves out."""
    return [{**beat, "data": beat["data"][: beat["keep"].bit_length()]} for beat in beats]
