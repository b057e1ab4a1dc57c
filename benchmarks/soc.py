"""The reference SoC: a model's cycles on it, and its routed clock.

    python benchmarks/soc.py cycles MODEL SAMPLES.npz [--limit 20] [--config gen2_ecp5]
    python benchmarks/soc.py route DIR [--config gen2_ecp5] [--clock-mhz 50] [--seed 1]

`cycles` runs the samples with each kind of memory port, and fails unless the outputs are exactly
the simulator's. `route` fails unless the SoC meets the clock.
"""

import argparse
import sys

import numpy as np

import accel

PORTS = {"64 bits": (64, False), "32 bits": (32, False)}
PORTS |= {f"{name}, on LiteX's bus": (bits, True) for name, (bits, _) in PORTS.items()}


def cycles(options):
    model = accel.compile(options.model, config=options.config)
    samples = np.load(options.samples)["input"][: options.limit]
    expected = model(samples)
    print("| memory port | host | accelerator | the core's own count | the contract |")
    for name, (bits, shared_bus) in PORTS.items():
        result = accel.soc.run(model, samples, bus_bits=bits, shared_bus=shared_bus)
        [found] = result.outputs.values()
        if not np.array_equal(found, expected):
            sys.exit(f"{name}: the outputs differ from the simulator's")
        spent = result.host_cycles, result.accelerator_cycles, result.core_cycles
        figures = " | ".join(f"{each:,}" for each in (*spent, result.contract_cycles))
        print(f"| {name} | {figures} |", flush=True)
    print(f"{result.samples} samples are exact; the firmware takes {result.memory_bytes:,} bytes")
    for step in result.steps:
        if step.place == "host":
            print(f"{step.cycles:12,}  {step.name}")


def route(options):
    routed = accel.soc.build_bitstream(
        options.config, options.folder, clock_mhz=options.clock_mhz, seed=options.seed
    )
    print(f"{routed.fmax_mhz} MHz on an {routed.part}, {dict(routed.resources)}")
    print(", ".join(f"{each.module} {each.ns} ns" for each in routed.critical_path))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    measures = parser.add_subparsers(required=True)
    of_cycles, of_route = measures.add_parser("cycles"), measures.add_parser("route")
    for each, measure in ((of_cycles, cycles), (of_route, route)):
        each.add_argument("--config", default="gen2_ecp5")
        each.set_defaults(measure=measure)
    of_cycles.add_argument("model")
    of_cycles.add_argument("samples")
    of_cycles.add_argument("--limit", type=int, default=20)
    of_route.add_argument("folder")
    of_route.add_argument("--clock-mhz", type=float, default=50)
    of_route.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.measure(options)
