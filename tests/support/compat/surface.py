"""Describe what is public in whichever ``streampe`` is imported, and compare two descriptions.

As a script it prints the description, which is how a release's record is made.
"""

import argparse
import enum
import inspect
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from unittest import mock

import streampe
from streampe import cli, driver

MODULES = [
    *("abi.descriptors", "abi.manifest", "abi.registers", "abi.serial"),
    *("driver.backend", "golden.shapes", "synth.measure"),
]
"""Public beside the packages."""

PROTOCOLS = {
    *("__array__", "__enter__", "__exit__", "__getitem__", "__index__", "__int__"),
    *("__iter__", "__len__", "_repr_svg_"),
}

MADE_BY_A_DEVICE = {"Tensor", "SimulatorBackend"}
"""Their constructors take objects that are not public, so no program can call them."""


def describe():
    """Return the facts about each public name and each flag."""
    root = Path(streampe.__file__).parent
    folders = (path for path in root.iterdir() if path.name not in ("build", "tests"))
    packages = [
        ".".join(path.parent.relative_to(root).parts)
        for folder in folders
        if (folder / "__init__.py").exists()
        for path in folder.rglob("__init__.py")
    ]
    found = dict([*_pe_parameters(), *_commands()])
    for path in *packages, *MODULES:
        module = import_module(f"streampe.{path}")
        for name in getattr(module, "__all__", ()):
            found.update(_entries(f"{path}.{name}", getattr(module, name)))
    return dict(sorted(found.items()))


def _entries(name, value):
    if not inspect.isclass(value) or not _is_ours(value):
        yield name, {"call": _call(value)} if inspect.isfunction(value) else _value(value)
    elif issubclass(value, enum.Enum):
        yield name, {member.name: member.value for member in value}
    else:
        yield name, _class(value)
        yield from ((f"{name}.{member}", facts) for member, facts in _members(value))


def _is_ours(cls):
    return cls.__module__.startswith("streampe.")


def _class(cls):
    facts = {"abstract": sorted(getattr(cls, "__abstractmethods__", ()))}
    if issubclass(cls, Exception):
        facts["bases"] = sorted(base.__name__ for base in cls.__mro__[1:-3])
    if issubclass(cls, tuple):
        facts["call"] = _call(cls)
    elif inspect.isfunction(cls.__init__) and cls.__name__ not in MADE_BY_A_DEVICE:
        facts["call"] = _call(cls.__init__)
    return facts


def _members(cls):
    for base in filter(_is_ours, reversed(cls.__mro__)):
        names = [*vars(base), *inspect.get_annotations(base)]
        with suppress(OSError):
            names += re.findall(r"\bself\.(\w+)(?=(?:, self\.\w+)*(?::[^=\n]+)? = )", _source(base))
        for name in names:
            if name in PROTOCOLS:
                yield name, {}
            elif not name.startswith("_"):
                member = getattr(cls, name, None)
                is_method = inspect.isroutine(member) and not isinstance(member, cached_property)
                yield name, {"call": _call(member)} if is_method else {}


def _source(cls):
    return "".join(inspect.getsource(f) for f in vars(cls).values() if inspect.isfunction(f))


def _call(function):
    """Each parameter, in order, as its name, its kind and any default."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    kinds = ["positional", "either", "*", "keyword", "**"]
    return [
        [p.name, kinds[p.kind], *([] if p.default is p.empty else [_value(p.default)])]
        for p in parameters
    ]


def _value(value):
    if isinstance(value, enum.Enum):
        return value.value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes | range):
        return repr(value)
    if inspect.isclass(value) and not _is_ours(value):
        return value.__name__
    if isinstance(value, tuple | list):
        return list(map(_value, value))
    if type(value).__name__ == "Layout":
        return {field.name: f"{offset}+{field.width}" for offset, field in value}
    if type(value).__name__ == "Register":
        return {name: _value(getattr(value, name)) for name in ("offset", "access", "layout")}
    if isinstance(value, Mapping):  # Its other values are prose, or objects with their own entry.
        return {
            str(_value(key)): _value(item) if type(item).__name__ == "Layout" else {}
            for key, item in value.items()
        }
    return {}


def _pe_parameters():
    with driver.open_device("amaranth") as device:
        for name in driver.__all__:
            if name.endswith("PE") and name != "PE":
                pe = getattr(driver, name)
                param = pe(device).param
                names = param.parameters() if hasattr(param, "parameters") else vars(param)
                defaults = {key: getattr(param, key) for key in names}
                pe(device, **defaults)
                yield f"driver.{name}().param", {key: _value(defaults[key]) for key in defaults}


def _commands():
    def stop(parser, *arguments):
        raise SystemExit(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", stop):
        try:
            cli.main([])
        except SystemExit as stopped:
            return list(_flags(stopped.code))


def _flags(parser):
    required = []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _flags(command)
            continue
        name = action.option_strings or [
            f"argument {parser._get_positional_actions().index(action)}"
        ]
        required += name[-1:] * action.required
        facts = {"takes": "nothing" if action.nargs == 0 else "a value"}
        facts["many"] = action.nargs in ("+", "*")
        facts["choices"] = action.choices and sorted(map(str, action.choices))
        yield from ((f"{parser.prog} {flag}", facts) for flag in name)
    yield parser.prog, {"required": required}


def breaks(released, today):
    """Name each entry of ``released`` on which a program could no longer rely ``today``."""
    return [
        f"{name} was {json.dumps(facts)}, and is "
        + (json.dumps(today[name]) if name in today else "gone")
        for name, facts in released.items()
        if name not in today or not _holds(facts, today[name])
    ]


def _holds(old, new):
    """A collection may grow, unless it lists what the user must supply."""
    if isinstance(old, dict):
        return old == {} or (
            isinstance(new, dict)
            and all(key in new and _RULES.get(key, _holds)(old[key], new[key]) for key in old)
        )
    if isinstance(old, list):
        rest = iter(new if isinstance(new, list) else [])
        return isinstance(new, list) and all(any(_holds(a, b) for b in rest) for a in old)
    return old == new


def _call_holds(old, new):
    def positional(call):
        return [parameter for parameter in call if parameter[1] in ("positional", "either", "*")]

    names = {name for name, kind, *_ in old if kind in ("either", "keyword")}
    by_name = {name: default for name, kind, *default in new if kind in ("either", "keyword")}
    if len(positional(new)) < len(positional(old)):
        return False
    for (name, kind, *default), (now, new_kind, *new_default) in zip(*map(positional, (old, new))):
        if (kind == "either" and (now, new_kind) != (name, kind)) or (kind == "*" != new_kind):
            return False
        if not _default_holds(default, new_default):
            return False
        names.add(now)
    # Named keywords may take the place of a ** whose keys have their own entry.
    return all(
        name in by_name and _default_holds(default, by_name[name])
        for name, kind, *default in old
        if kind == "keyword"
    ) and all(default or name in names or "*" in kind for name, kind, *default in new)


def _default_holds(old, new):
    """Each is empty or holds the default. None may replace a list of all that there was."""
    return _holds(old, new) or (new == [None] and isinstance(old[0], list) and bool(old[0]))


def _no_more(old, new):
    return set(new) <= set(old)


_RULES = {
    "call": _call_holds,
    "abstract": _no_more,
    "required": _no_more,
    "many": lambda old, new: new or not old,
    "choices": lambda old, new: not new or (bool(old) and _no_more(new, old)),
}

if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in describe().items())
    print("{\n" + ",\n".join(lines) + "\n}")
