"""The commands' JSON as typed objects. docs/reference/records.md defines the fields."""

import dataclasses
import functools
import types
import typing
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, overload

from typing_extensions import Self

if TYPE_CHECKING:
    import pandas

Json = dict[str, Any]


@dataclass(frozen=True)
class RecordWarning:
    code: str
    message: str


@dataclass(frozen=True)
class Model:
    name: str
    path: str | None
    architecture: str | None
    format: str | None
    digest: str | None
    size_bytes: int | None
    parameters: int | None
    macs: int | None
    signature: str | None


@dataclass(frozen=True)
class Runtime:
    name: str
    version: str | None
    library: str | None


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: list[int]


@dataclass(frozen=True)
class Latency:
    median: float
    ci_low: float
    ci_high: float
    mean: float
    stddev: float
    min: float
    max: float
    p90: float | None
    p99: float | None
    p90_low: float | None
    p90_high: float | None
    p99_low: float | None
    p99_high: float | None
    samples: int
    launches: int
    interval_from: Literal["launches", "blocks"]


@dataclass(frozen=True)
class Speed:
    own_low: float
    own_high: float
    wander_low: float
    wander_high: float
    corrected_low: float | None
    corrected_high: float | None
    history: int
    history_s: float


@dataclass(frozen=True)
class Memory:
    baseline: float
    loaded: float
    peak: float


@dataclass(frozen=True)
class Transfer:
    input: float | None
    output: float | None
    input_bytes: int
    output_bytes: int | None


@dataclass(frozen=True)
class Comparison:
    ratio: float
    ci_low: float
    ci_high: float
    verdict: Literal["same", "slower", "faster", "unsure"]
    index: int | None


@dataclass(frozen=True)
class Gain:
    ratio: float
    ci_low: float
    ci_high: float
    verdict: Literal["default", "better", "worse", "unsure"]


@dataclass(frozen=True)
class Standing:
    outcome: Literal["chosen", "beaten", "failed", "wrong", "unmet", "undecided"]
    reason: str | None
    cost: float | None
    is_default: bool


@dataclass(frozen=True)
class OutputCheck:
    reference: str
    passed: bool | None
    max_relative_error: float | None
    reason: str | None


@dataclass(frozen=True)
class SampleCosine:
    sample: str
    cosine: float


@dataclass(frozen=True)
class Similarity:
    cosine: float
    worst_cosine: float | None
    top1_agreement: float | None
    worst_samples: list[SampleCosine]
    kl_divergence: float | None


@dataclass(frozen=True)
class Mistake:
    sample: str
    label: int
    predicted: int


@dataclass(frozen=True)
class Accuracy:
    top1: float
    samples: int
    ci_low: float
    ci_high: float
    worst_samples: list[Mistake]


@dataclass(frozen=True)
class NewSizes:
    median: float
    max: float
    steady: float


@dataclass(frozen=True)
class DataSet:
    samples: int
    calls: int
    sizes: int
    new_size_ms: NewSizes | None


@dataclass(frozen=True)
class Energy:
    mj_per_inference: float | None
    ci_low: float | None
    ci_high: float | None
    above_idle_mj: float
    mean_watts: float
    idle_watts: float
    source: str


@dataclass(frozen=True)
class Layer:
    name: str
    op: str
    nodes: list[str]
    device: str
    kind: str
    ms: float | None
    ci_low: float | None
    ci_high: float | None
    share: float | None
    macs: int | None
    bytes: int | None
    gmac_per_s: float | None
    best: str | None
    error: str | None
    precision: str | None
    module: str | None
    bound: Literal["compute", "memory", "overhead"] | None
    of_roof: float | None
    within: str | None


@dataclass(frozen=True)
class LayerGroup:
    name: str
    ms: float
    share: float | None


@dataclass(frozen=True)
class LayerDifference:
    name: str
    kind: str
    module: str | None
    nodes: list[str]
    baseline_nodes: list[str]
    ms: float
    baseline_ms: float
    delta_ms: float
    ci_low: float
    ci_high: float
    verdict: Literal["same", "slower", "faster", "unsure"]


@dataclass(frozen=True)
class Stage:
    name: str
    calls: int
    ms: float | None
    alone_ms: float | None
    runtime: str
    device: str
    precision: str
    threads: int


@dataclass(frozen=True)
class Responses:
    median: float
    mean: float
    p90: float | None
    p99: float | None
    max: float


@dataclass(frozen=True)
class Serving:
    concurrency: int
    offered_per_s: float | None
    completed_per_s: float
    sustained: bool
    response_ms: Responses
    utilisation: float
    capacity_per_s: float


@dataclass(frozen=True)
class Bounded:
    median: float
    ci_low: float | None
    ci_high: float | None


@dataclass(frozen=True)
class Generation:
    prompt_tokens: int
    generated_tokens: int
    token_ids: list[int]
    ttft_ms: Bounded
    tpot_ms: Bounded | None
    prefill_tokens_per_s: float
    tokens_per_s: float | None
    cache_mb: float
    logits_for_all_positions: bool
    growth_ms_per_1000: Bounded | None
    mj_per_prompt: Bounded | None
    mj_per_token: Bounded | None


@dataclass(frozen=True)
class Remote:
    devices: list[str]
    uploaded_bytes: int
    upload_ms: float
    round_trip_ms: float
    waited_ms: float


@dataclass(frozen=True, repr=False)
class Record:
    """A figure that is None has its reason in `missing`. `raw` is the whole of the JSON."""

    status: Literal["ok", "failed", "invalid"]
    error: str | None
    warnings: list[RecordWarning]
    model: Model
    revision: str | None
    runtime: Runtime | None  # This and the next five are None only if the model cannot be read.
    device: str | None
    precision: str | None
    batch: int | None
    threads: int | None
    target: str | None
    sizes: Literal["open", "fixed"] | None
    state: Literal["reset", "kept"] | None
    inputs: list[Tensor]
    outputs: list[Tensor]
    latency_ms: Latency | None
    converged: bool | None
    corrected_ms: float | None
    speed: Speed | None
    throughput_per_s: float | None
    compile_ms: float | None
    load_ms: float | None
    first_run_ms: float | None
    cpu_ms: float | None
    memory_mb: Memory | None
    transfer_ms: Transfer | None
    versus_baseline: Comparison | None
    versus_default: Gain | None
    standing: Standing | None
    output_check: OutputCheck | None
    similarity: Similarity | None
    accuracy: Accuracy | None
    data_set: DataSet | None
    stages: list[Stage] | None
    serving: Serving | None
    generation: Generation | None
    energy: Energy | None
    layers: list[Layer] | None
    groups: list[LayerGroup] | None
    layer_diff: list[LayerDifference] | None
    unattributed_ms: float | None
    remote: Remote | None
    reused: bool | None
    tags: list[str]
    started_at: str | None
    guesses: list[str]
    failed_passes: dict[str, str]
    missing: dict[str, str]
    raw: Json = field(compare=False)

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        record: Self = typed(cls, fields | {"raw": fields})
        return record

    def to_pandas(self, *, layers: bool = False) -> "pandas.DataFrame":
        return Results([self]).to_pandas(layers=layers)

    def __repr__(self) -> str:
        where = (
            f" on {self.runtime.name}, {self.device}, batch {self.batch}" if self.runtime else ""
        )
        if self.latency_ms is None:
            return f"<Record {self.model.name}{where}: {self.status}: {self.error}>"
        time, versus = self.latency_ms, self.versus_baseline
        figures = f"{time.median:.3g} ms ({time.ci_low:.3g} to {time.ci_high:.3g})"
        figures += f", ratio {versus.ratio:.3f}, {versus.verdict}" if versus else ""
        return f"<Record {self.model.name}{where}: {figures}>"


class Results(list[Record]):
    """`exit_status` is the command's: 0, 1 if a point failed, or 3 or 4 for a gate."""

    def __init__(
        self, records: Iterable[Record] = (), exit_status: int = 0, ranked_by: str = "median_ms"
    ) -> None:
        super().__init__(records)
        self.exit_status = exit_status
        self.ranked_by = ranked_by  # This is "corrected_ms" or "median_ms".

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> Record: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Results": ...
    def __getitem__(self, index: SupportsIndex | slice, /) -> "Record | Results":
        if isinstance(index, slice):
            return Results(super().__getitem__(index), self.exit_status, self.ranked_by)
        return super().__getitem__(index)

    @classmethod
    def from_json(cls, document: Json, exit_status: int = 0) -> Self:
        records = map(Record.from_json, document["results"])
        return cls(records, exit_status, document.get("ranked_by", "median_ms"))

    def to_pandas(self, *, layers: bool = False) -> "pandas.DataFrame":
        """A row for each record, or for each layer, with columns like `latency_ms.median`."""
        import pandas

        if not layers:
            return pandas.json_normalize([_without_series(record.raw) for record in self])
        return pandas.json_normalize(
            [
                _settings_of(record.raw) | layer
                for record in self
                for layer in record.raw.get("layers") or ()
            ]
        )


@dataclass(frozen=True)
class HistoryPoint:
    revision: str | None
    started_at: str
    ms: float
    subject: str | None
    index: int  # Its record has this position in `results`.


@dataclass(frozen=True)
class Change:
    revision: str | None
    since: str | None
    ratio: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True)
class Series:
    title: str
    by_turns: bool
    points: list[HistoryPoint]
    changes: list[Change]


@dataclass(frozen=True)
class History:
    """It has a series for each setting."""

    series: list[Series]
    results: Results

    @classmethod
    def from_json(cls, document: Json, exit_status: int = 0) -> Self:
        return cls(
            typed(list[Series], document["series"]), Results.from_json(document, exit_status)
        )


@dataclass(frozen=True)
class Choice:
    """`results` has a record for each candidate that was tried, and the command's exit status."""

    choice: Record | None
    recipe: str | None
    results: Results

    @classmethod
    def from_json(cls, document: Json, exit_status: int = 0) -> Self:
        chosen = Record.from_json(document["choice"]) if document["choice"] else None
        return cls(chosen, document["recipe"], Results.from_json(document, exit_status))


def _without_series(record: Json) -> Json:
    series = (
        "rounds",
        "layers",
        "layer_diff",
        "groups",
        "energy_windows",
        "paced_launches",
        "missing",
        "method",
    )
    return {name: value for name, value in record.items() if name not in series}


def _settings_of(record: Json) -> Json:
    return {
        "model": {"name": record["model"]["name"]},
        "runtime": {"name": record["runtime"]["name"], "version": record["runtime"]["version"]},
        "tuning": "untuned" if any(w["code"] == "untuned" for w in record["warnings"]) else None,
        **{name: record[name] for name in ("precision", "batch", "threads", "target")},
        "requested": {name: record["requested"][name] for name in ("shapes", "dims", "options")},
    }


_fields_of = functools.cache(typing.get_type_hints)


def typed(kind: Any, value: Any) -> Any:
    """Makes an object of that type from a value of the commands' JSON."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is list:
        return [typed(parts[0], each) for each in value or ()]
    if origin is dict:
        return value or {}
    if value is not None and origin is types.UnionType:
        return typed(parts[0], value)
    if value is not None and isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: typed(of, value.get(name)) for name, of in _fields_of(kind).items()})
    return value
