"""Writes TensorFlow Lite files with the schema in LiteRT's wheel, for benchmarks and tests."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt
from ai_edge_litert import schema_py_generated as schema

Grid = tuple[float, int]  # A scale and a zero point.


class Writer:
    """A graph at a time. A tensor is its index, and a size of -1 is open."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(
        self, name: str, shape: Sequence[int], dtype: str = "float32", grid: Grid | None = None
    ) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.type = name, getattr(schema.TensorType, dtype.upper())
        tensor.shape = [max(size, 1) for size in shape]
        tensor.shapeSignature = list(shape) if -1 in shape else None
        if grid:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = [grid[0]], [grid[1]]
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values: npt.NDArray[Any], grid: Grid | None = None) -> int:
        index = self.tensor(f"c{len(self.model.buffers)}", values.shape, values.dtype.name, grid)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def add(self, op: str, inputs: list[int], output: int, kind: str = "", **options: Any) -> int:
        """`kind` names the table of `options`. An op that is not built in is a custom one.

        An `output` of -1 stands for none.
        """
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = None if hasattr(schema.BuiltinOperator, op) else op
        node = schema.OperatorT()
        node.opcodeIndex, node.inputs = len(self.model.operatorCodes), inputs
        node.outputs = [output] if output >= 0 else []
        if kind:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            node.builtinOptions = getattr(schema, f"{kind}OptionsT")()
            vars(node.builtinOptions).update(options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(node)
        return output

    def next_graph(self, inputs: list[int], outputs: list[int]) -> None:
        """Ends the graph with these edges, and begins another."""
        self.graph.inputs, self.graph.outputs = inputs, outputs
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.model.subgraphs.append(self.graph)

    def save(self, file: str, inputs: list[int], outputs: list[int]) -> str:
        self.graph.inputs, self.graph.outputs = inputs, outputs
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        Path(file).write_bytes(builder.Output())
        return file


def convolution_chain(file: str, layers: int, size: int, channels: int = 32) -> str:
    writer = Writer()
    random = np.random.default_rng(0)
    shape = (1, size, size, channels)
    first = value = writer.tensor("x", shape)
    for i in range(layers):
        weights = random.normal(0, (2 / (9 * channels)) ** 0.5, (channels, 3, 3, channels))
        operands = [
            writer.constant(each.astype(np.float32)) for each in (weights, np.zeros(channels))
        ]
        result = writer.tensor(f"y{i}", shape)
        value = writer.add(
            "CONV_2D",
            [value, *operands],
            result,
            "Conv2D",
            strideW=1,
            strideH=1,
            fusedActivationFunction=1,
        )
    return writer.save(file, [first], [value])
