"""The model in float16, for GPUs: ONNX Runtime has no int8 convolution for CUDA."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


def as_float16(graph: bytes) -> bytes:
    model = onnx.load_from_string(graph)
    _dequantise(model.graph)
    del model.graph.value_info[:]
    # Before ONNX Runtime 1.25, CUDA has Resize only up to opset 18. Of ours, only Gelu is newer.
    if all(node.op_type != "Gelu" for node in model.graph.node):
        next(opset for opset in model.opset_import if not opset.domain).version = 18
    half = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
    half.topological_sort()
    return bytes(half.model.SerializeToString())


def _dequantise(graph: onnx.GraphProto) -> None:
    """Make int8 weights floats, in place. Activations are still clipped, which keeps the ReLUs."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            nodes.append(node)
            continue
        source, output = node.input[0], node.output[0]
        scale, zero = constants[node.input[1]], constants[node.input[2]]
        if node.op_type == "QuantizeLinear":
            limits = np.iinfo(zero.dtype)
            for end, level in (("low", limits.min), ("high", limits.max)):
                constants[f"{output}_{end}"] = np.array((level - int(zero)) * scale, np.float32)
            nodes.append(
                helper.make_node("Clip", [source, f"{output}_low", f"{output}_high"], [output])
            )
        elif source in constants:
            axis = next((field.i for field in node.attribute if field.name == "axis"), -1)
            levels = np.moveaxis(constants[source].astype(np.float32), axis, -1)
            constants[output] = np.moveaxis((levels - zero) * scale, -1, axis).astype(np.float32)
        else:
            nodes.append(helper.make_node("Identity", [source], [output]))
    used = sorted({name for node in nodes for name in node.input} & constants.keys())
    del graph.node[:], graph.initializer[:]
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(constants[name], name) for name in used)
