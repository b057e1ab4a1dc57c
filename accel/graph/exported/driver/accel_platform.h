/* All that a model needs of the machine that it runs on. Include model.h, which includes this. */
#ifndef ACCEL_PLATFORM_H
#define ACCEL_PLATFORM_H

#if ACCEL_MODEL_HAS_CORE
#include "accel_driver.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum accel_model_status {
    ACCEL_MODEL_OK,
    ACCEL_MODEL_BAD_ARENA,
    ACCEL_MODEL_WRONG_CONFIG,
    ACCEL_MODEL_BUSY,
    ACCEL_MODEL_TIMEOUT,
    ACCEL_MODEL_CORE_ERROR
};

/* What the last pass took. The first two are by the platform's clock, and add up to the whole. */
struct accel_spent {
    uint64_t host;
    uint64_t accelerator; /* from starting each Program to seeing it end */
    uint64_t core_cycles; /* by the core's own counter */
};

/* Begin with all zeros. */
struct accel_platform {
    void *arena; /* aligned to ACCEL_MODEL_ARENA_ALIGNMENT, and the model's alone between passes */
    size_t arena_bytes;
    uint64_t (*clock)(void); /* optional: any counter that only rises */
#if ACCEL_MODEL_HAS_CORE
    uint64_t arena_address; /* where the core finds the arena */
    struct accel_bus bus;
    struct accel_hooks hooks;
    /* Optional: sleep until the core's interrupt. False if so many cycles have surely passed. */
    bool (*wait)(void *context, uint64_t cycles);
    /* A Program is given up after so many times its cycles by the contract. Zero stands for 32. */
    uint32_t patience;
    uint32_t core_error; /* the ACCEL_ERROR_ code behind an ACCEL_MODEL_CORE_ERROR */
#endif
    struct accel_spent spent;
    bool is_loaded;
};

static inline uint64_t accel_platform_time(const struct accel_platform *platform) {
    return platform->clock ? platform->clock() : 0;
}

static inline const char *accel_model_message(enum accel_model_status status) {
    switch (status) {
    case ACCEL_MODEL_OK: return "no error";
    case ACCEL_MODEL_BAD_ARENA: return "the arena is too small, misaligned or out of the core's reach";
    case ACCEL_MODEL_WRONG_CONFIG: return "the core has another config than the model's";
    case ACCEL_MODEL_BUSY: return "the core is running another job";
    case ACCEL_MODEL_TIMEOUT: return "the core did not finish in time";
    case ACCEL_MODEL_CORE_ERROR: return "the core stopped with an error";
    }
    return "an unknown status";
}

#ifdef __cplusplus
}
#endif

#endif
