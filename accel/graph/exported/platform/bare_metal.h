/* The platform of firmware, where the processor and the core use the same addresses.

       static uint8_t arena[ACCEL_MODEL_ARENA_BYTES]
           __attribute__((aligned(ACCEL_MODEL_ARENA_ALIGNMENT)));

       struct accel_platform platform = accel_bare_metal(arena, sizeof arena, CORE_REGISTERS);
       platform.hooks.clean = write_back_lines;  // with a write-back data cache
       platform.hooks.invalidate = drop_lines;   // with any data cache
       platform.hooks.barrier = fence;           // if the processor reorders accesses
       platform.clock = read_cycle_counter;      // to have platform.spent filled in

       const void *inputs[] = {picture};
       void *outputs[] = {scores};
       enum accel_model_status status = accel_model_run(&platform, inputs, outputs);

   The hooks get ranges that begin and end at multiples of 64 bytes. */
#ifndef ACCEL_BARE_METAL_H
#define ACCEL_BARE_METAL_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `registers` is the uncached address of the core's. A model with no core ignores it. */
struct accel_platform accel_bare_metal(void *arena, size_t arena_bytes, uintptr_t registers);

#ifdef __cplusplus
}
#endif

#endif
