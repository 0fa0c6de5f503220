"""Layers in place: whether they add up, and whether their shares are right."""

import os
import statistics
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from bench import tflite_writer
from bench.harness import Record, infermeter, inspect, judged, parse

PRODUCTS = {"Conv", "Gemm", "MatMul", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}
TRIALS = 5
# Convolutions that differ only in their images' heights, so that their costs have these ratios on
# any runtime. With kernels of different sizes, equal MACs do not take equal time.
HEIGHTS = (16, 48, 32, 64)
CHANNELS, WIDTH = 192, 16


def products_are_in_one_row(record: Record, operators: list[Record]) -> bool:
    rows = Counter(node for layer in record["layers"] for node in layer["nodes"])
    return all(rows[node["name"]] == 1 for node in operators if node["op"] in PRODUCTS)


def reconciliation() -> bool:
    """Target: the median of `unattributed_ms` is within 10%, and on LiteRT within 3%."""
    points = [
        (model, runtime)
        for model in ("resnet-18", "mobilenet", "nb201:1")
        for runtime in ("onnxruntime", "openvino")
    ]
    if corpus := os.environ.get("INFERMETER_CORPUS"):
        points += [(str(file), "litert") for file in sorted(Path(corpus).glob("models/mlperf*"))]
    met = True
    for model, runtime in points:
        trials = [infermeter("layers", model, "--runtime", runtime)[0] for _ in range(TRIALS)]
        shares = [each["unattributed_ms"] / each["latency_ms"]["median"] for each in trials]
        latency = statistics.median(each["latency_ms"]["median"] for each in trials)
        kernels = sum(len(layer.get("kernels", [])) for layer in trials[0]["layers"])
        operators = inspect(model)["operators"]
        mapped = all(products_are_in_one_row(each, operators) for each in trials)
        slowdown = statistics.median(each["layer_pass"]["profiler_slowdown"] for each in trials)
        holds = mapped and abs(statistics.median(shares)) <= (0.03 if runtime == "litert" else 0.1)
        print(
            f"{Path(model).name} on {runtime}: {latency:.3f} ms, {kernels} kernels, profiled"
            f" {slowdown:.2f}x, unattributed {statistics.median(shares):+.1%}"
            f" ({min(shares):+.1%} to {max(shares):+.1%}), each product in one row: {mapped}:"
            f" {judged(holds)}",
            flush=True,
        )
        met &= holds
    return met


def filters_of(seed: int) -> np.typing.NDArray[np.float32]:
    shape = (CHANNELS, CHANNELS, 3, 3)
    return np.random.default_rng(seed).normal(0, 0.02, shape).astype(np.float32)


def branches_onnx() -> str:
    def edges(name: str) -> str:
        sizes = (f"1, {CHANNELS}, {height}, {WIDTH}" for height in HEIGHTS)
        return ", ".join(f"float[{size}] {name}{i}" for i, size in enumerate(sizes))

    steps = " ".join(f"y{i} = Conv<pads=[1,1,1,1]>(x{i}, w{i})" for i in range(len(HEIGHTS)))
    model = parse(f"({edges('x')}) => ({edges('y')}) {{ {steps} }}")
    for i in range(len(HEIGHTS)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(filters_of(i), f"w{i}"))
    onnx.save(model, "branches.onnx")
    return "branches.onnx"


def branches_tflite() -> str:
    writer = tflite_writer.Writer()
    inputs, outputs = [], []
    for i, height in enumerate(HEIGHTS):
        x, y = (writer.tensor(f"{name}{i}", (1, height, WIDTH, CHANNELS)) for name in "xy")
        filters = writer.constant(filters_of(i).transpose(0, 2, 3, 1))
        bias = writer.constant(np.zeros(CHANNELS, np.float32))
        inputs.append(x)
        outputs.append(writer.add("CONV_2D", [x, filters, bias], y, "Conv2D", strideW=1, strideH=1))
    return writer.save("branches.tflite", inputs, outputs)


def known_shares() -> bool:
    """Target: each convolution's share of the latency is within 5 points of its share of MACs."""
    expected = {f"y{i}": height / sum(HEIGHTS) for i, height in enumerate(HEIGHTS)}
    print("expected:", ", ".join(f"{share:.1%}" for share in expected.values()))
    met = True
    for model, runtime in [
        *((branches_onnx(), name) for name in ("onnxruntime", "openvino", "tvm", "opencv")),
        *((branches_tflite(), name) for name in ("litert", "openvino")),
    ]:
        [record] = infermeter("layers", model, "--runtime", runtime)
        shares = {layer["name"]: layer["share"] for layer in record["layers"]}
        error = max(abs(shares.get(name, 0) - share) for name, share in expected.items())
        found = ", ".join(f"{shares.get(name, 0):.1%}" for name in expected)
        print(f"{model} on {runtime}: {found}; at most {100 * error:.1f} points off", flush=True)
        met &= error <= 0.05
    return met
