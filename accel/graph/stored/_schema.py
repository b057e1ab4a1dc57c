"""The schema of format version 2: every kind of record, with its name and fields in the file.

A field that is added later must have a default, which then stands for it in older files. To rename
or remove anything here takes a new version, and a migration.
"""

from typing import NamedTuple

import isa
from accel import strategy
from accel.graph import ir, plan
from accel.graph.stored._contents import Compiled, OnHost


class Record(NamedTuple):
    cls: type
    fields: tuple[str, ...]


_OF_ANY_LAYER = "rounding"
_OF_ANY_PRODUCT = "data kernel rounding is_counted"
_OF_ANY_CONVERSION = "data scale zero_point dtype"
_FIELDS: dict[type, str] = {
    ir.Input: "type values",
    ir.Constant: "array dtype",
    ir.Unary: "function data parameters",
    ir.Binary: "function left right",
    ir.Select: "condition then otherwise",
    ir.Cast: "data dtype",
    ir.Clip: "data low high",
    ir.Quantize: f"{_OF_ANY_CONVERSION} low high mode shifts_first",
    ir.Dequantize: _OF_ANY_CONVERSION,
    ir.CountThresholds: "data thresholds",
    ir.FirstRows: "data count",
    ir.Reshape: "data sizes",
    ir.Transpose: "data axes",
    ir.Slice: "data starts counts steps",
    ir.Broadcast: "data sizes",
    ir.Tile: "data repeats",
    ir.Gather: "data indices axis",
    ir.DepthToSpace: "data size mode",
    ir.Pad: "data before after fill",
    ir.Concat: "parts axis",
    ir.Resize: "data size method coordinates nearest_mode scales",
    ir.Reduce: "data axes function takes_last per_pass",
    ir.Softmax: "data axes is_log",
    ir.Normalize: "data axes epsilon centred",
    ir.MaxPool: "data window",
    ir.AveragePool: "data window margin",
    ir.MatMul: "left right",
    ir.Conv: f"{_OF_ANY_PRODUCT} window groups pad_value",
    ir.ConvTranspose: f"{_OF_ANY_PRODUCT} window size groups zero_point",
    ir.Dense: f"{_OF_ANY_PRODUCT} spare",
    ir.GroupedDense: f"{_OF_ANY_PRODUCT} spare scales offsets size centre shift",
    ir.BatchDense: _OF_ANY_PRODUCT,
    ir.Requantize: f"{_OF_ANY_LAYER} data",
    ir.ScaledSum: f"{_OF_ANY_LAYER} left right factors",
    ir.RoundedSum: f"{_OF_ANY_LAYER} left right left_rounding right_rounding factors",
    ir.Multiply: f"{_OF_ANY_LAYER} left right zero_points",
    ir.Lookup: "data table",
    ir.Channels: "data start count",
    ir.Upsample: "data factors",
    ir.RowNorm: f"{_OF_ANY_LAYER} data numbers zero_point centred",
    ir.RowSoftmax: f"{_OF_ANY_LAYER} data numbers",
    ir.Gated: f"{_OF_ANY_LAYER} data numbers zero_point",
    ir.Attention: f"{_OF_ANY_LAYER} queries keys values mask heads zero_point scale products",
    ir.RowView: "data start sizes strides",
    ir.RowJoin: "parts dtype",
    ir.SumPool: f"{_OF_ANY_LAYER} data window pad_value",
    ir.InnerSumPool: f"{_OF_ANY_LAYER} data window",
    ir.Join: f"{_OF_ANY_LAYER} parts",
    ir.Library: "inputs result products calls separate_axes",
    ir.Custom: "inputs result products name attrs",
    ir.Scaling: "dtype low high scale bias offset zero_point",
    ir.FixedPoint: "dtype multiplier bias left_shift right_shift zero_point low high",
    ir.Threshold: "dtype scale offset",
    ir.Recorded: "dtype words",
}
_OTHERS: dict[str, tuple[type, str]] = {
    "graph": (ir.Graph, "inputs outputs samples lengths"),
    "compiled": (Compiled, "steps inputs outputs"),
    "on_host": (OnHost, "kernel reason"),
    "kernel": (plan.Kernel, "op operands result attrs members"),
    "slot": (plan.Slot, "name type data"),
    "member": (plan.Member, "name op macs"),
    "segment": (plan.Segment, "program inputs results kept layers base"),
    "layer": (plan.Layer, "name op device macs cycles strategy reason"),
    "tensor": (isa.Tensor, "address shape dtype"),
    "type": (strategy.TensorType, "shape dtype"),
    "window": (strategy.Window, "size strides padding dilation"),
    "call": (strategy.Call, "function args kwargs"),
    "ref": (strategy.Ref, "index"),
    "plain": (strategy.Plain, "tensor"),
}

RECORDS = {
    **{cls.kind: Record(cls, tuple(fields.split())) for cls, fields in _FIELDS.items()},  # type: ignore[attr-defined]
    **{name: Record(cls, tuple(fields.split())) for name, (cls, fields) in _OTHERS.items()},
}
