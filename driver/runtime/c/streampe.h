/* Run saved executables on a streampe engine. C99 or C++, with no allocation and no library.
 *
 * spe_open, spe_parse and spe_load once, and then spe_run for each set of inputs. A function that
 * can fail returns SPE_OK or why not, and fills in its `error` unless that is NULL. The structures
 * are the caller's, and must not move while others refer to them. One thread may use an engine at
 * a time. Members below "Private" are the runtime's own.
 */

#ifndef STREAMPE_H
#define STREAMPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* @constants */

typedef enum {
    SPE_OK = 0,
    SPE_BAD_FILE,     /* Foreign, newer, cut short, damaged or unsafe to run */
    SPE_WRONG_ENGINE, /* None answers, or it lacks what the file needs */
    SPE_BAD_ARGUMENT,
    SPE_BUSY,         /* A run has been started, and not yet waited for */
    SPE_TIMEOUT,      /* The run took too long, and was aborted */
    SPE_FAULT,        /* The engine ended the run early, or was reset */
    SPE_DEAD_BUS,     /* The engine cannot stop, and may still write: keep its memory */
    SPE_HOST_FAILED,
    SPE_PORT_FAILED
} spe_status;

typedef struct {
    const char *message;
    const char *subject; /* The unit, core, tensor or step that is meant, or "" */
    uint32_t fault;      /* SPE_FAULT_NONE, unless a run ended early */
    uint32_t step;       /* The descriptor, or for SPE_HOST_FAILED the part, at which it did */
} spe_error;

/* Physically contiguous memory. `data` is NULL if only the engine is to touch it. */
typedef struct {
    void *data;
    uint64_t address; /* On the engine's bus */
    size_t size;
} spe_memory;

/* What a platform gives. The last three may be NULL; the syncs return 0 if they succeed. */
typedef struct {
    void *context;
    uint32_t (*read)(void *context, uint32_t offset);
    void (*write)(void *context, uint32_t offset, uint32_t value);
    uint32_t (*milliseconds)(void *context);         /* From any start; it may wrap */
    int (*flush)(void *context, spe_memory part);      /* Show the engine what we wrote */
    int (*invalidate)(void *context, spe_memory part); /* Show us what the engine wrote */
    void (*sleep)(void *context, uint32_t at_most_ms); /* Until the interrupt, or less */
} spe_port;

/* A checked file. It is read in place, so its bytes must stay as they are while it is in use. */
typedef struct {
    const uint8_t *bytes;
    uint32_t size;
} spe_file;

typedef struct spe_program spe_program;

typedef struct {
    spe_port port;
    /* Private */
    uint32_t config, capabilities;
    spe_program *running;
} spe_engine;

/* The inputs or the outputs of a program, or of a host's part. */
typedef struct {
    uint32_t count;
    /* Private */
    const spe_program *program;
    const uint8_t *slots;
} spe_tensors;

typedef struct {
    const char *name;
    char kind; /* 'b', 'i', 'u' or 'f'; 0 for a value that only a host can hold */
    uint32_t element_bytes;
    uint32_t storage; /* SPE_STORAGE_... */
    uint32_t rank;
    uint32_t shape[SPE_MAX_RANK]; /* In logical order, whatever the storage */
    spe_memory memory;            /* All zero if the tensor has no bytes */
} spe_tensor;

/* What the host does between two of the engine's runs: fill `outputs`, and leave `inputs` alone. */
typedef struct {
    uint32_t index; /* Among the file's parts */
    const void *onnx;
    size_t onnx_size;
    spe_tensors inputs, outputs;
} spe_part;

/* The caller's own memory for an input or an output, which is then not copied. */
typedef struct {
    const char *name;
    int is_output;
    spe_memory memory;
} spe_binding;

/* Zero all that is not needed. `host` returns 0 if it succeeds. */
typedef struct {
    const spe_binding *bindings;
    size_t binding_count;
    int (*host)(void *context, const spe_part *part);
    void *host_context;
} spe_options;

/* The engine's counters, summed over the last run. If `wrapped`, they fall short. */
typedef struct {
    uint64_t cycles, read_beats, write_beats;
    int wrapped;
} spe_stats;

struct spe_program {
    spe_tensors inputs, outputs;
    spe_stats stats;
    /* Private */
    spe_engine *engine;
    spe_file file;
    uint8_t *table;
    int (*host)(void *context, const spe_part *part);
    void *host_context;
    uint32_t stage, part;
};

/* Check what answers at the port, and stop any run that an earlier program left. */
spe_status spe_open(spe_engine *engine, const spe_port *port, spe_error *error);

/* Check all of a file. No file that passes can make the engine leave the memory that it gets. */
spe_status spe_parse(spe_file *file, const void *bytes, size_t size, spe_error *error);

/* The bytes that spe_load needs. `options` may be NULL, as it may for spe_load. */
size_t spe_memory_needed(const spe_file *file, const spe_options *options);

/* Check that the engine can run the file, and lay it out in `memory`, whose address is a multiple
 * of SPE_ALIGNMENT. A bound output should have its cache lines to itself. There is no unloading:
 * reuse the memory once no run is under way. */
spe_status spe_load(spe_program *program, spe_engine *engine, const spe_file *file,
                    spe_memory memory, const spe_options *options, spe_error *error);

/* Each returns 1 and fills in `tensor`, or 0 if there is no such one. */
int spe_at(const spe_tensors *tensors, uint32_t index, spe_tensor *tensor);
int spe_find(const spe_tensors *tensors, const char *name, spe_tensor *tensor);

/* spe_start returns at the first doorbell, and spe_wait does the rest. Between them, touch no
 * tensor. The timeout is for each doorbell. After a failure the outputs are undefined, and the
 * next run needs no reset. */
spe_status spe_start(spe_program *program, spe_error *error);
spe_status spe_wait(spe_program *program, uint32_t timeout_ms, spe_error *error);
spe_status spe_run(spe_program *program, uint32_t timeout_ms, spe_error *error);

/* Stop any run, and return once the engine no longer touches memory. */
spe_status spe_abort(spe_engine *engine, spe_error *error);

/* Reach the AXI4-Lite port of a core that the program uses. */
spe_status spe_core_read(const spe_program *program, const char *core, uint32_t offset,
                         uint32_t *value, spe_error *error);
spe_status spe_core_write(const spe_program *program, const char *core, uint32_t offset,
                          uint32_t value, spe_error *error);

#ifdef __cplusplus
}
#endif

#endif
