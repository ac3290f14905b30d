"""The way into an accelerator and out of it, with no loop on the CPU.

One function resizes, letterboxes, reorders and normalises a camera's BGR frame into a DPU's int8
NHWC input. Another brings the DPU's int8 result back as fp32 planes. Both are compiled with no
device, as on a PC, and saved; a board needs only numpy to load them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from streampe.driver import open_device, trace

HEIGHT, WIDTH, SIDE, GREY = 480, 640, 416, 114
ROWS = SIDE * HEIGHT // WIDTH
BORDERS = [(0, 0), ((SIDE - ROWS) // 2,) * 2, (0, 0), (0, 0)]
MEAN, DEVIATION = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
INPUT_SCALE, OUTPUT_SCALE = 2.0**-5, 2.0**-3
WORD_BYTES = 8


def normalised(rgb):
    return np.rint((rgb - MEAN) / DEVIATION / INPUT_SCALE).clip(-128, 127).astype(np.int8)


def prepare(d, frame):
    small = d.resize(frame[..., ::-1], (1, ROWS, SIDE, 3))
    boxed = d.pad(small, BORDERS, value=GREY)
    # A byte has 256 values, so a table for each channel does any arithmetic exactly.
    tables = normalised(np.arange(256)[:, None]).T
    return {"image": d.lookup(boxed, tables, axis=3)}


def finish(d, head):
    return {"planes": d.dequantize(head.transpose(0, 3, 1, 2), OUTPUT_SCALE, dtype=np.float32)}


def report(result, expected, cycles, bytes_read):
    assert result.tobytes() == expected.tobytes()
    bound = max(bytes_read, result.nbytes) // WORD_BYTES
    print(f"{result.dtype} {result.shape} matches numpy; {cycles:,} cycles, bound {bound:,}")


rng = np.random.default_rng(0)
frame = rng.integers(0, 256, (1, HEIGHT, WIDTH, 3), np.uint8)
head = rng.integers(-128, 128, (1, 13, 13, 255), np.int8)

with TemporaryDirectory() as folder, open_device("sim") as device:
    trace(prepare, {"frame": frame}).save(Path(folder, "prepare.spe"))
    trace(finish, {"head": head}).save(Path(folder, "finish.spe"))

    # On a board, device.from_address would name the DPU's own buffers.
    dpu_input, dpu_output = device.empty((1, SIDE, SIDE, 3), np.int8), device.tensor(head)
    way_in = device.load(Path(folder, "prepare.spe"), tensors={"image": dpu_input})
    way_out = device.load(Path(folder, "finish.spe"), tensors={"head": dpu_output})

    way_in.inputs["frame"].write(frame)
    way_in.dispatch()
    rows, columns = np.arange(ROWS) * HEIGHT // ROWS, np.arange(SIDE) * WIDTH // SIDE
    expected = np.pad(frame[:, rows][:, :, columns, ::-1], BORDERS, constant_values=GREY)
    report(dpu_input.numpy(), normalised(expected), way_in.stats.cycles, frame[:, rows].nbytes)

    way_out.dispatch()
    expected = np.float32(head.transpose(0, 3, 1, 2) * OUTPUT_SCALE)
    report(way_out.outputs["planes"].numpy(), expected, way_out.stats.cycles, head.nbytes)
