"""The flags of `streampe run`, which follow from the operators' declarations."""

from __future__ import annotations

import argparse
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any

from ..abi.commands import COMPARE_TABLES, LOGICAL_TABLES
from ..driver.operators import Op
from ..driver.operators.calls import CALLS
from ..driver.pes.paddle import CaffeCropOp
from ..golden.rules.arguments import Array, show
from . import lists, npy

_DECLARATIONS: dict[str, type[Op]] = CALLS | {"crop": CaffeCropOp}
"""The command's crop also takes Caffe's form, as ``CropPE`` does."""

_SPELLINGS = {
    "num_or_sections": {"num": "int", "sections": "Integers"},
    "channels_last": {"to_channels_last": "bool"},
    "aligned": {"to_aligned": "bool"},
    "core": {"core_name": "str"},
}
"""The arguments whose flags have other names, with the type that each flag takes."""


def _is_file(text: str) -> bool:
    return text.endswith(".npy")


def _array(flag: str, text: str) -> Any:
    return npy.load(text) if _is_file(text) else lists.parse_array(flag, text)


_Parse = Callable[[str, str], Any]
_TYPES: list[tuple[set[str], str, _Parse]] = [
    ({"ArrayLike"}, "ARRAY", _array),
    ({"LodLike"}, "LOD", lists.parse_lod),
    ({"Bounds"}, "LIST", lists.parse_bounds),
    ({"int", "Integers"}, "LIST", lists.parse_integer_or_list),
    ({"Integers"}, "LIST", lists.parse_list),
    ({"float"}, "NUMBER", lists.parse_number),
    ({"int"}, "N", lists.parse_integer),
    ({"bool"}, "yes|no", lists.parse_switch),
    ({"DTypeLike"}, "TYPE", lambda flag, text: text),
    ({"str"}, "NAME", lambda flag, text: text),
    (set(), "ARRAY", _array),
]
"""Rows of type names, a metavar and a parser.

An annotation takes the first row whose types it all names: ``int | None`` gives N, and
``int | Integers`` gives LIST.
"""

_TAKE_SEVERAL_WORDS = "ARRAY", "LOD", "LIST"

_FILE_COUNTS = {1: "one input file", 2: "two input files"}

_NO_BREAK_SPACE = "\xa0"


@dataclass(frozen=True)
class _Option:
    name: str
    argument: str
    """The declaration's field, or "x_lod", which belongs to the input."""
    metavar: str
    parse: _Parse
    required: bool = False
    default: object = None

    @property
    def flag(self) -> str:
        return _flag(self.name)

    @property
    def usage(self) -> str:
        default = getattr(self.default, "__name__", self.default)  # A type goes by its name.
        shown = default if isinstance(default, int | float | str) else self.metavar
        return f"{self.flag} {shown}"


@dataclass(frozen=True)
class Request:
    """An operator as the command line gave it."""

    name: str
    paths: Sequence[str]
    arguments: dict[str, Any]
    x_lod: list[list[int]] | None
    argument_paths: Sequence[str]
    """The files from which arguments were read."""

    def load(self) -> tuple[Op, list[Array]]:
        """Return the operator on the arrays in its files, and those arrays."""
        arrays = [npy.load(path) for path in self.paths]
        declaration: Any = _DECLARATIONS[self.name]
        operands = [arrays] if _takes_a_list(self.name) else arrays
        return declaration(*operands, **self.arguments), arrays


def add_operator_arguments(parser: argparse.ArgumentParser) -> None:
    """Add each flag once, as text. Operators that share a flag may parse it differently."""
    by_flag: dict[str, list[_Option]] = defaultdict(list)
    for name in CALLS:
        for option in _options(name):
            by_flag[option.flag].append(option)
    for flag, options in by_flag.items():
        several = any(option.metavar in _TAKE_SEVERAL_WORDS for option in options)
        parser.add_argument(
            flag, action=lists.ListAction if several else "store", help=argparse.SUPPRESS
        )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n".join(_help_lines())


def operator_flags_in(args: argparse.Namespace) -> dict[str, str]:
    """Return the text of each operator's flag that was given."""
    names = dict.fromkeys(option.name for name in CALLS for option in _options(name))
    return {_flag(name): vars(args)[name] for name in names if vars(args)[name] is not None}


def parse_request(word: str, paths: Sequence[str], given: dict[str, str]) -> Request:
    name = word.replace("-", "_")
    name = f"logical_{name}" if name in LOGICAL_TABLES else name
    if name not in CALLS:
        raise ValueError(f"OP must be one of {', '.join(CALLS)}, or MODEL.onnx, not {show(word)}")
    options = {option.flag: option for option in _options(name)}
    if foreign := [flag for flag in given if flag not in options]:
        raise ValueError(f"{name} takes no {foreign[0]}; it takes {', '.join(options)}")

    arguments = _parse_arguments(name, given)

    wanted = len([field for field in CALLS[name].operand_fields if field not in arguments])
    if not paths or (len(paths) != wanted and not _takes_a_list(name)):
        files = "input files" if _takes_a_list(name) else _FILE_COUNTS[wanted]
        other = ", or one and --scalar" if wanted == 2 and "--scalar" in options else ""
        raise ValueError(f"{name} takes {files}{other}, but {len(paths)} were given")
    x_lod = arguments.pop("x_lod", None)
    files_read = [text for text in given.values() if _is_file(text)]
    return Request(name, paths, arguments, x_lod, files_read)


def _parse_arguments(name: str, given: dict[str, str]) -> dict[str, Any]:
    """Return the operator's arguments. One that has several flags takes exactly one of them."""
    arguments, missing = {}, []
    for argument, choices in _by_argument(name).items():
        chosen = [option for option in choices if option.flag in given]
        if len(chosen) == 1:
            [option] = chosen
            arguments[argument] = option.parse(option.flag, given[option.flag])
        elif chosen or choices[0].required:
            flags = " or ".join(option.flag for option in choices)
            missing.append(f"either {flags}" if len(choices) > 1 else flags)
    if missing:
        raise ValueError(f"{name} needs {' and '.join(missing)}")
    return arguments


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _takes_a_list(name: str) -> bool:
    return CALLS[name].operand_fields == ("inputs",)


def _option(
    name: str, argument: str, annotation: object, required: bool = False, default: object = None
) -> _Option:
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    types = {part.strip() for part in text.split("|")}
    metavar, parse = next((metavar, parse) for names, metavar, parse in _TYPES if names <= types)
    return _Option(name, argument, metavar, parse, required, default)


def _options(name: str) -> Iterator[_Option]:
    declaration = _DECLARATIONS[name]
    required = {x.name for x in fields(CALLS[name]) if x.default is x.default_factory is MISSING}
    for field in fields(declaration):
        if field.name in ("out", *declaration.operand_fields):
            continue
        spellings = _SPELLINGS.get(field.name, {field.name: field.type})
        for flag, annotation in spellings.items():
            yield _option(flag, field.name, annotation, field.name in required, field.default)
    if name in COMPARE_TABLES:
        yield _option("scalar", "y", "float")
    if declaration.plans_by_lod:
        yield _option("x_lod", "x_lod", "LodLike")


def _by_argument(name: str) -> dict[str, list[_Option]]:
    found = defaultdict(list)
    for option in _options(name):
        found[option.argument].append(option)
    return found


def _help_lines() -> Iterator[str]:
    yield "operators, with their defaults:"
    for name, declaration in CALLS.items():
        words = [name, "IN.npy..." if _takes_a_list(name) else "X.npy"]
        words += ["Y.npy"] * (len(declaration.operand_fields) - 1)
        for choices in _by_argument(name).values():
            usage = " | ".join(option.usage for option in choices).replace(" ", _NO_BREAK_SPACE)
            words.append(usage if choices[0].required else f"[{usage}]")
        summary = (declaration.__doc__ or "").split("\n\n")[0].replace("``", "")
        yield _wrapped(" ".join(words), first_indent=2, indent=4)
        yield _wrapped(" ".join(summary.split()), first_indent=6, indent=6)
    yield ""
    yield 'LIST is 1,2 or "[1, 2]"; a bound of a slice may be None. LOD is 0,2,5 or'
    yield '"[[0, 1, 2], [0, 2, 5]]". ARRAY is a number, either of those, or FILE.npy.'
    yield "A crop's --offsets and --shape cover every dimension, or those from --axis on."
    yield "--scalar takes the place of Y.npy, and --x-lod marks the sequences of X.npy."


def _wrapped(text: str, *, first_indent: int, indent: int) -> str:
    lines = textwrap.fill(
        text,
        width=79,
        initial_indent=" " * first_indent,
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
    )
    return lines.replace(_NO_BREAK_SPACE, " ").replace("%", "%%")  # argparse formats with %.
