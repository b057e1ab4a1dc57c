/* The platform of a model that runs on the processor alone. */
#include "hosted.h"

const char *accel_platform_open(struct accel_platform *platform, size_t arena_bytes) {
    static uint64_t arena[ACCEL_MODEL_ARENA_BYTES / sizeof(uint64_t)];
    *platform = (struct accel_platform){.arena = arena, .arena_bytes = sizeof arena};
    return arena_bytes > sizeof arena ? "the arena is too small" : NULL;
}
