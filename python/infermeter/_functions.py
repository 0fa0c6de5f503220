"""A function for each command. A point that fails is a record, and not an exception."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from typing_extensions import Unpack

from infermeter._command import call
from infermeter._models import TEMPORARY_FOLDERS, Model, arguments_for
from infermeter.options import (
    ChooseOptions,
    CompareOptions,
    File,
    Filters,
    HistoryOptions,
    LayerOptions,
    LearnOptions,
    Options,
    SizeOptions,
    SweepOptions,
)
from infermeter.predictions import Learned, Prediction
from infermeter.records import Choice, History, Json, Results, typed

Models = Model | Sequence[Model]


class Check(TypedDict):
    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str


def _call_with(
    command: str, models: Sequence[Models], options: Mapping[str, Any]
) -> tuple[Json, int]:
    listed = [
        each if isinstance(each, Sequence) and not isinstance(each, str | bytes) else [each]
        for each in models
    ]
    with arguments_for([model for each in listed for model in each], options) as arguments:
        return call(command, arguments)


def _results_of(command: str, models: Sequence[Models], options: Mapping[str, Any]) -> Results:
    return Results.from_json(*_call_with(command, models, options))


def run(*models: Models, **options: Unpack[Options]) -> Results:
    """Measure every combination of the models and axes, one after the other."""
    return _results_of("run", models, options)


def compare(*models: Models, **options: Unpack[CompareOptions]) -> Results:
    """Measure them in turns. Each record but the first has `versus_baseline`, with its `index`."""
    return _results_of("compare", models, options)


def sweep(*models: Models, **options: Unpack[SweepOptions]) -> Results:
    """Measure many points, or a plan, and skip those that are stored."""
    return _results_of("sweep", models, options)


def layers(*models: Models, **options: Unpack[LayerOptions]) -> Results:
    """Measure each layer too. `to_pandas(layers=True)` has a row for each."""
    return _results_of("layers", models, options)


def history(file: File, **options: Unpack[HistoryOptions]) -> History:
    """One file's latency over its versions: from the store, or with `revisions` from git."""
    with arguments_for([file], options) as arguments:
        return History.from_json(*call("history", arguments))


def choose(*models: Models, **options: Unpack[ChooseOptions]) -> Choice:
    """Search for the setting to ship. If none qualifies, the result's `choice` is None."""
    document, status = _call_with("choose", models, options)
    # The files that stood for objects are gone by now.
    recipe, objects = re.subn(TEMPORARY_FOLDERS, "", document["recipe"] or "")
    if objects:
        document["recipe"] = f"# Save the objects that you gave under the names below.\n{recipe}"
    return Choice.from_json(document, status)


def learn(file: File, **options: Unpack[LearnOptions]) -> Learned:
    """Write a predictor of a device, or with `from_` and `column` of a table's search space."""
    document, _ = _call_with("predict", (), {"learn": file, **options})
    learned: Learned = typed(Learned, document["predictor"])
    return learned


def predict(*models: Models, with_: File, **options: Unpack[SizeOptions]) -> list[Prediction]:
    """Predict each model with a predictor's file. A search loop is quicker with a `Predictor`."""
    document, _ = _call_with("predict", models, {"with_": with_, **options})
    return [Prediction.from_json(each) for each in document["predictions"]]


def results(**filters: Unpack[Filters]) -> Results:
    """The stored records, oldest first."""
    return _results_of("results", (), filters)


def selftest(**options: Unpack[Options]) -> list[Check]:
    """Check that infermeter can be trusted on a machine. A check that fails raises nothing."""
    with arguments_for([], options) as arguments:
        checks: list[Check] = call("selftest", arguments)[0]["checks"]
        return checks
