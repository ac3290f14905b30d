"""From FASM to a .bit, and from a .bit back to its bits, with Project X-Ray's programs."""

from __future__ import annotations

from pathlib import Path

from ...abi.bitstream import Bitstream
from .. import tools
from ..tools import ToolError
from . import fasm, readback
from .database import Database
from .programs import BITREAD, FRAMES_TO_BIT, Programs


def pack(
    features: str, programs: Programs, database: Database, top: str, directory: Path
) -> tuple[bytes, set[int]]:
    """Return the .bit that has ``features``, and the bits that are set in it when it is read."""
    wanted = fasm.assemble(features.splitlines(), database)
    scratch = [directory / f"{top}.{kind}" for kind in ("frames", "partial", "bits")]
    frames, packed, listing = scratch

    def run(program: str, *arguments: str) -> None:
        command = [*programs.command(program), "--part_file", str(database.part_file), *arguments]
        if failure := tools.call(command, directory, f"{program}.log"):
            raise ToolError(f"{program} failed: {failure}")

    try:
        frames.write_text(wanted.frames())
        files = ["--frm_file", frames.name, "--output_file", packed.name]
        run(FRAMES_TO_BIT, "--part_name", database.part, *files)
        # The header that it writes has the time of day.
        content = Bitstream.parse(packed.read_bytes()).to_bit(top)
        packed.write_bytes(content)
        run(BITREAD, "-y", "-z", "-o", listing.name, packed.name)
        bits = readback.parse_bits(listing.read_text())
    finally:
        for path in scratch:
            path.unlink(missing_ok=True)
    readback.compare(bits, wanted.bits)
    return content, bits
