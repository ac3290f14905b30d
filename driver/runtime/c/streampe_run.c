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

int main(int count, char **words)
{
    const char *uio = NULL, *buffer = NULL;
    double seconds = 10;
    int at = 1, is_misused = 0;
    for (; at + 1 < count && words[at][0] == '-'; at += 2) {
        char *rest = NULL;
        if (!strcmp(words[at], "-u"))
            uio = words[at + 1];
        else if (!strcmp(words[at], "-b"))
            buffer = words[at + 1];
        else if (strcmp(words[at], "-t") || !((seconds = strtod(words[at + 1], &rest)) > 0) || *rest)
            is_misused = 1;
    }
    if (is_misused || at >= count || words[at][0] == '-') {
        fputs(usage, stderr);
        return 2;
    }
    const char *path = words[at++];
    char **inputs = words + at;
    while (at < count && strcmp(words[at], "-o"))
        at++;
    char **outputs = words + (at < count ? at + 1 : at);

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
    if (spe_linux_open(&board, uio, buffer))
        die("cannot open the engine", board.problem, "");
    if (spe_open(&engine, &board.port, &error) ||
        spe_load(&program, &engine, &file, board.memory, NULL, &error))
        die(path, error.message, error.subject);
    if ((size_t)(words + at - inputs) != program.inputs.count ||
        (size_t)(words + count - outputs) != program.outputs.count) {
        for (uint32_t k = 0; spe_at(&program.inputs, k, &tensor); k++)
            describe(stderr, "input", &tensor);
        for (uint32_t k = 0; spe_at(&program.outputs, k, &tensor); k++)
            describe(stderr, "output", &tensor);
        die(path, "give a file for each input, then -o and a file for each output", "");
    }

    for (uint32_t k = 0; spe_at(&program.inputs, k, &tensor); k++)
        read_input(inputs[k], &tensor);
    if (run(&program, seconds < UINT32_MAX / 1000 ? (uint32_t)(seconds * 1000) + 1 : UINT32_MAX, &error))
        die(path, error.message, error.subject);
    for (uint32_t k = 0; spe_at(&program.outputs, k, &tensor); k++)
        write_output(outputs[k], &tensor);
    fprintf(stderr, "%llu cycles\n", (unsigned long long)program.stats.cycles);
    spe_linux_close(&board);
    free(bytes);
    return 0;
}
