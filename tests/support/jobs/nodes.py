"""Run the planner's nodes on a simulated engine, and compare all memory with numpy's."""

from math import prod

import numpy as np

from streampe.abi import Fault, registers
from streampe.abi.descriptors import assemble, image_bytes, list_bytes
from streampe.driver.operators.nodes import Copy, Move, Span, Tables
from streampe.driver.operators.view import Space, View
from streampe.driver.planner import RUN_CLOCKS, plan

GUARD = 64


def dense(shape, dtype, misalignment=0):
    """Return a view of all of a new space."""
    dtype, shape = np.dtype(dtype), tuple(map(int, shape))
    return View.dense(Space(prod(shape) * dtype.itemsize, misalignment), shape, dtype)


def remade(view, change):
    """Return the view that ``change``, a function of an array, makes of ``view``."""
    memory = np.empty(view.space.nbytes, np.uint8)
    result = change(array_of(view, memory))
    offset = result.__array_interface__["data"][0] - memory.__array_interface__["data"][0]
    return View(view.space, offset, result.shape, result.strides, view.dtype)


def array_of(view, memory):
    return np.ndarray(view.shape, view.dtype, memory, view.offset, view.strides)


def copy_of(view, dtype=None):
    return Copy((Move(view, dense(view.shape, dtype or view.dtype)),))


def looked_up(source, target, entries, axis=None):
    return Copy((Move(source, target, conversion=Tables(entries, axis)),))


def padded(view, widths, mode):
    """Return the Copy that pads as ``np.pad`` does, with a fill of 0x5A in every byte."""
    picks, shape = [], []
    for extent, width in zip(view.shape, widths):
        positions = np.pad(np.arange(1, extent + 1), width, mode) - 1
        picks.append(spans(positions.tolist()))
        shape.append(len(positions))
    move = Move(view, dense(shape, view.dtype), tuple(picks), b"\x5a" * view.dtype.itemsize)
    return Copy((move,))


def spans(positions):
    """Return the pick for ``positions``, in which -1 is the fill value."""
    pick = []
    for at in positions:
        start, length, step = pick[-1] if pick else (0, 0, 0)
        if length and at < 0 and start is None:
            pick[-1] = Span(None, length + 1)
        elif (
            length
            and at >= 0
            and start is not None
            and (at == start + length * step or (length == 1 and abs(at - start) < 2))
        ):
            pick[-1] = Span(start, length + 1, (at - start) // length)
        else:
            pick.append(Span(None if at < 0 else at, 1))
    return tuple(pick)


def apply_copy(node, memories):
    for move in node.moves:
        value = array_of(move.source, memories[move.source.space])
        for axis, pick in enumerate(move.picks):
            if pick is not None:
                fill = np.frombuffer(move.fill or bytes(value.itemsize), value.dtype)
                edge = np.broadcast_to(fill, (*value.shape[:axis], 1, *value.shape[axis + 1 :]))
                at = [-1 if s is None else s + k * d for s, n, d in pick for k in range(n)]
                value = np.concatenate([value, edge], axis).take(at, axis)
        with np.errstate(all="ignore"):
            array_of(move.target, memories[move.target.space])[...] = value


def views_of(node):
    if isinstance(node, Copy):
        return [view for move in node.moves for view in (move.source, move.target)]
    return [view for view in vars(node).values() if isinstance(view, View)]


def run_node(device, node, apply=apply_copy, *, seed=0, engine=None, **options):
    """Run ``node`` between guard bytes. Return the cycles that it took, and their estimate.

    ``engine`` limits the plan to fewer units than the device has.
    """
    backend, planned = device.backend, plan(node, engine or device.parameters, **options)
    starts, end = {}, 0
    for space in dict.fromkeys([*(view.space for view in views_of(node)), *planned.scratch]):
        starts[space] = end + GUARD + space.misalignment
        end = -(-(starts[space] + space.nbytes + GUARD) // 64) * 64
    buffer = backend.allocate(end + image_bytes(planned.steps))
    try:
        # No two bytes of 0x7C or more make a NaN, whose bits a conversion may change.
        content = np.frombuffer(np.random.default_rng(seed).bytes(end), np.uint8)
        buffer.array[:end] = wanted = content & 0xBF
        memories = {space: wanted[at : at + space.nbytes] for space, at in starts.items()}
        apply(node, memories)
        for view in node.zeros:
            array_of(view, memories[view.space])[...] = 0

        steps = planned.bind({space: buffer.address + at for space, at in starts.items()})
        image = assemble(steps, buffer.address + end)
        buffer.array[end : end + len(image)] = np.frombuffer(image, np.uint8)
        cycles = _ring(backend, buffer.address, end, list_bytes(steps))
        for space in planned.scratch:
            memories[space][:] = buffer.array[starts[space] :][: space.nbytes]
        wrong = np.flatnonzero(buffer.array[:end] != wanted)
        assert not wrong.size, f"{wrong.size} wrong bytes from {wrong[0]} on, for {node}"
    finally:
        buffer.release()
    return cycles, planned.clocks + RUN_CLOCKS


def _ring(backend, start, nbytes, length):
    for high, low, address in [
        (registers.LIST_HIGH, registers.LIST_LOW, start + nbytes),
        (registers.WINDOW_FIRST_HIGH, registers.WINDOW_FIRST_LOW, start),
        (registers.WINDOW_LAST_HIGH, registers.WINDOW_LAST_LOW, start + nbytes - 1),
    ]:
        backend.write_register(high.offset, address >> 32)
        backend.write_register(low.offset, address % 2**32)
    backend.write_register(registers.START.offset, length)
    assert backend.wait(600)
    status = registers.STATUS.layout.unpack(backend.read_register(registers.STATUS.offset))
    backend.write_register(registers.CONTROL.offset, registers.CONTROL.layout.pack(acknowledge=1))
    assert Fault(status["fault"]) is Fault.NONE
    return backend.read_register(registers.CYCLES.offset)
