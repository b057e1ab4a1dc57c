/* run IN.bin OUT.bin [EXPECTED.bin]: run each sample of a file, and perhaps check the results.
   The exit status is 1 if they differ, and 2 if anything else goes wrong. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hosted.h"

/* Of the largest finite value in an output. */
#define TOLERANCE 1e-5

/* C has no empty arrays, and compilers warn of a read of a double from a smaller one. */
static uint8_t given[ACCEL_MODEL_INPUT_BYTES + 1], found[ACCEL_MODEL_OUTPUT_BYTES + sizeof(double)],
    expected[sizeof found];
static const void *inputs[ACCEL_MODEL_INPUTS + 1];
static void *outputs[ACCEL_MODEL_OUTPUTS + 1];

static void fail(const char *subject, const char *problem) {
    fprintf(stderr, "error: %s: %s\n", subject, problem);
    exit(2);
}

static FILE *opened(const char *path, const char *mode) {
    FILE *const file = fopen(path, mode);
    if (!file) fail(path, mode[0] == 'r' ? "cannot read it" : "cannot write it");
    return file;
}

/* False at the end of the file. `data` has the tensors of a whole pass, one after another. */
static bool read_sample(FILE *file, const char *path, const struct accel_model_tensor *tensor,
                        uint8_t *data, size_t number) {
    size_t wanted = 0, got = 0;
    for (; tensor->name; data += tensor->bytes, tensor++) {
        const size_t bytes = tensor->bytes / ACCEL_MODEL_SAMPLES;
        wanted += bytes;
        got += fread(data + number * bytes, 1, bytes, file);
    }
    if (ferror(file)) fail(path, "cannot read it");
    if (got && got < wanted) fail(path, "it ends within a sample; see the shapes in README.md");
    return got != 0;
}

static void write_sample(FILE *file, const char *path, size_t number) {
    for (size_t i = 0; accel_model_outputs[i].name; i++) {
        const size_t bytes = accel_model_outputs[i].bytes / ACCEL_MODEL_SAMPLES;
        if (fwrite((uint8_t *)outputs[i] + number * bytes, 1, bytes, file) < bytes)
            fail(path, "cannot write it");
    }
}

static double float_at(const uint8_t *bytes, size_t width) {
    float narrow;
    double wide;
    if (width == sizeof narrow) return memcpy(&narrow, bytes, sizeof narrow), (double)narrow;
    return memcpy(&wide, bytes, sizeof wide), wide;
}

static bool agree(const char *dtype, const uint8_t *ours, const uint8_t *theirs, size_t bytes) {
    const size_t width = strcmp(dtype, "float32") ? sizeof(double) : sizeof(float);
    double largest = 0;
    if (dtype[0] != 'f') return !memcmp(ours, theirs, bytes);
    for (size_t at = 0; at < bytes; at += width)
        if (isfinite(float_at(theirs + at, width)))
            largest = fmax(largest, fabs(float_at(theirs + at, width)));
    for (size_t at = 0; at < bytes; at += width) {
        const double a = float_at(ours + at, width), b = float_at(theirs + at, width);
        if (!(a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= TOLERANCE * largest)) return false;
    }
    return true;
}

/* The name of the first output that differs, or null. */
static const char *mismatch(size_t number) {
    size_t start = 0;
    for (const struct accel_model_tensor *t = accel_model_outputs; t->name; start += t++->bytes) {
        const size_t bytes = t->bytes / ACCEL_MODEL_SAMPLES, at = start + number * bytes;
        if (!agree(t->dtype, found + at, expected + at, bytes)) return t->name;
    }
    return NULL;
}

static void run_pass(struct accel_platform *platform) {
    const enum accel_model_status status = accel_model_run(platform, inputs, outputs);
#if ACCEL_MODEL_HAS_CORE
    if (status == ACCEL_MODEL_CORE_ERROR)
        fprintf(stderr, "ERROR is %u; see driver/accel_registers.h\n", (unsigned)platform->core_error);
#endif
    if (status) fail("the model did not run", accel_model_message(status));
}

int main(int argc, char **argv) {
    static struct accel_platform platform;
    unsigned long samples = 0, wrong = 0;
    if (argc != 3 && argc != 4) fail("usage", "run IN.bin OUT.bin [EXPECTED.bin]");
    if (!strcmp(argv[2], argv[1]) || (argc == 4 && !strcmp(argv[2], argv[3])))
        fail(argv[2], "it is read too, and would be lost");
    for (size_t i = 0, at = 0; accel_model_inputs[i].name; at += accel_model_inputs[i++].bytes)
        inputs[i] = given + at;
    for (size_t i = 0, at = 0; accel_model_outputs[i].name; at += accel_model_outputs[i++].bytes)
        outputs[i] = found + at;

    FILE *const in = opened(argv[1], "rb"), *const check = argc == 4 ? opened(argv[3], "rb") : NULL;
    FILE *out = NULL;
    const char *const problem = accel_platform_open(&platform, ACCEL_MODEL_ARENA_BYTES);
    if (problem) fail("the platform did not open", problem);

    for (;;) {
        size_t count = ACCEL_MODEL_INPUT_BYTES == 0 && !samples;
        while (count < ACCEL_MODEL_SAMPLES && read_sample(in, argv[1], accel_model_inputs, given, count))
            count++;
        if (!count) break;
        run_pass(&platform);
        if (!out) out = opened(argv[2], "wb");
        for (size_t number = 0; number < count; number++, samples++) {
            write_sample(out, argv[2], number);
            if (!check || ACCEL_MODEL_OUTPUT_BYTES == 0) continue;
            if (!read_sample(check, argv[3], accel_model_outputs, expected, number))
                fail(argv[3], "it has too few samples");
            if (mismatch(number)) {
                printf("MISMATCH in sample %lu, in the output %s\n", samples, mismatch(number));
                wrong++;
            }
        }
    }
    if (!out) fail(argv[1], "it has no samples");
    if (fclose(out)) fail(argv[2], "cannot write it");
    if (check && fgetc(check) != EOF) fail(argv[3], "it has too many samples");

    printf("Ran %lu sample%s.", samples, samples == 1 ? "" : "s");
    if (platform.spent.core_cycles)
        printf(" The core took %lu cycles in a pass.", (unsigned long)platform.spent.core_cycles);
    if (check) printf(" %lu of them gave the expected outputs.", samples - wrong);
    printf("\n");
    return wrong != 0;
}
