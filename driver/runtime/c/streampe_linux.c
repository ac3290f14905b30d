/* The port for Linux. A bitstream must have been loaded, with its device-tree overlay. */

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif

#include "streampe_linux.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define UIO_CLASS "/sys/class/uio"
#define BUFFER_CLASS "/sys/class/u-dma-buf"
#define PATH_BYTES 400
#define NAME_BYTES 256
#define SYNC_GRANULE 16u /* A sync command has no room for the size's low bits */
#define TO_DEVICE 1u
#define FROM_DEVICE 2u
#define INTERRUPT_WAIT_MS 100u /* The longest wait for an interrupt before STATUS is read again */
#define POLL_INTERVAL_US 100u  /* The pause between reads of STATUS if there is no interrupt line */

static uint32_t read_register(void *context, uint32_t offset)
{
    return ((volatile uint32_t *)((spe_linux *)context)->registers)[offset / 4];
}

static void write_register(void *context, uint32_t offset, uint32_t value)
{
    ((volatile uint32_t *)((spe_linux *)context)->registers)[offset / 4] = value;
}

static uint32_t milliseconds(void *context)
{
    struct timespec time;
    (void)context;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint32_t)time.tv_sec * 1000 + (uint32_t)(time.tv_nsec / 1000000);
}

/* Each event masks the line, and a line that is still high fires again when it is unmasked. */
static void sleep_until_interrupt(void *context, uint32_t at_most_ms)
{
    struct pollfd line = {((spe_linux *)context)->uio, POLLIN, 0};
    uint32_t unmask = 1, events;
    int wait_ms = (int)(at_most_ms < INTERRUPT_WAIT_MS ? at_most_ms : INTERRUPT_WAIT_MS);
    int has_line = write(line.fd, &unmask, sizeof unmask) == sizeof unmask;
    if (has_line && poll(&line, 1, wait_ms) > 0)
        has_line = read(line.fd, &events, sizeof events) == sizeof events;
    if (!has_line)
        usleep(POLL_INTERVAL_US);
}

/* Name range and direction in one write, so that no other user's settings get in between.
 * u-dma-buf takes the offset in bits 63:32, the size in 31:4, the direction in 3:2, and 1 in bit 0. */
static int sync_part(const spe_linux *board, int file, spe_memory part, unsigned direction)
{
    char command[24];
    uint64_t offset = part.address - board->memory.address;
    if (offset > board->memory.size || part.size > board->memory.size - offset)
        return -1;
    uint64_t start = offset - offset % SYNC_GRANULE;
    uint64_t size = (offset - start + part.size + SYNC_GRANULE - 1) / SYNC_GRANULE * SYNC_GRANULE;
    int length = snprintf(command, sizeof command, "%#llx",
                          (unsigned long long)((start << 32) | size | (direction << 2) | 1));
    return write(file, command, (size_t)length) == length ? 0 : -1;
}

static int flush(void *context, spe_memory part)
{
    return sync_part((spe_linux *)context, ((spe_linux *)context)->for_device, part, TO_DEVICE);
}

static int invalidate(void *context, spe_memory part)
{
    return sync_part((spe_linux *)context, ((spe_linux *)context)->for_cpu, part, FROM_DEVICE);
}

/* Set `board->problem`, and return -1. */
static int complain(spe_linux *board, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(board->problem, sizeof board->problem, format, arguments);
    va_end(arguments);
    return -1;
}

/* Read the first line of an attribute in sysfs. Returns whether there is one. */
static int attribute(char line[NAME_BYTES], const char *folder, const char *device, const char *name)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s/%s", folder, device, name);
    FILE *file = fopen(path, "re");
    int is_there = file && fgets(line, NAME_BYTES, file);
    if (file)
        fclose(file);
    size_t length = is_there ? strcspn(line, "\n") : 0;
    line[length] = 0;
    return is_there;
}

/* Open a file, which stays open until spe_linux_close. */
static int keep_open(spe_linux *board, int flags, const char *format, const char *name)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, format, name);
    /* In a sticky directory, even root may be refused O_CREAT on another user's file. */
    int file = open(path, (flags & ~O_CREAT) | O_CLOEXEC);
    if (file < 0 && errno == ENOENT && (flags & O_CREAT))
        file = open(path, flags | O_CLOEXEC, 0644);
    if (file < 0)
        return complain(board, "cannot open %s: %s", path, strerror(errno));
    board->files[board->file_count++] = file;
    return file;
}

/* Take the lock `key`, as LOCK_SH or LOCK_EX. */
static int claim(spe_linux *board, const char *key, int mode)
{
    int file = keep_open(board, O_RDONLY | O_NOFOLLOW | O_CREAT, SPE_LINUX_LOCK, key);
    if (file < 0)
        return -1;
    if (flock(file, mode | LOCK_NB))
        return complain(board, "the engine or its memory is in use by another process; `fuser "
                        SPE_LINUX_LOCK "` names it", key);
    return 0;
}

/* `wanted` is a node such as uio0, or a device's name with or without its "@address". */
static int find_uio(spe_linux *board, const char *wanted, char node[NAME_BYTES])
{
    char name[NAME_BYTES];
    int found = 0;
    DIR *folder = opendir(UIO_CLASS);
    for (struct dirent *each; folder && (each = readdir(folder));) {
        if (!attribute(name, UIO_CLASS, each->d_name, "name"))
            continue;
        int is_named = !strcmp(name, wanted) || !strcmp(each->d_name, wanted);
        name[strcspn(name, "@")] = 0;
        if (is_named || !strcmp(name, wanted)) {
            snprintf(node, NAME_BYTES, "%s", each->d_name);
            found++;
        }
    }
    if (folder)
        closedir(folder);
    if (found == 1)
        return 0;
    return complain(board, found ? "several UIO devices are named %s; give a node, such as uio0"
                                 : "there is no UIO device named %s; `streampe doctor` says why",
                    wanted);
}

static void *map(spe_linux *board, int file, size_t size, const char *name)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory != MAP_FAILED)
        return memory;
    complain(board, "cannot map %s: %s", name, strerror(errno));
    return NULL;
}

static int open_engine(spe_linux *board, const char *uio)
{
    char node[NAME_BYTES], line[NAME_BYTES], key[32];
    if (find_uio(board, uio, node))
        return -1;
    if (!attribute(line, UIO_CLASS, node, "maps/map0/addr"))
        return complain(board, "%s has no registers; give its device-tree node a `reg`", uio);
    snprintf(key, sizeof key, "engine-%llx", strtoull(line, NULL, 16));
    if (claim(board, "fabric", LOCK_SH) || claim(board, key, LOCK_EX))
        return -1;
    /* An access to an empty fabric hangs the processor. */
    if (attribute(line, "/sys/class/fpga_manager", "fpga0", "state") && strcmp(line, "operating"))
        return complain(board, "the FPGA is not configured: its state is \"%s\"", line);
    board->uio = keep_open(board, O_RDWR, "/dev/%s", node);
    if (board->uio < 0)
        return -1;
    board->registers = map(board, board->uio, SPE_LINUX_CONTROL_BYTES, uio);
    return board->registers ? 0 : -1;
}

static int open_memory(spe_linux *board, const char *name)
{
    char address[NAME_BYTES], size[NAME_BYTES], key[NAME_BYTES];
    if (!attribute(address, BUFFER_CLASS, name, "phys_addr") ||
        !attribute(size, BUFFER_CLASS, name, "size"))
        return complain(board, "there is no u-dma-buf device named %s; `streampe doctor` says why", name);
    snprintf(key, sizeof key, "buffer-%s", name);
    if (claim(board, key, LOCK_EX))
        return -1;
    board->for_device = keep_open(board, O_WRONLY, BUFFER_CLASS "/%s/sync_for_device", name);
    if (board->for_device < 0)
        return -1;
    board->for_cpu = keep_open(board, O_WRONLY, BUFFER_CLASS "/%s/sync_for_cpu", name);
    if (board->for_cpu < 0)
        return -1;
    int device = keep_open(board, O_RDWR, "/dev/%s", name); /* Cached, without O_SYNC */
    if (device < 0)
        return -1;
    board->memory.address = strtoull(address, NULL, 16);
    board->memory.size = (size_t)strtoull(size, NULL, 10);
    board->memory.data = map(board, device, board->memory.size, name);
    return board->memory.data ? 0 : -1;
}

int spe_linux_open(spe_linux *board, const char *uio, const char *buffer)
{
    const spe_port port = {board, read_register, write_register,       milliseconds,
                           flush, invalidate,    sleep_until_interrupt};
    memset(board, 0, sizeof *board);
    board->port = port;
    if (!open_engine(board, uio ? uio : SPE_LINUX_UIO) &&
        !open_memory(board, buffer ? buffer : SPE_LINUX_BUFFER))
        return 0;
    spe_linux_close(board);
    return -1;
}

void spe_linux_close(spe_linux *board)
{
    if (board->registers)
        munmap(board->registers, SPE_LINUX_CONTROL_BYTES);
    if (board->memory.data)
        munmap(board->memory.data, board->memory.size);
    board->registers = board->memory.data = NULL;
    while (board->file_count)
        close(board->files[--board->file_count]);
}
