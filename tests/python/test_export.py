import csv
import json
import resource
import signal
from pathlib import Path

import models
import openpyxl
import pytest
from program import call, document, records, refusal
from stores import failed, made, store

FORMULAS = ["=1+1", "+1", "-1+1", "@SUM(A1)", '=HYPERLINK("x","y")']


def rows_of(sheet):
    heading, *rows = sheet.iter_rows(values_only=True)
    return [dict(zip(heading, row, strict=True)) for row in rows]


def test_each_format_has_the_stored_figures():
    records(models.relu(), models.dense("dense.onnx"), "--batch", "8,1,2", command="sweep")
    stored = document("results")["results"]
    for file in ("all.json", "all.csv", "ALL.XLSX"):
        assert document("export", file)["records"] == 6
    assert json.loads(Path("all.json").read_text())["results"] == stored

    with Path("all.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["median_ms"]) for row in rows] == [r["latency_ms"]["median"] for r in stored]

    book = openpyxl.load_workbook(Path("ALL.XLSX").rename("all.xlsx"))
    assert sorted(book.sheetnames) == ["dense.onnx", "model.onnx"]
    for sheet in book:
        ours = sorted(
            (r for r in stored if r["model"]["name"] == sheet.title), key=lambda r: r["batch"]
        )
        assert [row["batch"] for row in rows_of(sheet)] == [1, 2, 8]
        assert [row["median_ms"] for row in rows_of(sheet)] == pytest.approx(
            [result["latency_ms"]["median"] for result in ours], rel=1e-14
        )
        [[series]] = [chart.series for chart in sheet._charts]
        assert series.xVal.numRef.f.endswith("!$F$2:$F$4")
        assert series.yVal.numRef.f.endswith("!$I$2:$I$4")
        assert (sheet["F1"].value, sheet["I1"].value) == ("batch", "median_ms")


def test_names_and_tags_stay_text():
    long = "ü" * 40
    names = [
        *FORMULAS,
        'a,"b"\nc',
        "it's",
        "History",
        "history",
        "<r>x</r>",
        long + "1",
        long + "2",
    ]
    store(*(made(name, tags=[name]) for name in names), failed("a/b:c", "=no"))
    document("export", "all.csv")
    with Path("all.csv").open(newline="") as file:
        *rows, broken = csv.DictReader(file)
    safe = [f"'{name}" if name in FORMULAS else name for name in names]
    assert [row["model"] for row in rows] == [row["tags"] for row in rows] == safe
    assert (broken["median_ms"], broken["error"]) == ("", "'=no")

    document("export", "all.xlsx")
    *sheets, broken = openpyxl.load_workbook("all.xlsx")
    assert [(s["A2"].value.strip(), s["A2"].data_type) for s in sheets] == [(n, "s") for n in names]
    assert len({sheet.title.lower() for sheet in sheets} - {"history"}) == len(names)
    assert rows_of(broken)[0]["median_ms"] is None


def test_a_search_space_shares_one_sheet():
    store(*(made(f"nb201:{index}", index + 1) for index in range(251)))
    document("export", "all.xlsx")
    [sheet] = openpyxl.load_workbook("all.xlsx")
    assert [row["median_ms"] for row in rows_of(sheet)] == list(range(1, 252))


@pytest.mark.parametrize(("command", "file"), [("export", "old.json"), ("report", "old.html")])
def test_a_write_that_fails_leaves_the_old_file(command, file):
    store(made())
    Path(file).write_text("old")

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert call(command, file, preexec_fn=limit_file_size).returncode == 1
    assert call(command, file, "--tag", "absent").returncode == 2
    assert [path.read_text() for path in Path().glob("old*")] == ["old"]


def test_refusals():
    assert "ending in .csv or .json or .xlsx" in refusal("export", "all.xls")
    assert "cannot write" in refusal("export", "no/such/folder.csv")
    assert "does not exist" in refusal("export", "all.csv")
    assert "the store itself" in refusal("export", "a.json", "--db", "a.json")
