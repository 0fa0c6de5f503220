"""The check of the source's layout, and the Python package's types against the command."""

import dataclasses
import re
import sqlite3
import typing
from contextlib import closing
from pathlib import Path

import infermeter
import pytest
from infermeter import options
from program import ROOT, call

from tools import check_layout


def test_the_layout_check_finds_each_kind_of_breach(monkeypatch):
    sources = {
        "base/low.cpp": '#include "cli/options.hpp"',
        "measure/reader.cpp": '#include "model/model.hpp"',
        "report/nosy.cpp": '#include "passes/energy/energy.hpp"\nbool is = name == "litert";',
        "passes/energy/own.cpp": '#include "passes/energy/energy.hpp"  // Not "litert".',
        "passes/energy/host/step.cpp": '#include "model/model.hpp"',
        "runtimes/litert/own.cpp": 'auto name = "litert";',
        **{f"stats/{number}.cpp": "" for number in range(41)},
    }
    for name, text in sources.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(check_layout, "SRC", Path.cwd())
    assert list(check_layout.breaches()) == [
        "src/stats has 41 source files, and the limit is 40",
        "src/base/low.cpp includes cli/options.hpp, but cli lies above base",
        "src/measure/reader.cpp includes model/model.hpp, but model is not on a device",
        "src/report/nosy.cpp includes passes/energy/energy.hpp, but only passes/energy may know it",
        "src/report/nosy.cpp names litert; ask for a capability instead",
    ]


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("run", options.Options),
        ("compare", options.CompareOptions),
        ("history", options.HistoryOptions),
        ("sweep", options.SweepOptions),
        ("layers", options.LayerOptions),
        ("results", options.Filters),
    ],
)
def test_python_has_a_keyword_for_each_flag(command, keywords):
    flags = re.findall(r"^  --(\S+)", call(command, "--help").stdout, re.MULTILINE)
    only_for_terminals = {"json", "markdown", "dry_run", "top"}
    only_for_objects = {"example_inputs", "name"}
    expected = {flag.replace("-", "_") for flag in flags} - only_for_terminals
    assert set(typing.get_type_hints(keywords)) - only_for_objects == expected


def fields_in(value, raw, path=""):
    """Each field of the Python types that the value reaches, and whether the JSON has it."""
    if isinstance(value, list):
        for each, its_raw in zip(value, raw or (), strict=True):
            yield from fields_in(each, its_raw, path)
    elif dataclasses.is_dataclass(value):
        for name in vars(value).keys() - {"raw"}:
            yield f"{path}/{name}", name in raw
            yield from fields_in(getattr(value, name), raw.get(name), f"{path}/{name}")


def test_each_field_of_the_python_types_is_one_of_the_json():
    with closing(sqlite3.connect("results.db")) as database:
        database.executescript((ROOT / "tests/golden/store.sql").read_text())
    found = {each for record in infermeter.results() for each in fields_in(record, record.raw)}
    never_there = {path for path, _ in found} - {path for path, is_there in found if is_there}
    # Only a sweep as it ends, another machine and a layer that cannot run give the first three,
    # and a store of format 2 lacks the others.
    of_later_formats = {"/speed", "/groups", "/layer_diff", "/layers/within"}
    of_later_formats |= {"/accuracy", "/data_set", "/stages", "/serving", "/generation"}
    of_later_formats |= {"/standing", "/versus_default"}
    assert never_there == {"/reused", "/remote", "/layers/error"} | of_later_formats
