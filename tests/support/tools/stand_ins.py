"""Programs that take the place of toolchains that cannot be installed here."""

import shlex
import shutil
from pathlib import Path

VIVADO = Path(__file__).with_name("vivado.tcl")


def install(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def install_vivado(folder):
    tclsh = shutil.which("tclsh")
    assert tclsh, "tclsh is not installed"
    install(folder, "vivado", f'exec {shlex.join([tclsh, str(VIVADO)])} "$@"')


def vivado_calls(directory):
    return [line.split("\t") for line in (directory / "calls.txt").read_text().splitlines()]
