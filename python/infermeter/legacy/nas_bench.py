"""HW-NAS-Bench's names and configurations for NAS-Bench-201."""

import io
import pickle
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from infermeter._command import BadInputError
from infermeter.legacy.files import read_within

ARCHITECTURES = 15_625


class DataSet(NamedTuple):
    prefix: str  # Of the built-in networks.
    classes: int


DATA_SETS = {
    "cifar10": DataSet("nb201", 10),
    "cifar100": DataSet("nb201-cifar100", 100),
    "ImageNet16-120": DataSet("nb201-imagenet16", 120),
}


def config_of(data_set: str, architecture: str) -> dict[str, Any]:
    classes = DATA_SETS[data_set].classes
    return {"name": "infer.tiny", "C": 16, "N": 5, "arch_str": architecture, "num_classes": classes}


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it would run {module}.{name}")


def load_plain(file: Path) -> Any:
    try:
        return PlainUnpickler(io.BytesIO(read_within(file, 100))).load()
    except Exception as error:  # A damaged pickle may raise anything.
        raise BadInputError(f"cannot read {file}: {error}") from error


def architecture_in(file: Path, data_set: str) -> str:
    config = load_plain(file)
    architecture = config.get("arch_str") if isinstance(config, dict) else None
    if not isinstance(architecture, str) or not architecture.strip().startswith("|"):
        raise BadInputError(f"{file} is not a dict with an architecture string in arch_str")
    for key, usual in config_of(data_set, architecture).items():
        if config.get(key, usual) != usual:
            raise BadInputError(
                f"{file} has {key} = {config[key]!r}, and the built-in networks have {usual!r}"
            )
    return architecture.strip()
