"""A model's way through the compiler, as text."""

from collections.abc import Iterator

from accel import backends, runtime, vta
from accel import target as targets
from accel.graph import ir, passes, plan
from accel.graph._compile import kernels_for
from accel.strategy import Choice
from accel.target import Target
from accel.te.internal import upstream
from isa import Config
from isa.internal import unknown

_LAYER_STAGES = ("expressions", "loops", "calls")


def printed_stages(graph: ir.Graph, after: str, device: str, config: Config | str | None) -> str:
    """The graph after the pass of that name; or the `plan` on `device`; or `all` of those.

    One of `_LAYER_STAGES` gives instead that stage of each layer that runs on `device`.
    """
    if after not in (
        known := [*passes.PASSES, *passes.HARDWARE_PASSES, "plan", "all", *_LAYER_STAGES]
    ):
        raise unknown("pass", after, known, most=len(known))
    texts, target = {}, targets.create(runtime.device(device).target, config)
    if after in _LAYER_STAGES:
        layers = plan.place(kernels_for(graph, target.config), target)
        own = (each for each in layers if each.target.kind == target.kind)
        found = (f"# {each.kernel}\n{_of_layer(each.choice, after, target)}" for each in own)
        return "\n\n".join(found) or f"no layer runs on {device}"
    for name, stage in passes.stages(graph, target.config):
        ir.verify(stage)
        texts[name] = ir.printed(stage) if after in (name, "all") else ""
    if after in ("plan", "all"):
        kernels = kernels_for(graph, target.config)
        units = plan.link(plan.place(kernels, target), kernels.outputs.values())
        texts["plan"] = "\n".join(_lines(plan.planned(units, kernels.inputs, kernels.outputs)))
    return texts.get(after) or "\n\n".join(f"# {name}\n{text}" for name, text in texts.items())


def _of_layer(choice: Choice, stage: str, target: Target) -> str:
    args = choice.implementation.args
    if stage == "expressions":
        lines = [f"strategy: {choice.name}"]
        for tensor in upstream(args[-1:]):
            axes = ", ".join(map(str, tensor.op.axis))
            lines += [str(tensor), *(f"  [{axes}] = {value}" for value in tensor.op.body)]
        return "\n".join(lines)
    knobs = ", ".join(f"{name}={value}" for name, value in choice.knobs.items())
    lower = vta.lower if stage == "calls" and target.kind == "vta" else backends.lower
    with target:
        return f"knobs: {knobs or 'none'}\n{lower(choice.schedule(), args)}"


def _lines(whole: plan.Plan) -> Iterator[str]:
    yield f"arena: {whole.size:,} bytes, of which the accelerator sees {whole.shared:,}"
    yield from (f"input {_buffer(buffer)}" for buffer in whole.inputs.values())
    for step in whole.steps:
        if isinstance(step, plan.Convert):
            yield f"{_buffer(step.target)} = layout({_buffer(step.source)})"
        elif isinstance(step, plan.Compute):
            operands = ", ".join(_buffer(buffer) for buffer in step.operands if buffer)
            yield f"{_buffer(step.result)} = {step.layers[0].op}({operands})"
        else:
            yield f"Program of {len(step.program.insns):,} instructions:"
            yield from (f"  {row.op} {row.name!r}: {row.strategy}" for row in step.layers)
    yield from (f"output {_buffer(buffer)}" for buffer in whole.outputs.values())


def _buffer(buffer: plan.Buffer) -> str:
    return f"{buffer.name!r} {type(buffer.layout).__name__.lower()} at {buffer.address:#x}"
