"""Turning a float ONNX model into one in QDQ form. It needs onnx, which is slow to import.

`_prepare` cleans the model, `_sites` finds the tensors to round, `_observe` runs it on samples,
`_grids` and `_products` choose the scales, and `_writer` adds the nodes.
"""

from accel.graph.quantizer._observe import Session
from accel.graph.quantizer._prepare import prepared
from accel.graph.quantizer._quantize import quantized
from accel.graph.quantizer._writer import rounded_tensor

__all__ = ["Session", "prepared", "quantized", "rounded_tensor"]
