import json
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import models
import pytest
from program import COMMAND, QUICK, ROOT, call, document, record, records, refusal


def test_results_gives_back_what_was_printed_with_failures_and_samples():
    printed = records(models.relu(), "--device", "cpu,npu", "--samples", status=1)
    printed += records("model.onnx", "model.onnx", "--samples", command="compare")
    assert document("results", "--samples")["results"] == printed
    assert "'npu' is not available" in call("results").stdout


def test_an_absent_store_has_no_results_and_stays_absent():
    assert document("results")["results"] == []
    assert not Path("results.db").exists()


def test_where_the_store_is(monkeypatch, tmp_path):
    record(models.relu(), "--db", "new/folder/own.db")
    monkeypatch.delenv("INFERMETER_DB")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    record("model.onnx")
    assert sorted(map(str, Path().rglob("*.db"))) == [
        "data/infermeter/results.db",
        "new/folder/own.db",
    ]


def test_a_wrong_store_is_refused_before_measuring():
    before = Path(models.relu()).read_bytes()
    assert "not a database" in refusal("run", "model.onnx", "--db", "model.onnx")
    assert "a folder" in refusal("run", "model.onnx", "--db", ".")
    assert "cannot use" in refusal("run", "model.onnx", "--db", "model.onnx/results.db")
    assert Path("model.onnx").read_bytes() == before


def test_processes_can_share_a_new_store():
    command = [COMMAND, "run", models.relu(), *QUICK]
    hosts = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [host.wait() for host in hosts] == [0] * 6
    assert len(document("results")["results"]) == 6


def test_a_store_that_cannot_grow_loses_nothing():
    first = record(models.relu())
    size = Path("results.db").stat().st_size

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    done = call("run", "model.onnx", "--json", *QUICK, preexec_fn=limit_file_size)
    assert done.returncode == 1
    assert "error: cannot save to" in done.stderr
    assert json.loads(done.stdout)["results"][0]["status"] == "ok"
    assert document("results")["results"] == [first]


def holds(new, old):
    """Whether `new` has all that `old` has. Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize(
    "dump", sorted((ROOT / "tests" / "stores").glob("*.sql")), ids=lambda path: path.stem
)
def test_a_store_of_each_format_opens_whole_and_takes_more(dump):
    with closing(sqlite3.connect("results.db")) as database:
        database.executescript(dump.read_text())
    expected = json.loads(dump.with_suffix(".json").read_text())["results"]
    added = record(models.relu(), "--samples")
    stored = document("results", "--samples")["results"]
    stored.remove(added)
    assert holds(stored, expected)
    name = expected[0]["model"]["name"]
    assert stored[0] in document("results", "--model", name, "--samples")["results"]
