/* Where things are in the SoC. soc.py checks that LiteX agrees. */
#define BOOT_ROM 0x0
#define MEMORY_BASE 0x40000000
#define CORE_BASE 0x80000000

#define CSR_TIMER0_UPTIME_LATCH 0xf0000820
#define CSR_TIMER0_UPTIME_CYCLES 0xf0000824 /* two words, the high one first */
#define CSR_UART_RXTX 0xf0001000
#define CSR_UART_TXFULL 0xf0001004
#define CSR_UART_RXEMPTY 0xf0001008
#define CSR_UART_EV_PENDING 0xf0001010

#define UART_RECEIVED 2 /* written to EV_PENDING, it drops a byte from the receiver's queue */
