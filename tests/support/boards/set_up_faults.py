"""Ways in which a Linux board cannot take an overlay: what breaks it, and what it must be told."""

from support.boards.dtbo import cells
from support.boards.fake_kernel import OVERLAYS, TREE


def _cut_the_overlay(zynq):
    path = zynq.bitstream.with_suffix(".dtbo")
    path.write_bytes(path.read_bytes()[:-8])


def _load_an_app(zynq):
    zynq.kernel.put(f"{OVERLAYS}/k26-starter-kits_image_1", status="applied")
    zynq.kernel.put(f"{TREE}/fpga_full", **{"firmware-name": b"k26_starter_kits.bit.bin\0"})


def _load_an_app_on_a_kria(zynq):
    _load_an_app(zynq)
    zynq.kernel.put("/usr/bin", xmutil="")


def _without(driver):
    return lambda zynq: zynq.kernel.remove_driver(driver)


def _removed(name):
    return lambda zynq: zynq.kernel.remove(name)


FAULTS = {
    "no u-dma-buf": (_without("u-dma-buf"), "module is not loaded.*insmod"),
    "no UIO": (_without("uio_pdrv_genirq"), "not loaded.*modprobe uio_pdrv_genirq of_id="),
    "no clock driver": (_without("xilinx_fclk"), "hang the processor.*CONFIG_XILINX_FCLK"),
    "no width driver": (_without("zynq-afi-fpga"), "corrupt data.*CONFIG_FPGA_MGR_ZYNQ_AFI_FPGA"),
    "no CMA": (lambda zynq: zynq.kernel.set_cma(0), "no CMA pool.*boot with cma=128M"),
    "no configfs": (_removed(OVERLAYS), "cannot apply overlays.*mount -t configfs"),
    "no labels": (_removed(f"{TREE}/__symbols__"), "FDT_ERR_NOTFOUND.*dtc -@"),
    "other labels": (_removed(f"{TREE}/__symbols__/amba"), "no label amba.*streampe.dts"),
    "no overlay": (
        lambda zynq: zynq.bitstream.with_suffix(".dtbo").unlink(),
        "is missing.*dtc -@ .* streampe.dts",
    ),
    "a cut overlay": (_cut_the_overlay, "not a whole compiled device tree.*dtc -@"),
    "a PYNQ image": (
        lambda zynq: zynq.kernel.add_uio("fabric@40000000", 0x4000_0000, cells(0, 29, 4)),
        "'fabric' already has the engine's interrupt.*\"pynq\" device",
    ),
    "another overlay": (_load_an_app, "holds the FPGA with k26.*rmdir .*k26-starter-kits_image_1"),
    "a Kria's app": (_load_an_app_on_a_kria, "holds the FPGA with k26.*run `xmutil unloadapp`"),
}
