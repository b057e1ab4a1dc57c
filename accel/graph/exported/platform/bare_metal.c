#include "bare_metal.h"

#if ACCEL_MODEL_HAS_CORE
static uint32_t read_register(void *registers, uint32_t offset) {
    return ((volatile uint32_t *)registers)[offset / sizeof(uint32_t)];
}

static void write_register(void *registers, uint32_t offset, uint32_t value) {
    ((volatile uint32_t *)registers)[offset / sizeof(uint32_t)] = value;
}
#endif

struct accel_platform accel_bare_metal(void *arena, size_t arena_bytes, uintptr_t registers) {
    struct accel_platform platform = {.arena = arena, .arena_bytes = arena_bytes};
#if ACCEL_MODEL_HAS_CORE
    platform.arena_address = (uintptr_t)arena;
    platform.bus = (struct accel_bus){read_register, write_register, (void *)registers};
#else
    (void)registers;
#endif
    return platform;
}
