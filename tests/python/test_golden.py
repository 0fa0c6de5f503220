"""What the commands print and write for one fixed store, held to the files in tests/golden.

After a deliberate change, INFERMETER_REWRITE_GOLDEN=1 writes them again, for git to show.
"""

import json
import os
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import models
import openpyxl
import pytest
from program import ROOT, call, document

GOLDEN = ROOT / "tests" / "golden"


@pytest.fixture(autouse=True)
def _fixed_store(_own_folder_and_store):
    with closing(sqlite3.connect("results.db")) as database:
        database.executescript((GOLDEN / "store.sql").read_text())


def assert_is_golden(name, text):
    if "INFERMETER_REWRITE_GOLDEN" in os.environ:
        (GOLDEN / name).write_text(text)
    assert text == (GOLDEN / name).read_text()


def as_lines(items):
    return "".join(json.dumps(item, sort_keys=True, ensure_ascii=False) + "\n" for item in items)


def transcript(*commands):
    text = ""
    for command in commands:
        done = call(*shlex.split(command))
        text += f"$ {command}\n{done.stdout}{done.stderr}exit {done.returncode}\n\n"
    return text


def test_json():
    printed = document("results")
    assert_is_golden("results.jsonl", as_lines([*printed.pop("results"), printed]))


def test_tables():
    assert_is_golden(
        "tables.txt",
        transcript(
            "results",
            "results --tag search",
            "results --tag old --markdown",
            "results --tag new --versus-tag old",
        ),
    )


def test_gates():
    limits = (
        *(f"{name}>1us" for name in ("median", "mean", "min", "max", "p90", "p99", "corrected")),
        *("p99>1s", "load>1us", "first_run>1us", "memory>1MB", "loaded>1MB"),
        *("throughput<1e9/s", "missed>50%", "energy>1mJ"),
    )
    flags = [word for limit in limits for word in ("--fail-if", limit)]
    findings = [
        line
        for chosen in (("--model", "nb201:1"), ("--last", "1"))
        for line in call("results", *chosen, *flags).stderr.splitlines(keepends=True)
        if line.startswith("gate ")
    ]
    assert_is_golden("gates.txt", "".join(findings))


def test_csv():
    document("export", "results.csv")
    document("export", "layers.csv", "--layers")
    for name in ("results.csv", "layers.csv"):
        assert_is_golden(name, Path(name).read_text())


def test_workbook():
    document("export", "results.xlsx")
    sheets = openpyxl.load_workbook("results.xlsx")
    rows = [[sheet.title, *row] for sheet in sheets for row in sheet.values]
    assert_is_golden("workbook.jsonl", as_lines(rows))


def test_the_flags_of_each_command():
    commands = re.findall(r"^  ([a-z]+)  ", call("--help").stdout, re.MULTILINE)
    flags = {
        name: re.findall(r"^  (--\S+)", call(name, "--help").stdout, re.M) for name in commands
    }
    assert_is_golden("flags.jsonl", as_lines([name, *sorted(flags[name])] for name in commands))


def test_the_order_of_a_grid():
    model = models.save("(float[N,T] x) => (float[N,T] y) { y = Relu(x) }")
    axes = (
        "--runtime onnxruntime,openvino --batch 1,2 --threads 1,2 --dim T=3,4 --sizes open,fixed "
        "--exclude runtime=openvino,batch=2 --exclude dim.T=4,sizes=fixed,threads=1"
    )
    points = document("sweep", model, *axes.split(), "--dry-run")["points"]
    assert_is_golden("grid.jsonl", as_lines(point["requested"] for point in points))
