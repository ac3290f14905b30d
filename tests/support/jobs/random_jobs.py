"""Seeded jobs of any shape, type, layout, view, address and timing, checked on raw memory."""

from functools import partial

import numpy as np

from streampe import golden
from streampe.driver.operators import Draw, Form, Operand
from streampe.driver.operators.calls import CALLS
from streampe.driver.selftest.trial import Trial
from support.jobs.guarded import ALIGNED, CHANNELS_LAST, DENSE, Playground
from support.jobs.random_functions import traced_job
from support.jobs.view_chains import disturb, view_chain_job


def operator_job(name, device, seed):
    """Run the example that the operator's declaration draws, as ``device.<name>`` would."""
    draw = Draw(seed)
    disturb(device, draw)
    trial = Trial(CALLS[name], CALLS[name].example(draw))
    wanted = trial.expected(getattr(golden, name))
    arrays = [*trial.op(lambda array, lod: array).operands().values(), *wanted]
    # An aligned tensor may take 16 times its elements' bytes, and a view's whole as much.
    sizes = [np.maximum(array.shape, 1).prod(dtype=int) * array.itemsize for array in arrays]
    ground = Playground(device, draw.rng, 16 * int(sum(sizes)) + 4200 * len(sizes))
    ranks = {array.ndim for array in arrays}
    channels_last, views = ranks == {4} and draw.chance(0.6), draw.pick([0, 0, 0.5, 1])
    mixes = False

    def layout(array):
        if mixes and array.ndim == 4:
            return draw.pick([DENSE, CHANNELS_LAST, ALIGNED])
        return draw.pick([CHANNELS_LAST, ALIGNED]) if channels_last else DENSE

    def place_input(array, lod):
        nonlocal mixes
        if not draw.chance(views):
            return ground.input(array, lod, **layout(array))
        mixes, tensor = True, hidden_in_a_tensor(ground, draw, array, written=False)
        tensor.lod = lod
        return tensor

    def place_output(want, result):
        if draw.chance(views):
            return hidden_in_a_tensor(ground, draw, want, written=True)
        stored = layout(want) if mixes else DENSE
        if result.channels_last:
            stored = draw.pick([CHANNELS_LAST, ALIGNED])
        return ground.output(want, **stored)

    op = trial.op(place_input)
    results = trial.op(partial(operand, channels_last)).trace().results
    op.set_outputs([place_output(want, result.form) for want, result in zip(wanted, results)])
    device.run(op)
    ground.check()


def operand(channels_last, array, lod):
    return Operand.of(Form(array.shape, array.dtype, channels_last), lod=lod)


def hidden_in_a_tensor(ground, draw, array, written):
    """Return a view that holds ``array``, or is to be ``written`` with it, amid other elements."""
    order = draw.permutation(array.ndim) if draw.chance(0.5) else list(range(array.ndim))
    shape, key = [array.shape[at] for at in order], [slice(None)] * array.ndim
    for at in draw.permutation(array.ndim)[:2]:
        step, margin = draw.pick([1, 1, 2, -1, -2]), draw.number(0, 1)
        shape[at] = shape[at] * abs(step) + margin
        key[at] = slice(margin if step > 0 else -1 - margin, None, step)

    def select(whole):
        return whole[tuple(key)].transpose(np.argsort(order))

    before = draw.array(shape, array.dtype)
    after = before.copy()
    select(after)[...] = array
    layout = CHANNELS_LAST if array.ndim == 4 and draw.chance(0.5) else DENSE
    return select(ground.changed(before if written else after, after, **layout))


JOBS = {name: partial(operator_job, name) for name, op in CALLS.items() if not op.needs_core}
JOBS |= {"views": view_chain_job, "traced": traced_job}
