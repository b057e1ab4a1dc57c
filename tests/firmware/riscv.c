/* What picolibc needs to run under qemu-riscv32, which answers Linux's system calls. */
#include <picolibc.h>
#include <picotls.h>
#include <string.h>
#include <unistd.h>

extern char __bss_start[], __bss_end[], __tls_base[];
int main(void);

static long ask_system(long number, long a, const void *b, long c) {
    register long a0 __asm__("a0") = a, a2 __asm__("a2") = c, a7 __asm__("a7") = number;
    register const void *a1 __asm__("a1") = b;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

ssize_t read(int file, void *data, size_t bytes) { return ask_system(63, file, data, bytes); }
ssize_t write(int file, const void *data, size_t bytes) { return ask_system(64, file, data, bytes); }

void *sbrk(ptrdiff_t bytes) {
    static char heap[1 << 16] __attribute__((aligned(16))), *end = heap;
    return end + bytes > heap + sizeof heap ? (void *)-1 : (end += bytes) - bytes;
}

__attribute__((used)) static void begin(void) {
    memset(__bss_start, 0, (size_t)(__bss_end - __bss_start));
    _set_tls(__tls_base);
    ask_system(93, main(), 0, 0);
}

__asm__(".globl _start\n_start:\n.option push\n.option norelax\n"
        "la gp, __global_pointer$\n.option pop\nj begin");
