/* A port for Linux: registers and the interrupt through UIO, and memory from u-dma-buf. */

#ifndef STREAMPE_LINUX_H
#define STREAMPE_LINUX_H

#include "streampe.h"

#ifdef __cplusplus
extern "C" {
#endif

/* @constants */

typedef struct {
    spe_port port;     /* For spe_open. It syncs `memory` alone: bind others' buffers by address */
    spe_memory memory; /* The whole u-dma-buf device, mapped with the cache on */
    char problem[512]; /* Why spe_linux_open failed */
    /* Private */
    void *registers;
    int files[8], file_count, uio, for_device, for_cpu;
} spe_linux;

/* Claim the engine and the buffer, as the Python driver does, and map them. A name that is NULL is
 * the one that `streampe build` gives. Returns 0, or -1 with nothing left open. */
int spe_linux_open(spe_linux *board, const char *uio, const char *buffer);

/* Call spe_abort first if a run may be under way. */
void spe_linux_close(spe_linux *board);

#ifdef __cplusplus
}
#endif

#endif
