/* Firmware whose core, and the core's memory, are at the other end of a pair of pipes. */
#include <unistd.h>

#include "bare_metal.h"

static uint8_t arena[ACCEL_MODEL_ARENA_BYTES] __attribute__((aligned(ACCEL_MODEL_ARENA_ALIGNMENT)));
static uint8_t given[ACCEL_MODEL_INPUT_BYTES + 1], found[ACCEL_MODEL_OUTPUT_BYTES + 1];
static uint32_t exchanges;

static void send(const void *data, size_t bytes) {
    for (ssize_t count; bytes; data = (const char *)data + count, bytes -= count)
        if ((count = write(1, data, bytes)) <= 0) __builtin_trap();
}

static void receive(void *data, size_t bytes) {
    for (ssize_t count; bytes; data = (char *)data + count, bytes -= count)
        if ((count = read(0, data, bytes)) <= 0) __builtin_trap();
}

static void say(uint32_t kind, uint32_t a, uint32_t b) {
    const uint32_t message[] = {kind, a, b};
    exchanges++;
    send(message, sizeof message);
}

static uint64_t now(void) { return exchanges; }

#if ACCEL_MODEL_HAS_CORE
static uint32_t base;

static uint32_t read_register(void *context, uint32_t offset) {
    uint32_t value;
    (void)context;
    say('r', offset, 0);
    receive(&value, sizeof value);
    return value;
}

static void write_register(void *context, uint32_t offset, uint32_t value) {
    (void)context;
    say('w', offset, value);
}

static void clean(void *context, uint32_t address, uint32_t bytes) {
    (void)context;
    say('c', address, bytes);
    send(arena + (address - base), bytes);
}

static void invalidate(void *context, uint32_t address, uint32_t bytes) {
    (void)context;
    say('i', address, bytes);
    receive(arena + (address - base), bytes);
}
#endif

int main(void) {
    struct accel_platform platform = accel_bare_metal(arena, sizeof arena, 0);
    const void *inputs[ACCEL_MODEL_INPUTS + 1] = {0};
    void *outputs[ACCEL_MODEL_OUTPUTS + 1] = {0};
    for (size_t i = 0, at = 0; accel_model_inputs[i].name; at += accel_model_inputs[i++].bytes)
        inputs[i] = given + at;
    for (size_t i = 0, at = 0; accel_model_outputs[i].name; at += accel_model_outputs[i++].bytes)
        outputs[i] = found + at;
    for (size_t i = 0; i < sizeof arena; i++) arena[i] = 0x5a; /* Nothing may count on zeros. */
    platform.clock = now;
#if ACCEL_MODEL_HAS_CORE
    say('b', 0, 0);
    receive(&base, sizeof base);
    platform.arena_address = base;
    platform.bus = (struct accel_bus){read_register, write_register, 0};
    platform.hooks = (struct accel_hooks){clean, invalidate, 0};
    platform.patience = 1;
#endif
    for (uint8_t more; say('n', 0, 0), receive(&more, 1), more;) {
        receive(given, ACCEL_MODEL_INPUT_BYTES);
        say('o', accel_model_run(&platform, inputs, outputs), ACCEL_MODEL_OUTPUT_BYTES);
        send(&platform.spent, sizeof platform.spent);
        send(found, ACCEL_MODEL_OUTPUT_BYTES);
    }
    return 0;
}
