// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
/*
 * Stands in for the drivers in AMD's kernel that set the fabric's clock and the ports' widths.
 * It takes their nodes and sets nothing: the simulated logic has its own clock and widths.
 */

#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>

static const struct of_device_id compatibles[] = {
	{ .compatible = "xlnx,fclk" },
	{ .compatible = "xlnx,afi-fpga" },
	{ .compatible = "xlnx,zynq-afi-fpga" },
	{},
};

static struct platform_driver settings = {
	.driver = { .name = "fabric-settings", .of_match_table = compatibles },
};

module_platform_driver(settings);
MODULE_LICENSE("GPL");
