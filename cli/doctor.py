"""Check that a Zynq board is set up, without touching its FPGA."""

from __future__ import annotations

import argparse
from importlib.util import find_spec

from ..abi.manifest import BUFFER_NAME, UIO_NAME
from ..driver.boards import kernel
from ..driver.boards.checkup import check_linux, check_pynq
from ..driver.boards.pynq_setup import PROFILES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("linux", "pynq"), help="default: pynq on a board that has PYNQ"
    )
    parser.add_argument(
        "--bitstream", metavar="PATH", help="also check this .bit, .bin or build folder"
    )
    parser.add_argument("--uio", metavar="NAME", help="linux: the engine's UIO device")
    parser.add_argument("--buffer", metavar="NAME", help="linux: the u-dma-buf device")


def run(args: argparse.Namespace) -> int:
    names_devices = args.uio is not None or args.buffer is not None
    has_pynq = find_spec("pynq") or kernel.path(PROFILES[0]).exists()
    device = args.device or ("pynq" if has_pynq and not names_devices else "linux")
    if device == "linux":
        findings = check_linux(args.bitstream, args.uio or UIO_NAME, args.buffer or BUFFER_NAME)
    elif names_devices:
        raise ValueError("--uio and --buffer need --device linux, not pynq")
    else:
        findings = check_pynq(args.bitstream)

    failures = 0
    for finding in findings:
        verdict = "ok" if finding.remedy is None else "FAILED"
        print(f"{finding.subject:12} {verdict:7} {finding.detail}", flush=True)
        if finding.remedy is not None:
            failures += 1
            print(f"{'':12} {'remedy':7} {finding.remedy}")
    if failures:
        print(f"\nThe board is not ready for the {device} device: {failures} to put right.")
        return 1
    print(f"\nThe board is ready for the {device} device.")
    return 0
