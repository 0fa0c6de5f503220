"""Exports a PyTorch module to ONNX. PyTorch is imported only when there is such a module."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from infermeter._command import BadInputError, InfermeterError


def batched_names(examples: Mapping[str, Any]) -> list[str]:
    """Only a size of 1 is taken for the batch: any other may be a sequence or a table."""
    names = [name for name, tensor in examples.items() if tuple(tensor.shape[:1]) == (1,)]
    if not names:
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in examples.values())
        raise BadInputError(
            f"with batch, example_inputs is one sample, with a first size of 1, and not {shapes}."
            " Without batch, the examples are measured as they are"
        )
    return names


def root_cause(error: BaseException) -> str:
    """The exporter wraps it in a page of coloured advice."""
    while error.__cause__:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def export_torch(module: Any, example: Any, file: Path, has_open_batch: bool) -> dict[str, Any]:
    """Gives the examples that still fit, by the names of the exported model's inputs."""
    import torch
    from onnx_ir.passes.common import NameFixPass

    by_name = isinstance(example, Mapping)
    tensors = example if isinstance(example, tuple | list) else (example,)
    named = dict(example) if by_name else {f"input_{i}": each for i, each in enumerate(tensors)}
    if not named or not all(isinstance(each, torch.Tensor) for each in named.values()):
        raise BadInputError(
            "a torch.nn.Module needs example_inputs: a tensor, or a tuple or dict of tensors"
        )
    batched = batched_names(named) if has_open_batch else []

    class TakesList(torch.nn.Module):  # type: ignore[misc]
        """The exporter would reorder and rename keyword arguments."""

        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, values: list[Any]) -> Any:
            if by_name:
                return self.module(**dict(zip(named, values, strict=True)))
            return self.module(*values)

    # The exporter takes a size of 1 for a constant, and a tensor given twice for one input.
    traced = [torch.cat([each] * 2) if n in batched else each.clone() for n, each in named.items()]
    open_sizes = [{0: "batch"} if name in batched else None for name in named]
    modes = {part: part.training for part in module.modules()}
    try:
        exported = torch.onnx.export(
            TakesList().eval(),
            (traced,),
            input_names=list(named),
            dynamic_shapes=(open_sizes,) if batched else None,
            dynamo=True,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise InfermeterError(f"cannot export it: {root_cause(error)}") from error
    finally:
        for part, was_training in modes.items():
            part.training = was_training
    NameFixPass()(exported.model)  # An input may be called as the exporter calls a node.
    exported.save(file)
    kept = exported.model.graph.inputs
    return {port.name: named[port.name] for port in kept if port.name not in batched}
