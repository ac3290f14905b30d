"""Other people's AXI models drive the exported cores that know their elements' types."""

import pytest

from .test_exports import simulate

pytestmark = pytest.mark.verify


@pytest.mark.parametrize("lanes", [4, 8])
@pytest.mark.parametrize("unit", ["convert", "logical --compare"])
def test_every_type_matches_its_model(unit, lanes, tmp_path):
    name, *flags = unit.split()
    assert simulate(tmp_path, name, "types_bench", "--lanes", lanes, *flags) == 3
