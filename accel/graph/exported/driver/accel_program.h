/* Running a model's Programs on the core. Offsets are in bytes from the start of the arena. */
#ifndef ACCEL_PROGRAM_H
#define ACCEL_PROGRAM_H

#include "model.h"

struct accel_program {
    uint32_t insn_offset, insn_count;
    uint32_t dram_offset, dram_bytes;
    uint32_t traffic_offset, traffic_bytes; /* all that the host writes before it, or reads after */
    uint64_t cycles;                        /* by the timing contract */
};

/* Whether the core is the model's, is idle, and can reach the arena. */
enum accel_model_status accel_program_check(const struct accel_platform *platform);

void accel_program_clean(const struct accel_platform *platform, uint32_t offset, uint32_t bytes);

enum accel_model_status accel_program_run(struct accel_platform *platform,
                                          const struct accel_program *program);

#endif
