"""Small models, written in ONNX's text syntax into the test's own folder."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def build(graph, *, opset=18, **weights):
    imports = f'"": {opset}, "com.microsoft": 1, "ai.onnx.ml": 3, "my": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {graph}")
    for name, values in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return model


def save(graph, *, file="model.onnx", **arguments):
    onnx.save(build(graph, **arguments), file)
    return file


def relu(file="model.onnx"):
    return save("(float[N, 8] x) => (float[N, 8] y) { y = Relu(x) }", file=file)


def dense(file="model.onnx", size=64, value=1):
    graph = f"(float[N, {size}] x) => (float[N, {size}] y) {{ y = MatMul(x, w) }}"
    return save(graph, file=file, w=np.full((size, size), value, np.float32))


def with_external_data():
    onnx.save(onnx.load(dense()), "model.onnx", save_as_external_data=True, location="weights.bin")
    return "model.onnx"
