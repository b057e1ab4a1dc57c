#include "accel_program.h"

enum { USUAL_PATIENCE = 32, SPARE_CYCLES = 10000 };

static uint32_t get(const struct accel_platform *platform, uint32_t offset) {
    return platform->bus.read(platform->bus.context, offset);
}

static bool is_running(const struct accel_platform *platform) {
    return get(platform, ACCEL_REGISTER_STATUS) >> ACCEL_STATUS_RUNNING & 1u;
}

enum accel_model_status accel_program_check(const struct accel_platform *platform) {
    const uint64_t address = platform->arena_address;
    if (address % ACCEL_MODEL_ARENA_ALIGNMENT) return ACCEL_MODEL_BAD_ARENA;
    if (address > ((uint64_t)1 << 32) - ACCEL_MODEL_ARENA_BYTES) return ACCEL_MODEL_BAD_ARENA;
    /* A core of the first release has only the second of these. */
    if (get(platform, ACCEL_REGISTER_ISA_ID) != ACCEL_MODEL_ISA_ID &&
        get(platform, ACCEL_REGISTER_CONFIG_ID) != ACCEL_MODEL_ISA_ID)
        return ACCEL_MODEL_WRONG_CONFIG;
    return is_running(platform) ? ACCEL_MODEL_BUSY : ACCEL_MODEL_OK;
}

void accel_program_clean(const struct accel_platform *platform, uint32_t offset, uint32_t bytes) {
    const uint32_t address = (uint32_t)platform->arena_address + offset;
    if (platform->hooks.clean) platform->hooks.clean(platform->bus.context, address, bytes);
}

/* It needs no clock, since reading a register takes at least one of the core's cycles. */
static bool stops_within(const struct accel_platform *platform, uint64_t cycles) {
    for (uint64_t polls = 0; polls < cycles; polls++) {
        if (!is_running(platform)) return true;
        if (platform->wait && !platform->wait(platform->bus.context, cycles)) break;
    }
    return !is_running(platform);
}

static enum accel_model_status execute(struct accel_platform *platform,
                                       const struct accel_program *program) {
    const uint32_t base = (uint32_t)platform->arena_address;
    const struct accel_job job = {ACCEL_MODEL_ISA_ID, base + program->insn_offset,
                                  program->insn_count, base + program->dram_offset,
                                  program->dram_bytes};
    /* The driver would clean and invalidate the weights too, every time. */
    const struct accel_hooks ordering = {NULL, NULL, platform->hooks.barrier};
    const uint32_t patience = platform->patience ? platform->patience : USUAL_PATIENCE;
    struct accel_report report;

    switch (accel_start_with(&platform->bus, &job, &ordering)) {
    case ACCEL_OK: break;
    case ACCEL_WRONG_CONFIG: return ACCEL_MODEL_WRONG_CONFIG;
    case ACCEL_RUNNING: return ACCEL_MODEL_BUSY;
    default: return ACCEL_MODEL_BAD_ARENA;
    }
    if (!stops_within(platform, patience * program->cycles + SPARE_CYCLES)) {
        accel_abort(&platform->bus);
        if (stops_within(platform, SPARE_CYCLES)) accel_poll(&platform->bus, &report);
        return ACCEL_MODEL_TIMEOUT;
    }
    if (accel_poll_with(&platform->bus, &report, &ordering)) return ACCEL_MODEL_TIMEOUT;
    platform->spent.core_cycles += report.cycles;
    platform->core_error = report.error;
    return report.error ? ACCEL_MODEL_CORE_ERROR : ACCEL_MODEL_OK;
}

enum accel_model_status accel_program_run(struct accel_platform *platform,
                                          const struct accel_program *program) {
    const struct accel_hooks *const hooks = &platform->hooks;
    const uint32_t traffic = (uint32_t)platform->arena_address + program->traffic_offset;

    accel_program_clean(platform, program->traffic_offset, program->traffic_bytes);
    const uint64_t start = accel_platform_time(platform);
    const enum accel_model_status status = execute(platform, program);
    platform->spent.accelerator += accel_platform_time(platform) - start;
    if (hooks->invalidate) hooks->invalidate(platform->bus.context, traffic, program->traffic_bytes);
    if (hooks->barrier) hooks->barrier(platform->bus.context);
    /* A Program that went wrong may have written anywhere. */
    if (status) platform->is_loaded = false;
    return status;
}
