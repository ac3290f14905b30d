"""Numbers and lists as people type them: ``1,2``, ``1 2``, ``1x2``, ``[1, 2]`` or ``(1, 2)``."""

from __future__ import annotations

import argparse
import re
from typing import Any

from ..golden.rules.arguments import show

_LIST_FRAGMENT = re.compile(r"(?:[-+\d\s,;\[\]()]|\.\d|(?<=\d)e[-+\d]|none)*", re.IGNORECASE)
"""A word that can only be part of a list: numbers, None, separators and brackets."""

_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_FLAT_LIST = re.compile(r"\[[^][()]*\]|\([^][()]*\)")
"""A list in square or round brackets, with no brackets inside it."""


class ListAction(argparse.Action):
    """Joins the words that the shell cut a list into. Other words after it join ``inputs``.

    So ``--shape [2, -1] a.npy`` gives the shape "[2, -1]" and the input a.npy.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(nargs="+", **options)

    def __call__(
        self, parser: object, args: argparse.Namespace, words: Any, option: str | None = None
    ) -> None:
        count = 1
        while count < len(words) and _LIST_FRAGMENT.fullmatch(words[count]):
            count += 1
        setattr(args, self.dest, " ".join(words[:count]))
        args.inputs = [*(args.inputs or []), *words[count:]]


def allow_negative_lists(parser: argparse.ArgumentParser) -> None:
    """By itself argparse takes -1 for a value, but -1,2 and -inf for options."""
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)


def integer_list(text: str) -> list[int]:
    """:func:`parse_list` as an argparse type."""
    try:
        return parse_list("the value", text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parse_integer(option: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{option} must be an integer, not {show(text)}") from None


def parse_number(option: str, text: str) -> int | float:
    """An integer stays one, since a float cannot hold them all. -0 is the float."""
    try:
        if not _INTEGER.fullmatch(text.strip()):
            return float(text)
        is_negative_zero = int(text) == 0 and "-" in text
        return -0.0 if is_negative_zero else int(text)
    except ValueError:
        raise ValueError(f"{option} must be a number, not {show(text)}") from None


def parse_switch(option: str, text: str) -> bool:
    if text.lower() not in ("yes", "no", "true", "false"):
        raise ValueError(f"{option} must be yes or no, not {show(text)}")
    return text.lower() in ("yes", "true")


def parse_list(option: str, text: str) -> list[int]:
    items = _items(text)
    if not all(map(_INTEGER.fullmatch, items)):
        raise ValueError(
            f"{option} must be a list of integers, like 1,2 or [1, 2], not {show(text)}"
        )
    return [int(item) for item in items]


def parse_integer_or_list(option: str, text: str) -> int | list[int]:
    return int(text) if _INTEGER.fullmatch(text.strip()) else parse_list(option, text)


def parse_bounds(option: str, text: str) -> list[int | None]:
    """Read a list in which None, as in Python, leaves a slice open."""
    open_ended = [item.lower() == "none" for item in _items(text)]
    bounds = parse_list(option, re.sub("none", "1", text, flags=re.IGNORECASE))
    return [None if is_open else bound for is_open, bound in zip(open_ended, bounds)]


def parse_lod(option: str, text: str) -> list[list[int]]:
    """Read ``[[0, 2], [0, 1, 3]]``, ``0,2;0,1,3``, or one level as a plain list."""
    try:
        lod = [parse_list(option, level) for level in _rows(text) or [text]]
    except ValueError:
        raise ValueError(
            f"{option} must list offsets, like 0,2,5 or [[0, 1, 2], [0, 2, 5]], not {show(text)}"
        ) from None
    return [] if lod == [[]] else lod


def parse_array(option: str, text: str) -> Any:
    """Read a number, a list of numbers, or rows of them as in a LoD."""
    try:
        rows = [[parse_number(option, x) for x in _items(row)] for row in _rows(text) or [text]]
    except ValueError:
        raise ValueError(
            f"{option} must be a number, a list like 1,2, rows like [[1, 2], [3, 4]], "
            f"or a .npy file, not {show(text)}"
        ) from None
    if len({len(row) for row in rows}) > 1:
        raise ValueError(f"{option} must have rows of one length, not {show(text)}")
    if _rows(text):
        return rows
    [numbers] = rows
    is_bare_number = _items(text) == [text.strip()]
    return numbers[0] if is_bare_number else numbers


def _items(text: str) -> list[str]:
    body = _unbracketed(text).removesuffix(",").strip()
    if re.search(r"\b0x", body):  # 0x10 could be 16, or 0 by 10.
        return [body]
    return re.split(r"\s*[,x]\s*|\s+", body) if body else []


def _rows(text: str) -> list[str] | None:
    """Return the lists in ``[1] [2]``, ``[[1], [2]]`` or ``1;2``, and None for a flat list."""
    # Without outer brackets, it takes two lists to make rows.
    for body, fewest in (text, 2), (_unbracketed(text), 1):
        rows: list[str] = _FLAT_LIST.findall(body)
        if len(rows) >= fewest and not _FLAT_LIST.sub("", body).strip(", ;"):
            return rows
    return text.split(";") if ";" in text else None


def _unbracketed(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text
