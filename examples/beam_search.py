"""Beam search: each step copies the surviving hypotheses' states and appends their new words.

The LoD says how many children each hypothesis has. It changes every step, and with it the
number of rows, so the program is applied again; the concat follows the new output by itself.
"""

import numpy as np

from streampe.driver import ConcatPE, Program, SequenceExpandPE, open_device

CHILDREN = [[3, 1], [2, 0, 1, 2], [0, 0, 4, 1, 0], [1, 0, 0, 0, 2]]
rng = np.random.default_rng(0)
expected = rng.random((2, 64)).astype(np.float16)

with open_device("sim") as device:
    state = device.tensor(expected)
    expand = SequenceExpandPE(device, x=state, y_lod=[[0, 1, 2]])
    expand.init()
    concat = ConcatPE(device, inputs=[expand.param.output, None], axis=1)
    step = Program(device, [expand, concat])

    for children in CHILDREN:
        words = rng.random((sum(children), 16)).astype(np.float16)
        expand.param.x = state
        expand.param.y_lod = [np.cumsum([0, *children])]
        concat.param.inputs[1] = device.tensor(words)
        step.apply()
        step.dispatch()
        state = concat.param.output

        expected = np.concatenate([np.repeat(expected, children, axis=0), words], axis=1)
        assert state.numpy().tobytes() == expected.tobytes()
        print(f"{children}: {state.shape} matches numpy; {device.stats.cycles:,} cycles")
