"""Making a float model ready for quantising: a recent opset, no fused nodes, folded constants."""

import tempfile
from pathlib import Path

import onnx

from accel.graph.onnx import STANDARD_DOMAINS, name_of
from accel.graph.quantizer._fused import take_apart
from accel.graph.quantizer._observe import open_session

PER_CHANNEL_OPSET = 13
NEWER_TYPES_OPSET = 21  # which brought 16 bits, 4 bits, and scales for blocks

_NORM_OPSET = 17
# These would rename nodes, or bring in operators that only onnxruntime has.
_UNWANTED = ["MatMulAddFusion", "GeluFusionL1", "LayerNormFusionL1", "GemmSumFusion"]


def prepared(
    model: onnx.ModelProto, opset: int = PER_CHANNEL_OPSET, folded: bool = True
) -> onnx.ModelProto:
    """With at least that `opset`. Its tensors keep their names, but for those that are `folded`."""
    _list_only_true_inputs(model)
    for node in model.graph.node:
        node.name = name_of(node)
    if any(node.domain == "com.microsoft" for node in model.graph.node):
        take_apart(model := _raised(model, max(opset, _NORM_OPSET)))
    if not folded:
        return model
    model = _raised(model, opset)
    with tempfile.TemporaryDirectory() as folder:
        open_session(model, path := Path(folder, "folded.onnx"), _UNWANTED)
        model = onnx.load(path)
    used = {node.domain for node in model.graph.node}
    kept = [o for o in model.opset_import if o.domain in used or o.domain in STANDARD_DOMAINS]
    domains = [onnx.helper.make_opsetid(each.domain, each.version) for each in kept]
    del model.opset_import[:], model.graph.value_info[:]
    model.opset_import.extend(domains)
    return model


def _raised(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    own = [each.version for each in model.opset_import if each.domain in STANDARD_DOMAINS]
    if not own:
        model.opset_import.append(onnx.helper.make_opsetid("", opset))
    elif max(own) < opset:
        # onnxruntime puts some operators of its own into the standard domain.
        foreign = {n.name for n in model.graph.node if not (n.domain or onnx.defs.has(n.op_type))}
        _set_domain(model, foreign, "com.microsoft")
        _set_domain(model := onnx.version_converter.convert_version(model, opset), foreign, "")
    least = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    model.ir_version = max(model.ir_version, least)
    return model


def _set_domain(model: onnx.ModelProto, names: set[str], domain: str) -> None:
    if names and all(each.domain != domain for each in model.opset_import):
        model.opset_import.append(onnx.helper.make_opsetid(domain, 1))
    for node in (node for node in model.graph.node if node.name in names):
        node.domain = domain


def _list_only_true_inputs(model: onnx.ModelProto) -> None:
    """Old exporters list weights as inputs too, and onnxruntime then folds nothing into them."""
    weights = {tensor.name for tensor in model.graph.initializer}
    true_inputs = [declared for declared in model.graph.input if declared.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(true_inputs)
    model.ir_version = max(model.ir_version, onnx.IR_VERSION_2020_5_8)  # which allows that
