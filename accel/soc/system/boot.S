/* The boot ROM. It takes a length from the serial port, and answers with how much memory there
   is. If the length fits, it puts that many more bytes at the start of memory, and runs them. */
#include "soc.h"

.macro receive register
9:  lw \register, CSR_UART_RXEMPTY - CSR_UART_RXTX(s0)
    bnez \register, 9b
    lw \register, 0(s0)
    sw s1, CSR_UART_EV_PENDING - CSR_UART_RXTX(s0)
.endm

.globl _start
_start:
    li s0, CSR_UART_RXTX
    li s1, UART_RECEIVED

    li a0, 0
    li t1, 0
    li t2, 32
1:  receive t0
    sll t0, t0, t1
    or a0, a0, t0
    addi t1, t1, 8
    bne t1, t2, 1b

    /* The port's queue has room for these four bytes. */
    li t0, MEMORY_BYTES
    .rept 4
    sw t0, 0(s0)
    srli t0, t0, 8
    .endr
    li t0, MEMORY_BYTES
    bgtu a0, t0, _start

    li t1, MEMORY_BASE
    add t2, t1, a0
    j 3f
2:  receive t0
    sb t0, 0(t1)
    addi t1, t1, 1
3:  bne t1, t2, 2b

    .word 0x100f  /* fence.i, which VexRiscv takes a few instructions to finish */
    .rept 5
    nop
    .endr
    li t0, MEMORY_BASE
    jr t0
