"""What is compiled here runs on the virtual Zynq-7000: from Python without onnx, and from C."""

import shlex
from textwrap import dedent

import numpy as np
import onnx
import pytest

from streampe.cli import main
from streampe.driver import open_device
from streampe.model import OnnxRuntime
from streampe.sim.virtual import VirtualBoard
from streampe.sim.virtual.chips import CHIPS
from streampe.sim.virtual.downloads import GUEST_SUITE, Downloads, cached_folder
from streampe.synth import debian
from support.executables.c_runtime import WARNINGS
from support.executables.samples import FRAME, planes_of, prepared

pytestmark = pytest.mark.verify

CHIP = CHIPS["zynq7000"]
MODEL = """<ir_version: 9, opset_import: ["": 19]> g (float[1,8,20,20] x) => (float[1,10,10,64] y) {
    r = Relu(x)  c = Concat<axis=1>(x, r)
    s = SpaceToDepth<blocksize=2>(c)  y = Transpose<perm=[0,2,3,1]>(s) }"""
X = np.random.default_rng(0).normal(size=(1, 8, 20, 20)).astype(np.float32)
RUN = "cd work; ./streampe-run -t 120 prepare.spe"


def cross_compile(folder):
    """The board's tools build only kernel modules, so they lack the C library's headers."""
    packages = [f"{name}-{CHIP.architecture}-cross" for name in ("libc6-dev", "linux-libc-dev")]

    def make(root, scratch):
        archive = debian.Archive(scratch / "apt", [GUEST_SUITE], progress=print)
        debian.unpack(archive.download(packages, dependencies=False), root)

    libc = cached_folder("libc", (GUEST_SUITE, packages), make, print) / "usr" / CHIP.triplet
    toolbox = Downloads(None, None, print).toolbox()
    places = (
        f"-B{toolbox.root}/usr/{CHIP.triplet}/bin/",
        f"-B{libc}/lib/",
        f"-isystem{libc}/include",
    )
    options = "-std=c99", *WARNINGS, "-O2", "-static", "-o", "streampe-run"
    toolbox.run(f"{CHIP.triplet}-gcc-12", *places, *options, *folder.glob("*.c"), folder=folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work", numbered=False)
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    assert main(["compile", f"{folder}/model.onnx", "-o", f"{folder}/model.spe"]) == 0
    np.save(folder / "x.npy", X)
    prepared().save(folder / "prepare.spe")
    FRAME.tofile(folder / "frame.bin")
    assert main(["export", "runtime", "-o", str(folder)]) == 0
    cross_compile(folder)
    return folder


@pytest.fixture(scope="module")
def board(folder):
    with VirtualBoard(CHIP.family.name, files=[folder]) as board:
        yield board


def sh(board, command, status=0):
    done = board.run(command, timeout=600)
    assert done.returncode == status, done.stdout.decode(errors="replace")
    return done.stdout


def python(code):
    return shlex.join(["python3", "-c", dedent(code)])


def test_a_model_runs_from_python_without_onnx(board, folder):
    code = """
        import importlib.util, sys
        import numpy as np
        from streampe.driver import open_device

        class Rectify:
            def prepare(self, part):
                [x], [y] = part.inputs.values(), part.outputs.values()
                return lambda: y.write(np.maximum(x.numpy(), 0))

        assert not importlib.util.find_spec("onnx") and sys.maxsize < 2**32
        with open_device("linux", timeout=120) as device:
            loaded = device.load("work/model.spe", host=Rectify())
            loaded.run(None, {"x": np.load("work/x.npy")})[0].tofile("y.bin")
    """
    with open_device("sim") as device:
        [here] = device.load(folder / "model.spe", host=OnnxRuntime()).run(None, {"x": X})
    sh(board, python(code))
    assert sh(board, "cat y.bin") == here.tobytes()
    assert b"1 for the engine, 1 for the host" in sh(board, "streampe inspect work/model.spe")


def test_a_traced_function_runs_from_c_on_interrupts(board, folder):
    def interrupts():
        return int(sh(board, "grep streampe /proc/interrupts").split()[1])

    with open_device("sim") as device:
        [here] = device.load(folder / "prepare.spe").run(None, {"frame": FRAME})
    before = interrupts()
    board.engine.configure(read_latency=20_000)  # Or the run would end before the first look.
    try:
        assert b"planes, u1[3, 6, 6], 108 bytes" in sh(board, f"{RUN} frame.bin -o planes.bin")
    finally:
        board.engine.configure(read_latency=30)
    assert sh(board, "cat work/planes.bin") == here.tobytes() == planes_of(FRAME).tobytes()
    assert interrupts() > before


def test_the_c_program_names_mistakes(board):
    for command, cause in [
        (f"{RUN} x.npy -o out", b"does not have the size of that input"),
        (f"{RUN} frame.bin", b"input: frame, u1[5, 7, 3], 105 bytes"),
        ("work/streampe-run work/model.spe x -o y", b"parts for a host"),
        ("work/streampe-run -u other work/model.spe", b"no UIO device named other"),
        ("work/streampe-run -b other work/model.spe", b"no u-dma-buf device named other"),
    ]:
        assert cause in sh(board, command, status=1)


def test_the_c_program_keeps_off_an_engine_that_python_has(board):
    code = f"""
        import subprocess
        from streampe.driver import open_device

        with open_device("linux"):
            exit(subprocess.call("{RUN} frame.bin -o out", shell=True))
    """
    assert b"in use by another process" in sh(board, python(code), status=1)
