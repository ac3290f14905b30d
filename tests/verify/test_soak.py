import pytest

from support.jobs import soak

pytestmark = pytest.mark.verify


def test_a_short_soak():
    assert soak.soak(range(1_000_000, 1_002_000)) == []


def test_a_failure_names_its_seed(monkeypatch):
    def job(device, seed):
        assert seed != 7

    monkeypatch.setattr(soak, "JOBS", {"job": job})
    lines = []
    assert soak.soak(range(10), lines.append) == [7]
    assert lines[0].startswith("seed 7 failed")
