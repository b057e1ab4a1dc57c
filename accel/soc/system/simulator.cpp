// Runs the SoC under Verilator. Standard input and output are its serial port, and it ends when
// the input does. With +preload, memory.hex is in its memory from the start.
#include <poll.h>
#include <unistd.h>

#include "Vsoc.h"
#include "verilated.h"

int main(int argc, char **argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);
    Vsoc soc{&context};
    unsigned char waiting[4096];
    ssize_t next = 0, count = 0;
    pollfd input{STDIN_FILENO, POLLIN, 0};

    soc.serial_source_ready = 1;
    for (uint64_t cycle = 0; !context.gotFinish(); cycle++) {
        if (next == count && cycle % 1024 == 1023 && poll(&input, 1, 0) > 0) {
            next = 0;
            if ((count = read(STDIN_FILENO, waiting, sizeof waiting)) <= 0) return 0;
        }
        soc.serial_sink_valid = next < count;
        soc.serial_sink_data = next < count ? waiting[next] : 0;
        soc.clk = 0;
        soc.eval();
        if (soc.serial_sink_valid && soc.serial_sink_ready) next++;
        if (soc.serial_source_valid && write(STDOUT_FILENO, &soc.serial_source_data, 1) != 1) break;
        soc.clk = 1;
        soc.eval();
    }
    return 1;
}
