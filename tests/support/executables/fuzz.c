/* Put each file on standard input through the runtime, and print whether spe_parse took it.
 * Every block has its exact size, so that the sanitizers see one byte too many. The engine is done
 * at once, or has a fault at some step. */

#include "streampe.c"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LOADED_BYTES (16u << 20)

static uint32_t registers[0x400], runs;
static volatile size_t sink;

static uint32_t read_register(void *context, uint32_t offset)
{
    (void)context;
    return registers[offset / 4];
}

static void write_register(void *context, uint32_t offset, uint32_t value)
{
    (void)context;
    registers[offset / 4] = value;
    if (offset == REG_CONTROL)
        registers[REG_STATUS / 4] = 0;
    if (offset == REG_START) {
        runs++;
        registers[REG_STATUS / 4] = PLACED(1, STATUS_DONE) | PLACED(runs % 3 ? 0 : runs % 16, STATUS_FAULT);
        registers[REG_STEP / 4] = runs % 7;
        registers[REG_CORE_STATUS / 4] = runs % 5;
    }
}

static uint32_t milliseconds(void *context)
{
    (void)context;
    return 0;
}

static int touch(void *context, spe_memory part)
{
    (void)context;
    sink += ((uint8_t *)part.data)[0] + ((uint8_t *)part.data)[part.size - 1];
    return 0;
}

/* Go through the tensors as a program would that believes their shapes. */
static void use(const spe_tensors *tensors)
{
    spe_tensor tensor, same;
    for (uint32_t k = 0; spe_at(tensors, k, &tensor); k++) {
        size_t size = tensor.kind ? tensor.element_bytes : 0;
        for (uint32_t axis = 0; axis < tensor.rank; axis++)
            size *= tensor.shape[axis];
        if (size > tensor.memory.size)
            abort();
        if (tensor.memory.size)
            memset(tensor.memory.data, 0xff, tensor.memory.size);
        sink += strlen(tensor.name) + (size_t)spe_find(tensors, tensor.name, &same);
    }
}

static int host(void *context, const spe_part *part)
{
    (void)context;
    sink += checksum((const uint8_t *)part->onnx, part->onnx_size);
    use(&part->inputs);
    use(&part->outputs);
    return 0;
}

static void load_and_run(const spe_file *file)
{
    const spe_port port = {NULL, read_register, write_register, milliseconds, touch, touch, NULL};
    const spe_options options = {NULL, 0, host, NULL};
    spe_engine engine;
    spe_program program;
    spe_error error = {"", "", 0, 0};
    spe_memory memory = {NULL, UINT64_C(0x510000000), spe_memory_needed(file, &options)};
    if (memory.size > MAX_LOADED_BYTES)
        return;
    memory.data = malloc(memory.size);
    if (spe_open(&engine, &port, NULL))
        abort();
    if (!spe_load(&program, &engine, file, memory, &options, &error)) {
        use(&program.inputs);
        if (!spe_run(&program, 1, &error))
            use(&program.outputs);
    }
    sink += strlen(error.message) + strlen(error.subject);
    free(memory.data);
}

/* The arguments are pairs of a register's offset and its value. Each file follows its size. */
int main(int argc, char **argv)
{
    uint32_t size;
    for (int k = 1; k + 1 < argc; k += 2)
        registers[atoi(argv[k]) / 4] = (uint32_t)strtoul(argv[k + 1], NULL, 10);
    while (fread(&size, sizeof size, 1, stdin)) {
        spe_file file;
        uint8_t *block = (uint8_t *)malloc(size + 1u); /* The file lies at an odd address. */
        if (fread(block + 1, 1, size, stdin) != size)
            abort();
        spe_status status = spe_parse(&file, block + 1, size, NULL);
        if (!status)
            load_and_run(&file);
        putchar(status ? '0' : '1');
        free(block);
    }
    fprintf(stderr, "%u", (unsigned)runs);
    return 0;
}
