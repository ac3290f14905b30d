"""Lists of integers as people type them: ``1,2``, ``1 2``, ``1x2``, ``[1, 2]`` or ``(1, 2)``."""

from __future__ import annotations

import argparse
import re
from typing import Any

from ..golden.shapes import show

_PIECE = re.compile(r"[-+\d\s,;\[\]()]*")
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_LEVEL = re.compile(r"\[[^][()]*\]|\([^][()]*\)")


class ListAction(argparse.Action):
    """Joins the words that the shell cut a list into. File names after it join ``inputs``."""

    def __init__(self, **options: Any) -> None:
        super().__init__(nargs="+", **options)

    def __call__(
        self, parser: object, args: argparse.Namespace, words: Any, option: str | None = None
    ) -> None:
        count = 1
        while count < len(words) and _PIECE.fullmatch(words[count]):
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


def parse_list(option: str, text: str) -> list[int]:
    body = _unbracketed(text).removesuffix(",").strip()
    items = re.split(r"\s*[,x]\s*|\s+", body) if body else []
    # 0x10 could be 16, or 0 by 10.
    if not all(map(_INTEGER.fullmatch, items)) or re.search(r"\b0x", body):
        raise ValueError(
            f"{option} must be a list of integers, like 1,2 or [1, 2], not {show(text)}"
        )
    return [int(item) for item in items]


def parse_lod(option: str, text: str) -> list[list[int]]:
    """Read ``[[0, 2], [0, 1, 3]]``, ``0,2;0,1,3``, or one level as a plain list."""
    for body in text, _unbracketed(text):
        if not _LEVEL.sub("", body).strip(", ;"):
            levels = _LEVEL.findall(body)
            break
    else:
        levels = text.split(";")
    try:
        lod = [parse_list(option, level) for level in levels]
    except ValueError:
        raise ValueError(
            f"{option} must list offsets, like 0,2,5 or [[0, 1, 2], [0, 2, 5]], not {show(text)}"
        ) from None
    return [] if lod == [[]] else lod


def _unbracketed(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text
