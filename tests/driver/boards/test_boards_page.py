"""docs/boards.md states the serial frames as ``abi.serial`` defines them."""

from pathlib import Path

from streampe.abi.serial import HEADER, Command, Outcome

PAGE = (Path(__file__).parents[3] / "docs/boards.md").read_text()


def test_the_header_is_listed_in_order():
    assert "".join(f"| {f.width // 8} | `{f.name}` | {f.doc} |\n" for f in HEADER.fields) in PAGE


def test_every_code_is_listed():
    for code in *Command, *Outcome:
        assert f"| `{code.name}` | {code.value} |" in PAGE
