"""Every name, signature and flag of the release still holds."""

import json
from pathlib import Path

import pytest

from support.compat import surface
from support.compat.release import COMMIT, run_released

RECORD = json.loads(Path(__file__).with_name(f"surface-{COMMIT}.json").read_text())


def test_todays_surface_keeps_the_releases():
    assert surface.breaks(RECORD, surface.describe()) == []


@pytest.mark.compat
def test_the_record_is_the_releases_own():
    assert json.loads(run_released(surface.__file__)) == RECORD


def call(parameters):
    return {"f": {"call": surface._call(eval(f"lambda {parameters}: 0"))}}


@pytest.mark.parametrize(
    ("parameters", "holds"),
    [
        ("x, axis=0, *, units=(1, 2), out=None", True),
        ("x, axis=0, units=(1, 2, 3)", True),
        ("x=None, axis=0, *, units=(1, 2), **more", True),
        ("y, axis=0, *, units=(1, 2)", False),
        ("x, /, axis=0, *, units=(1, 2)", False),
        ("x, axis=1, *, units=(1, 2)", False),
        ("x, axis, *, units=(1, 2)", False),
        ("x, *, axis=0, units=(1, 2)", False),
        ("x, out=None, axis=0, *, units=(1, 2)", False),
        ("x, axis=0, *, units=(1,)", False),
        ("x, axis=0", False),
        ("x, axis=0, *, units=(1, 2), out", False),
    ],
)
def test_the_comparison_tells_a_longer_signature_from_a_broken_one(parameters, holds):
    assert (not surface.breaks(call("x, axis=0, *, units=(1, 2)"), call(parameters))) == holds


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("abi.Fault", {"NONE": 9}),
        ("abi.registers.STATUS", {"offset": 0x100}),
        ("driver.SplitPE().param", {"axis": 0}),
        ("driver.backend.Backend", {"abstract": ["reset"]}),
        ("streampe run", {"required": ["--output", "--axis"]}),
        ("streampe run --dtype", {"choices": ["bool"]}),
        ("streampe run --axis", {"takes": "nothing"}),
    ],
)
def test_the_comparison_sees_a_change_and_a_loss(name, changes):
    assert len(surface.breaks(RECORD, RECORD | {name: RECORD[name] | changes})) == 1
    assert len(surface.breaks(RECORD, {key: RECORD[key] for key in RECORD.keys() - {name}})) == 1
