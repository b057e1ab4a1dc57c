/* The way into the firmware from the boot ROM, and the way back. */
#include "soc.h"

.option norelax
.section .start, "ax"
.globl _start, soc_leave
_start:
    j 1f
    .word soc_bytes /* all the memory that the firmware uses, for whoever loads it */
1:  la gp, __global_pointer$
    la sp, soc_stack
    la t0, trap
    csrw mtvec, t0
    .word 0x500f /* Empty the data cache, which may hold what an earlier model left. */
    la t0, soc_zeros
    la t1, soc_zeros_end
2:  sw zero, 0(t0)
    addi t0, t0, 4
    bltu t0, t1, 2b
    call main
soc_leave:
    li t0, BOOT_ROM
    jr t0

trap:
    la sp, soc_stack
    csrr a0, mcause
    csrr a1, mepc
    tail soc_trapped
