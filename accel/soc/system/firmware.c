/* Firmware that runs an exported model on the samples that come through the serial port.

   It sends a status once the model is loaded. Then each byte that is not zero announces the inputs
   of a pass, which it answers with a status, the times and the outputs. A zero, or a status that
   is not, leads back to the boot ROM. A status is a code and a detail, and all is little-endian. */
#include "bare_metal.h"
#include "soc.h"
#include "steps.h"

#define CSR(name) (*(volatile uint32_t *)(CSR_##name))

enum { TRAPPED = 256 };

static uint8_t arena[ACCEL_MODEL_ARENA_BYTES]
    __attribute__((aligned(ACCEL_MODEL_ARENA_ALIGNMENT), section(".noinit")));
static uint8_t given[ACCEL_MODEL_INPUT_BYTES + 1], results[ACCEL_MODEL_OUTPUT_BYTES + 1];
static uint64_t step_ends[SOC_STEPS + 1];
static unsigned steps_done;

static uint8_t receive(void) {
    while (CSR(UART_RXEMPTY)) continue;
    const uint8_t byte = CSR(UART_RXTX);
    CSR(UART_EV_PENDING) = UART_RECEIVED;
    return byte;
}

static void send(const void *data, size_t bytes) {
    for (size_t n = 0; n < bytes; n++) {
        while (CSR(UART_TXFULL)) continue;
        CSR(UART_RXTX) = ((const uint8_t *)data)[n];
    }
}

static uint64_t cycles(void) {
    CSR(TIMER0_UPTIME_LATCH) = 1;
    return (uint64_t)CSR(TIMER0_UPTIME_CYCLES) << 32 | CSR(TIMER0_UPTIME_CYCLES + 4);
}

int soc_end_step(int status) {
    step_ends[steps_done++] = cycles();
    return status;
}

static void report(uint32_t code, uint32_t detail) {
    send((uint32_t[]){code, detail}, 2 * sizeof(uint32_t));
    if (code) soc_leave();
}

void soc_trapped(uint32_t cause, uint32_t address) { report(TRAPPED + cause, address); }

/* VexRiscv's data cache writes through, so it needs no cleaning. This instruction empties it. */
static void drop_cache(void *context, uint32_t address, uint32_t bytes) {
    (void)context, (void)address, (void)bytes;
    __asm__ volatile(".word 0x500f" ::: "memory");
}

static void barrier(void *context) {
    (void)context;
    __asm__ volatile("" ::: "memory"); /* The processor keeps its accesses in order by itself. */
}

int main(void) {
    struct accel_platform platform = accel_bare_metal(arena, sizeof arena, CORE_BASE);
    const void *inputs[ACCEL_MODEL_INPUTS + 1] = {given};
    void *outputs[ACCEL_MODEL_OUTPUTS + 1] = {results};
    uint32_t core_error = 0;

    for (int n = 0; n < ACCEL_MODEL_INPUTS; n++)
        inputs[n + 1] = (const uint8_t *)inputs[n] + accel_model_inputs[n].bytes;
    for (int n = 0; n < ACCEL_MODEL_OUTPUTS; n++)
        outputs[n + 1] = (uint8_t *)outputs[n] + accel_model_outputs[n].bytes;
    platform.clock = cycles;
#if ACCEL_MODEL_HAS_CORE
    platform.hooks = (struct accel_hooks){NULL, drop_cache, barrier};
#endif
    report(accel_model_load(&platform), 0);

    while (receive()) {
        for (size_t n = 0; n < ACCEL_MODEL_INPUT_BYTES; n++) given[n] = receive();
        steps_done = 0;
        soc_end_step(0);
        const enum accel_model_status status = accel_model_run(&platform, inputs, outputs);
#if ACCEL_MODEL_HAS_CORE
        core_error = platform.core_error;
#endif
        report(status, core_error);
        const struct accel_spent spent = platform.spent;
        send((uint64_t[]){spent.host, spent.accelerator, spent.core_cycles}, 3 * sizeof(uint64_t));
        send(step_ends, sizeof step_ends);
        send(results, ACCEL_MODEL_OUTPUT_BYTES);
    }
    return 0;
}
