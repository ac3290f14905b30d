import pytest

from support.driver import open_compiled
from support.rig import ENGINES, Rig


@pytest.fixture(scope="module", params=ENGINES)
def backend(request):
    with open_compiled(**ENGINES[request.param]) as device:
        yield device.backend


@pytest.fixture
def rig(backend):
    return Rig(backend)
