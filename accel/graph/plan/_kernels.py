"""Kernels: a graph's operators as the workloads that the strategy table takes."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from accel.graph import ir
from accel.graph.ir import Graph, Value
from accel.strategy import Call, Ref, TensorType, Workload

_LABELS = {
    **dict.fromkeys(("batch_dense", "grouped_dense", "offset_grouped_dense"), "dense"),
    "masked_attention": "attention",
    "row_softmax": "softmax",
}


@dataclass(frozen=True)
class Slot:
    """A tensor as a kernel sees it. With `data`, it is a constant.

    A reshape needs no kernel: it gives a slot with the same name and another shape.
    """

    name: str
    type: TensorType
    data: np.ndarray | None = field(default=None, compare=False, repr=False)


class Member(NamedTuple):
    """An operator of the graph within a kernel, as the table of layers shows it."""

    name: str
    op: str
    macs: int = 0


@dataclass(frozen=True, eq=False)
class Kernel:
    """One workload on its `operands`. If it has several `members`, it is a fusion group."""

    op: str
    operands: tuple[Slot, ...]
    result: Slot
    attrs: dict[str, Any]
    members: tuple[Member, ...]

    @property
    def workload(self) -> Workload:
        return Workload(
            self.op, tuple(slot.type for slot in self.operands), self.result.type, self.attrs
        )

    @property
    def macs(self) -> int:
        return sum(member.macs for member in self.members)

    @property
    def is_product(self) -> bool:
        return self.macs > 0 or self.op.startswith(("conv2d", "dense", "batch_dense"))

    def operand(self, name: str) -> Slot:
        return self.operands[self.workload.positions[name]]

    def __str__(self) -> str:
        return f"{self.members[0].op} {self.result.name!r}"


class Kernels(NamedTuple):
    """A graph's kernels in an order in which they can run, and its inputs and outputs by name."""

    kernels: list[Kernel]
    inputs: dict[str, Slot]
    outputs: dict[str, Slot]


def single(
    op: str, operands: tuple[Slot, ...], result: Slot, attrs: dict[str, Any], macs: int = 0
) -> Kernel:
    """The kernel of one operator. Library calls are shown as the names of their functions."""
    functions = (str(call.function).rpartition(".")[2] for call in attrs.get("calls", ()))
    label = "+".join(dict.fromkeys(functions)) or _LABELS.get(op, op)
    return Kernel(op, operands, result, attrs, (Member(result.name, label, macs),))


def kernels_of(graph: Graph) -> Kernels:
    """`graph` has been through the passes, so its names are unique."""
    slots: dict[Value, Slot] = {}
    kernels = []

    def slot_of(value: Value) -> Slot:
        data = value.op.array if isinstance(value.op, ir.Constant) else None
        return slots.get(value) or Slot(value.name, value.type, data)

    for value in graph.values:
        if isinstance(value.op, ir.Reshape):
            slots[value] = Slot(slot_of(value.op.data).name, value.type)
        elif not isinstance(value.op, ir.Input | ir.Constant):
            name, operands, attrs = _workload_of(value)
            own = [slot_of(operand) for operand in operands]
            for position, operand in enumerate(operands):
                if operand not in value.op.operands:  # A spelling's constant needs its own name.
                    own[position] = dataclasses.replace(
                        own[position], name=f"{value.name}.constant{position}"
                    )
            for prefix in ("left_", "right_", ""):
                if rounding := getattr(value.op, f"{prefix}rounding", None):
                    records = rounding.records(value.shape[-1])
                    tensor = TensorType(records.shape, "int64")
                    own.append(Slot(f"{value.name}.{prefix}requant", tensor, records))
                    attrs |= {"rounding": rounding.mode} if rounding.mode != "even" else {}
            kernels.append(single(name, tuple(own), slot_of(value), attrs, value.macs))

    outputs = {name: slot_of(value) for name, value in graph.outputs.items()}
    for name, slot in outputs.items():
        if slot.data is not None:  # Only a kernel puts it where the results of a run are.
            outputs[name] = Slot(f"{slot.name}.{name}", slot.type)
            kernels.append(
                single("library", (slot,), outputs[name], {"calls": (Call("identity", (Ref(0),)),)})
            )
    return Kernels(kernels, {name: slot_of(value) for name, value in graph.inputs.items()}, outputs)


def _workload_of(value: Value) -> tuple[str, tuple[Value, ...], dict[str, Any]]:
    """Plug-ins and tuning logs know these names and attributes, so they never change."""
    attrs: dict[str, Any]
    match op := value.op:
        case ir.Conv():
            attrs = {"window": op.window, "groups": op.groups, "pad_value": op.pad_value}
        case ir.ConvTranspose():
            attrs = {"window": op.window, "groups": op.groups, "zero_point": op.zero_point}
        case ir.ScaledSum() | ir.RoundedSum():
            attrs = {"factors": op.factors}
        case ir.Multiply():
            attrs = {"zero_points": op.zero_points}
        case ir.Channels():
            attrs = {"start": op.start}
        case ir.Upsample():
            attrs = {"repeats": op.factors}
        case ir.SumPool():
            attrs = {"window": op.window, "pad_value": op.pad_value}
        case ir.InnerSumPool():
            attrs = {"window": op.window}
        case ir.MaxPool() if not value.type.is_float and value.type.values.bits <= 32:
            attrs = {"window": op.window}
        case ir.OfRows():
            attrs = {n: op.fields[n] for n in ("zero_point", "centred") if n in op.fields}
            return op.kind, (op.data, ir.constant(op.numbers, "float64")), attrs
        case ir.Attention():
            operands = (*op.operands, ir.constant([op.scale], "float64"))
            attrs = {"heads": op.heads, "zero_point": op.zero_point}
            return "masked_" * len(op.mask) + op.kind, operands, attrs
        case ir.GroupedDense():
            attrs = {"size": op.size, "centre": op.centre, "shift": op.shift}
            return "offset_" * len(op.offsets) + op.kind, op.operands, attrs
        case ir.RowView():
            attrs = {"start": op.start, "strides": op.strides}
        case ir.Layer() | ir.Lookup() | ir.RowJoin():
            attrs = {}
        case ir.Custom():
            return op.name, op.inputs, dict(op.attrs)
        case _:
            library = ir.spelt(value)
            return "library", library.inputs, {"calls": library.calls}
    if isinstance(op, ir.Product) and op.kernel.dtype == "int9" and op.kernel.is_constant:
        # Weights less a zero point have nine bits, but seldom all of their range.
        weights = ir.array_of(op.kernel)
        attrs["kernel_range"] = int(weights.min()), int(weights.max())
    return op.kind, op.operands, attrs


def without_rounding(kernel: Kernel) -> tuple[Kernel, Kernel]:
    """A layer that gives its int32 sums, and the kernel that rounds those."""
    *operands, records = kernel.operands
    sums = Slot(
        f"{kernel.result.name}.sums", dataclasses.replace(kernel.result.type, dtype="int32")
    )
    attrs = dict(kernel.attrs)
    mode = {"rounding": attrs.pop("rounding")} if "rounding" in attrs else {}
    layer = single(kernel.op, tuple(operands), sums, attrs, kernel.macs)
    return layer, single("requantize", (sums, records), kernel.result, mode)


def private_tensors(graph: Kernels) -> set[str]:
    """The names of the tensors that one kernel reads, and nothing else."""
    readers: dict[str, int] = {slot.name: 1 for slot in graph.outputs.values()}
    for kernel in graph.kernels:
        for name in {slot.name for slot in kernel.operands}:
            readers[name] = readers.get(name, 0) + 1
    return {name for name, count in readers.items() if count == 1} - {
        s.name for s in graph.outputs.values()
    }
