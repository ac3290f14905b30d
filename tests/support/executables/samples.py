"""Executables that use every kind of record between them, and files that are almost those."""

import struct
import zlib
from dataclasses import replace
from functools import cache

import numpy as np

from streampe.abi import EngineParameters
from streampe.abi.executable import CHECKED_FROM, HEADER
from streampe.driver import Form, trace
from streampe.driver.operators.rearranging import TransposeOp
from streampe.driver.planner import Compilation, Dataflow, file
from support.jobs.random_functions import RandomFunction

FRAME = np.arange(5 * 7 * 3, dtype=np.uint8).reshape(5, 7, 3)
BORDER = np.full((3, 1, 6), 9, np.uint8)
ROWS = np.arange(24, dtype=np.float32).reshape(4, 6) - 11


def prepare(d, frame):
    return {"planes": d.concat([frame[:, 1:, ::-1].transpose(2, 0, 1), BORDER], axis=1)}


def prepared(engine=None):
    return trace(prepare, {"frame": FRAME}, engine=engine)


def planes_of(frame):
    return np.concatenate([frame[:, 1:, ::-1].transpose(2, 0, 1), BORDER], axis=1)


def with_a_host():
    """y is x transposed, given to the host as a, taken back as b, and transposed again."""
    flow = Dataflow(EngineParameters())

    def transposed(name, x):
        [y] = flow.apply(name, TransposeOp(x, (1, 0)).describe_for(flow.engine, x))
        return flow.stored(name, y, y.form)

    a = transposed("first", flow.input("x", Form(ROWS.shape, ROWS.dtype)))
    made = flow.host(b"a model", {"a": a}, {"b": a.form, "text": None})
    flow.output("y", transposed("second", made["b"]))
    return Compilation(flow).executable


@cache
def originals():
    labelled = prepared()
    [planes] = labelled.outputs
    labelled = replace(
        labelled,
        outputs=(replace(planes, name="é\0\udc80", lod=((0, 1, 2), (0, 1, 3)), scale=(0.5, 2.0)),),
        requirements=replace(labelled.requirements, cores=(("net", 0xFEDCBA98),)),
    )
    return [labelled, with_a_host(), *(RandomFunction(seed).executable() for seed in range(30))]


def sealed(content):
    """Return ``content`` with the size and the checksum that it should have."""
    content = bytearray(content)
    if len(content) >= CHECKED_FROM:
        checksum = zlib.crc32(content[CHECKED_FROM:])
        struct.pack_into("<II", content, HEADER.offsets["size"], len(content), checksum)
    return bytes(content)


def edited(executable, edit):
    """Return the file of ``executable``, after ``edit(header)`` and with no check."""
    header = file.unpack(executable.to_bytes())
    edit(header)
    return file.pack(header)


def mutants(seed, count):
    """Yield files with a sound checksum, which differ from an original in up to three ways."""
    rng, contents = np.random.default_rng(seed), [each.to_bytes() for each in originals()]
    for _ in range(count):
        content = contents[rng.integers(2 if rng.random() < 0.25 else len(contents))]
        if rng.random() < 0.3:
            yield sealed(_with_other_bytes(rng, content))
            continue
        header = file.unpack(content)
        for _ in range(rng.integers(1, 4)):
            change = _change_a_member if rng.random() < 0.5 else change_a_descriptor
            change(rng, header)
        yield file.pack(header)


def _other_word(rng, word):
    step = int(rng.choice([1, 1, 4, 8, 16, 64]))
    limits = [0, 1, 2, 3, (1 << 28) - 1, 1 << 28, (1 << 31) - 1, 1 << 31, -1]
    flipped = word ^ (1 << int(rng.integers(32)))
    choices = [word + step, word - step, flipped, int(rng.choice(limits))]
    return choices[rng.integers(4)] % (1 << 32)


def _with_other_bytes(rng, content):
    if rng.random() < 0.1:
        return content[: rng.integers(len(content))] + rng.bytes(rng.integers(9))
    words = np.frombuffer(content, "<u4").copy()
    for at in rng.integers(len(words), size=rng.integers(1, 4)):
        words[at] = _other_word(rng, int(words[at]))
    return words.tobytes()


def _members(fields):
    for name, value in fields.items():
        yield fields, name
        for row in value if isinstance(value, list) else ():
            yield from _members(row)


def _change_a_member(rng, header):
    members = list(_members(header))
    fields, name = members[rng.integers(len(members))]
    value = fields[name]
    if isinstance(value, int):
        fields[name] = _other_word(rng, value)
    elif not value:
        fields[name] = {bytes: b"\1" * 16, tuple: (1,), str: "x", list: [{}]}[type(value)]
    elif isinstance(value, tuple) and rng.random() < 0.7:
        at = rng.integers(len(value))
        fields[name] = (*value[:at], _other_word(rng, value[at]), *value[at + 1 :])
    else:
        at = rng.integers(len(value))
        copies = int(rng.choice([0, 2]))  # Drop an item, or double it.
        fields[name] = value[:at] + value[at : at + 1] * copies + value[at + 1 :]


def change_a_descriptor(rng, header):
    runs = [s for s in header["stages"] if 8 <= s.get("list_bytes", 0) <= len(s["content"])]
    if not runs:
        return
    run = runs[rng.integers(len(runs))]
    count = run["list_bytes"] // 8
    words = list(struct.unpack_from(f"<{count}Q", run["content"]))
    at, choice = rng.integers(count), rng.random()
    if choice < 0.4:
        words[at] ^= 1 << int(rng.integers(64))
    elif choice < 0.85:  # A length, a count, an address, a jump or a fill, by a little.
        change = int(rng.choice([-2, -1, 1, 2]))
        field_shift = int(rng.choice([0, 17, 24, 28, 28]))
        words[at] += change << field_shift
    else:
        words[at] = words[rng.integers(count)]
    packed = struct.pack(f"<{count}Q", *(word % (1 << 64) for word in words))
    run["content"] = packed + run["content"][len(packed) :]
