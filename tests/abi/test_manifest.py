import json

import pytest

from streampe.abi import ABI_VERSION, EngineParameters
from streampe.abi.manifest import Manifest

MANIFEST = Manifest(
    board="kv260",
    part="xck26-sfvc784-2lv-c",
    family="zynqmp",
    clock_hz=200_000_000,
    parameters=EngineParameters(data_width=128, address_width=40, operators=["crop"]),
    toolchain="vivado",
    sha256={"bit": "0" * 64},
)


def written(tmp_path, drop=None, **changes):
    fields = json.loads(MANIFEST.to_json()) | changes
    fields.pop(drop, None)
    path = Manifest.path_for(tmp_path / "design.bit")
    path.write_text(json.dumps(fields))
    return path


def test_survives_a_round_trip_and_keys_added_later(tmp_path):
    assert Manifest.read(written(tmp_path, colour="green")) == MANIFEST


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "format is 2"),
        ({"abi_version": ABI_VERSION + 1}, "rebuild the bitstream"),
        ({"drop": "parameters"}, "lacks 'parameters'"),
        ({"drop": "part"}, "part"),
        ({"clock_hz": "fast"}, "clock_hz"),
        ({"clock_hz": 0}, "clock_hz"),
        ({"family": "spartan"}, "family"),
        ({"sha256": []}, "sha256"),
        ({"parameters": {"data_width": 48}}, "data_width"),
    ],
)
def test_names_the_file_and_what_is_wrong_with_it(tmp_path, changes, cause):
    with pytest.raises(ValueError, match=rf"design\.json.*{cause}"):
        Manifest.read(written(tmp_path, **changes))


@pytest.mark.parametrize("content", [b"", b"[1]", b"7", b'{"format": 1', b"\xff\xfe\xfd"])
def test_refuses_other_files(tmp_path, content):
    (tmp_path / "design.json").write_bytes(content)
    with pytest.raises(ValueError, match="cannot use the manifest"):
        Manifest.read(tmp_path / "design.json")
