/* Run a saved executable on raw files, which hold the tensors' bytes as they lie in memory.
 *
 *     cc -O2 -o streampe-run streampe_run.c streampe_linux.c streampe.c
 */

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "streampe_linux.h"

static const char usage[] =
    "usage: streampe-run [-u UIO] [-b BUFFER] [-t SECONDS] FILE.spe INPUT... -o OUTPUT...\n"
    "Give a raw file for each input and each output, in the executable's order.\n";

static void die(const char *about, const char *message, const char *subject)
{
    fprintf(stderr, "streampe-run: %s: %s%s%s\n", about, message, *subject ? ": " : "", subject);
    exit(1);
}

static FILE *open_file(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    if (!file)
        die(path, strerror(errno), "");
    return file;
}

static void *read_executable(const char *path, size_t *size)
{
    struct stat about;
    FILE *file = open_file(path, "rb");
    if (fstat(fileno(file), &about) || !S_ISREG(about.st_mode) || about.st_size > (off_t)SPE_MAX_FILE_BYTES)
        die(path, "it is no regular file, or too large for an executable", "");
    void *bytes = malloc((size_t)about.st_size + 1);
    if (!bytes)
        die(path, strerror(errno), "");
    *size = fread(bytes, 1, (size_t)about.st_size, file);
    fclose(file);
    return bytes;
}

static void describe(FILE *stream, const char *label, const spe_tensor *tensor)
{
    static const char *const storages[] = {"", " channels_last", " channels_last aligned"};
    fprintf(stream, "%s: %s, %c%u[", label, tensor->name, tensor->kind ? tensor->kind : '?',
            (unsigned)tensor->element_bytes);
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        fprintf(stream, "%s%u", axis ? ", " : "", (unsigned)tensor->shape[axis]);
    fprintf(stream, "]%s, %zu bytes\n", tensor->rank ? storages[tensor->storage] : "", tensor->memory.size);
}

static void read_input(const char *path, const spe_tensor *tensor)
{
    FILE *file = open_file(path, "rb");
    size_t size = tensor->memory.size;
    if ((size && fread(tensor->memory.data, 1, size, file) != size) || fgetc(file) != EOF) {
        describe(stderr, "input", tensor);
        die(path, "it does not have the size of that input", "");
    }
    fclose(file);
}

static void write_output(const char *path, const spe_tensor *tensor)
{
    FILE *file = open_file(path, "wb");
    size_t size = tensor->memory.size;
    if ((size && fwrite(tensor->memory.data, 1, size, file) != size) || fclose(file))
        die(path, strerror(errno), "");
    describe(stderr, path, tensor);
}

/* A signal waits for the run's end, as the engine would go on writing memory that is not ours. */
static spe_status run(spe_program *program, uint32_t timeout_ms, spe_error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    spe_status status = spe_run(program, timeout_ms, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

typedef struct {
    const char *uio, *buffer, *executable;
    uint32_t timeout_ms;
    char **inputs, **outputs;
    size_t input_count, output_count;
} command_line;

/* Return 0 unless the words follow the usage. */
static int parse_command_line(command_line *line, int argc, char **argv)
{
    double seconds = 10;
    int at = 1;
    line->uio = line->buffer = NULL;
    for (; at + 1 < argc && argv[at][0] == '-'; at += 2) {
        const char *option = argv[at], *value = argv[at + 1];
        if (!strcmp(option, "-u")) {
            line->uio = value;
        } else if (!strcmp(option, "-b")) {
            line->buffer = value;
        } else if (!strcmp(option, "-t")) {
            char *rest;
            seconds = strtod(value, &rest);
            if (!(seconds > 0) || *rest) /* Written so that NaN fails too. */
                return 0;
        } else {
            return 0;
        }
    }
    if (at >= argc || argv[at][0] == '-')
        return 0;
    line->timeout_ms = seconds < UINT32_MAX / 1000 ? (uint32_t)(seconds * 1000) + 1 : UINT32_MAX;
    line->executable = argv[at++];

    line->inputs = argv + at;
    line->input_count = 0;
    for (; at < argc && strcmp(argv[at], "-o"); at++)
        line->input_count++;
    if (at < argc)
        at++; /* Past the -o */
    line->outputs = argv + at;
    line->output_count = (size_t)(argc - at);
    return 1;
}

int main(int argc, char **argv)
{
    command_line line;
    if (!parse_command_line(&line, argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }

    const char *path = line.executable;
    spe_linux board;
    spe_engine engine;
    spe_file file;
    spe_program program;
    spe_tensor tensor;
    spe_error error;
    size_t size;
    void *bytes = read_executable(path, &size);
    if (spe_parse(&file, bytes, size, &error))
        die(path, error.message, error.subject);
    if (spe_linux_open(&board, line.uio, line.buffer))
        die("cannot open the engine", board.problem, "");
    if (spe_open(&engine, &board.port, &error) ||
        spe_load(&program, &engine, &file, board.memory, NULL, &error))
        die(path, error.message, error.subject);
    if (line.input_count != program.inputs.count || line.output_count != program.outputs.count) {
        for (uint32_t k = 0; spe_at(&program.inputs, k, &tensor); k++)
            describe(stderr, "input", &tensor);
        for (uint32_t k = 0; spe_at(&program.outputs, k, &tensor); k++)
            describe(stderr, "output", &tensor);
        die(path, "give a file for each input, then -o and a file for each output", "");
    }

    for (uint32_t k = 0; spe_at(&program.inputs, k, &tensor); k++)
        read_input(line.inputs[k], &tensor);
    if (run(&program, line.timeout_ms, &error))
        die(path, error.message, error.subject);
    for (uint32_t k = 0; spe_at(&program.outputs, k, &tensor); k++)
        write_output(line.outputs[k], &tensor);
    fprintf(stderr, "%llu cycles\n", (unsigned long long)program.stats.cycles);
    spe_linux_close(&board);
    free(bytes);
    return 0;
}
