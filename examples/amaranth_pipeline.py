"""Two stream units in a design of your own: crop a camera frame, then add a depth channel.

No engine and no memory are involved. Each unit repeats one constant command.
"""

import numpy as np
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from streampe import abi
from streampe.hdl import Concat, Crop
from streampe.sim import StreamBench

LANES, FRAME, WINDOW, DEPTH = 4, (8, 10, 3), (4, 6, 3), (4, 6, 1)


class CropAndJoin(wiring.Component):
    """Takes frames on ``rgb`` and depth maps on ``depth``; gives RGB-D windows on ``o``."""

    def __init__(self):
        self.crop = Crop(dimensions=2, lanes=LANES)
        self.concat = Concat(inputs=2, lanes=LANES)
        pixels = self.concat.o.signature
        super().__init__({"rgb": In(pixels), "depth": In(pixels), "o": Out(pixels)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.crop = crop = self.crop
        m.submodules.concat = concat = self.concat

        commands = [
            (crop, abi.crop_command(FRAME, [2, 3, 0], WINDOW, dimensions=2, lanes=LANES)),
            (concat, abi.concat_command([WINDOW, DEPTH], axis=-1, inputs=2, lanes=LANES)),
        ]
        for unit, command in commands:
            m.d.comb += [unit.cmd.valid.eq(1), unit.cmd.payload.as_value().eq(int(command))]

        wiring.connect(m, wiring.flipped(self.rgb), crop.i)
        wiring.connect(m, crop.o, concat.i[0])
        wiring.connect(m, wiring.flipped(self.depth), concat.i[1])
        wiring.connect(m, concat.o, wiring.flipped(self.o))
        return m


def beats(tensors):
    """One packet per tensor. These sizes are multiples of LANES, so every beat is full."""
    for tensor in tensors:
        rows = tensor.view(np.uint16).reshape(-1, LANES).tolist()
        for number, row in enumerate(rows, start=1):
            yield {"data": row, "keep": (1 << LANES) - 1, "last": number == len(rows)}


rng = np.random.default_rng(0)
frames = rng.random((2, *FRAME)).astype(np.float16)
depths = rng.random((2, *DEPTH)).astype(np.float16)

design = CropAndJoin()
bench = StreamBench(design, stall=0.2)
bench.source(design.rgb, beats(frames))
bench.source(design.depth, beats(depths))
sink = bench.sink(design.o, packets=len(frames))
bench.run()

result = np.uint16([list(beat.data) for beat in sink.payloads])
expected = np.concatenate([frames[:, 2:6, 3:9], depths], axis=-1)
assert result.tobytes() == expected.tobytes()
print(f"{expected.shape} matches numpy; {sink.cycles[-1] + 1:,} cycles, with stalls")
