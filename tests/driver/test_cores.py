"""Users' cores through the driver: calls, programs, traced functions, registers and faults."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from streampe.abi import Fault
from streampe.abi.manifest import engine_to_json
from streampe.cli import main
from streampe.driver import DeviceError, Program, StreamPE, open_device, trace
from streampe.driver.boards.manifests import attached_manifest, describe
from streampe.driver.runtime.identify import identify
from streampe.sim import record
from support.hdl.toy_cores import AMOUNT, CORES, PAUSE, REFUSED, SILENT, TIMEOUT
from support.jobs.random_streams import open_with_cores, stream_job

GREY = Path(__file__).parents[2] / "examples" / "cores" / "grey.toml"


@pytest.fixture(scope="module")
def opened():
    with open_with_cores() as device:
        yield device


@pytest.fixture
def device(opened):
    opened.backend.configure(stall=0)
    opened.backend.reset()
    return opened


@pytest.mark.parametrize("seed", range(40))
def test_any_view_goes_through_in_logical_order_under_stalls(device, seed):
    stream_job(device, seed)


def test_a_program_and_a_saved_function_keep_the_order_of_a_core_with_state(device, tmp_path):
    x = np.ones((2, 3, 1), np.int8)
    pes = [StreamPE(device, input=device.tensor(x), core="counter") for _ in range(2)]
    program = Program(device, pes)
    program.apply()
    program.dispatch()
    assert np.ravel([pe.param.output.numpy() for pe in pes]).tolist() == list(range(8))

    def third(d, x):
        d.stream(x, "counter")
        first, second = d.stream(x, "counter"), d.stream(x, "counter")
        return {"y": d.concat([second, first], axis=0)}

    trace(third, {"x": x}, engine=device.parameters).save(tmp_path / "third.spe")
    [y] = device.load(tmp_path / "third.spe").run(None, {"x": x})
    assert y.ravel().tolist() == [16, 17, 18, 19, 12, 13, 14, 15]


def test_an_executable_for_another_version_of_a_core_is_refused(device):
    other = replace(device.parameters, cores=[replace(CORES[0].parameters, sources_sha256="0")])
    x = np.zeros((2, 8), np.uint8)
    with pytest.raises(ValueError, match="another version of the core 'bytes'"):
        device.load(trace(lambda d, x: {"y": d.stream(x)}, {"x": x}, engine=other))


def test_an_exported_manifest_must_be_that_of_the_engine(device, tmp_path):
    def attach(cores):
        path = tmp_path / "engine.json"
        path.write_text(engine_to_json(replace(device.parameters, cores=cores)))
        bus = SimpleNamespace(read_register=device.backend.read_register, board=None, clock_hz=None)
        return identify(describe(bus, attached_manifest(path), None))

    first, *others = device.parameters.cores
    assert attach([first, *others]) == device.parameters
    with pytest.raises(DeviceError, match="the manifest's core 'bytes' has the digest"):
        attach([replace(first, last="sample"), *others])
    with pytest.raises(DeviceError, match="has 4 cores, but the manifest lists 'bytes'"):
        attach([first])


def test_a_timeout_names_the_core_and_resets_it(device):
    x, core = np.zeros((5, 2, 8), np.uint8), device.cores["bytes"]
    core.write(AMOUNT, 3)
    core.write(PAUSE, 2 * TIMEOUT)
    with pytest.raises(DeviceError, match=f"the core 'bytes' neither .* {TIMEOUT:,}") as caught:
        device.stream(x, "bytes")
    assert caught.value.fault == Fault.TIMEOUT
    assert not device.stream(x, "bytes").numpy().any()


def test_a_register_write_waits_for_the_run(device):
    pe = StreamPE(device, input=device.tensor(np.zeros((99, 2, 8), np.uint8)), core="bytes")
    pe.apply()
    pe.dispatch(wait=False)
    device.cores["bytes"].write(AMOUNT, -2)
    assert not pe.param.output.numpy().any()
    assert device.cores["bytes"].read(AMOUNT) == 0xFFFFFFFE


@pytest.mark.parametrize(
    ("access", "kind", "cause"),
    [
        (lambda c: c["odd"].read(REFUSED), DeviceError, "'odd' answered a read at offset 0x10"),
        (lambda c: c["odd"].write(SILENT, 1), DeviceError, "'odd' did not answer a write"),
        (lambda c: c["delay"].read(0), ValueError, "has no control"),
        (lambda c: c["odd"].read(2), ValueError, "multiple of 4"),
        (lambda c: c["odd"].read(1 << 28), ValueError, "below 0x10000000"),
        (lambda c: c["odd"].write(0, 1 << 32), ValueError, "must fit 32 bits"),
        (lambda c: c["odd"].write(0, None), TypeError, "value must be an integer"),
        (lambda c: c["even"], KeyError, "'odd'"),
    ],
)
def test_a_bad_access_says_why(device, access, kind, cause):
    with pytest.raises(kind, match=cause):
        access(device.cores)
    assert device.cores["odd"].read(AMOUNT) == 0


@pytest.mark.parametrize(("name", "beats"), [("odd", 5), ("delay", 1)])
def test_a_timeline_names_the_core_and_shows_its_beats(device, name, beats):
    kind = device.cores[name].parameters.input
    with record(device) as timeline:
        device.stream(np.zeros((30, *kind.shape), kind.dtype), name)
    assert [step.name for step in timeline.steps] == [f"0 core {name}"]
    assert 30 * beats <= len(timeline.core_beats) <= 2 * 30 * beats
    assert "cores' beats" in timeline.svg()


def test_a_waveform_has_the_cores_own_names(tmp_path):
    vcd = tmp_path / "grey.vcd"
    with open_device("amaranth", operators=["crop"], inputs=2, cores=[GREY], vcd=vcd) as device:
        assert device.stream(np.uint8([10, 20, 30])).numpy().tolist() == [20]
    scope = vcd.read_text().partition("$scope module core0 ")[2].partition("$upscope")[0]
    assert {"s_axis_tdata", "s_axis_tready", "m_axis_tdata"} <= set(scope.split())


@pytest.mark.verify
def test_the_commands_take_a_core(tmp_path, rng, capsys):
    x = rng.integers(0, 256, (5, 7, 3), np.uint8)
    np.save(tmp_path / "x.npy", x)
    command = ["run", "stream", str(tmp_path / "x.npy"), "--core", str(GREY), "-o"]
    assert main([*command, str(tmp_path / "y.npy")]) == 0
    assert np.load(tmp_path / "y.npy").tolist() == (x @ [[1], [2], [1]] // 4).tolist()
    assert main(["selftest", "--core", str(GREY), "--patience", "0"]) == 0
    assert "the core grey            ok: 2 samples" in capsys.readouterr().out


def test_no_output_replaces_a_cores_source(tmp_path, capsys):
    for name in "grey.toml", "grey.v":
        (tmp_path / name).write_bytes(GREY.with_name(name).read_bytes())
    np.save(tmp_path / "x.npy", np.zeros(3, np.uint8))
    words = ["x.npy", "--core", "grey.toml", "-o", "y.npy", "--vcd", "grey.v"]
    assert main(["run", "stream", *(w if w[0] == "-" else str(tmp_path / w) for w in words)]) == 1
    assert "grey.v" in capsys.readouterr().err
    assert (tmp_path / "grey.v").read_bytes() == GREY.with_name("grey.v").read_bytes()
