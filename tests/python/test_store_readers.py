"""Neither a reader nor a damaged record costs any other record."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import models
from program import QUICK, ROOT, WITHOUT_PRIVILEGE, call, document, record, records
from stores import made, store


def execute(sql, *values):
    with closing(sqlite3.connect("results.db")) as database, database:
        database.execute(sql, values)


def names(*arguments, **options):
    return [each["model"]["name"] for each in document("results", *arguments, **options)["results"]]


def test_each_reader_skips_a_damaged_record_and_names_it():
    damages = ['{"status": "ok", "mod', "{}", "null", b"\xff\0", '{"a":' * 100_000]
    damages.append('{"status":"ok","model":{"name":"x"},"runtime":{"name":"x"},"started_at":""}')
    store(*(made(f"net{number}") for number in range(1, 10)))
    for number, damage in enumerate(damages, 2):
        execute("UPDATE records SET document = ? WHERE id = ?", damage, number)
    execute("INSERT INTO samples VALUES (8, 99, x'0000000000000000')")
    assert names() == names("--samples") == ["net1", "net9"]
    for command in (["results"], ["export", "a.csv"], ["export", "a.xlsx"], ["report", "a.html"]):
        done = call(*command)
        assert done.returncode == 0
        assert [line.split()[2:4] for line in done.stderr.splitlines()] == [
            [str(number), f"(net{number},"] for number in range(2, 9)
        ]
    assert call("export", "a.csv", "--model", "net2").returncode == 2
    assert "record 2 " in call("results", "--model", "v1/net2").stderr
    gate = ("results", "--fail-if", "median>1s")
    assert (call(*gate, "--model", "net1").returncode, call(*gate).returncode) == (0, 4)


def test_a_sweep_measures_a_damaged_point_again():
    records(models.relu(), "--batch", "1,2", command="sweep")
    execute("UPDATE records SET document = '{' WHERE document ->> '$.batch' = 2")
    again = records("model.onnx", "--batch", "1,2", command="sweep")
    assert [each["reused"] for each in again] == [True, False]
    assert call("results").stderr == ""


def test_a_damaged_record_does_not_stop_a_migration():
    with closing(sqlite3.connect("results.db")) as database:
        database.executescript((ROOT / "tests/stores/format-1.sql").read_text())
        [(count,)] = database.execute("SELECT count(*) FROM records")
    execute("INSERT INTO records VALUES (99, '{')")
    assert len(names()) == count
    assert "record 99 of" in call("results").stderr


def test_a_record_that_was_deleted_by_hand_leaves_nothing_to_the_next():
    record(models.relu(), "--tag", "old")
    execute("DELETE FROM records")
    added = record("model.onnx", "--samples")
    assert document("results", "--samples")["results"] == [added]


def test_an_open_cursor_costs_no_record():
    store(made("a"), made("b"), made("c"))
    with closing(sqlite3.connect("results.db")) as notebook:
        cursor = notebook.execute("SELECT document FROM records")
        cursor.fetchone()
        for command in ("run", "sweep"):
            assert call(command, "model.onnx", *QUICK, timeout=30).returncode == 0
        assert len(names()) == 5
    assert len(names()) == 5


def test_a_record_waits_while_a_cursor_holds_a_store_without_a_log():
    store(made("a"), made("b"), made("c"))
    execute("PRAGMA journal_mode = DELETE")
    with closing(sqlite3.connect("results.db")) as notebook:
        cursor = notebook.execute("SELECT document FROM records")
        cursor.fetchone()
        added = record("model.onnx", "--samples", "--tag", "new")
        assert names("--last", "2") == ["c", "model.onnx"]
        cursor.close()
    assert document("results", "--samples")["results"][3:] == [added]
    assert list(Path().glob("results.db-*")) == []


def test_a_write_protected_store_is_read_and_gets_no_files_beside_it():
    store(made("a"))
    folder = Path("kept ?#%")
    folder.mkdir()
    kept = Path(shutil.copy("results.db", folder))
    for protected, mode in ((kept, 0o444), (folder, 0o555)):
        protected.chmod(mode)
        assert names("--db", kept, through=WITHOUT_PRIVILEGE) == ["a"]
        assert call("run", "model.onnx", "--db", kept).returncode == 2
        assert list(folder.iterdir()) == [kept]


def test_a_folder_in_a_models_name_counts():
    paths = [Path(each, "net.onnx").absolute() for each in ("v1", "v2", "old/v1", "/board/v3")]
    store(*(made(median=at, model={"path": str(path)}) for at, path in enumerate(paths, 1)))

    def medians(pattern):
        found = document("results", "--model", pattern)["results"]
        return [each["latency_ms"]["median"] for each in found]

    assert medians("net.onnx") == [1, 2, 3, 4]
    assert medians("v1/net.onnx") == medians("./v1/net.onnx") == medians(paths[0]) == [1]
    assert medians("v2/*,v3/net.onnx") == [2, 4]
    assert medians("./net.onnx") == medians("1/net.onnx") == []
