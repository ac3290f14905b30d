"""What was built with the release works with today's driver: its engine and its manifests."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from streampe import golden
from streampe.abi import OPERATORS, EngineParameters
from streampe.abi.manifest import Manifest
from streampe.driver import DeviceError
from streampe.driver.selftest import check_operators
from support.compat.release import open_released_engine, run_released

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
READ = """
import sys
from streampe.abi.manifest import Manifest
print(Manifest.read(sys.argv[1]).to_json())
"""


@pytest.fixture(scope="module")
def device():
    with open_released_engine() as device:
        yield device


def test_the_engine_announces_its_four_units(device):
    assert device.parameters == EngineParameters(operators=OPERATORS)


def test_the_engine_passes_the_selftest(device):
    verdicts = list(check_operators(device, golden))
    assert [verdict for verdict in verdicts if verdict.problem] == []
    assert sum(not verdict.skipped for verdict in verdicts) >= 17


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
def test_a_released_manifest_is_read(build, tmp_path):
    path = tmp_path / "streampe.json"
    path.write_text(run_released("-c", WRITE, json.dumps(COMMON | build)))
    assert Manifest.read(path) == manifest(build, operators=OPERATORS)


@pytest.mark.parametrize("build", BUILDS, ids=lambda build: build["family"])
def test_the_release_reads_todays_manifest_as_the_units_that_it_knows(build, tmp_path):
    path = tmp_path / "streampe.json"
    path.write_text(manifest(build).to_json())
    read = json.loads(run_released("-c", READ, path))
    known = json.loads(json.dumps(asdict(manifest(build, operators=OPERATORS))))
    assert read == {"format": 1, **{key: known[key] for key in read.keys() - {"format"}}}
