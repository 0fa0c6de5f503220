"""In the manner of edgetpu_compiler: it makes one custom operator of a model's operators, up to the
first that it does not support, and succeeds even if that leaves none."""

import argparse
import copy
import os
import sys
from collections import Counter
from pathlib import Path

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}
MAPPED = "Mapped to Edge TPU"
VERSION = "Edge TPU Compiler version 16.0.384591198"


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def statuses(model):
    graph = model.subgraphs[0]
    stopped = False
    for node in graph.operators:
        code = model.operatorCodes[node.opcodeIndex]
        name = NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
        if graph.tensors[node.inputs[0]].type == schema.TensorType.FLOAT32:
            status = "Operation is working on an unsupported data type"
        elif name == "LEAKY_RELU":
            status = "Operation not supported"
        else:
            status = "More than one subgraph is not supported" if stopped else MAPPED
        stopped = status != MAPPED
        yield name, status


def collapse(model, count):
    graph = model.subgraphs[0]
    taken, left = graph.operators[:count], graph.operators[count:]
    wanted = {*graph.outputs, *(tensor for node in left for tensor in node.inputs)}
    block = schema.OperatorT()
    block.opcodeIndex, block.inputs = len(model.operatorCodes), graph.inputs
    block.outputs = [tensor for node in taken for tensor in node.outputs if tensor in wanted]
    inner = copy.deepcopy(model)
    inner.subgraphs[0].operators, inner.subgraphs[0].outputs = taken, block.outputs
    inner.signatureDefs = None
    block.customOptions = list(packed(inner))
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    code.customCode = "edgetpu-custom-op"
    model.operatorCodes.append(code)
    graph.operators = [block, *left]


parser = argparse.ArgumentParser()
parser.add_argument("--version", action="version", version=VERSION)
parser.add_argument("-s", action="store_true")
parser.add_argument("-o", type=Path)
parser.add_argument("--timeout_sec", type=int, default=180)
parser.add_argument("model", type=Path)
arguments = parser.parse_args()
if os.environ.get("STAND_IN_TPU") == "abort":
    print(VERSION, f"Started a compilation timeout timer of {arguments.timeout_sec} s.", sep="\n")
    print(f"Internal compiler error, within {arguments.timeout_sec} s")
    print("Compilation child process completed within timeout period.")
    sys.exit("Compilation failed! ")
model = schema.ModelT.InitFromPackedBuf(arguments.model.read_bytes())
table = Counter(statuses(model))
if mapped := sum(count for (_, status), count in table.items() if status == MAPPED):
    collapse(model, mapped)
stem = arguments.o / f"{arguments.model.stem}_edgetpu"
stem.with_suffix(".tflite").write_bytes(packed(model))
lines = [VERSION, f"Input: {arguments.model}", f"Output: {stem}.tflite", ""]
lines += [f"{'Operator':31}{'Count':11}Status", ""]
lines += [f"{name:31}{count:<11}{status}" for (name, status), count in table.items()]
stem.with_suffix(".log").write_text("\n".join(lines) + "\n")
