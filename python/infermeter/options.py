"""The commands' flags as keyword arguments. docs/reference/commands.md says what each means."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from typing import Any, Literal, TypedDict

File = str | PathLike[str]
Texts = str | Iterable[str]
Counts = int | str | Iterable[int | str]
Time = float | str  # A number is in seconds.
Fraction = float | str


class SizeOptions(TypedDict, total=False):
    batch: Counts
    shape: Mapping[str, str | Sequence[int] | Sequence[Sequence[int]]]
    dim: Mapping[str, Counts]
    input: Mapping[str, Any]  # A file, a number or an array.
    example_inputs: Any  # For a torch.nn.Module: a tensor, or a tuple or dict of them.
    name: Texts  # For the records of the models that are objects.


class DeviceOptions(SizeOptions, total=False):
    runtime: Texts
    device: Texts
    precision: Texts
    threads: Counts
    on: Texts
    sizes: Texts
    option: Mapping[str, Any]
    seed: int
    budget: Time
    timeout: Time
    compile_timeout: Time
    allow_software_device: bool
    pin_clocks: bool
    affinity: Counts
    sysfs: File
    ssh_config: File
    cache_size: str


class Options(DeviceOptions, total=False):
    concurrency: Counts
    rate: float | str | Iterable[float | str]  # A number is in requests a second.
    prompt: Counts
    generate: Counts
    signature: Texts
    data: Any  # A file, a folder, an array, or a dict of arrays by the names of the inputs.
    labels: Any  # A file, or a class for each sample.
    tolerance: Fraction
    min_samples: int
    output_tolerance: Fraction
    no_output_check: bool
    energy: bool
    sensor: str
    meter: str
    pace: Time
    sustain: Time
    usbmon: int
    samples: bool
    fail_if: Texts
    tag: Texts
    db: File


class LearnOptions(DeviceOptions, total=False):
    from_: File
    column: str


class CompareOptions(Options, total=False):
    fail_if_slower: Fraction
    fail_if_worse: Texts | Mapping[str, Fraction]
    min_similarity: float
    layers: bool
    group: str


class HistoryOptions(Options, total=False):
    revisions: str
    layers: bool
    group: str


class ChooseOptions(Options, total=False):
    goal: Literal["latency", "throughput", "energy", "memory"]
    require: Texts


class SessionOptions(Options, total=False):
    layers: bool
    repetitions: int
    fresh_workers: bool


class SweepOptions(SessionOptions, total=False):
    exclude: Texts
    retry_failed: bool
    order_seed: int


class LayerOptions(Options, total=False):
    isolated: bool
    save_layers: File
    trace: File
    group: str


class Filters(TypedDict, total=False):
    db: File
    model: Texts
    runtime: Texts
    status: Texts
    tag: Texts
    since: str
    until: str
    last: int
    samples: bool
    fail_if: Texts
    sort: str
    pareto: bool
    accuracy: File
    accuracy_column: str
    versus_db: File
    versus_tag: Texts


_TIMES = ("budget", "timeout", "compile_timeout", "pace", "sustain")
_REPEATED = ("tag", "versus_tag", "exclude", "fail_if", "require")


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _text(key: str, value: Any) -> str:
    items = _items(value)
    if key == "shape" and all(isinstance(item, Integral) for item in items):
        items = [items]
    if key == "shape":
        items = ["x".join(map(str, _items(item))) for item in items]
    if key in _TIMES and isinstance(value, Real):
        return f"{value}s"
    return ",".join(str(int(item) if isinstance(item, bool) else item) for item in items)


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """The command itself refuses a name that it does not know, and suggests the nearest."""
    flags = []
    for key, value in options.items():
        flag = "--" + key.removesuffix("_").replace("_", "-")
        if value is True:
            flags.append(flag)
        elif isinstance(value, Mapping):
            for name, each in value.items():
                flags += [flag, f"{name}={_text(key, each)}"]
        elif value is not None and value is not False:
            for each in _items(value) if key in _REPEATED else [value]:
                flags += [flag, _text(key, each)]
    return flags
