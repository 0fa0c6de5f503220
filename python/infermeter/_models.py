"""Writes models and inputs that are Python objects to files, which the command can read."""

import contextlib
import copy
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from infermeter._command import BadInputError
from infermeter.options import File, as_flags


class OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


class TorchModule(Protocol):
    def eval(self) -> Any: ...


Model = File | OnnxModel | TorchModule

MOST_PROTOBUF_BYTES = 2_000_000_000


def is_a(value: object, module: str, kind: str) -> bool:
    """Without importing the module: nobody can have such an object if it is not loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def name_of(model: Any) -> str:
    if isinstance(model, str | os.PathLike):
        return Path(model).name
    name = model.graph.name if is_a(model, "onnx", "ModelProto") else type(model).__name__
    return (re.sub(r"[^A-Za-z0-9_-]", "_", name)[:100] or "model") + ".onnx"


def save_onnx(model: Any, file: Path) -> None:
    import onnx

    if sum(weights.ByteSize() for weights in model.graph.initializer) < MOST_PROTOBUF_BYTES:
        onnx.save(model, file)
    else:  # This takes the weights out of the object.
        onnx.save(copy.deepcopy(model), file, save_as_external_data=True, location="weights")


def export_torch(module: Any, example: Any, file: Path, has_open_batch: bool) -> dict[str, Any]:
    """Gives the examples, by the names of the inputs that the exported model has."""
    import onnx
    import torch

    by_name = isinstance(example, Mapping)
    tensors = example if isinstance(example, tuple | list) else (example,)
    named = dict(example) if by_name else {f"input_{i}": each for i, each in enumerate(tensors)}
    if not all(isinstance(each, torch.Tensor) for each in named.values()):
        raise BadInputError(
            "a torch.nn.Module needs example_inputs: a tensor, or a tuple or dict of tensors"
        )
    traced, open_sizes = list(named.values()), []
    if has_open_batch:  # The exporter takes a size of 1 for a constant.
        traced = [torch.cat([each, each]) if each.dim() else each for each in traced]
        open_sizes = [{0: "batch"} if each.dim() else None for each in traced]
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        torch.onnx.export(
            module,
            () if by_name else tuple(traced),
            file,
            kwargs=dict(zip(named, traced, strict=True)) if by_name else None,
            input_names=None if by_name else list(named),
            dynamic_shapes=open_sizes or None,
            dynamo=True,
            verbose=False,
        )
    finally:
        for part, was_training in modes.items():
            part.training = was_training
    kept = onnx.load(file, load_external_data=False).graph.input
    return {} if has_open_batch else {port.name: named[port.name] for port in kept}


def save_array(values: Any, file: Path) -> Any:
    if is_a(values, "torch", "Tensor"):
        values = values.detach().cpu().numpy()
    if isinstance(values, str | os.PathLike | int | float):
        return values
    import numpy

    numpy.save(file, values, allow_pickle=False)
    return file


@contextlib.contextmanager
def arguments_for(models: Sequence[Any], options: Mapping[str, Any]) -> Iterator[list[str]]:
    """The command's arguments. The files that they name last as long as the context."""
    options = dict(options)
    example = options.pop("example_inputs", None)
    inputs: dict[str, Any] = {}
    names = []
    with tempfile.TemporaryDirectory(prefix="infermeter-") as folder:
        for position, model in enumerate(models):
            if isinstance(model, str | os.PathLike):
                names.append(os.fspath(model))
                continue
            file = Path(folder, str(position), name_of(model))
            file.parent.mkdir()
            names.append(str(file))
            if is_a(model, "onnx", "ModelProto"):
                save_onnx(model, file)
            elif is_a(model, "torch.nn", "Module"):
                inputs |= export_torch(model, example, file, options.get("batch") is not None)
            else:
                raise TypeError(
                    "a model is a path, a built-in name, an onnx.ModelProto or a torch.nn.Module,"
                    f" not {type(model).__name__}"
                )
        options["input"] = {
            name: save_array(values, Path(folder, f"input{position}.npy"))
            for position, (name, values) in enumerate(
                {**inputs, **options.get("input", {})}.items()
            )
        }
        yield [*as_flags(options), "--", *names]
