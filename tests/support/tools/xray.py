"""A made-up chip of three tiles, in the files of Project X-Ray's database."""

import json

PART = "xc7z010clg400-1"


def _tile(kind, x, y, **buses):
    bits = {bus: {"baseaddr": f"0x{frame:08X}", "offset": at} for bus, (frame, at) in buses.items()}
    return {"type": kind, "grid_x": x, "grid_y": y, "bits": bits}


def write_database(folder):
    files = {
        f"{PART}/part.yaml": "",
        f"{PART}/required_features.fasm": "RAM_X1Y0.ALWAYS\n",
        "xc7z010/tilegrid.json": json.dumps(
            {
                "INT_X0Y0": _tile("INT", 0, 0, CLB_IO_CLK=(0x100, 0)),
                "INT_X0Y1": _tile("INT", 0, 1, CLB_IO_CLK=(0x100, 2)),
                "RAM_X1Y0": _tile("RAM", 1, 0, CLB_IO_CLK=(0x180, 51), BLOCK_RAM=(0x800000, 91)),
            }
        ),
        "tile_type_INT.json": json.dumps({"wires": dict.fromkeys(["EAST", "WEST", *"ABCD"])}),
        "tile_type_RAM.json": json.dumps({"wires": {}}),
        # As on the chip, a switch is a row and a column, and two switches imply two more.
        "segbits_int.db": "INT.EAST.A 00_00 00_01\nINT.EAST.B 01_33 01_63\n"
        "INT.EAST.C 00_00 01_63\n",
        "ppips_int.db": "INT.WEST.A always\nINT.EAST.D default\n",
        "segbits_ram.db": "RAM.ALWAYS 27_00\nRAM.WIDTH_1 !03_04 !03_05\nRAM.WIDTH_2 03_04 !03_05\n"
        "RAM.WIDTH_4 !03_04 03_05\nRAM.WIDTH_9 03_04 03_05\n",
        "segbits_ram.block_ram.db": "".join(
            f"RAM.Y0.INIT[{n:03}] {n:02}_{16 * n:02}\n" for n in range(12)
        ),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
