"""Sessions on the simulated engine."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto
from onnxruntime import InferenceSession

from streampe.abi import registers
from streampe.benchmark.growth import peak_bytes
from streampe.driver import DeviceError, open_device
from streampe.model import OnnxRuntime, Session, compile_model
from support.hdl.puppet import needs_compiler
from support.models.graphs import Builder, assert_equal, describe, reference, shuffle_units
from support.models.random_graphs import random_graph

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def device():
    with open_device("cxxrtl", progress=False) as device:
        yield device


def two_stages():
    """Three passes, the host, and one pass."""
    g = Builder()
    x = g.input((1, 8, 24, 24), name="image")
    padded = g.Pad(x, [0, 0, 1, 1] * 2)
    corner = g.Slice(padded, [0, 0], [24, 24], [2, 3])
    y = g.Add(g.Transpose(x, perm=[0, 1, 3, 2]), corner)
    return g, g.model(g.DepthToSpace(y, blocksize=2), y)


@pytest.fixture
def launches(device, monkeypatch):
    """The addresses of the lists that the engine has been started on."""
    started, write = [], device.backend.write_register

    def spy(offset, value):
        if offset == registers.START.offset:
            started.append(value)
        write(offset, value)

    monkeypatch.setattr(device.backend, "write_register", spy)
    return started


@pytest.mark.parametrize("channels_last", [False, True])
def test_random_graphs_equal_onnxruntime_twice(device, channels_last):
    for seed in range(1001 if channels_last else 1000, 1060, 2):
        g, outputs = random_graph(seed)
        model = g.model(*outputs)
        min_bytes = 2000 if seed % 4 >= 2 else 0
        session = Session(model, device, channels_last=channels_last, min_bytes=min_bytes)
        for feeds in g.feeds, {name: np.flip(x) for name, x in g.feeds.items()}:
            assert_equal(session.run(None, feeds), reference(model, feeds))


@pytest.mark.parametrize(("channels_last", "halves"), [(False, 5), (True, 12)])
def test_shufflenet_takes_a_fraction_of_what_its_layers_write(device, channels_last, halves):
    """Run one by one, its 3 units would write 6 halves of the tensor each."""
    g, shape = Builder(), (1, 48, 22, 22)
    model = g.model(g.Neg(shuffle_units(g, g.Neg(g.input(shape)), shape, 3)))
    session = Session(model, device, channels_last=channels_last, min_bytes=0)
    assert_equal(session.run(None, g.feeds), reference(model, g.feeds))
    assert 0 < session.stats.cycles < 1.15 * halves * (24 * 22 * 22 // 2)


def test_the_steps_between_host_parts_share_a_doorbell_and_stats_sum_them(device, launches):
    g, model = two_stages()
    session, stages = Session(model, device), []
    assert session.stats.cycles == 0
    session.run(None, g.feeds)
    launches.clear()
    session.run(None, g.feeds, progress=lambda *stage: stages.append(stage))
    assert len(launches) == 2 and stages == [(0, 3), (1, 3), (2, 3)]
    assert session.stats.write_beats == 3 * 8 * 24 * 24 // 2
    assert session.stats.cycles > device.stats.cycles > 0


def test_measured_cycles_are_counted_and_near_the_estimates(device, launches):
    session = Session(two_stages()[1], device)
    measured = session.measure()
    assert len(launches) == len(session.compiled.compilation.passes)
    assert measured == pytest.approx([layer.cycles for layer in session.layers], rel=0.25)


def test_outputs_by_name_are_new_arrays(device):
    g, model = two_stages()
    session, wanted = Session(model, device), reference(model, g.feeds)
    assert session.input_names == ["image"]
    first = session.run(session.output_names[::-1], g.feeds)
    session.run(None, {"image": np.zeros((1, 8, 24, 24)).tolist()})
    assert_equal(first, wanted[::-1])


@pytest.mark.parametrize(
    ("names", "change", "message"),
    [
        (["nose"], lambda x: {"image": x}, "no output 'nose'"),
        ("v3_0", lambda x: {"image": x}, "must be a list or None"),
        (None, lambda x: {}, "input 'image' is missing"),
        (None, lambda x: {"image": x, "mask": x}, r"no input 'mask'; it has \['image'\]"),
        (None, lambda x: {"image": x.astype("f8")}, "float64, but the model takes float32"),
        (None, lambda x: {"image": x[0]}, r"shape \[8, 24, 24\], but the model was compiled for"),
        (None, lambda x: [x], "must map names to arrays"),
    ],
)
def test_a_bad_call_runs_nothing(device, launches, names, change, message):
    g, model = two_stages()
    with pytest.raises((ValueError, TypeError), match=message):
        Session(model, device).run(names, change(g.feeds["image"]))
    assert not launches


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": b"model"}, "model must be a path"),
        ({"device": "sim"}, "device must come from open_device"),
        ({"host": print}, r"host must have a method prepare\(part\)"),
        ({"on_host": "Concat"}, "on_host must be a list of names"),
        ({"on_host": ["Conkat"]}, "'Conkat', which is no node of the model and no operator"),
        ({"min_bytes": -1}, "min_bytes must be at least 0"),
        ({"min_bytes": 1.5}, "min_bytes must be an integer"),
        ({"channels_last": "yes"}, "channels_last must be True or False"),
    ],
)
def test_bad_arguments(device, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Session(**{"model": two_stages()[1], "device": device, **arguments})


def test_values_that_cannot_lie_in_device_memory_pass_between_host_parts(device):
    g = Builder()
    x, scalar, deep = g.input((4, 3)), g.input(()), g.input((1, 2, 1, 2, 1, 2, 1))
    found = g.Cast(g.NonZero(g.Relu(x)), to=TensorProto.FLOAT)
    total = g.ReduceMax(g.Transpose(g.Mul(x, scalar)))
    empty = g.Neg(g.Slice(x, [0], [0]))
    model = g.model(g.Add(found, total), g.Neg(g.Transpose(deep)), empty, scalar)
    assert_equal(Session(model, device).run(None, g.feeds), reference(model, g.feeds))


def test_a_custom_operator_of_unknown_type_feeds_a_later_part(device):
    g = Builder()
    x = g.input((3, 3))
    model = g.model(g.Add(g.Gelu(x, domain="com.microsoft"), g.Transpose(g.Neg(x))))
    assert_equal(Session(model, device).run(None, g.feeds), reference(model, g.feeds))


class RecordingHost:
    """Doubles each part's one input, through views."""

    def __init__(self):
        self.parts = []

    def prepare(self, part):
        self.parts.append(part)
        [x], [y] = part.inputs.values(), part.outputs.values()
        return lambda: np.multiply(x.view(), 2, out=y.view())


def doubling():
    g = Builder()
    y = g.Double(g.Transpose(g.input((1, 2, 3, 4)), perm=[0, 3, 1, 2]), domain="acme")
    model = g.model(g.Tile(y, [2, 1, 1, 1]))
    model.graph.value_info.append(describe(y, "f4", (1, 4, 2, 3)))
    return g, model, [np.tile(2 * g.feeds["x0"].transpose(0, 3, 1, 2), [2, 1, 1, 1])]


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_host_gets_its_part_and_tensors_in_its_layout(device, channels_last):
    (g, model, wanted), host = doubling(), RecordingHost()
    session = Session(model, device, host=host, channels_last=channels_last)
    [part] = host.parts
    assert [node.op_type for node in part.model.graph.node] == ["Double"]
    for tensor in *part.inputs.values(), *part.outputs.values():
        assert (tensor.shape, tensor.channels_last) == ((1, 4, 2, 3), channels_last)
        assert tensor.device_address % 64 == 0
    assert_equal(session.run(None, g.feeds), wanted)


def test_what_onnxruntime_cannot_run_is_named_on_one_line(device):
    _, model, _ = doubling()
    with pytest.raises(ValueError, match=r"^onnxruntime cannot run .* 'Double1': .*acme.*$"):
        Session(model, device, host=OnnxRuntime())


def test_a_session_recovers_from_a_failed_run():
    g, model, wanted = doubling()
    with open_device("cxxrtl", progress=False) as device:
        session = Session(model, device, host=RecordingHost())
        device.backend.fail("write", 0, 1 << 32)
        with pytest.raises(DeviceError, match="Transpose node 'Transpose0'"):
            session.run(None, g.feeds)
        device.backend.clear_faults()
        assert_equal(session.run(None, g.feeds), wanted)


def test_threads_share_a_session(device):
    g, model, [wanted] = doubling()
    session = Session(model, device, host=RecordingHost())
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: session.run(None, {"x0": g.feeds["x0"] * 2**k}), range(12))
        assert_equal([y for [y] in results], [wanted * 2**k for k in range(12)])


def test_a_users_host_gets_no_moves_unless_it_asks(device):
    g = Builder()
    model = g.model(g.Relu(g.Transpose(g.Neg(g.input((2, 4))))))
    sessions = Session(model, device), Session(model, device, host=OnnxRuntime())
    assert [session.layers[1].place for session in sessions] == ["host", "logic"]
    assert not compile_model(model).runs


def test_inputs_and_outputs_are_described_as_by_onnxruntime(device):
    g = Builder()
    x = g.input((2, 3), "u1")
    model = g.model(g.Transpose(x), g.NonZero(x), g.SequenceConstruct(x))
    ours, theirs = Session(model, device), InferenceSession(model.SerializeToString())
    for side in "get_inputs", "get_outputs":
        got, wanted = getattr(ours, side)(), getattr(theirs, side)()
        assert [(x.name, x.type) for x in got] == [(x.name, x.type) for x in wanted]
    assert [y.shape for y in ours.get_outputs()] == [[3, 2], [None, None], []]


def test_the_default_host_reads_and_writes_device_memory_itself(device):
    g = Builder()
    model = g.model(g.Neg(g.input((1 << 18,))))
    loaded = device.load(compile_model(model), host=OnnxRuntime(providers=["CPUExecutionProvider"]))
    loaded.inputs["x0"].write(g.feeds["x0"])
    assert peak_bytes(loaded.dispatch) < 1 << 16
    assert_equal([loaded.outputs["v0_0"].numpy()], [-g.feeds["x0"]])


def test_a_provider_that_is_not_installed_is_named():
    with pytest.raises(ValueError, match=r"has none of \['AcmeExecutionProvider'\], only .*CPU"):
        OnnxRuntime(providers=["AcmeExecutionProvider"])


def test_a_compiled_model_has_every_output_in_it(device):
    g = Builder()
    x = g.input((2, 3))
    model = g.model(x, g.Flatten(x, axis=0), g.weight([1, 2]), g.weight(np.array(["a"], object)))
    *numbers, text = device.load(compile_model(model), host=OnnxRuntime()).run(None, g.feeds)
    assert_equal(numbers, reference(model, g.feeds)[:3])
    assert text.tolist() == ["a"]
