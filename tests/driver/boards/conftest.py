import sys

import pytest

from streampe.driver.boards import kernel
from support.boards.rigs import Rig


@pytest.fixture(autouse=True)
def no_real_hardware(tmp_path, monkeypatch):
    """Whatever a test does, this machine's own kernel files and PYNQ stay out of reach."""
    monkeypatch.setattr(kernel, "ROOT", tmp_path)
    monkeypatch.setitem(sys.modules, "pynq", None)


@pytest.fixture
def make_rig(tmp_path, monkeypatch):
    rigs = []

    def make(name, *arguments):
        rigs.append(Rig(name, tmp_path, monkeypatch, *arguments))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.close()


@pytest.fixture(params=["linux", "pynq"])
def rig(request, make_rig):
    return make_rig(request.param)
