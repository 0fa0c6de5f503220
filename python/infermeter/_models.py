"""Writes models and inputs that are Python objects to files, which the command can read."""

import contextlib
import copy
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from infermeter._command import BadInputError
from infermeter._torch import export_torch
from infermeter.options import File, Texts, as_flags


class OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


class TorchModule(Protocol):
    def eval(self) -> Any: ...


Model = File | OnnxModel | TorchModule

MOST_PROTOBUF_BYTES = 2_000_000_000
TEMPORARY_FOLDERS = re.escape(tempfile.gettempdir()) + r"/infermeter-\w+/(\d+/)?"


def is_a(value: object, module: str, kind: str) -> bool:
    """Without importing the module: nobody can have such an object if it is not loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def is_file(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def names_of(models: Sequence[Any], given: Texts | None) -> list[str]:
    """As their records will have them."""
    objects = [model for model in models if not is_file(model)]
    if given is None:
        given = [
            each.graph.name if is_a(each, "onnx", "ModelProto") else type(each).__name__
            for each in objects
        ]
    stems = [given] if isinstance(given, str) else list(given)
    if len(stems) != len(objects):
        raise BadInputError(
            f"name has {len(stems)} values, and needs one for each of the {len(objects)} models"
            " that are not files or built in"
        )
    files = (re.sub(r"[^\w.-]", "_", stem)[:60] or "model" for stem in stems)
    return [Path(each).name if is_file(each) else f"{next(files)}.onnx" for each in models]


def save_onnx(model: Any, file: Path) -> None:
    import onnx

    if sum(weights.ByteSize() for weights in model.graph.initializer) < MOST_PROTOBUF_BYTES:
        onnx.save(model, file)
    else:  # This takes the weights out of the object.
        onnx.save(copy.deepcopy(model), file, save_as_external_data=True, location="weights")


def save_array(values: Any, file: Path) -> Any:
    if is_a(values, "torch", "Tensor"):
        is_unknown_to_numpy = values.dtype == sys.modules["torch"].bfloat16
        values = (values.float() if is_unknown_to_numpy else values).detach().cpu().numpy()
    if isinstance(values, str | os.PathLike | int | float):
        return values
    import numpy

    numpy.save(file, values, allow_pickle=False)
    return file


def save_samples(samples: Any, folder: Path) -> Any:
    if not isinstance(samples, Mapping):
        return save_array(samples, folder / "samples.npy")
    with zipfile.ZipFile(folder / "samples.npz", "w") as archive:
        for name, values in samples.items():
            archive.write(save_array(values, folder / "array.npy"), f"{name}.npy")
    return folder / "samples.npz"


@contextlib.contextmanager
def arguments_for(models: Sequence[Any], options: Mapping[str, Any]) -> Iterator[list[str]]:
    """The command's arguments. The files that they name last as long as the context."""
    options = dict(options)
    example = options.pop("example_inputs", None)
    if example is not None and not any(is_a(each, "torch.nn", "Module") for each in models):
        raise BadInputError("example_inputs is for a torch.nn.Module: use input, shape or batch")
    given = options.pop("input", None)
    if not isinstance(given, Mapping | None):
        raise BadInputError('input is a dict by the names of the inputs, as {"x": values}')
    file_names = names_of(models, options.pop("name", None))
    inputs: dict[str, Any] = {}
    names = []
    with tempfile.TemporaryDirectory(prefix="infermeter-") as folder:
        for position, model in enumerate(models):
            if is_file(model):
                names.append(os.fspath(model))
                continue
            file = Path(folder, str(position), file_names[position])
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
        if options.get("data") is not None:
            options["data"] = save_samples(options["data"], Path(folder))
            inputs = {}  # A module's example has only served to export it.
        if options.get("labels") is not None:
            options["labels"] = save_array(options["labels"], Path(folder, "labels.npy"))
        options["input"] = {
            name: save_array(values, Path(folder, f"input{position}.npy"))
            for position, (name, values) in enumerate({**inputs, **(given or {})}.items())
        }
        yield [*as_flags(options), "--", *names]
