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


def filters(seed=0):
    return np.random.default_rng(seed).normal(0, 0.2, (4, 3, 3, 3)).astype(np.float32)


IMAGE_TO_MAPS = "(float[N, 3, 8, 8] x) => (float[N, 4, 8, 8] y)"
CONVOLVE = "Conv<pads=[1, 1, 1, 1]>"


def convolution(file="model.onnx", seed=0):
    graph = f"{IMAGE_TO_MAPS} {{ c = {CONVOLVE}(x, w) y = Tanh(c) }}"
    return save(graph, file=file, opset=13, w=filters(seed))


def quantised_twin(output_scale=0.02):
    """Of `convolution`, whose Tanh stays in float."""
    graph = f"""{IMAGE_TO_MAPS} {{
        xq = QuantizeLinear(x, fine, zero) xd = DequantizeLinear(xq, fine, zero)
        wd = DequantizeLinear(w, fine, zero) c = {CONVOLVE}(xd, wd)
        cq = QuantizeLinear(c, coarse, zero) cd = DequantizeLinear(cq, coarse, zero)
        y = Tanh(cd) }}"""
    scales = {"fine": np.float32(1 / 127), "coarse": np.float32(output_scale), "zero": np.int8(0)}
    return save(
        graph, file="int8.onnx", opset=13, w=np.round(filters() * 127).astype(np.int8), **scales
    )


def sleeper(ms):
    """For `rigs.scripted_runtime`."""
    name = f"sleep_ms_{ms}"
    return save(f"(float[N, 4] {name}) => (float[N, 4] y) {{ y = Relu({name}) }}")


def classifier(file="model.onnx", seed=0):
    """Five classes of 3x8x8 images."""
    graph = f"""(float[N, 3, 8, 8] x) => (float[N, 5] y) {{
        c = {CONVOLVE}(x, w) r = Relu(c) f = Flatten(r) y = Gemm(f, dense) }}"""
    dense = np.random.default_rng(seed).normal(0, 0.2, (256, 5)).astype(np.float32)
    return save(graph, file=file, opset=13, w=filters(), dense=dense)


def images(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 3, 8, 8)).astype(np.float32)


def of_any_length(file="model.onnx", width=64):
    graph = f"(float[N, T, {width}] x) => (float[N, T, {width}] y) {{ y = MatMul(x, w) }}"
    weights = np.random.default_rng(0).normal(size=(width, width)).astype(np.float32)
    return save(graph, file=file, w=weights)
