"""Runtimes that crash, hang or lie, and hosts that are killed."""

import os
import signal
import subprocess
from pathlib import Path

import models
import numpy as np
import pytest
from processes import is_gone, state, wait_for, workers_of
from program import COMMAND, UNRULY, document, failure, record, records

pytestmark = pytest.mark.usefixtures("test_modules")


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        ("crash-load", "crashed during loading the model: the worker was killed by signal 11"),
        ("crash-run", "after printing: last words"),
        ("crash-later", "crashed during an inference"),
        ("exit-run", "exited with status 7"),
        ("hang-load", "timed out: loading the model did not finish within 500 ms"),
        ("hang-run", "timed out: an inference"),
        ("hang-later", "timed out: an inference"),
        ("wrong-shape", "holds input 'x' as float32 2x8, although float32 1x8 was requested"),
        ("wrong-precision", "precision bf16, although fp32"),
        ("wrong-device", "device gpu, although cpu"),
        ("wrong-threads", "thread count of 2, although 1"),
    ],
)
def test_a_misbehaving_runtime_fails_its_point(act, cause):
    assert cause in failure("model.onnx", *UNRULY, "--option", f"act={act}", "--timeout", "500ms")


def test_a_runtime_that_prints_disturbs_nothing():
    assert record("model.onnx", *UNRULY, "--option", "act=chatter")["latency_ms"]["min"] >= 0.2


def test_a_crash_costs_one_side_of_a_comparison():
    results = records(
        "model.onnx", *UNRULY, "--option", "act=none,crash-later,none", command="compare", status=1
    )
    assert [result["status"] for result in results] == ["ok", "failed", "ok"]
    assert results[2]["versus_baseline"]["ratio"] > 0


def test_a_runtime_that_is_not_installed_says_how_to_get_it():
    [unruly] = [r for r in document("devices")["runtimes"] if r["name"] == "unruly"]
    assert not unruly["available"]
    assert "name the folder" in unruly["reason"]
    assert failure("model.onnx", "--runtime", "unruly") == unruly["reason"]


def endless_model():
    graph = """(float[1] start) => (float[1] y) {
        y = Loop(, yes, start) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] u) {
            d = Identity(c) u = Neg(v) }> }"""
    return models.save(graph, file="endless.onnx", yes=np.array(True))


def test_an_endless_loop_on_the_real_runtime_times_out():
    assert "timed out: an inference" in failure(endless_model(), "--timeout", "1s")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_host_that_ends_leaves_no_worker_even_a_suspended_or_busy_one(ending):
    with subprocess.Popen([COMMAND, "compare", "model.onnx", endless_model()]) as host:
        try:
            wait_for(lambda: [state(pid) for pid in workers_of(host)[:2]] == ["T", "R"])
            workers = workers_of(host)
        finally:
            host.send_signal(ending)
    assert host.returncode == -ending
    wait_for(lambda: all(map(is_gone, workers)))
    assert document("results")["results"] == []


def test_ctrl_c_keeps_the_points_that_were_finished():
    with subprocess.Popen(
        [COMMAND, "run", "model.onnx", endless_model(), "--budget", "1ms"]
    ) as host:
        try:
            wait_for(lambda: document("results")["results"])
        finally:
            host.send_signal(signal.SIGINT)
    assert [result["status"] for result in document("results")["results"]] == ["ok"]


@pytest.mark.parametrize(
    ("victim", "cause"), [("model.onnx", "was changed"), ("x.npy", "No such file")]
)
def test_a_file_that_changes_in_mid_run_fails_its_points_and_no_others(victim, cause):
    np.save("x.npy", np.ones((1, 8)))
    other = models.save("(float[1] z) => (float[1] y) { y = Relu(z) }", file="other.onnx")
    # The endless model holds the command up until its worker is killed.
    endless = endless_model()
    command = [
        COMMAND,
        "run",
        endless,
        "model.onnx",
        other,
        "--input",
        "x=x.npy",
        "--budget",
        "1ms",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as host:
        worker, *_spares = wait_for(lambda: workers_of(host))
        if victim == "model.onnx":
            Path(models.relu("new.onnx")).rename(victim)
        else:
            Path(victim).unlink()
        os.kill(worker, signal.SIGKILL)
    results = document("results")["results"]
    assert (host.returncode, [r["status"] for r in results]) == (1, ["failed", "failed", "ok"])
    assert cause in results[1]["error"]


def test_the_waiting_side_is_stopped_even_if_its_threads_spin_and_shares_the_core():
    command = [COMMAND, "compare", "model.onnx", *UNRULY, "--option", "act=spin,hang-later"]
    with subprocess.Popen(command) as host:
        try:
            wait_for(lambda: [state(pid) for pid in workers_of(host)[:2]] == ["T", "S"])
            spinning, hanging, *_spares = workers_of(host)
            assert [state(task.name) for task in Path(f"/proc/{spinning}/task").iterdir()] == [
                "T",
                "T",
            ]
            wait_for(lambda: os.sched_getaffinity(hanging) == os.sched_getaffinity(spinning))
            assert len(os.sched_getaffinity(spinning)) == 1
        finally:
            host.terminate()
