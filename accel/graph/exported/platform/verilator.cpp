// The platform of Verilator's model of the core, on the memory of the timing contract.
//
// The host has its own copy of the arena, as if its cache held it all. Only the hooks bring the two
// into step, so a model that runs here has left out none that a board would need.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "Vaccel_system.h"
#include "hosted.h"
#include "verilated.h"
#include "verilated_syms.h"

namespace {

constexpr int MOST_REGISTER_CYCLES = 1000;

struct Bench {
    VerilatedContext context;
    Vaccel_system system{&context};
    std::vector<uint8_t> arena;
    uint8_t *memory = nullptr;

    [[noreturn]] static void fail(const char *problem) {
        std::fprintf(stderr, "error: %s\n", problem);
        std::exit(2);
    }

    void tick() {
        for (const int level : {0, 1}) {
            system.aclk = level;
            system.eval();
        }
        if (context.gotFinish()) fail("the Verilog ended the simulation");
    }

    // The response to a request is valid from the cycle after the core has taken it.
    void exchange(CData &request, const CData &response) {
        int cycles = 0;
        request = 1;
        do {
            if (++cycles > MOST_REGISTER_CYCLES) fail("the core's registers do not answer");
            tick();
        } while (!response);
        request = system.s_axi_wvalid = 0;
        tick();
    }
};

Bench *bench;

uint32_t read_register(void *, uint32_t offset) {
    bench->system.s_axi_araddr = offset;
    bench->exchange(bench->system.s_axi_arvalid, bench->system.s_axi_rvalid);
    return bench->system.s_axi_rdata;
}

void write_register(void *, uint32_t offset, uint32_t value) {
    bench->system.s_axi_awaddr = offset;
    bench->system.s_axi_wdata = value;
    bench->system.s_axi_wstrb = 0xf;
    bench->system.s_axi_wvalid = 1;
    bench->exchange(bench->system.s_axi_awvalid, bench->system.s_axi_bvalid);
}

void clean(void *, uint32_t address, uint32_t bytes) {
    std::memcpy(bench->memory + address, bench->arena.data() + address, bytes);
}

void invalidate(void *, uint32_t address, uint32_t bytes) {
    std::memcpy(bench->arena.data() + address, bench->memory + address, bytes);
}

}  // namespace

const char *accel_platform_open(accel_platform *platform, size_t arena_bytes) {
    static const char *name = "run";
    bench = new Bench;
    bench->context.commandArgs(1, &name);
    const VerilatedScope *scope = bench->context.scopeFind("TOP.accel_system.memory");
    const VerilatedVar *cells = scope ? scope->varFind("cells") : nullptr;
    if (!cells || cells->totalSize() < arena_bytes) return "the bench's memory cannot hold the arena";
    bench->memory = static_cast<uint8_t *>(cells->datap());
    bench->arena.resize(arena_bytes);

    bench->system.s_axi_bready = bench->system.s_axi_rready = 1;
    bench->system.aresetn = 0;
    bench->tick();
    bench->tick();
    bench->system.aresetn = 1;

    *platform = accel_platform{};
    platform->arena = bench->arena.data();
    platform->arena_bytes = arena_bytes;
    platform->bus = {read_register, write_register, nullptr};
    platform->hooks = {clean, invalidate, nullptr};
    platform->patience = 4;  // This memory keeps to the contract.
    return nullptr;
}
