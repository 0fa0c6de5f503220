import models
import numpy as np
import pytest
from program import QUICK, call, document, refusal
from stores import made, store


def gated(*arguments):
    done = call(*arguments, *QUICK)
    return done.returncode, done.stderr


def test_a_later_model_is_set_against_the_first_at_the_same_settings():
    graph = "(float[T, 300] x) => (float[T, 300] y) { y = MatMul(x, w) }"
    model = models.save(graph, w=models.ones(300, 300))
    arguments = ("compare", model, model, "--dim", "T=1,2000", *QUICK)
    gates = ("--fail-if-slower", "5000%", "--min-similarity", "0.99")
    results = document(*arguments, *gates)["results"]
    assert [each["versus_baseline"]["index"] for each in results[1:]] == [0, 0, 1]
    assert results[1]["versus_baseline"]["ratio"] > 51
    assert [each["similarity"]["cosine"] for each in results[2:]] == pytest.approx([1, 1])
    assert "row 2" in call(*arguments).stdout


def test_a_relative_gate_spares_the_old_model_its_budget():
    pair = ("compare", models.dense("old.onnx", size=3000), models.relu("new.onnx"))
    budget = ("--fail-if", "loaded>60MB")
    assert gated(*pair, *budget)[0] == 3
    assert gated(*pair, *budget, "--fail-if-slower", "5%")[0] == 0


def test_no_gate_passes_on_outputs_that_are_not_finite():
    good, bad = models.dense("good.onnx"), models.dense("bad.onnx", value=np.nan)
    lenient = ("--fail-if-slower", "10000%")
    status, said = gated("compare", good, bad, *lenient)
    assert (status, "NaN or infinity, and the baseline's have none" in said) == (3, True)
    assert gated("compare", bad, bad, *lenient)[0] == 0
    assert gated("compare", bad, models.dense("inf.onnx", value=np.inf), *lenient)[0] == 4
    assert gated("compare", bad, bad, "--min-similarity", "0.99")[0] == 0
    assert gated("compare", bad, bad, "--fail-if", "median>1s")[0] == 0
    assert gated("compare", bad, good, "--fail-if", "median>1s")[0] == 4
    assert gated("run", bad, "--fail-if", "median>1s")[0] == 4
    assert call("results", "--model", bad, "--fail-if", "median>1s").returncode == 4


def test_missed_frames_can_be_gated():
    slow = models.dense(size=3000)
    assert "needs --pace" in refusal("run", slow, "--fail-if", "missed>1%")
    status, said = gated("run", slow, "--pace", "10000hz", "--fail-if", "missed>10%")
    assert (status, "at its pace, it is" in said) == (3, True)


def test_a_latency_gate_judges_the_paced_and_the_sustained_figure_too():
    def latency(ms):
        return {"median": ms, "ci_low": ms, "ci_high": ms, "launches": 3}

    store(
        made("paced", pace={"latency_ms": latency(5), "frames": 30}),
        made("hot", sustain={"latency_ms": latency(7)}),
    )
    done = call("results", "--fail-if", "median>2ms")
    assert done.returncode == 3
    assert "paced: at its pace, it is 5.00 ms" in done.stderr
    assert "hot: sustained, it is 7.00 ms" in done.stderr
    assert (
        "paced: at its pace, it is 200/s" in call("results", "--fail-if", "throughput<300/s").stderr
    )


@pytest.mark.parametrize(
    ("fields", "budget", "status", "said"),
    [
        ({"guesses": ["--input steps=VALUE"]}, "median>1s", 4, "Give --input steps=VALUE"),
        ({"device": "cuda:0"}, "memory>10GB", 4, "leaves out the memory of cuda:0"),
        ({"device": "cuda:0"}, "memory>1MB", 3, "it is"),
        ({"failed_passes": {"layers": "it crashed"}}, "load>1s", 4, "it crashed"),
        ({"latency_ms": {"launches": 2}}, "median>1.5ms", 4, "so few launches"),
        ({"latency_ms": {"launches": 2}}, "median>3ms", 0, ""),
    ],
)
def test_a_gate_says_why_it_cannot_tell(fields, budget, status, said):
    store(made(**fields))
    done = call("results", "--fail-if", budget)
    assert (done.returncode, said in done.stderr) == (status, True)


def test_any_figure_can_be_held_to_its_baselines():
    pair = ("compare", models.relu("old.onnx"), models.dense("new.onnx", size=3000))
    status, said = gated(*pair, "--fail-if-worse", "memory=10%,throughput=50%")
    assert status == 3
    assert "larger than the baseline" in said
    assert "lower than the baseline" in said
    swapped = (pair[0], pair[2], pair[1], *QUICK)
    figures = ("memory", "loaded", "size", "load", "first_run", "mean", "min", "p90", "throughput")
    limits = ",".join(f"{figure}=50%" for figure in figures)
    done = call(*swapped, "--fail-if-worse", limits, "--batch", "1,2")
    assert "gate failed" not in done.stderr
    assert done.stdout.count("\npeak memory") == 2
    ratios = document("results", "--last", "1")["results"][0]["ratios"]
    assert {figure: ratios[figure]["ratio"] < 1 for figure in figures} == {
        figure: figure != "throughput" for figure in figures
    }
    old, new = document(*swapped, "--fail-if-worse", "size=0%")["results"]
    size = new["model"]["size_bytes"] / old["model"]["size_bytes"]
    assert new["ratios"]["size"]["ratio"] == pytest.approx(size)
    memory = old["launch_costs"]["memory"]
    assert memory["ci_low"] <= memory["median"] == old["memory_mb"]["peak"] <= memory["ci_high"]


@pytest.mark.parametrize(
    ("allowance", "cause"),
    [("memory", "like memory=10%"), ("memroy=5%", "'memory'"), ("missed=5%", "needs --pace")],
)
def test_a_wrong_allowance_is_refused(allowance, cause):
    assert cause in refusal("compare", "nb201:1", "nb201:2", "--fail-if-worse", allowance)
