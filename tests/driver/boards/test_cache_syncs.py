"""Every flush and invalidate in the driver is needed: without any one, some result is wrong."""

import ast
import importlib
from dataclasses import replace
from pathlib import Path
from types import CodeType, SimpleNamespace

import numpy as np
import pytest

from streampe import driver
from streampe.driver import ConcatPE, DeviceError, trace
from streampe.driver.memory import stagger
from streampe.driver.planner.contents import HostPart
from support.boards.doubler import Doubler, doubled, noise
from support.boards.pynq_releases import VERSIONS
from support.boards.serial_board import SerialBoard
from support.boards.zynq_board import write_build
from support.boards.zynq_system import ZynqSystem, needs_simulator, with_pynq

pytestmark = needs_simulator

SYNCS = {"flush", "invalidate", "prepare", "publish", "refresh", "_refresh", "_sync"}
STAGGERED = "staggered linux"
"""On a board whose DDR is known, with even the smallest buffers moved to their own banks."""


def stored(zynq, tensor):
    """Return the tensor's bytes as another accelerator sees them."""
    return zynq.engine.memory[tensor.device_address - zynq.board.memory_base :][: tensor.nbytes]


def frames_follow_each_other(zynq, device, rng):
    job = Doubler(device, rng)
    return job.works() and job.works()


def an_output_recycles_dirty_memory(zynq, device, rng):
    x = device.tensor(noise(rng, 8, 6))
    device.empty((8, 12), np.float16).view()[:] = 1
    return Doubler(device, rng, x=x).works()


def scratch_recycles_dirty_memory(zynq, device, rng):
    columns = noise(rng, 24, 256, 1, dtype=np.uint8)
    inputs, output = list(map(device.tensor, columns)), device.empty((256, 24), np.uint8)
    device.empty(1 << 16, np.uint8).view()[:] = 1
    pe = ConcatPE(device, inputs=inputs, axis=1, output=output)
    pe.apply()
    pe.dispatch(wait=False)
    while not device.backend.wait(0):
        pass  # Each look lets the cache evict lines in mid-run.
    return output.numpy().tobytes() == np.hstack(columns).tobytes()


def part_of_a_result_is_written_through_a_slice(zynq, device, rng):
    job = Doubler(device, rng)
    job.pe.dispatch()
    expected = np.hstack([job.x.numpy()] * 2)
    expected[1] = noise(rng, 12)
    job.output[1].write(expected[1])
    return job.output.numpy().tobytes() == expected.tobytes()


def another_accelerator_reads(zynq, device, rng):
    first, second = noise(rng, 2, 40)
    tensor = device.tensor(first)
    written = stored(zynq, tensor).tobytes()
    tensor.view()[:] = second
    tensor.flush()
    return written + stored(zynq, tensor).tobytes() == first.tobytes() + second.tobytes()


def another_accelerator_reads_padding(zynq, device, rng):
    tensor = device.empty((1, 3, 1, 1), np.float16, channels_last=True, aligned=True)
    return not stored(zynq, tensor)[6:].any()


def another_accelerator_writes(zynq, device, rng):
    tensor = device.empty(40, np.uint8)
    view, stored(zynq, tensor)[:] = tensor.view(), noise(rng, 40, dtype=np.uint8)
    tensor.invalidate()
    return view.tobytes() == stored(zynq, tensor).tobytes()


def wrapped_arrays_are_used_directly(zynq, device, rng):
    x, output = (device.empty((8, n), np.float16).view() for n in (6, 12))
    job = Doubler(device, rng, x=device.wrap(x), output=device.wrap(output))
    x[:] = frame = noise(rng, 8, 6)
    job.pe.dispatch()
    return output.tobytes() == doubled(frame)


def a_wrapped_array_is_read_through_its_tensor(zynq, device, rng):
    array = device.empty(64, np.float16).view()
    tensor = device.wrap(array)
    array[:] = frame = noise(rng, 64)
    return tensor.numpy().tobytes() == frame.tobytes()


def patched_result(device, rng, patch):
    job = Doubler(device, rng)
    job.pe.dispatch()
    expected = np.hstack([job.x.numpy()] * 2)
    expected[0, 2] = 7
    patch(device.from_address(job.output.device_address + 4, 1, np.float16), job.output)
    return job.output.numpy().tobytes() == expected.tobytes()


def part_of_a_result_is_overwritten(zynq, device, rng):
    return patched_result(device, rng, lambda part, _: part.write(np.float16([7])))


def part_of_a_result_is_overwritten_through_a_view(zynq, device, rng):
    def patch(part, whole):
        part.view()[:] = 7
        whole.flush()

    return patched_result(device, rng, patch)


def the_next_frame_is_prepared_in_the_same_pynq_buffer(zynq, device, rng):
    if zynq.pynq is None:
        return True
    frames = zynq.pynq.allocate((2, 8, 12), np.float16, cacheable=True)
    job = Doubler(device, rng, output=device.wrap(frames[0]))
    job.pe.dispatch(wait=False)
    frames[1] = frame = noise(rng, 8, 12)
    job.pe.wait()
    return frames.tobytes() == doubled(job.x.numpy()) + frame.tobytes()


def a_host_part_writes_through_its_views(zynq, device, rng):
    frame = noise(rng, 8, 6)

    def prepare(part):
        kept = part.outputs["y"].view()
        return lambda: np.copyto(kept, frame)

    flip = trace(lambda d, x: {"y": d.flip(x, 0)}, {"x": frame}, engine=device.parameters)
    both = replace(flip, stages=(*flip.stages, HostPart(b"", (), flip.outputs)))
    loaded = device.load(both, host=SimpleNamespace(prepare=prepare))
    loaded.dispatch()
    return loaded.outputs["y"].numpy().tobytes() == frame.tobytes()


EVERYWHERE = [
    a_host_part_writes_through_its_views,
    frames_follow_each_other,
    an_output_recycles_dirty_memory,
    wrapped_arrays_are_used_directly,
    a_wrapped_array_is_read_through_its_tensor,
    part_of_a_result_is_overwritten,
    part_of_a_result_is_written_through_a_slice,
    part_of_a_result_is_overwritten_through_a_view,
]
ON_A_ZYNQ = [
    scratch_recycles_dirty_memory,
    another_accelerator_reads,
    another_accelerator_reads_padding,
    another_accelerator_writes,
    the_next_frame_is_prepared_in_the_same_pynq_buffer,
]


def failures(name, folder):
    """Yield the scenarios that go wrong on the back end ``name``."""
    rng = np.random.default_rng(0)

    def is_right(scenario, zynq, opened):
        try:
            with opened() as device:
                return scenario(zynq, device, rng)
        except DeviceError as error:
            assert error.fault is not None, "only the engine may object, to stale descriptors"
            return False

    if name == "serial":
        with SerialBoard() as board:
            yield from (each for each in EVERYWHERE if not is_right(each, None, board.open))
        return
    with pytest.MonkeyPatch.context() as patch:
        back_end, *version = name.removeprefix("staggered ").split("-")
        zynq = ZynqSystem(back_end, folder / name, patch, "zynq7000", *version)
        if name == STAGGERED:
            write_build(zynq.bitstream.parent, board="pynq_z2")
            patch.setattr(stagger, "MIN_SIZE_TO_WASTE_RATIO", 0)
        try:
            yield from (
                each for each in EVERYWHERE + ON_A_ZYNQ if not is_right(each, zynq, zynq.open)
            )
        finally:
            zynq.close()


def call_sites():
    """Yield (file, names down to the function, line) for each statement that syncs."""
    for path in sorted(Path(driver.__file__).parent.rglob("*.py")):
        pending = [((), ast.parse(path.read_text()))]
        for names, node in pending:  # A breadth-first walk: the list grows as it is read.
            named = isinstance(node, ast.ClassDef | ast.FunctionDef)
            pending += [
                ((*names, node.name) if named else names, n) for n in ast.iter_child_nodes(node)
            ]
            calls = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
            if calls and ast.unparse(node.value.func).rpartition(".")[2] in SYNCS:
                param = with_pynq if "pynq" in path.stem else pytest.param
                yield param(path, names, node.lineno, id=f"{'.'.join(names)}:{node.lineno}")


def remove_statement(monkeypatch, path, names, line):
    class Remover(ast.NodeTransformer):
        def visit_Expr(self, node):
            skipped = ast.copy_location(ast.If(ast.Constant(False), [node], []), node)
            return skipped if node.lineno == line else node

    tree = ast.fix_missing_locations(Remover().visit(ast.parse(path.read_text())))
    code = compile(tree, str(path), "exec")
    parts = path.relative_to(Path(driver.__file__).parent).with_suffix("").parts
    module = importlib.import_module(".".join([driver.__name__, *parts]))
    function = module
    for name in names:
        # A nested function's code is replaced with that of the one around it.
        if hasattr(function, name):
            function = getattr(function, name)
            code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    monkeypatch.setattr(getattr(function, "__func__", function), "__code__", code)


@pytest.mark.parametrize(
    "name", ["linux", STAGGERED, *(with_pynq(f"pynq-{each}") for each in VERSIONS), "serial"]
)
def test_with_every_sync_all_is_right(name, tmp_path):
    assert list(failures(name, tmp_path)) == []


def test_the_search_finds_the_syncs_of_every_layer():
    files = {site.values[0].stem for site in call_sites()}
    assert files >= {"dma_buffer", "region", "pynq_memory", "block", "runner", "binding", "tensor"}


@pytest.mark.parametrize(("path", "names", "line"), list(call_sites()))
def test_without_any_one_sync_something_is_wrong(path, names, line, tmp_path, monkeypatch):
    remove_statement(monkeypatch, path, names, line)
    back_ends = [f"pynq-{VERSIONS[-1]}"] if "pynq" in path.stem else ["linux", "serial"]
    if path.stem == "stagger":
        back_ends = [STAGGERED]
    assert any(any(failures(name, tmp_path)) for name in back_ends)


def test_nothing_is_synced_more_than_once_nor_beyond_its_buffer(zynq, rng):
    device = zynq.open()
    first = Doubler(device, rng)
    second = Doubler(device, rng, x=first.output)
    zynq.cache.log.clear()

    first.x.write(noise(rng, 8, 6))
    first.pe.dispatch()
    second.pe.dispatch()
    for _ in range(2):
        second.output.numpy()

    sizes = (8192, 8192) if zynq.pynq else (128, 384)
    offsets = [t.device_address - zynq.board.memory_base for t in (first.x, second.output)]
    assert zynq.cache.log == list(zip(("clean", "invalidate"), offsets, sizes))
