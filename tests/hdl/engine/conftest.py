import pytest

from support.hdl.rig import ENGINES, Rig
from support.jobs.guarded import open_compiled


@pytest.fixture(scope="module", params=ENGINES)
def backend(request):
    with open_compiled(**ENGINES[request.param]) as device:
        yield device.backend


@pytest.fixture
def rig(backend):
    return Rig(backend)
