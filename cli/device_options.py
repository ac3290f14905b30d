"""The flags that choose a simulator or a board, for the commands that open one."""

from __future__ import annotations

import argparse
from typing import Any

__all__ = ["SIMULATORS", "add_device_arguments", "device_files", "device_options"]

SIMULATORS = ("sim", "cxxrtl", "amaranth")

DEVICES_OF_FLAG = {
    "core": SIMULATORS,
    "bitstream": ("pynq", "linux"),
    "manifest": ("pynq", "linux", "serial"),
    "address": ("pynq",),
    "interrupt": ("pynq",),
    "uio": ("linux",),
    "buffer": ("linux",),
    "poll": ("pynq", "linux"),
    "port": ("serial",),
    "baud": ("serial",),
}


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("device")
    group.add_argument(
        "--device", default="sim", help="sim (the default), cxxrtl, amaranth, pynq, linux or serial"
    )
    group.add_argument("--timeout", type=float, metavar="SECONDS", help="the limit for one run")

    def add(flag: str, about: str, **options: Any) -> None:
        group.add_argument(
            f"--{flag}", help=f"{', '.join(DEVICES_OF_FLAG[flag])}: {about}", **options
        )

    add("core", "add the core that this describes; up to four", metavar="TOML", action="append")
    add("bitstream", "load this .bit, .bin or build folder first", metavar="PATH")
    add("manifest", "that of the design that is running, for its cores and board", metavar="PATH")
    add("address", "attach to the engine at this address in your own overlay", type=address)
    add("interrupt", "the UIO device of the engine's interrupt", metavar="NAME")
    add("uio", "the engine's UIO device", metavar="NAME")
    add("buffer", "the u-dma-buf device to allocate from", metavar="NAME")
    add("poll", "use no interrupt", action="store_true", default=None)
    add("port", "the serial port, such as /dev/ttyUSB0")
    add("baud", "the rate that the bitstream was built for", type=int)


def address(text: str) -> int:
    return int(text, 0)


def device_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword arguments for ``open_device(args.device)``."""
    options = {flag: vars(args)[flag] for flag in DEVICES_OF_FLAG if vars(args)[flag] is not None}
    for flag in options:
        if args.device not in DEVICES_OF_FLAG[flag]:
            raise ValueError(
                f"--{flag} needs --device {' or '.join(DEVICES_OF_FLAG[flag])}, not {args.device}"
            )
    if "core" in options:
        options["cores"] = options.pop("core")
    if options.pop("poll", False):
        if "interrupt" in options:
            raise ValueError("give --poll or --interrupt, not both")
        options["interrupt"] = None
    return options | {"timeout": args.timeout}


def device_files(args: argparse.Namespace) -> list[str]:
    """Return the files that these flags name, which no output may replace."""
    paths = [vars(args).get(flag) for flag in ("bitstream", "manifest")]
    for path in args.core or ():
        from ..synth.cores import read_description  # Amaranth is slow to import.

        paths += [path, *map(str, read_description(path).copies.originals)]
    return [path for path in paths if path]
