"""The ONNX importer, which also reads QONNX. It only translates: the passes do the rest."""

from accel.graph.onnx._file import load_onnx
from accel.graph.onnx._model import OnnxModel
from accel.graph.onnx._nodes import STANDARD_DOMAINS, name_of

__all__ = ["STANDARD_DOMAINS", "OnnxModel", "load_onnx", "name_of"]
