"""Carrying out a plan."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

import isa
from accel import backends, runtime
from accel.backends.gpu import GpuKernel
from accel.backends.llvm import KernelSequence
from accel.graph import plan as plans
from accel.graph.plan import Buffer, Chooser, Compute, Convert, Layer, Placed, Plan, Segment
from accel.runtime import Device, Driver, GpuArray


class Memory:
    """The arena of one pass. What a GPU has made stays there until the host asks for it."""

    def __init__(self, plan: Plan) -> None:
        spare = np.zeros(plan.size + plans.ALIGNMENT, np.uint8)
        self.arena = spare[-spare.ctypes.data % plans.ALIGNMENT :][: plan.size]
        plan.write_constants(self.arena)
        self._views: dict[int, np.ndarray] = {}
        self.sequences: dict[int, KernelSequence] = {}
        self.on_gpu: dict[tuple[str, int], GpuArray] = {}
        self.only_on_gpu: set[tuple[str, int]] = set()

    def view(self, buffer: Buffer) -> np.ndarray:
        """The array that a buffer is, whatever it holds now."""
        if id(buffer) not in self._views:
            tensor, raw = plans.stored_type(buffer), self.arena[buffer.address :][: buffer.size]
            self._views[id(buffer)] = raw.view(tensor.container).reshape(tensor.shape)
        return self._views[id(buffer)]

    def read(self, buffer: Buffer) -> np.ndarray:
        view, key = self.view(buffer), (buffer.name, buffer.address)
        if key in self.only_on_gpu:
            view[...] = np.asarray(self.on_gpu[key]).reshape(view.shape)
            self.only_on_gpu.remove(key)
        return view

    def read_on_gpu(self, buffer: Buffer, driver: Driver) -> GpuArray:
        view, key = self.view(buffer), (buffer.name, buffer.address)
        if key not in self.on_gpu:
            self.on_gpu[key] = driver.array(view)
        return dataclasses.replace(self.on_gpu[key], shape=view.shape)


Runner = Callable[[Memory], list[Layer]]


class Executor:
    """A plan with its kernels built. Passes may run at once, each in its own memory."""

    def __init__(self, plan: Plan, device: Device) -> None:
        self._plan, self._device, self._chooser = plan, device, Chooser()
        self._built: dict[int, tuple[Placed, runtime.Kernel]] = {}
        self._runners = list(map(self._runner, plan.steps))
        self._joined = self._runners if runtime.gpu_driver(device) else _joined(self._runners)
        self._idle: list[Memory] = []

    def run(self, inputs: Sequence[np.ndarray]) -> tuple[dict[str, np.ndarray], list[Layer]]:
        memory = self._loaded(inputs)
        layers: list[Layer] = []
        for runner in self._joined:
            layers += runner(memory)
        outputs = {name: memory.read(buffer).copy() for name, buffer in self._plan.outputs.items()}
        memory.on_gpu.clear()
        memory.only_on_gpu.clear()
        self._idle.append(memory)
        return outputs, layers

    def results(self, inputs: Sequence[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
        """The name and the result of each kernel, in plain layout."""
        memory = self._loaded(inputs)
        for step, runner in zip(self._plan.steps, self._runners, strict=True):
            if isinstance(step, Segment):
                yield from self._results_within(step, memory)
            runner(memory)
            if isinstance(step, Compute):
                yield step.result.name, step.result.layout.unpack(memory.read(step.result).copy())

    def _results_within(self, segment: Segment, memory: Memory) -> Iterator[tuple[str, np.ndarray]]:
        """Later layers reuse a result's memory, so each is read from a run that stops after it."""
        program = segment.program
        start = memory.arena[segment.base :][: len(program.dram)].copy()
        start.flags.writeable = False
        finish = isa.encode(program.config, [isa.Instruction(isa.Opcode.FINISH)])
        for name, last in segment.last_instructions().items():
            slot, layout = segment.results[name]
            insns = np.vstack([program.insns[: last + 1], finish])
            shortened = isa.Program(program.config, insns, start)
            yield (
                slot.name,
                layout.unpack(program.tensors[name].read(self._device.run(shortened).dram)),
            )

    def _loaded(self, inputs: Sequence[np.ndarray]) -> Memory:
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = Memory(self._plan)
        for buffer, array in zip(self._plan.inputs.values(), inputs, strict=True):
            memory.view(buffer)[...] = array
        return memory

    def _runner(self, step: plans.Step) -> Runner:
        if isinstance(step, Segment):
            return _launcher(step, self._device)
        if isinstance(step, Convert):
            return self._converter(step)
        constants = [
            None
            if s.data is None
            else np.require(layout.pack(s.data), layout.packed.container, ["C", "A"])
            for s, layout in step.placed.feeds
        ]
        kernel, driver = self._kernel(step.placed), runtime.gpu_driver(self._device)
        if driver and step.placed.target.kind != "llvm":
            return _on_gpu(step, cast(GpuKernel, kernel), constants, driver)
        return _OnHost(kernel, step.operands, constants, step.result, step.layers)

    def _kernel(self, placed: Placed) -> runtime.Kernel:
        if id(choice := placed.choice) not in self._built:
            kernel = backends.build(choice.schedule(), choice.implementation.args, placed.target)
            self._built[id(choice)] = placed, kernel
        return self._built[id(choice)][1]

    def _converter(self, step: Convert) -> Runner:
        try:
            placed = self._chooser.on_host(plans.conversion(step), "")
        except NotImplementedError:
            return lambda memory: _convert_in_numpy(step, memory)
        return _OnHost(self._kernel(placed), [step.source], [None], step.target, step.layers)


@dataclasses.dataclass(frozen=True)
class _OnHost:
    """A kernel of the CPU's. Each of its feeds is in a buffer, or else among the `constants`."""

    kernel: runtime.Kernel
    operands: Sequence[Buffer | None]
    constants: Sequence[np.ndarray | None]
    result: Buffer
    layers: list[Layer]

    def arrays(self, memory: Memory) -> list[Any]:
        feeds = zip(self.operands, self.constants, strict=True)
        return [*(memory.read(b) if b else data for b, data in feeds), memory.view(self.result)]

    def __call__(self, memory: Memory) -> list[Layer]:
        self.kernel(*self.arrays(memory))
        return self.layers


def _joined(runners: Sequence[Runner]) -> list[Runner]:
    """With one native call for each run of the host's kernels."""

    def sequence(own: Sequence[Any]) -> Runner:
        layers = [layer for each in own for layer in each.layers]

        def run(memory: Memory) -> list[Layer]:
            if id(own) not in memory.sequences:
                calls = [(each.kernel, each.arrays(memory)) for each in own]
                memory.sequences[id(own)] = KernelSequence(calls)
            memory.sequences[id(own)]()
            return layers

        return run

    def is_native(runner: Runner) -> bool:
        return isinstance(runner, _OnHost) and KernelSequence.takes(runner.kernel)

    groups = itertools.groupby(runners, is_native)
    return [each for is_host, own in groups for each in ([sequence(list(own))] if is_host else own)]


def _on_gpu(
    step: Compute, kernel: GpuKernel, constants: Sequence[np.ndarray | None], driver: Driver
) -> Runner:
    """It only queues its launches."""
    resident, layers = [x if x is None else driver.array(x) for x in constants], step.layers
    tensor, key = plans.stored_type(step.result), (step.result.name, step.result.address)
    kernel.load()

    def run(memory: Memory) -> list[Layer]:
        feeds = zip(step.operands, resident, strict=True)
        inputs: list[Any] = [
            memory.read_on_gpu(buffer, driver) if buffer else data for buffer, data in feeds
        ]
        memory.on_gpu[key] = driver.empty(tensor.shape, tensor.container)
        memory.only_on_gpu.add(key)
        kernel.prepare([*inputs, memory.on_gpu[key]])()
        return layers

    return run


def _launcher(segment: Segment, device: Device) -> Runner:
    known: Mapping[str, Any] = {}

    def run(memory: Memory) -> list[Layer]:
        nonlocal known
        window = memory.arena[segment.base :][: len(segment.program.dram)]
        timing = runtime.run_in_place(device, segment.program, window)
        if (
            not known or known["timing"] is not timing
        ):  # The simulator gives the same one each time.
            known = {"timing": timing, "layers": segment.timed(timing, device.name)}
        return known["layers"]

    return run


def _convert_in_numpy(step: Convert, memory: Memory) -> list[Layer]:
    """For the layouts of plug-ins, which need not have tensor expressions."""
    source, target = step.source, step.target

    def as_tensor(buffer: Buffer) -> isa.Tensor:
        return isa.Tensor(buffer.address, buffer.layout.packed.shape, buffer.layout.packed.dtype)

    packed = as_tensor(source).read(memory.arena) if source.share_bytes else memory.read(source)
    if source.layout != target.layout:
        packed = target.layout.pack(
            source.layout.unpack(packed).reshape(target.layout.tensor.shape)
        )
    if target.share_bytes:
        as_tensor(target).write(memory.arena, packed)
    else:
        memory.view(target)[...] = packed
    return step.layers
