"""Saving and loading: what comes back, and what each loader says to a file that is wrong."""

import os
import re
import struct
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from streampe.abi.descriptors import (
    BODY_BITS,
    Kind,
    Loop,
    Operator,
    Pattern,
    Read,
    Step,
    Write,
    assemble,
    list_bytes,
)
from streampe.abi.executable import HEADER, NO_BUFFER, Role
from streampe.driver import Executable
from streampe.driver.planner.file.patterns import pattern_bounds
from support.executables import c_runtime
from support.executables.samples import edited, originals, prepared, sealed, with_a_host
from support.hdl.puppet import needs_compiler


def test_a_file_gives_back_all_that_was_saved(tmp_path):
    path = tmp_path / "my model.spe"
    long = replace(prepared(), stages=(replace(*prepared().stages, cycles=5 << 32 | 7),))
    for executable in *originals(), long:
        executable.save(path)
        assert Executable.load(path) == executable
    assert os.listdir(tmp_path) == [path.name]


def test_a_save_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "a.spe"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match=r"cannot save.*shares its buffer"):
        replace(prepared(), buffers=tuple(n + 1 for n in prepared().buffers), constants=()).save(
            path
        )
    with pytest.raises(OSError, match=r"cannot write .*b\.spe: No such file"):
        prepared().save(tmp_path / "missing/b.spe")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"cannot write .*a\.spe: No space"):
        prepared().save(path)
    assert os.listdir(tmp_path) == ["a.spe"] and path.read_bytes() == b"old"


def test_a_pipe_without_an_end_is_read_no_further_than_the_header_says(tmp_path):
    path, sent = tmp_path / "pipe", []
    os.mkfifo(path)

    def feed():
        with open(path, "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError):
            pipe.write(prepared().to_bytes())
            for _ in range(1000):
                sent.append(pipe.write(bytes(1 << 16)))

    feeder = threading.Thread(target=feed)
    feeder.start()
    with pytest.raises(ValueError, match="goes on past"):
        Executable.load(path)
    feeder.join()
    assert sum(sent) < 1 << 21


def with_word(name, value):
    content = bytearray(prepared().to_bytes())
    struct.pack_into("<I", content, HEADER.offsets[name], value)
    return bytes(content)


def changed(executable, *path, to):
    """The file of ``executable()``, with the member at ``path`` set to ``to`` or ``to(old)``."""

    def edit(fields):
        for key in path[:-1]:
            fields = fields[key]
        fields[path[-1]] = to(fields[path[-1]]) if callable(to) else to

    return edited(executable(), edit)


def with_steps(*steps, patterns, tweak=list):
    """A file with an input of 105 bytes as buffer 0, a constant as 1, and an output of 108 as 2."""
    image = assemble(steps, 0)
    size = list_bytes(steps)
    words = tweak(list(struct.unpack_from(f"<{size // 8}Q", image)))
    if len(words) % 2:
        words.append(Kind.PAD << BODY_BITS)

    def edit(header):
        assert [(b["size"], b["role"]) for b in header["buffers"]][:3] == [
            (105, Role.INPUT),
            (18, Role.CONSTANT),
            (108, Role.OUTPUT),
        ]
        content = struct.pack(f"<{len(words)}Q", *words) + image[size:]
        names = [{"name": "copy"}] * len(steps)
        run = {"content": content, "list_bytes": 8 * len(words), "patterns": patterns}
        header["stages"][0].update(run, steps=names)

    return edited(prepared(), edit)


def copying(read, write=None, patterns=(0, 2), tweak=list, **options):
    step = Step(Operator.COPY, (Read(read),), Write(write or Pattern(0, 8), **options))
    return with_steps(step, patterns=patterns, tweak=tweak)


def flipping(at, bits):
    return lambda words: [*words[:at], words[at] ^ bits, *words[at + 1 :]]


EIGHT, PAIRS = Pattern(0, 8), Pattern(0, 2, (Loop(2, 4),))
ROWS = Pattern(0, 4, (Loop(2, 4), Loop(2, 96)))
plain, hosted = partial(changed, prepared), partial(changed, with_a_host)

SOUND = {
    "a read to the last byte": lambda: copying(Pattern(97, 8)),
    "a loop down to the first": lambda: copying(Pattern(96, 4, (Loop(2, -96),))),
    "a fill to the last byte": lambda: copying(EIGHT, Pattern(90, 8), fill=10),
    "rows filled to the last byte": lambda: copying(EIGHT, ROWS, fill=4, fill_rows=True),
    "a whole table": lambda: copying(bytes(16), patterns=(NO_BUFFER, 2)),
}
# Each has what makes the file, what Python says to it, and what C says.
WRONG = {
    "empty": (lambda: b"", "cut short", "cut short"),
    "foreign": (lambda: b"\x08\x09\x12\x07pytorch" * 20, "not a streampe", "not a streampe"),
    "as text": (lambda: prepared().to_bytes().replace(b"\r\n", b"\n"), "not a", "not a"),
    "newer": (lambda: with_word("version", 2), "format version 2", "format version"),
    "truncated": (lambda: prepared().to_bytes()[:-1], r"has [\d,]+ of", "cut short"),
    "longer": (lambda: prepared().to_bytes() + b"\0", "goes on past", "goes on past"),
    "huge": (lambda: with_word("size", 1 << 31), "past the limit", "cut short"),
    "damaged": (lambda: with_word("config", 0), "checksum", "checksum"),
    "slack": (lambda: sealed(prepared().to_bytes() + bytes(4)), "do not end", "out of place"),
    "arrays that overlap": (lambda: sealed(with_word("inputs", 0)), "of place", "of place"),
    "another ABI": (lambda: plain("abi_version", to=2), "ABI version 2", "ABI version"),
    "greedy": (
        lambda: plain("buffers", to=lambda old: [*old, *[{"size": 1 << 30}] * 2]),
        "asks for 2,147",
        "asks for 2 GiB",
    ),
    "a short constant": (lambda: plain("buffers", 1, "content", to=b"a"), "constant", "constant"),
    "a shape past its buffer": (
        lambda: plain("inputs", 0, "shape", to=(5, 7, 4)),
        "leaves its buffer",
        "does not lie in",
    ),
    "a shape that wraps": (
        lambda: plain("inputs", 0, "shape", to=(1 << 16,) * 4),
        "too large",
        "does not lie in",
    ),
    "objects": (lambda: plain("inputs", 0, "kind", to=ord("O")), "unknown type", "unknown type"),
    "a host that writes an input": (
        lambda: hosted("stages", 1, "outputs", 0, "buffer", to=0),
        "is written",
        "does not lie in",
    ),
    "a window on an input": (
        lambda: plain("stages", 0, "writes", to=[{"end": 1}]),
        "is written",
        "range",
    ),
}
# The words of a plain copy are STEP, READ, RUN, WRITE and RUN, with any LOOPs after their RUN.
# The address of a RUN starts at bit 28.
UNSAFE = {
    "a read past the end": (lambda: copying(Pattern(98, 8)), "leaves its buffer"),
    "a loop below the start": (
        lambda: copying(Pattern(96, 4, (Loop(2, -96),)), tweak=flipping(2, 32 << 28)),
        "leaves its buffer",
    ),
    "a fill past the end": (lambda: copying(EIGHT, Pattern(90, 8), fill=11), "leaves its buffer"),
    "rows filled past the end": (lambda: copying(EIGHT, ROWS, fill=5, fill_rows=True), "leaves"),
    "a written input": (lambda: copying(EIGHT, patterns=(0, 0)), "is written"),
    "a written constant": (lambda: copying(EIGHT, patterns=(0, 1)), "is written"),
    "a written table": (
        lambda: copying(bytes(16), Pattern(48, 8), patterns=(NO_BUFFER,) * 2),
        "table is misplaced",
    ),
    "a table past the image": (
        lambda: copying(bytes(16), patterns=(NO_BUFFER, 2), tweak=flipping(2, 1 << 28)),
        "table is misplaced",
    ),
    "a missing buffer": (lambda: copying(EIGHT, patterns=(0, 9)), "buffer is missing"),
    "a pattern without a buffer": (lambda: copying(EIGHT, patterns=(0,)), "miscounted"),
    "high address bits": (lambda: copying(EIGHT, tweak=flipping(3, 1)), "not relocatable"),
    "a loop of one": (lambda: copying(PAIRS, tweak=flipping(3, 1)), "impossible loop"),
    "seven loops": (
        lambda: copying(Pattern(0, 1, (Loop(2, 0),) * 6), tweak=lambda w: w[:4] + w[3:11]),
        "impossible loop",
    ),
    "a pattern without a run": (
        lambda: copying(PAIRS, tweak=lambda words: words[:2] + words[3:]),
        "should be a RUN",
    ),
    "a field of a later engine": (lambda: copying(EIGHT, tweak=flipping(1, 1 << 59)), "unknown"),
}
WRONG |= {name: (*case, "descriptor is invalid") for name, case in UNSAFE.items()}


@needs_compiler
@pytest.mark.parametrize("name", SOUND)
def test_both_loaders_take_patterns_that_reach_the_very_edge(name):
    content = SOUND[name]()
    assert Executable.from_bytes(content).runs[0].names == ("copy",)
    c_runtime.parse(content)


@needs_compiler
@pytest.mark.parametrize("name", WRONG)
def test_both_loaders_say_what_is_wrong(name, tmp_path):
    (make, in_python, in_c), path = WRONG[name], tmp_path / "bad.spe"
    path.write_bytes(content := make())
    with pytest.raises(ValueError, match=f"cannot load {re.escape(str(path))}: .*{in_python}"):
        Executable.load(path)
    with pytest.raises(c_runtime.Refusal, match=f"BAD_FILE: .*{in_c}"):
        c_runtime.parse(content)


def test_a_patterns_reach_is_exactly_the_hull_of_its_bytes(rng):
    for _ in range(500):
        loops = [Loop(*rng.integers((2, -40), (4, 40)).tolist()) for _ in range(rng.integers(7))]
        length, fill, fill_rows = rng.integers((1, 0, 0), (20, 20, 2)).tolist()
        starts, ends = [], []
        for indices in np.ndindex(*(loop.count for loop in loops)):
            starts.append(1000 + sum(k * loop.stride for k, loop in zip(indices, loops)))
            is_filled = not (fill_rows and loops) or indices[0] == loops[0].count - 1
            ends.append(starts[-1] + length + (fill if is_filled else 0))
        pattern = Pattern(1000, length, tuple(loops))
        step = Step(Operator.COPY, (Read(pattern),), Write(pattern, fill, bool(fill_rows)))
        assert pattern_bounds(assemble([step], 0)) == [
            [(False, min(starts), max(starts) + length), (True, min(starts), max(ends))]
        ]
