"""The longest test. Its file sorts first, so that the others run beside it."""

import hashlib
import re

import pytest

from streampe.abi.manifest import Manifest
from streampe.synth import build

pytestmark = pytest.mark.synth


def test_the_ecp5_bitstream_builds_and_meets_its_clock(tmp_path):
    done = build("ulx3s_85f", directory=tmp_path)
    content = done.bitstream.read_bytes()
    assert b"LFE5U-85F" in content[:64]
    assert len(content) > 200_000
    manifest = Manifest.read(Manifest.path_for(done.bitstream))
    assert manifest.sha256 == {"bit": hashlib.sha256(content).hexdigest()}
    assert (manifest.family, manifest.clock_hz) == ("ecp5", 50_000_000)
    assert re.search(r"Timing +met", done.report)
    assert "MHz (PASS at 50.00 MHz)" in (tmp_path / "streampe_top.tim").read_text()
