"""Keep the detections whose score passes a threshold and whose anchor is valid.

The first mask goes from one step to the next in device memory; the host never sees it.
"""

import numpy as np

from streampe.driver import LogicalPE, Program, open_device

rng = np.random.default_rng(0)
scores = rng.random((600, 80)).astype(np.float16)  # anchors x classes
scores[0, :2] = np.nan, np.inf
valid = rng.random((600, 1)) < 0.9

with open_device("sim") as device:
    confident = LogicalPE(device, op="greater_than", x=device.tensor(scores), y=0.75)
    confident.init()
    keep = LogicalPE(device, op="and", x=confident.param.output, y=device.tensor(valid))
    program = Program(device, [confident, keep])
    program.apply()
    program.dispatch()

    mask = keep.param.output.numpy()
    assert mask.tobytes() == ((scores > 0.75) & valid).tobytes()
    print(f"{mask.shape} matches numpy; {mask.sum():,} kept; {device.stats.cycles:,} cycles")
