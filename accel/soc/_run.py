"""Running a model on the SoC."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import sim
from accel.errors import ModelError
from accel.graph import Model, batch_of, first_samples, graph_of, plan_of, split_passes, trimmed
from accel.soc._firmware import build_firmware
from accel.soc._hardware import config_for
from accel.soc._serial import board_at, boot, return_to_rom, run_pass
from accel.soc._simulator import simulated
from isa import Config

_ROUNDING = 1e-5  # The processor adds floats in another order, and has another math library.

# For a model that needs no core: the smaller it is, the faster the rest is simulated.
_IDLE_CORE = Config(
    block=2, inp_bytes=64, wgt_bytes=64, acc_bytes=64, uop_bytes=64, extensions=frozenset()
)


@dataclass(frozen=True)
class Step:
    """A kernel on the "host", named for its layer, or a Program on the "accelerator"."""

    name: str
    place: str
    cycles: int


@dataclass(frozen=True)
class Measured:
    """The outputs of all samples by name, and the cycles of the last pass.

    `host_cycles` and `accelerator_cycles` add up to that pass. The second runs from setting each
    Program up to seeing it end. `core_cycles` is the part of it that the core counted itself, and
    `contract_cycles` is what the timing contract gives for the SoC's `config`. `memory_bytes` is
    all that the firmware needs.
    """

    outputs: dict[str, np.ndarray]
    samples: int
    host_cycles: int
    accelerator_cycles: int
    core_cycles: int
    contract_cycles: int
    steps: list[Step]
    memory_bytes: int
    config: Config

    def differs_from(self, expected: Mapping[str, np.ndarray]) -> str | None:
        """The first output that is not as expected: integers exactly, and floats to rounding."""
        for name, wanted in expected.items():
            found = self.outputs[name]
            if wanted.dtype.kind == "f" and found.shape == wanted.shape:
                slack = _ROUNDING * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                if not np.allclose(found, wanted, 0, slack, equal_nan=True):
                    return name
            elif not np.array_equal(found, wanted):
                return name
        return None


def run(
    model: Model,
    *inputs: ArrayLike,
    bus_bits: int | None = None,
    shared_bus: bool = False,
    port: str | None = None,
    limit: int | None = None,
    progress: Callable[[str, int, int], object] = lambda what, done, total: None,
) -> Measured:
    """Build a model as firmware, and run the first `limit` samples on the SoC under Verilator.

    `bus_bits` is the width of the core's memory port. With `shared_bus` that port is on LiteX's own
    bus. `port` names the serial port of a board that has the SoC's bitstream, to run there instead.
    """
    if not isinstance(model, Model):
        raise ModelError("the SoC runs a model from accel.compile or accel.load")
    if port is not None and shared_bus:
        raise ModelError("a board's SoC has no shared bus; that is for the simulator")
    if limit is not None and limit < 1:
        raise ModelError(f"the limit is {limit}; it must be 1 or more")
    core = model.config if model.programs else _IDLE_CORE
    config = config_for(core, bus_bits, shared_bus=shared_bus)
    passes, total = split_passes(graph_of(model), inputs)
    count = min(total, limit or total)
    passes = passes[: -(-count // batch_of(model))]
    output_bytes = sum(buffer.size for buffer in plan_of(model).outputs.values())

    progress("building, step", 0, 2)
    firmware, results = build_firmware(model), []
    progress("building, step", 1, 2)
    with simulated(config, firmware, shared_bus) if port is None else board_at(port) as link:
        boot(link, firmware, is_preloaded=port is None)
        for done, arrays in enumerate(passes):
            progress("passes", done, len(passes))
            answer = run_pass(link, firmware, b"".join(x.tobytes() for x in arrays), output_bytes)
            results.append(_outputs(model, answer.outputs))
        return_to_rom(link)

    numbers = iter(range(len(model.programs)))
    steps = [
        Step(f"Program {next(numbers)}", "accelerator", cycles)
        if layer is None
        else Step(layer, "host", cycles)
        for layer, cycles in zip(firmware.steps, answer.steps, strict=True)
    ]
    contract = sum(sim.timing(dataclasses.replace(p, config=config)).cycles for p in model.programs)
    outputs = first_samples(model, model.join(results), count, len(results))
    spent = answer.host, answer.accelerator, answer.core
    return Measured(outputs, count, *spent, contract, steps, firmware.memory_bytes, config)


def _outputs(model: Model, data: bytes) -> dict[str, np.ndarray]:
    outputs, offset = {}, 0
    for name, buffer in plan_of(model).outputs.items():
        kind = buffer.layout.packed
        outputs[name] = np.ndarray(kind.shape, kind.container, data, offset).copy()
        offset += buffer.size
    return trimmed(model, outputs)
