"""TensorDSE's summary of a TFLite model, in which every number is a string."""

from pathlib import Path
from typing import Any

from infermeter._command import InfermeterError

Json = dict[str, Any]


def name_in(enumeration: type, value: int) -> str:
    names = (name for name, each in vars(enumeration).items() if each == value and name[0] != "_")
    return next(names, str(value))


def arguments_of(schema: Any, operator: Any) -> list[Json]:
    options = operator.builtinOptions
    found = {}
    if hasattr(options, "depthMultiplier"):
        found["multiplier"] = str(options.depthMultiplier)
    if hasattr(options, "padding") and hasattr(options, "strideW"):
        found["padding"] = name_in(schema.Padding, options.padding).capitalize()
        found["stride"] = f"{options.strideW}x{options.strideH}"
    if hasattr(options, "filterWidth"):
        found["filter"] = f"{options.filterWidth}x{options.filterHeight}"
    if hasattr(options, "fusedActivationFunction"):
        activation = name_in(schema.ActivationFunctionType, options.fusedActivationFunction)
        found["activation"] = activation.capitalize()
    found = found or {"type": name_in(schema.BuiltinOptions, operator.builtinOptionsType).lower()}
    return [
        {"key": key if position else key.capitalize(), "value": value}
        for position, (key, value) in enumerate(found.items())
    ]


def summarise(file: Path) -> Json:
    """Of a file that infermeter has read, and so checked."""
    try:
        from ai_edge_litert import schema_py_generated as schema
    except ImportError as error:
        raise InfermeterError("the profiler needs LiteRT: install infermeter[litert]") from error

    model = schema.ModelT.InitFromPackedBuf(file.read_bytes())
    graph = model.subgraphs[0]

    def tensors(indices: Any) -> list[Json]:
        described = []
        for index in () if indices is None else indices[indices >= 0]:
            tensor = graph.tensors[index]
            shape = [] if tensor.shape is None else list(map(str, tensor.shape))
            kind = name_in(schema.TensorType, tensor.type).lower()
            described.append({"shape": shape[1:] or shape, "type": kind, "tensor": str(index)})
        return described

    def layer(position: int, operator: Any) -> Json:
        code = model.operatorCodes[operator.opcodeIndex]
        builtin = max(code.builtinCode, code.deprecatedBuiltinCode)
        return {
            "index": str(position),
            "type": name_in(schema.BuiltinOperator, builtin).lower(),
            "args": arguments_of(schema, operator),
            "mapping": "",
            "inputs": tensors(operator.inputs),
            "outputs": tensors(operator.outputs),
        }

    return {
        "name": file.stem,
        "deadline": 0.0,
        "starting_tensor": "".join(each["tensor"] for each in tensors(graph.inputs)[:1]),
        "finishing_tensor": "".join(each["tensor"] for each in tensors(graph.outputs)[:1]),
        "layers": [layer(*each) for each in enumerate(graph.operators or ())],
    }
