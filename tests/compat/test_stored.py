"""What was built with a release works with today's driver: its engine and its manifests."""

import json

import numpy as np
import pytest

from streampe import golden
from streampe.abi import EngineParameters
from streampe.abi.manifest import Manifest
from streampe.driver import DeviceError, trace
from streampe.driver.selftest.checks import check_operators
from support.compat.release import RELEASES, open_released_engine, run_released
from support.jobs.guarded import assert_same, random_array

pytestmark = pytest.mark.compat

BUILDS = [
    {"part": "xc7z020clg400-1", "family": "zynq7000", "board": "pynq_z2", "parameters": {}},
    {
        "part": "xck26-sfvc784-2lv-c",
        "family": "zynqmp",
        "parameters": {"data_width": 128, "address_width": 40, "inputs": 8},
    },
    {
        "part": "LFE5U-85F-6BG381C",
        "family": "ecp5",
        "baud": 1_000_000,
        "memory_bytes": 384 << 10,
        "parameters": {"operators": ["crop"]},
    },
]
COMMON = {"clock_hz": 100_000_000, "toolchain": "vivado", "sha256": {"bit": "0" * 64}}

WRITE = """
import json, sys
from streampe.abi import EngineParameters
from streampe.abi.manifest import Manifest
fields = json.loads(sys.argv[1])
print(Manifest(**fields | {"parameters": EngineParameters(**fields["parameters"])}).to_json())
"""


@pytest.fixture(scope="module", params=RELEASES)
def commit(request):
    return request.param


@pytest.fixture(scope="module")
def device(commit):
    with open_released_engine(commit) as device:
        yield device


def test_the_engine_announces_its_units(commit, device):
    assert device.parameters == EngineParameters(operators=RELEASES[commit])


def test_the_engine_passes_the_selftest(commit, device):
    verdicts = list(check_operators(device, golden))
    assert [verdict for verdict in verdicts if verdict.problem] == []
    passed = {verdict.name for verdict in verdicts if not verdict.skipped}
    assert passed >= {"transpose", "resize", *(f"the {unit} unit" for unit in RELEASES[commit])}
    assert "the fixed_point unit" not in passed


def test_what_needs_new_logic_is_refused_with_the_build_option(device):
    x = np.ones(8, np.float16)
    with pytest.raises(ValueError, match=r"--operators \S*fixed_point"):
        device.quantize(x, 0.5, dtype=np.int16)
    executable = trace(lambda d, x: {"y": d.quantize(x, 0.5, rounding="floor")}, {"x": x})
    with pytest.raises(ValueError, match=r"--operators \S*convert"):
        device.load(executable)


def test_the_conversions_of_the_second_release_still_work_on_its_engine(rng):
    halves, bytes_ = random_array(rng, 300), random_array(rng, 300, "int8")
    with open_released_engine("62f95d7") as device:
        assert_same(device.dequantize(bytes_, 0.125), golden.dequantize(bytes_, 0.125))
        for exponent in -40, -3, 0, 50:
            scale = 2.0**exponent
            assert_same(device.quantize(halves, scale, 3), golden.quantize(halves, scale, 3))


def test_the_engines_faults_are_understood(device):
    x = device.tensor(np.ones(64, np.float16))
    device.backend.fail("read", x.device_address, x.device_address + 1)
    with pytest.raises(DeviceError) as caught:
        device.concat([x, x])
    device.backend.clear_faults()
    assert caught.value.fault.name.startswith("READ")
    assert device.concat([x, x]).numpy().tolist() == [1] * 128


def manifest(build, **parameters):
    engine = EngineParameters(**parameters | build["parameters"])
    return Manifest(**COMMON | build | {"parameters": engine})


@pytest.mark.parametrize("build", BUILDS, ids=lambda build: build["family"])
def test_a_released_manifest_is_read(commit, build, tmp_path):
    path = tmp_path / "streampe.json"
    path.write_text(run_released(commit, "-c", WRITE, json.dumps(COMMON | build)))
    assert Manifest.read(path) == manifest(build, operators=RELEASES[commit])
