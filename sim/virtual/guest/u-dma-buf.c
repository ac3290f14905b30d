// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
/*
 * Stands in for u-dma-buf, which Debian does not package. It has as much of that module's
 * interface as the driver uses: CMA memory behind /dev/NAME, and in /sys/class/u-dma-buf/NAME the
 * files phys_addr, size, sync_for_cpu and sync_for_device, the last two in their one-write form.
 */

#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>

struct buffer {
	struct miscdevice node;
	struct device *owner, *attributes;
	dma_addr_t address;
	u64 size;
};

static struct class *buffers;

/* A command has the offset in bits 63:32, the size in 31:4, the direction in 3:2, and bit 0 set. */
static int sync_range(struct device *attributes, const char *text, bool for_cpu)
{
	struct buffer *buffer = dev_get_drvdata(attributes);
	u64 command, offset, size;
	int direction;

	if (kstrtou64(text, 0, &command))
		return -EINVAL;
	offset = upper_32_bits(command);
	size = round_down(lower_32_bits(command), 16);
	direction = command >> 2 & 3;
	if (!(command & 1) || !valid_dma_direction(direction) || offset + size > buffer->size)
		return -EINVAL;
	if (for_cpu)
		dma_sync_single_for_cpu(buffer->owner, buffer->address + offset, size, direction);
	else
		dma_sync_single_for_device(buffer->owner, buffer->address + offset, size, direction);
	return 0;
}

static ssize_t sync_for_cpu_store(struct device *attributes, struct device_attribute *unused,
				  const char *text, size_t length)
{
	return sync_range(attributes, text, true) ?: length;
}

static ssize_t sync_for_device_store(struct device *attributes, struct device_attribute *unused,
				     const char *text, size_t length)
{
	return sync_range(attributes, text, false) ?: length;
}

static ssize_t phys_addr_show(struct device *attributes, struct device_attribute *unused, char *text)
{
	return sysfs_emit(text, "%pad\n", &((struct buffer *)dev_get_drvdata(attributes))->address);
}

static ssize_t size_show(struct device *attributes, struct device_attribute *unused, char *text)
{
	return sysfs_emit(text, "%llu\n", ((struct buffer *)dev_get_drvdata(attributes))->size);
}

static DEVICE_ATTR_RO(phys_addr);
static DEVICE_ATTR_RO(size);
static DEVICE_ATTR(sync_for_cpu, 0664, NULL, sync_for_cpu_store);
static DEVICE_ATTR(sync_for_device, 0664, NULL, sync_for_device_store);

static struct attribute *buffer_attrs[] = {
	&dev_attr_phys_addr.attr,
	&dev_attr_size.attr,
	&dev_attr_sync_for_cpu.attr,
	&dev_attr_sync_for_device.attr,
	NULL,
};
ATTRIBUTE_GROUPS(buffer);

static int map(struct file *file, struct vm_area_struct *area)
{
	struct buffer *buffer = container_of(file->private_data, struct buffer, node);

	if (file->f_flags & O_SYNC)
		area->vm_page_prot = pgprot_noncached(area->vm_page_prot);
	return vm_iomap_memory(area, buffer->address, buffer->size);
}

static const struct file_operations operations = { .owner = THIS_MODULE, .mmap = map };

static int add_buffer(struct platform_device *platform)
{
	struct device *owner = &platform->dev;
	struct buffer *buffer = devm_kzalloc(owner, sizeof(*buffer), GFP_KERNEL);
	const __be32 *size;
	const char *name;
	int bytes, error;

	size = of_get_property(owner->of_node, "size", &bytes);
	if (!size || of_property_read_string(owner->of_node, "device-name", &name))
		return -EINVAL;
	if (!buffer)
		return -ENOMEM;
	buffer->owner = owner;
	buffer->size = of_read_number(size, bytes / sizeof(*size));
	if (!dmam_alloc_coherent(owner, buffer->size, &buffer->address, GFP_KERNEL))
		return -ENOMEM;

	buffer->node = (struct miscdevice){ MISC_DYNAMIC_MINOR, name, &operations };
	buffer->attributes = device_create_with_groups(buffers, owner, 0, buffer, buffer_groups, "%s",
						       name);
	if (IS_ERR(buffer->attributes))
		return PTR_ERR(buffer->attributes);
	platform_set_drvdata(platform, buffer);
	error = misc_register(&buffer->node);
	if (error)
		device_unregister(buffer->attributes);
	return error;
}

static int remove_buffer(struct platform_device *platform)
{
	struct buffer *buffer = platform_get_drvdata(platform);

	misc_deregister(&buffer->node);
	device_unregister(buffer->attributes);
	return 0;
}

static const struct of_device_id compatibles[] = { { .compatible = "ikwzm,u-dma-buf" }, {} };

static struct platform_driver driver = {
	.probe = add_buffer,
	.remove = remove_buffer,
	.driver = { .name = "u-dma-buf", .of_match_table = compatibles },
};

static int __init load(void)
{
	buffers = class_create(THIS_MODULE, "u-dma-buf");
	return PTR_ERR_OR_ZERO(buffers) ?: platform_driver_register(&driver);
}

static void __exit unload(void)
{
	platform_driver_unregister(&driver);
	class_destroy(buffers);
}

module_init(load);
module_exit(unload);
MODULE_LICENSE("GPL");
