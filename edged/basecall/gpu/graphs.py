"""The graphs that a GPU runs, derived from a stored float graph."""

import onnx
from onnx import TensorProto, helper


def with_float16_scores(graph: bytes) -> bytes:
    model = onnx.load_from_string(graph)
    last = model.graph.node[-1]
    if last.op_type == "Cast":  # from the float16 that the graph computes in
        model.graph.node.pop()
        model.graph.node[-1].output[0] = "scores"
    else:
        last.output[0] = "wide_scores"
        cast = helper.make_node("Cast", ["wide_scores"], ["scores"], to=TensorProto.FLOAT16)
        model.graph.node.append(cast)
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    return bytes(model.SerializeToString())
