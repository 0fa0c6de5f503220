"""Models whose nodes are named as PyTorch's exporter names them."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

Array = npt.NDArray[Any]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add(self, op: str, module: str, *operands: str | Array, **attributes: Any) -> str:
        """An operand that is an array becomes a weight."""
        stem = f"/{module}/{op}" if module else f"/{op}"
        earlier = sum(node.name.startswith(stem) for node in self.nodes)
        name = f"{stem}_{earlier}" if earlier else stem
        inputs = []
        for operand in operands:
            if not isinstance(operand, str):
                self.weights.append(numpy_helper.from_array(operand, f"w{len(self.weights)}"))
            inputs.append(operand if isinstance(operand, str) else self.weights[-1].name)
        self.nodes.append(helper.make_node(op, inputs, [f"{name}_output_0"], name, **attributes))
        return f"{name}_output_0"

    def save(self, file: str, input_shape: Sequence[int], output_shape: Sequence[int]) -> str:
        edges = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
            for name, shape in (("x", input_shape), (self.nodes[-1].output[0], output_shape))
        ]
        graph = helper.make_graph(self.nodes, "g", edges[0], edges[1], self.weights)
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), file)
        return file


def transformer(file: str, hidden: Sequence[int], width: int = 256, length: int = 64) -> str:
    """`hidden` has the width of each block's feed-forward part."""
    graph = Graph()
    random = np.random.default_rng(0)
    heads = 4

    def linear(module: str, x: str, inputs: int, outputs: int) -> str:
        weights = random.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)
        bias = random.normal(0, 0.1, outputs).astype(np.float32)
        return graph.add("Add", module, graph.add("MatMul", module, x, weights), bias)

    def normalise(module: str, x: str) -> str:
        scale, bias = np.ones(width, np.float32), np.zeros(width, np.float32)
        return graph.add("LayerNormalization", module, x, scale, bias)

    def attend(module: str, x: str) -> str:
        def split(name: str, order: list[int]) -> str:
            shape = np.array([1, length, heads, width // heads])
            parts = graph.add("Reshape", module, linear(f"{module}/{name}", x, width, width), shape)
            return graph.add("Transpose", module, parts, perm=order)

        scores = graph.add("MatMul", module, split("q", [0, 2, 1, 3]), split("k", [0, 2, 3, 1]))
        scaled = graph.add("Mul", module, scores, np.array((width // heads) ** -0.5, np.float32))
        weights = graph.add("Softmax", module, scaled)
        mixed = graph.add("MatMul", module, weights, split("v", [0, 2, 1, 3]))
        joined = graph.add("Transpose", module, mixed, perm=[0, 2, 1, 3])
        flat = graph.add("Reshape", module, joined, np.array([1, length, width]))
        return linear(f"{module}/out", flat, width, width)

    x = "x"
    for number, inner in enumerate(hidden):
        block = f"blocks.{number}"
        x = graph.add("Add", block, x, attend(f"{block}/attn", normalise(f"{block}/norm1", x)))
        wide = linear(f"{block}/mlp/fc1", normalise(f"{block}/norm2", x), width, inner)
        active = graph.add("Relu", f"{block}/mlp/act", wide)
        x = graph.add("Add", block, x, linear(f"{block}/mlp/fc2", active, inner, width))
    return graph.save(file, (1, length, width), (1, length, width))


def read_safetensors(file: str) -> dict[str, Array]:
    """It leaves out all but the tensors of float32."""
    data = Path(file).read_bytes()
    [length] = struct.unpack_from("<Q", data)
    body = memoryview(data)[8 + length :]
    return {
        name: np.frombuffer(body[slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in json.loads(data[8 : 8 + length]).items()
        if entry.get("dtype") == "F32"
    }


def resnet18(file: str, weights: dict[str, Array]) -> str:
    """The weights have timm's names. Each normalisation is folded into its convolution."""
    graph = Graph()

    def convolve(conv: str, norm: str, x: str, stride: int) -> str:
        filters = weights[f"{conv}.weight"]
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        size = filters.shape[-1]
        module = conv.replace(".conv", "/conv").replace(".downsample", "/downsample")
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "strides": [stride] * 2}
        return graph.add("Conv", module, x, filters * scale[:, None, None, None], bias, **window)

    x = graph.add("Relu", "act1", convolve("conv1", "bn1", "x", 2))
    x = graph.add("MaxPool", "maxpool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        narrows = f"{block}.downsample.0.weight" in weights
        y = convolve(f"{block}.conv1", f"{block}.bn1", x, 2 if narrows else 1)
        y = convolve(f"{block}.conv2", f"{block}.bn2", graph.add("Relu", f"{block}/act1", y), 1)
        if narrows:
            x = convolve(f"{block}.downsample.0", f"{block}.downsample.1", x, 2)
        x = graph.add("Relu", f"{block}/act2", graph.add("Add", block, y, x))
    x = graph.add("Flatten", "global_pool", graph.add("GlobalAveragePool", "global_pool", x))
    graph.add("Gemm", "fc", x, weights["fc.weight"], weights["fc.bias"], transB=1)
    return graph.save(file, (1, 3, 224, 224), (1, 1000))
