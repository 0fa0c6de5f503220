import json
import os
import pty
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import models
import numpy as np
import pytest
from program import COMMAND, QUICK, SITE_PACKAGES, call, document, records, warnings


def sweep(*arguments, status=0):
    return records(*arguments, command="sweep", status=status)


def reused(*arguments):
    return [result["reused"] for result in sweep(*arguments)]


def visits(result):
    return result["sweep"]["visits"]


def test_a_sweep_gives_whole_records_in_the_order_of_its_plan():
    results = sweep(models.dense(), models.relu("relu.onnx"), "--batch", "2,1")
    assert [(each["model"]["name"], each["batch"]) for each in results] == [
        (name, batch) for name in ("model.onnx", "relu.onnx") for batch in (2, 1)
    ]
    for result in results:
        latency = result["latency_ms"]
        assert (result["status"], result["reused"]) == ("ok", False)
        assert latency["launches"] == len(visits(result)) >= 2
        ratio, scale = result["sweep"]["ratio"], result["sweep"]["reference_ms"]
        assert result["corrected_ms"] == ratio * scale
        assert result["memory_mb"]["peak"] > 0


def test_the_same_command_again_measures_only_what_is_missing():
    first = sweep(models.dense())
    assert sweep("model.onnx") == [first[0] | {"reused": True}]
    assert reused("model.onnx", "--batch", "1:3", "--budget", "2ms") == [True, False, False]
    assert len(document("results")["results"]) == 3


def test_what_makes_another_point(tmp_path):
    np.save("x.npy", models.ones(1, 64))
    given = (models.with_external_data(), "--input", "x=x.npy", "--repetitions", "1")
    assert reused(*given) == [False]
    shutil.copy("x.npy", "same.npy")
    assert reused("model.onnx", "--input", "x=same.npy", "--precision", "fp32", *given[3:]) == [
        True
    ]

    np.save("x.npy", 2 * models.ones(1, 64))
    assert reused(*given) == [False]
    Path("weights.bin").write_bytes(bytes(Path("weights.bin").stat().st_size))
    assert reused(*given) == [False]
    for core in os.sched_getaffinity(0):
        governor = tmp_path / f"devices/system/cpu/cpu{core}/cpufreq/scaling_governor"
        governor.parent.mkdir(parents=True)
        governor.write_text("powersave\n")
    for change in [
        ("--threads", "2"),
        ("--seed", "1"),
        ("--option", "graph_optimization_level=basic"),
        ("--runtime", "openvino"),
        ("--sysfs", tmp_path),
    ]:
        assert reused(*given, *change) == [False], change


def test_every_install_of_a_runtime(monkeypatch, tmp_path):
    other = tmp_path / "venv/lib/python3.11/site-packages/onnxruntime/capi"
    other.mkdir(parents=True)
    for library in SITE_PACKAGES.glob("onnxruntime/capi/libonnxruntime.so*"):
        shutil.copy(library, other)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    results = sweep(models.relu(), "--runtime", "onnxruntime=all,onnxruntime")
    assert [Path(each["runtime"]["library"]).parent == other for each in results] == [False, True]


def test_repetitions_are_added_to_the_point():
    [first] = sweep(models.relu(), "--repetitions", "2", "--samples", "--tag", "monday")
    assert (first["latency_ms"]["interval_from"], len(visits(first))) == ("blocks", 2)
    [more] = sweep("model.onnx", "--repetitions", "4", "--samples", "--tag", "monday")
    assert (more["latency_ms"]["interval_from"], len(visits(more))) == ("launches", 4)
    assert more["rounds"][: len(first["rounds"])] == first["rounds"]
    assert more["latency_ms"]["samples"] == sum(len(r["samples_ns"]) for r in more["rounds"])
    assert "few_launches" not in warnings(more)
    [stored] = document("results")["results"]
    assert stored["tags"] == ["monday"]


@pytest.mark.usefixtures("test_modules")
def test_a_failed_point_is_stored_and_can_be_retried():
    point = (models.relu(), "--runtime", f"unruly={COMMAND}", "--option", "act=hang-if-told,none")
    Path("told").touch()
    hung, fine = sweep(*point, "--timeout", "200ms", status=1)
    assert (hung["status"], hung["latency_ms"], fine["status"]) == ("failed", None, "ok")
    assert "timed out" in hung["error"]

    Path("told").unlink()
    assert [each["reused"] for each in sweep(*point, "--timeout", "200ms", status=1)] == [
        True,
        True,
    ]
    retried, kept = sweep(*point, "--retry-failed")
    assert (retried["status"], retried["reused"], kept["reused"]) == ("ok", False, True)
    assert retried["output_check"]["passed"]
    assert "timed out" in warnings(retried)["failed_before"]
    assert len(document("results")["results"]) == 2


def test_the_output_check_of_the_first_visit_stays_with_the_point():
    [result] = sweep(models.convolution(), "--runtime", "openvino", "--repetitions", "2")
    assert result["output_check"]["passed"]


def test_a_large_sweep_reuses_workers_and_reports_no_memory_from_them():
    results = sweep(models.relu(), "--batch", "1:120", "--repetitions", "1")
    fresh = [each for each in results if visits(each)[0]["fresh_worker"]]
    assert 1 < len(fresh) < 10
    for result in results:
        assert result["inputs"][0]["shape"] == result["outputs"][0]["shape"] == [result["batch"], 8]
        assert (
            (result["memory_mb"] is None)
            == (result not in fresh)
            == ("load_ms" in result["missing"])
        )
    assert [each["batch"] for each in document("results")["results"]] != list(range(1, 121))
    gated = sweep("model.onnx", "--batch", "1:4", "--fail-if", "memory>10GB")
    assert all(each["memory_mb"] for each in gated)


def test_exclusions_and_a_dry_run():
    sweep(models.relu())
    grid = ("model.onnx", "nb201:0-1", "--batch", "1:3", "--exclude", "model=nb201:*,batch=2:3")
    plan = document("sweep", *grid, "--exclude", "model=nb201:1", "--dry-run")
    assert [
        (p["requested"]["model"], p["requested"]["batch"], p["state"]) for p in plan["points"]
    ] == [
        ("model.onnx", 1, "stored"),
        ("model.onnx", 2, "new"),
        ("model.onnx", 3, "new"),
        ("nb201:0", 1, "new"),
    ]
    assert plan["excluded"] == 5
    assert "4 points" in call("sweep", "nb201:0-3", "--dry-run", "--db", "none.db").stdout
    assert not Path("none.db").exists()
    assert len(document("results")["results"]) == 1


def test_a_terminal_shows_the_time_left():
    ours, theirs = pty.openpty()
    command = [COMMAND, "sweep", models.relu(), "--repetitions", "4", *QUICK]
    subprocess.run(command, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"visit 3 of 4, about " in os.read(ours, 65536)


def stored_rounds():
    results = document("results", "--samples")["results"]
    return {result["batch"]: result["rounds"] for result in results}


def last_write():
    """The log's size would not show it, since SQLite writes over a log that it has taken in."""
    with suppress(FileNotFoundError):
        log = Path("results.db-wal").stat()
        return log.st_mtime_ns if log.st_size else 0
    return 0


def test_sigkill_loses_and_repeats_no_visit():
    grid = (models.relu(), "--batch", "1:110", "--repetitions", "3", "--budget", "10ms")
    moments = random.Random(0)
    before = {}
    interrupted = 0
    for _ in range(20):
        with subprocess.Popen([COMMAND, "sweep", *grid], stdout=subprocess.DEVNULL) as host:
            # The kill comes after some writes to the log, within a transaction or a while later.
            for _ in range(moments.randrange(8)):
                written = last_write()
                while host.poll() is None and last_write() <= written:
                    time.sleep(0)
            time.sleep(moments.choice([0, moments.uniform(0, 0.05)]))
            host.kill()
        interrupted += host.returncode == -signal.SIGKILL
        now = stored_rounds()
        assert all(now[batch][: len(rounds)] == rounds for batch, rounds in before.items())
        before = now
    assert interrupted >= 15
    assert before

    sweep(*grid)
    final = stored_rounds()
    assert sorted(final) == list(range(1, 111))
    assert all(final[batch][: len(rounds)] == rounds for batch, rounds in before.items())
    for rounds in final.values():
        rounds_by_visit = Counter(each["visit"] for each in rounds)
        assert sorted(rounds_by_visit) == [0, 1, 2]
        assert set(rounds_by_visit.values()) <= {2, 3}
        assert len({tuple(each["samples_ns"]) for each in rounds}) == len(rounds)
    with closing(sqlite3.connect("results.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM history").fetchall() == [(110,)]


def test_sweeps_can_share_a_store_and_points():
    models.relu()
    hosts = [
        subprocess.Popen(
            [COMMAND, "sweep", "model.onnx", "--batch", batches, "--tag", "shared", *QUICK]
        )
        for batches in ("1:4", "3:6", "1:6")
    ]
    assert [host.wait() for host in hosts] == [0, 0, 0]
    results = sorted(document("results")["results"], key=lambda each: each["batch"])
    assert [(each["batch"], each["tags"]) for each in results] == [
        (n, ["shared"]) for n in range(1, 7)
    ]
    assert all(each["rounds"][-1]["visit"] + 1 == len(visits(each)) >= 2 for each in results)


def test_a_full_disk_stops_the_sweep_and_loses_nothing():
    grid = (models.relu(), "--batch", "1:12", "--repetitions", "1")
    [first] = sweep("model.onnx", "--repetitions", "1", "--samples")
    # The limit binds files in memory, and the store's log, so the store is made larger than those.
    with closing(sqlite3.connect("results.db")) as database:
        database.executescript("CREATE TABLE ballast AS SELECT zeroblob(5000000)")
    limit = Path("results.db").stat().st_size + 16384

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = call("sweep", *grid, *QUICK, "--json", preexec_fn=limit_file_size)
    assert done.returncode == 1
    assert "error: cannot save to" in done.stderr
    saved = stored_rounds()
    assert saved[1] == first["rounds"]
    assert sorted(saved) == [each["batch"] for each in json.loads(done.stdout)["results"]]
    assert reused(*grid).count(True) == len(saved) < 12


@pytest.mark.parametrize("file", ["model.onnx", "x.npy"])
def test_a_file_that_changes_during_a_sweep_stops_it(file):
    np.save("x.npy", models.ones(1, 8))
    command = [COMMAND, "sweep", models.relu(), "--input", "x.npy", "--repetitions", "1000", *QUICK]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as host:
        while not document("results")["results"]:
            assert host.poll() is None
        Path(file).touch()
        assert f"{file} was changed" in host.stderr.read()
    assert host.returncode == 1


def test_a_reused_point_follows_its_file():
    for folder, size in (("a", 8), ("b", 16)):
        Path(folder).mkdir()
        models.dense(f"{folder}/m.onnx", size)
    sweep("a/m.onnx", "b/m.onnx")
    for old, new in (("a", "c"), ("b", "a"), ("c", "b")):
        Path(old).rename(new)
    for results in (sweep("a/m.onnx", "b/m.onnx"), document("results")["results"]):
        macs = {Path(each["model"]["path"]).parent.name: each["model"]["macs"] for each in results}
        assert macs == {"a": 256, "b": 64}


def test_an_exclusion_matches_settings_as_in_effect():
    cores = len(os.sched_getaffinity(0))
    files = (models.quantised_twin(), models.relu(), "--threads", f"all,{cores + 1}")
    rules = ("--exclude", f"threads={cores}", "--exclude", "precision=int8")
    [point] = document("sweep", *files, *rules, "--dry-run")["points"]
    assert (point["requested"]["model"], point["requested"]["threads"]) == ("model.onnx", cores + 1)
