"""`choose` on real runtimes. tests/cpp/search_test.cpp holds its statistics."""

import shlex
import subprocess
import sys
from pathlib import Path

import infermeter
import models
import numpy as np
import onnxruntime
import pytest
from program import METRONOME, UNRULY, call, document, refusal

from bench import boards
from bench.tflite_writer import convolution_chain

BRIEF = ("--budget", "6s")
PLAIN = ("--runtime", "onnxruntime", "--threads", "1", "--sizes", "open")
NO_OPTIONS = ("--option", "enable_mem_pattern=1")


def outcomes(found):
    return {each["model"]["name"]: each["standing"]["outcome"] for each in found["results"]}


def small_and_large():
    return models.dense("large.onnx", size=2048), models.dense("small.onnx", size=64)


def test_it_searches_what_is_left_open_and_stores_only_what_it_checked():
    found = document("choose", models.convolution(), "--threads", "1", "--budget", "12s")
    tried = {(each["runtime"]["name"], each["threads"]) for each in found["results"]}
    assert tried == {("onnxruntime", 1), ("opencv", 1), ("openvino", 1)}
    assert found["results"][0]["standing"]["is_default"]
    assert found["choice"]["standing"]["outcome"] == "chosen"
    for stored in document("results")["results"]:
        assert "output_check" not in stored["missing"]


def test_the_gain_is_measured_against_the_default():
    chosen = document("choose", *small_and_large(), *PLAIN, *BRIEF)["choice"]
    assert chosen["model"]["name"] == "small.onnx"
    assert chosen["versus_default"]["ci_high"] < 0.5


def test_a_fast_runtime_with_wrong_outputs_is_not_chosen(test_modules):
    flags = ("--runtime", f"{UNRULY[1]},onnxruntime", "--threads", "1", *BRIEF)
    found = document("choose", models.dense(size=2048), "--batch", "16", *flags)
    assert found["choice"]["runtime"]["name"] == "onnxruntime"
    assert found["results"][0]["standing"]["outcome"] == "wrong"


def test_requirements_decide_and_set_the_exit_status():
    flags = (*PLAIN, *NO_OPTIONS, *BRIEF)
    models.classifier("good.onnx")
    models.classifier("bad.onnx", seed=1)
    found = document("choose", "good.onnx", "bad.onnx", *flags, "--require", "similarity>0.9")
    assert found["choice"]["model"]["name"] == "good.onnx"
    none = document("choose", "good.onnx", *flags, "--require", "size<1kB", status=3)
    assert (none["choice"], outcomes(none)) == (None, {"good.onnx": "unmet"})


def test_a_requirement_that_cannot_be_judged_gives_4():
    graph = "(float[4] x, int64[1] n) => (y) { y = Tile(x, n) }"
    found = document("choose", models.save(graph), *PLAIN, *BRIEF, "--require", "p50<1s", status=4)
    assert "rests on a guess" in found["results"][0]["standing"]["reason"]


def test_accuracy_is_required_of_real_samples_from_python():
    images = models.images(30)
    files = [models.classifier(f"{seed}.onnx", seed) for seed in range(2)]
    labels = onnxruntime.InferenceSession("1.onnx").run(None, {"x": images})[0].argmax(1)
    given = {"runtime": "onnxruntime", "threads": 1, "sizes": "open", "precision": "fp32"}
    found = infermeter.choose(
        files, data=images, labels=labels, require="accuracy>90%", budget=8, **given
    )
    assert (found.choice.model.name, found.choice.accuracy.top1) == ("1.onnx", 1)
    assert found.results.exit_status == 0


@pytest.mark.real_time
def test_the_goal_of_energy_is_measured_with_a_sensor(test_modules):
    flags = ("--option", "beats=3,1", "--threads", "1", "--sizes", "fixed", "--batch", "1")
    flags += ("--budget", "30s")
    with boards.updating(boards.two_sockets()):
        found = document("choose", *METRONOME, *flags, "--goal", "energy", "--sysfs", "sys")
    chosen = found["choice"]
    assert chosen["requested"]["options"]["beats"] == "1"
    assert chosen["energy"]["above_idle_mj"] == pytest.approx(8, rel=0.15)
    assert chosen["versus_default"]["ratio"] == pytest.approx(1 / 3, rel=0.15)


def test_the_goal_of_memory_takes_the_smaller_model():
    found = document("choose", *small_and_large(), *PLAIN, *NO_OPTIONS, "--goal", "memory", *BRIEF)
    assert found["choice"]["model"]["name"] == "small.onnx"
    assert found["choice"]["versus_default"]["ci_high"] < 0.9


def test_throughput_tries_batches_on_a_board(sshd):
    flags = ("--goal", "throughput", *PLAIN, *NO_OPTIONS, "--budget", "15s", *sshd.flags())
    chosen = document("choose", models.dense(size=1024), *flags)["choice"]
    assert chosen["batch"] >= 8
    assert chosen["versus_default"]["ci_low"] > 1


@pytest.mark.parametrize(
    ("flags", "check"),
    [
        (
            "--runtime onnxruntime --sizes fixed --option enable_cpu_mem_arena=0 --precision int8"
            " --option session.intra_op.allow_spinning=false --data set.npz --output-tolerance 99%",
            "assert session.get_inputs()[0].shape == [1, 3, 8, 8]"
            " and options.intra_op_num_threads == 2 and not options.enable_cpu_mem_arena"
            " and options.get_session_config_entry('session.intra_op.allow_spinning') == '0'",
        ),
        (
            "--runtime openvino --sizes fixed --precision fp32 --option ENABLE_CPU_PINNING=YES",
            "assert session.get_property('INFERENCE_NUM_THREADS') == 2"
            " and list(session.input().shape) == [1, 3, 8, 8]",
        ),
        ("--runtime tvm", "assert session['main'] and os.environ['TVM_NUM_THREADS'] == '2'"),
        ("--runtime litert --precision fp32", "assert settings.cpu_options.num_threads == 2"),
    ],
)
def test_the_recipe_runs(flags, check):
    np.savez("set.npz", x=models.images(5))
    name = 'it\'s "mine"'
    model = (
        convolution_chain(f"{name}.tflite", 2, 8)
        if "litert" in flags
        else models.classifier(f"{name}.onnx")
    )
    recipe = document(
        "choose",
        model,
        "--threads",
        "2",
        "--require",
        "similarity>0.5",
        *flags.split(),
        "--budget",
        "1s",
    )["recipe"]
    for line in recipe.splitlines():
        if line.startswith("# First: "):
            assert call(*shlex.split(line)[3:]).returncode == 0
    Path("recipe.py").write_text(f"{recipe}\n{check}")
    subprocess.run([sys.executable, "recipe.py"], check=True)


def test_bad_usage_is_refused():
    model = models.relu()
    assert "it takes latency" in refusal("choose", model, "--goal", "speed")
    assert "asks for a worse figure" in refusal("choose", model, "--require", "p99>20ms")
    assert "--labels" in refusal("choose", model, "--require", "accuracy>50%")
    assert "--fail-if" in refusal("choose", model, "--fail-if", "p99>20ms")


@pytest.mark.parametrize(
    ("last_step", "outcome", "reason"),
    [
        ("y = Identity(s)", "wrong", "keep their top class"),
        ("g = Greater(s, c) y = NonZero(g)", "undecided", "cannot be compared"),
    ],
)
def test_int8_is_not_chosen_on_a_cosine_alone_or_without_one(last_step, outcome, reason):
    graph = f"(float[1, 64] x) => (y) {{ a = MatMul(x, w) s = Add(a, c) {last_step} }}"
    random = np.random.default_rng(0)
    weights = random.normal(0, 0.05, (64, 10)).astype(np.float32)
    model = models.save(graph, w=weights, c=np.full(10, 200, np.float32))
    np.save("x.npy", random.normal(size=(50, 64)).astype(np.float32))
    flags = ("--precision", "int8", "--data", "x.npy", *PLAIN, *BRIEF)
    found = document("choose", model, *flags, status=4 if outcome == "undecided" else 1)
    standing = found["results"][0]["standing"]
    assert (standing["outcome"], reason in standing["reason"]) == (outcome, True)


def test_a_required_similarity_includes_the_scale():
    steps = " ".join(f"x{i + 1} = MatMul(x{i}, w)" for i in range(20))
    graph = f"(float[N, 256] x0) => (float[N, 256] x20) {{ {steps} }}"
    slow = models.save(graph, file="slow.onnx", w=np.full((256, 256), 1 / 256, np.float32))
    flags = (*PLAIN, *NO_OPTIONS, *BRIEF, "--require", "similarity>0.99")
    found = document("choose", slow, models.dense("scaled.onnx", size=256), *flags)
    assert outcomes(found) == {"slow.onnx": "chosen", "scaled.onnx": "unmet"}
