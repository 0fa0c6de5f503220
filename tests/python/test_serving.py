"""--concurrency and --rate on real threads. tests/cpp/serving_test.cpp has the exact figures."""

import infermeter
import models
import numpy as np
import pytest
from program import METRONOME, QUICK, call, document, record, records, refusal, warnings

# Each call sleeps for 10 ms, so that copies of it need no cores.
SLEEPER = (*METRONOME, "--option", "beats=10", "--no-output-check", "--budget", "600ms")


@pytest.mark.real_time
def test_copies_serve_a_rate_that_one_cannot(test_modules):
    one, four = records(*SLEEPER, "--rate", "160", "--concurrency", "1,4")
    assert (one["serving"]["sustained"], four["serving"]["sustained"]) == (False, True)
    assert "not_sustained" in warnings(one)
    assert one["serving"]["completed_per_s"] < 110
    assert four["serving"]["offered_per_s"] == 160
    assert four["serving"]["response_ms"]["median"] < one["serving"]["response_ms"]["median"] / 3


@pytest.mark.real_time
def test_a_gate_on_throughput_counts_every_copy(test_modules):
    gate = ("--fail-if", "throughput<200/s")
    assert call("run", *SLEEPER, *gate, "--concurrency", "1").returncode == 3
    assert call("run", *SLEEPER, *gate, "--concurrency", "6").returncode == 0


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino", "opencv", "tvm"])
def test_every_runtime_serves_with_copies(runtime):
    np.savez("set.npz", x=models.images(5))
    flags = ("--runtime", runtime, "--concurrency", "3", "--data", "set.npz")
    serving = record(models.convolution(), *flags)["serving"]
    assert (serving["concurrency"], serving["offered_per_s"]) == (3, None)
    assert serving["requests"] >= 18


@pytest.mark.usefixtures("test_modules")
def test_a_board_a_sweep_and_python_serve_too(sshd):
    assert record("model.onnx", "--rate", "2k/s", *sshd.flags())["serving"]["offered_per_s"] == 2000
    results = infermeter.sweep("model.onnx", rate=[1000, "max"], budget=0.01)
    assert results[1].serving.offered_per_s > results[0].serving.offered_per_s == 1000


def test_bad_values_are_refused():
    for flag, value in (("--rate", "fast"), ("--rate", "0/s"), ("--concurrency", "999")):
        assert flag in refusal("run", models.relu(), flag, value)


def test_a_gate_on_memory_counts_every_copy():
    model = models.dense(size=1024)
    limit = f"memory>{record(model)['memory_mb']['peak'] + 20:.0f}MB"
    assert call("run", model, *QUICK, "--fail-if", limit).returncode == 0
    assert call("run", model, *QUICK, "--fail-if", limit, "--concurrency", "16").returncode == 3


def test_a_sweep_searches_again_for_the_highest_rate_under_other_gates():
    sweep = ("sweep", models.relu(), "--rate", "max")
    call(*sweep, *QUICK)
    assert document(*sweep, "--dry-run")["points"][0]["state"] != "new"
    assert document(*sweep, "--dry-run", "--fail-if", "p50>1s")["points"][0]["state"] == "new"
