import json
import os
import pickle
import shlex
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from streampe import golden
from streampe.abi import outputs
from streampe.cli import main, npy
from streampe.cli.lists import parse_array, parse_bounds, parse_list, parse_lod, parse_number
from streampe.cli.npy import load_archive
from streampe.driver.operators import Draw
from streampe.driver.operators.calls import CALLS
from support.hdl.puppet import needs_compiler
from support.jobs.guarded import assert_same, random_array

A = random_array(np.random.default_rng(1), (2, 3, 4, 5))
B = random_array(np.random.default_rng(2), (2, 1, 4, 5))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    np.save("b.npy", B)
    np.save("empty.npy", A[:0])
    np.save("row.npy", B[0, 0, 0])


def run(command):
    return main(["run", *shlex.split(command)])


def npy_bytes(array, **options):
    file = BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


def refusal(command, capsys):
    """Return the one line that a failing command prints. It must leave every file as it was."""
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(command) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    out, err = capsys.readouterr()
    assert not out and err.count("\n") == 1
    return err


@needs_compiler
@pytest.mark.parametrize(
    ("command", "want"),
    [
        ("concat a.npy a.npy", np.concatenate([A, A])),
        ("concat --axis -3 a.npy b.npy --channels-last --aligned", np.concatenate([A, B], 1)),
        ("crop a.npy --offsets 0,1,1,2 --shape -1,2,2,-1", A[:, 1:, 1:3, 2:]),
        ("crop --offsets '[1, 2]' --shape [2, -1] a.npy --channels-last", A[..., 1:3, 2:]),
        ("crop a.npy --axis 3 --offsets 4 --shape 0", A[..., :0]),
        ("slice a.npy --axes -1,2 --starts -4 0 --ends 9,9 --steps 2,3", A[..., ::3, -4::2]),
        ("slice a.npy --axes 1 --starts 1 --ends 2 --decrease-axis 1", A[:, 1]),
        ("sequence-expand a.npy --y-lod 0,1,3", A[[0, 1, 1]]),
        ("xor a.npy row.npy --channels-last", golden.logical_xor(A, B[0, 0, 0])),
        ("logical_not a.npy --dtype float16", golden.logical_not(A, dtype="f2")),
        ("less_equal a.npy b.npy", golden.less_equal(A, B)),
        ("greater_than a.npy --scalar -1e-3", golden.greater_than(A, -1e-3)),
        ("greater_than a.npy --scalar -Inf", golden.greater_than(A, -np.inf)),
        ("not_equal a.npy --scalar -NaN", np.ones(A.shape, bool)),
        ("--axis 1 concat a.npy --timeout 60 --axis 1 b.npy", np.concatenate([A, B], 1)),
        ("slice a.npy --axes 3 --starts None --ends none --steps -2", A[..., ::-2]),
        ("transpose a.npy", A.T),
        ("flip a.npy --axis 1 -1", A[:, ::-1, :, ::-1]),
        ("take a.npy --indices 2 --axis 1", A[:, 2]),
        ("take a.npy --indices [2] --axis 1", A[:, 2:]),
        (
            "pad row.npy --pad-width 1,2 --value -1.5",
            np.pad(B[0, 0, 0], (1, 2), constant_values=-1.5),
        ),
        ("copy a.npy --to-channels-last yes --to-aligned yes", A),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_operators(command, want, capsys):
    assert run(f"{command} -o out") == 0
    assert_same(np.load("out"), want)
    assert f"out: {want.dtype}{list(want.shape)}\n" in capsys.readouterr().out


def command_words(name, arguments):
    """Return the command for a call's keyword arguments, having saved its arrays."""
    words = [name]
    for key, value in arguments.items():
        is_operand = key in CALLS[name].operand_fields
        if is_operand and isinstance(value, list | np.ndarray):
            for array in value if isinstance(value, list) else [value]:
                np.save(f"{len(words)}.npy", array)
                words.append(f"{len(words)}.npy")
        elif isinstance(value, np.ndarray):
            np.save(f"{key}.npy", value)
            words.append(f"--{key.replace('_', '-')}={key}.npy")
        elif value is not None:
            flag = {
                "y": "scalar",
                "num_or_sections": "num" if isinstance(value, int) else "sections",
                "channels_last": "to_channels_last",
                "aligned": "to_aligned",
            }.get(key, key)
            value = value.item() if isinstance(value, np.generic) else value
            text = value if isinstance(value, str | float) else json.dumps(value)
            words.append(f"--{flag.replace('_', '-')}={text}".replace("null", "None"))
    return words


@needs_compiler
@pytest.mark.parametrize("name", [name for name, op in CALLS.items() if not op.needs_core])
def test_every_declared_operator_is_a_command(name):
    for seed in range(2):
        arguments = CALLS[name].example(Draw(np.random.default_rng(seed)))
        want = getattr(golden, name)(**arguments)
        want = want if CALLS[name].many else [want[0] if isinstance(want, tuple) else want]
        files = [f"-oout{k}" for k in range(len(want))]
        assert main(["run", *command_words(name, arguments), *files]) == 0
        for k, array in enumerate(want):
            assert_same(np.load(f"out{k}"), array)


def test_the_help_gives_each_operators_flags_and_defaults(capsys):
    with pytest.raises(SystemExit, match="0"):
        run("--help")
    text = " ".join(capsys.readouterr().out.split())
    assert all(f" {name} " in text for name in CALLS)
    assert "split X.npy --num N | --sections LIST [--axis 0] Cut x into" in text
    assert "pad X.npy --pad-width ARRAY [--mode constant] [--value 0]" in text


@needs_compiler
def test_the_results_lod_is_printed(capsys):
    assert run("sequence_expand a.npy --x-lod 0,2 --y-lod '0,2;0,1,3' --ref-level 0 -o o.npy") == 0
    assert "LoD [[0, 2, 4]]" in capsys.readouterr().out


@needs_compiler
def test_split_numbers_its_files_or_takes_one_name_each():
    assert run("split a.npy --axis 1 --num 3 -o part.npy") == 0
    assert run("split a.npy --axis -1 --sections -1,2 -o a.npy -o right.npy") == 0
    assert_same(np.load("part_2.npy"), A[:, 2:])
    assert_same(np.load("a.npy"), A[..., :3])
    assert_same(np.load("right.npy"), A[..., 3:])


def test_waveform_and_timeline():
    assert run("not row.npy -o o.npy --device amaranth --vcd o.vcd --timeline o.svg") == 0
    assert_same(np.load("o.npy"), golden.logical_not(B[0, 0, 0]))
    assert "$enddefinitions" in Path("o.vcd").read_text()
    assert "cycles" in "".join(ElementTree.parse("o.svg").getroot().itertext())
    assert len(os.listdir()) == 7


@pytest.mark.parametrize("dtype", ["f2", "?", "i1", "u4", "f8"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_files_as_people_save_them(rng, dtype, version):
    x = random_array(rng, (3, 4, 2), dtype)
    swapped = x.byteswap().view(x.dtype.newbyteorder())
    for variant in x, np.asfortranarray(x), swapped, np.asfortranarray(swapped):
        Path("x.npy").write_bytes(npy_bytes(variant, version=version))
        assert_same(npy.load("x.npy"), x)


def test_a_file_cut_anywhere_is_called_truncated():
    data = npy_bytes(B[0, 0])
    for length in range(6, len(data)):
        Path("x.npy").write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"x\.npy is truncated"):
            npy.load("x.npy")


def test_a_damaged_header_never_crashes():
    data, refused = npy_bytes(B[0, 0]), 0
    for at in range(80):
        for byte in b"\0'(-9\xff":
            Path("x.npy").write_bytes(data[:at] + bytes([byte]) + data[at + 1 :])
            try:
                assert npy.load("x.npy").nbytes == B[0, 0].nbytes
            except (ValueError, TypeError) as error:
                assert "x.npy" in str(error)
                refused += 1
    assert refused > 400


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "x.npy is empty"),
        (npy_bytes(A)[:-1], "x.npy is truncated"),
        (npy_bytes(A) * 2, "more bytes after its array"),
        (npy_bytes(np.array([{}])), "Object arrays cannot be loaded"),
        (pickle.dumps(A), "x.npy is not a .npy file"),
        (b"PK\3\4" + bytes(30), "not savez"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (npy_bytes(A.astype("c8")), "not complex64"),
        (
            npy_bytes(A).replace(b"(2, 3, 4, 5), }     ", b"(999999999999,), }  "),
            "limit of a tensor",
        ),
        (npy_bytes(np.zeros(A.shape, "f4")), "x.npy has type float32, but a.npy has type float16"),
        (npy_bytes(B), "x.npy has shape (2, 1, 4, 5)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_and_no_output(content, cause, capsys):
    Path("x.npy").write_bytes(content)
    assert cause in refusal("concat a.npy x.npy -o out.npy --vcd out.vcd", capsys)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("shuffle a.npy -o o", "OP must be one of concat,"),
        ("concat -o o", "concat takes input files"),
        ("concat missing.npy -o o", "missing.npy"),
        ("and a.npy -o o", "takes two input files"),
        ("equal a.npy b.npy --scalar 1 -o o", "takes one input file"),
        ("concat a.npy --shape 1 -o o", "concat takes no --shape"),
        ("crop a.npy --offsets 0,0 -o o", "crop needs --shape"),
        ("crop a.npy --offsets 0,1.5 --shape 1,1 -o o", "--offsets must be a list of integers"),
        ("crop a.npy --offsets 3,3 --shape 2,2 -o b.npy", "overrun dimension 2"),
        ("split a.npy -o o", "either --num or --sections"),
        ("split a.npy --num 2 -o o -o ./o", "named as an output twice"),
        ("split a.npy --num 2 --sections 1,1 -o o", "either --num or --sections"),
        ("split empty.npy --num 100000000 -o o", "limit"),
        ("concat a.npy --axis 1,2 -o o", "--axis must be an integer"),
        ("pad a.npy --pad-width [[1,2],[3]] -o o", "rows of one length"),
        ("equal a.npy --scalar one -o o", "--scalar must be a number"),
        ("copy a.npy --to-aligned 2 -o o", "--to-aligned must be yes or no"),
        ("-o o", "OP must be one of"),
        ("not a.npy -o o -o p", "-o is given 2 times"),
        ("not row.npy --channels-last -o o", "--channels-last needs rank 4"),
        ("not a.npy --aligned -o o", "--aligned needs --channels-last"),
        ("not a.npy -o nowhere/o", "cannot write nowhere/o"),
        ("not a.npy -o .", "it is a folder"),
        ("split a.npy --num 2 -o .", "cannot write .: it is a folder"),
        ("split a.npy --num 2 -o parts/", "cannot write parts/: it is a folder"),
        ("split a.npy --num 2 -o ''", "cannot write '': it is a folder"),
        ("not a.npy -o a.npy/o", "cannot write a.npy/o: Not a directory"),
        ("split a.npy --num 2 -o b.npy -o /dev/full", "/dev/full: No space left"),
        ("not a.npy -o o --vcd a.npy", "would overwrite the input"),
        ("not a.npy -o o --device serial --timeline t.svg", "--timeline needs a simulator"),
        ("not a.npy -o b.npy --device fpga", "not 'fpga'"),
    ],
)
def test_a_bad_command_gets_one_line_and_no_output(command, cause, capsys):
    assert cause in refusal(command, capsys)


def test_links_modes_and_pipes_survive_being_outputs():
    Path("link").symlink_to("a.npy")
    os.chmod("a.npy", 0o640)
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as pool:
        piped = pool.submit(Path("pipe").read_bytes)
        with outputs.staged(["link", "pipe"]) as files:
            for file in files:
                npy.save(file, B)
    assert Path("link").is_symlink() and Path("pipe").is_fifo()
    assert Path("a.npy").read_bytes() == piped.result() == npy_bytes(B)
    assert stat.S_IMODE(os.stat("a.npy").st_mode) == 0o640


@pytest.mark.parametrize("text", ["1,-2", " 1, -2,", "1 -2", "[1, -2]", "(+1,-2)", "[ 1 -2 ]"])
def test_lists(text):
    assert parse_list("--shape", text) == [1, -2]


@pytest.mark.parametrize("text", ["1,,2", "[1,2", "1;2", "1.0", "[[1]]", "0x10", "1_0", "a"])
def test_bad_lists(text):
    with pytest.raises(ValueError, match="--shape must be a list"):
        parse_list("--shape", text)


def test_a_long_list_is_not_quoted_whole(capsys):
    assert len(refusal(f"tile a.npy --reps {'1,' * 10**5}x -o o", capsys)) < 200


def test_numbers_keep_every_digit_and_the_sign_of_zero():
    assert parse_number("--scalar", str(2**63 - 1)) == 2**63 - 1
    assert np.signbit(parse_number("--value", "-0"))


def test_bounds_and_arrays():
    assert parse_bounds("--ends", "[None, -1]") == [None, -1]
    texts = "2", "[2]", "0.5 1e-3", "[[1, 2]]", "1,2;3,4", "((1,2),(3,4))"
    rows = [[1, 2], [3, 4]]
    assert [parse_array("--a", x) for x in texts] == [2, [2], [0.5, 1e-3], rows[:1], rows, rows]


def test_lods():
    for text in "0,2", "[0, 2]", "[[0, 2]]", "((0,2),)":
        assert parse_lod("--y-lod", text) == [[0, 2]]
    for text in "0,1;0,2", "[0,1] [0,2]", "[[0, 1], [0, 2]]":
        assert parse_lod("--y-lod", text) == [[0, 1], [0, 2]]
    assert parse_lod("--x-lod", "[]") == []
    with pytest.raises(ValueError, match="--y-lod must list offsets"):
        parse_lod("--y-lod", "[[0, 1], 2]")


@pytest.mark.parametrize(
    "command",
    [
        "split part_0.npy --num 2 -o part.npy",
        "take x.npy --indices part_0.npy -o y.npy --timeline part_0.npy",
        "take x.npy --indices part_0.npy -o y.npy --vcd ./part_0.npy",
    ],
)
def test_only_an_output_that_names_an_input_replaces_it(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in "x", "part_0":
        np.save(name, np.arange(4))
    assert main(["run", *command.split()]) == 1
    assert "would overwrite the input part_0.npy" in capsys.readouterr().err
    assert np.load("part_0.npy").tolist() == [0, 1, 2, 3]


def test_an_npz_output_is_an_archive_of_all_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x", np.arange(4))
    assert main(["run", "copy", "x.npy", "-o", "y.npz"]) == 0
    assert main(["run", "split", "x.npy", "--num", "2", "-o", "parts.npz"]) == 0
    for name, wanted in ("y.npz", [[0, 1, 2, 3]]), ("parts.npz", [[0, 1], [2, 3]]):
        with np.load(name) as archive:
            assert [array.tolist() for array in archive.values()] == wanted


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_archive_is_named(method, tmp_path):
    path = tmp_path / "x.npz"
    with zipfile.ZipFile(path, "w", method) as archive, archive.open("x.npy", "w") as file:
        np.save(file, np.arange(4000))
    content = path.read_bytes()
    path.write_bytes(content[:50] + bytes(range(100)) + content[150:])
    with pytest.raises(ValueError, match=r"x\.npz is not an \.npz file, or is damaged"):
        load_archive(str(path))
