/* Everything lies in the SoC's one memory. The build defines soc_stack_bytes. */
ENTRY(_start)

SECTIONS {
    . = 0x40000000;
    .text : { KEEP(*(.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    .data : { *(.data .data.*) __global_pointer$ = . + 0x800; *(.sdata .sdata.*) }

    .bss (NOLOAD) : ALIGN(4) {
        soc_zeros = .;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        soc_zeros_end = ALIGN(4);
    }
    .stack (NOLOAD) : ALIGN(16) { . += soc_stack_bytes; soc_stack = .; }
    .arena (NOLOAD) : { *(.noinit) } /* The model clears what it needs of this. */
    soc_bytes = . - _start;

    /DISCARD/ : { *(.eh_frame) }
}
