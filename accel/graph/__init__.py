"""Whole networks: importing, passes, placing and running. Internal: users call `accel.compile`.

The subpackages, from the bottom: `ir`, the importers, `passes`, `plan`, `costs`, `stored`,
`quantizer` and `exported`.
"""

from accel.graph._accuracy import Accuracy
from accel.graph._against import Comparison, compare
from accel.graph._check import Check, Finding
from accel.graph._compile import (
    Alone,
    compile,
    compile_graph,
    kernels_for,
    load,
    needs_quantizing,
    plan_for,
    spared_by_gen2,
    tuned_plan,
)
from accel.graph._importing import Importer, first_nan
from accel.graph._inputs import count_passes, split_passes
from accel.graph._layers import find_layer
from accel.graph._model import (
    Model,
    Run,
    batch_of,
    first_samples,
    graph_of,
    model_log,
    plan_of,
    trimmed,
)
from accel.graph._printing import printed_stages
from accel.graph._quantize import quantize
from accel.graph._search import Tuned, TuningOptions, tune_kernel, tune_model
from accel.graph._source import Source, imported, is_compiled, open_importer, read_source
from accel.graph._tuning import retuned
from accel.graph.costs import Assumptions, Costs, costs_of
from accel.graph.exported import export
from accel.graph.ir import Graph
from accel.graph.plan import Layer

__all__ = [
    "Accuracy",
    "Alone",
    "Assumptions",
    "Check",
    "Comparison",
    "Costs",
    "Finding",
    "Graph",
    "Importer",
    "Layer",
    "Model",
    "Run",
    "Source",
    "Tuned",
    "TuningOptions",
    "batch_of",
    "compare",
    "compile",
    "compile_graph",
    "costs_of",
    "count_passes",
    "export",
    "find_layer",
    "first_nan",
    "first_samples",
    "graph_of",
    "imported",
    "is_compiled",
    "kernels_for",
    "load",
    "model_log",
    "needs_quantizing",
    "open_importer",
    "plan_for",
    "plan_of",
    "printed_stages",
    "quantize",
    "read_source",
    "retuned",
    "spared_by_gen2",
    "split_passes",
    "trimmed",
    "tune_kernel",
    "tune_model",
    "tuned_plan",
]
