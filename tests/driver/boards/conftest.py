import sys

import pytest

from streampe.driver.boards import kernel
from support.boards.zynq_system import ZynqSystem, with_pynq


@pytest.fixture(autouse=True)
def no_real_hardware(tmp_path, monkeypatch):
    """Whatever a test does, this machine's own kernel files and PYNQ stay out of reach."""
    monkeypatch.setattr(kernel, "ROOT", tmp_path)
    monkeypatch.setitem(sys.modules, "pynq", None)


@pytest.fixture
def make_zynq(tmp_path, monkeypatch):
    systems = []

    def make(name, *arguments):
        systems.append(ZynqSystem(name, tmp_path, monkeypatch, *arguments))
        return systems[-1]

    yield make
    for zynq in systems:
        zynq.close()


@pytest.fixture(params=["linux", with_pynq("pynq")])
def zynq(request, make_zynq):
    return make_zynq(request.param)
