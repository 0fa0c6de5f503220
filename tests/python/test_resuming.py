"""What a sweep takes from the store, and what it measures afresh."""

import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import models
import pytest
from program import COMMAND, call, document, records, warnings

from bench.boards import Board


def reused(*arguments, status=0):
    [result] = records(*arguments, "--repetitions", "1", command="sweep", status=status)
    return result["reused"]


def test_other_tags_measure_afresh_and_the_same_resume():
    model = models.relu()
    tags = [("--tag", "before"), ("--tag", "after"), (), ("--tag", "before")]
    assert [reused(model, *each) for each in tags] == [False, False, False, True]
    assert [each["tags"] for each in document("results")["results"]] == [["before"], ["after"], []]


def test_other_tags_leave_a_corrected_figure_as_it_was():
    def corrected():
        return document("results", "--tag", "before")["results"][0]["corrected_ms"]

    reused(models.relu(), "--tag", "before")
    first = corrected()
    reused("model.onnx", "--tag", "after")
    assert corrected() == first
    before, after = document("results")["results"]
    assert before["sweep"]["reference_identity"] != after["sweep"]["reference_identity"]


def test_a_variable_that_steers_a_runtime_is_a_setting(monkeypatch):
    assert not reused(models.relu())
    monkeypatch.setenv("ORT_API_TOKEN", "secret")
    monkeypatch.setenv("EDITOR", "ed")
    assert reused("model.onnx")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert not reused("model.onnx")
    assert document("results")["results"][1]["platform"]["variables"] == {
        "ONEDNN_MAX_CPU_ISA": "AVX2"
    }
    assert "ONEDNN_MAX_CPU_ISA=AVX2" in call("results").stdout


def test_open_and_fixed_sizes_are_two_points():
    results = records(models.relu(), "--sizes", "open,fixed", "--repetitions", "1", command="sweep")
    assert [each["sizes"] for each in results] == ["open", "fixed"]
    assert reused("model.onnx")


def test_a_clock_cap_is_a_setting():
    def capped_at(khz):
        for core in os.sched_getaffinity(0):
            folder = f"devices/system/cpu/cpu{core}/cpufreq"
            Board(Path("sys")).files(folder, cpuinfo_max_freq=2_000_000, scaling_max_freq=khz)
        return reused(models.relu(), "--sysfs", "sys")

    assert [capped_at(khz) for khz in (2_000_000, 1_000_000, 2_000_000)] == [False, False, True]
    assert "1000 MHz" in call("results").stdout


@pytest.mark.usefixtures("test_modules")
def test_a_longer_timeout_is_not_answered_by_a_shorter_one():
    point = ("model.onnx", "--runtime", f"unruly={COMMAND}", "--option", "act=hang-if-told")
    Path("told").touch()
    assert not reused(*point, "--timeout", "200ms", status=1)
    Path("told").unlink()
    assert reused(*point, "--timeout", "200ms", status=1)
    assert not reused(*point, "--timeout", "20s")


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "100000 100000"},
        {"cpu/cpu.cfs_quota_us": "150000", "cpu/cpu.cfs_period_us": "100000"},
    ],
)
def test_all_threads_are_those_that_the_cpu_quota_allows(files):
    for name, text in files.items():
        Path("sys/fs/cgroup", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sys/fs/cgroup", name).write_text(text + "\n")
    allowed, more = records(models.relu(), "--sysfs", "sys", "--threads", "all,2")
    assert (allowed["threads"], "oversubscribed" in warnings(allowed)) == (1, False)
    assert "share 1 usable cores" in warnings(more)["oversubscribed"]


def test_a_dry_run_gives_its_time_as_a_lower_bound():
    said = call("sweep", models.relu(), "--dry-run", "--fail-if", "p99>1s").stdout
    assert "6 visits to make, which take at least 3 s" in said


@pytest.mark.real_time
@pytest.mark.usefixtures("scripted")
def test_a_long_sweep_logs_its_progress_without_a_terminal():
    done = call("sweep", models.sleeper(2600), "--repetitions", "5", "--budget", "1ms")
    assert done.returncode == 0, done.stderr
    assert re.search(r"^progress: visit \d of 5", done.stderr, re.MULTILINE)
    assert "\r" not in done.stderr


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM visits",
        "UPDATE visits SET document = '{\"observ' WHERE number = 1",
    ],
    ids=["as in format 2", "damaged"],
)
def test_a_point_without_its_evidence_goes_on_from_its_record(change):
    def point(repetitions):
        flags = ("--layers", "--samples", "--budget", "1ms", "--repetitions", repetitions)
        return document("sweep", "model.onnx", *flags)["results"][0]

    models.convolution()
    before = point(2)
    with closing(sqlite3.connect("results.db")) as database:
        database.executescript(change)
    assert point(2) == before | {"reused": True}
    point(3)
    after = point(4)
    assert after["rounds"][: len(before["rounds"])] == before["rounds"]
    assert after["sweep"]["visits"][:2] == before["sweep"]["visits"]
    assert after["latency_ms"]["launches"] == 4
    shares = [[layer["share"] for layer in each["layers"]] for each in (before, after)]
    assert shares[1] == pytest.approx(shares[0])


def test_a_worker_that_is_used_again_gives_layers_too():
    flags = ["--layers", "--budget", "20ms"]
    asked = [[models.convolution(f"{seed}.onnx", seed), *flags] for seed in (0, 1)]
    lines = [json.dumps({"arguments": each}) for each in (*asked, [*asked[0], "--retry-failed"])]
    replies = call("session", input="\n".join(lines)).stdout.splitlines()
    _, reused_worker, refused = map(json.loads, replies)
    [result] = reused_worker["results"]
    assert (result["load_ms"], result["sweep"]["visits"][0]["fresh_worker"]) == (None, False)
    assert [layer["op"] for layer in result["layers"] if layer["macs"]] == ["Conv"]
    assert refused["is_bad_usage"]
