"""Calls the built command, and writes the benchmarks' models into the working folder."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

BUILD = Path(__file__).resolve().parent.parent / "build"
COMMAND = BUILD / "bin" / "infermeter"

Record = dict[str, Any]

# A built-in network of a few milliseconds.
NETWORK = "nb201:1"


def document(*arguments: str, check: bool = True, store: str = "bench.db") -> Record:
    command = [str(COMMAND), *arguments, "--json", "--db", store]
    found: Record = json.loads(subprocess.run(command, check=check, capture_output=True).stdout)
    return found


def infermeter(*arguments: str, check: bool = True, store: str = "bench.db") -> list[Record]:
    results: list[Record] = document(*arguments, check=check, store=store)["results"]
    return results


def public_model(name: str) -> str:
    return str(Path(os.environ["INFERMETER_CORPUS"], "models", name))


def inspect(model: str) -> Record:
    facts: Record = json.loads(subprocess.check_output([COMMAND, "inspect", model, "--json"]))
    return facts


def parse(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {graph}')


def one_operator_model() -> str:
    onnx.save(parse("(float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }"), "relu.onnx")
    return "relu.onnx"


def product_chain(products: int, size: int) -> str:
    """Equal products with one orthogonal matrix, so that the values neither grow nor vanish."""
    steps = " ".join(f"x{i + 1} = MatMul(x{i}, w)" for i in range(products))
    tensor = f"float[{size}, {size}]"
    model = parse(f"({tensor} x0) => ({tensor} x{products}) {{ {steps} }}")
    weights = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
    onnx.save(model, f"products{products}.onnx")
    return f"products{products}.onnx"


def judged(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def convolution_chain(layers: int, size: int, seed: int = 0) -> str:
    """Equal layers, so that the work is in proportion to their number."""
    channels = 32
    steps = " ".join(
        f"c{i} = Conv<pads=[1,1,1,1]>(x{i}, w{i}) x{i + 1} = Relu(c{i})" for i in range(layers)
    )
    tensor = f"float[1, {channels}, {size}, {size}]"
    model = parse(f"({tensor} x0) => ({tensor} x{layers}) {{ {steps} }}")
    random = np.random.default_rng(seed)
    for i in range(layers):
        weights = random.normal(0, (2 / (9 * channels)) ** 0.5, (channels, channels, 3, 3))
        tensor_proto = onnx.numpy_helper.from_array(weights.astype(np.float32), f"w{i}")
        model.graph.initializer.append(tensor_proto)
    onnx.save(model, f"chain{layers}.onnx")
    return f"chain{layers}.onnx"
