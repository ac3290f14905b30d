"""Check a Zynq-7000 build of the open flow: python -m support.tools.check_build build/BOARD

The build has already signed its bits off. This gives its files to both loaders, and runs the
driver's selftest on the netlist that nextpnr read, first as it is and then miswired.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from streampe import golden
from streampe.abi import registers
from streampe.abi.manifest import STEM, Manifest
from streampe.driver import Device, DeviceError
from streampe.driver.boards.soc import ZYNQ7000_DEVICES
from streampe.driver.selftest.checks import check_operators
from streampe.synth.design import TOP
from support.boards import zynq_board
from support.boards.zynq_model import ZynqModel
from support.boards.zynq_system import ZynqSystem
from support.tools.gates import GateFabric


def load(folder, backend, scratch):
    """Open ``backend`` on a simulated board whose FPGA takes this build's .bin and no other."""
    manifest = Manifest.read(folder / f"{STEM}.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zynq_board, "BIN", (folder / f"{STEM}.bin").read_bytes())
        # A manifest has no Verilog, so this engine only answers for the cores' registers.
        cores, bare = manifest.parameters.cores, replace(manifest.parameters, cores=())
        patch.setattr(zynq_board, "parameters_of", lambda family: bare)
        zynq = ZynqSystem(backend, scratch / backend, patch)
        zynq.board.overrides[registers.CORES.offset] = len(cores)
        for register, core in zip(registers.CORE_DIGESTS, cores):
            zynq.board.overrides[register.offset] = core.digest
        code = next(code for code, name in ZYNQ7000_DEVICES.items() if name in manifest.part)
        zynq.kernel.put("/sys/devices/soc0", soc_id=hex(code))
        try:
            zynq.open(bitstream=folder)
            assert zynq.board.loaded
        finally:
            zynq.close()


def selftest(fabric, cores=None):
    """Yield the verdict of each check that the engine has the units for."""
    model = ZynqModel("zynq7000", control_bits=32, memory_base=0x1000_0000, fabric=fabric)
    model.cores = cores
    with Device(model) as device:
        yield from (each for each in check_operators(device, golden) if not each.skipped)


def first_problem(fabric):
    try:
        return next((f"{v.name}: {v.problem}" for v in selftest(fabric) if v.problem), None)
    except DeviceError as error:
        return str(error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.absolute()
    if not (folder / f"{STEM}.bit").exists():
        sys.exit(f"there is no bitstream in {folder}")
    with tempfile.TemporaryDirectory() as scratch:
        for backend in "linux", "pynq":
            load(folder, backend, Path(scratch))
            print(f"The {backend} back end loads the build.", flush=True)

        print("Compiling the netlist with Verilator", flush=True)
        netlist = json.loads((folder / f"{TOP}.json").read_bytes())["modules"][TOP]
        fabric = GateFabric(netlist, Path(scratch))
        verdicts = list(selftest(fabric, Manifest.read(folder / f"{STEM}.json").parameters.cores))
        if problems := [f"{each.name}: {each.problem}" for each in verdicts if each.problem]:
            sys.exit("\n".join(["The netlist FAILED the selftest.", *problems]))
        print(f"The netlist passes {len(verdicts)} checks in {fabric.cycles:,} cycles.", flush=True)

        fabric.power_up(miswired=True)
        if (problem := first_problem(fabric)) is None:
            sys.exit("The selftest FAILED to notice miswired block RAM.")
        print(f"With its block RAM miswired it fails, as it should, at {problem}")


if __name__ == "__main__":
    main()
