import json
from dataclasses import replace

import pytest

from streampe.abi import ABI_VERSION, UNITS, EngineParameters
from streampe.abi.manifest import Manifest, SignOff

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


def test_the_sign_off_and_every_unit_survive_a_round_trip(tmp_path):
    record = SignOff(highest_clock_hz=131_000_000, setup_slack_ns=0.366, hold_slack_ns=0.02)
    signed = replace(MANIFEST, sign_off=record, parameters=EngineParameters(operators=UNITS))
    (tmp_path / "design.json").write_text(signed.to_json())
    assert Manifest.read(tmp_path / "design.json") == signed
    assert "extensions" not in signed.to_json()


def test_a_stored_manifest_with_extensions_and_no_sign_off_opens(tmp_path):
    manifest = Manifest.read(written(tmp_path, drop="sign_off", extensions=["shuffle"]))
    assert (manifest.parameters.operators, manifest.sign_off) == (("crop", "shuffle"), None)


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
        ({"sign_off": {}}, "highest_clock_hz"),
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
