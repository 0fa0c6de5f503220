"""A TOML file of stages as one model."""

import os
import re
from pathlib import Path

import infermeter
import models
import numpy as np
import onnxruntime
import pytest
from program import QUICK, UNRULY, call, document, failure, record, records, refusal

from bench import repository
from bench.tflite_writer import convolution_chain


def stage(model, *lines):
    return "\n".join(["[[stage]]", f'model = "{model}"', *lines, ""])


def pipeline(*parts, file="pipeline.toml"):
    Path(file).write_text("\n".join(parts))
    return file


def two_stages(file="pipeline.toml"):
    first = stage(models.dense("a.onnx", size=512), "batch = 16")
    return pipeline(first, stage(models.convolution("b.onnx"), "calls = 3"), file=file)


def test_a_frame_has_every_runtime_in_one_process_and_checks_each():
    model = models.convolution()
    stages = [stage(model, f'runtime = "{name}"') for name in ("openvino", "tvm", "opencv")]
    file = pipeline(stage(model), *stages, stage(convolution_chain("c.tflite", 2, 8)))
    result = record(file)
    assert result["runtime"]["name"] == "onnxruntime+openvino+tvm+opencv+litert"
    assert result["runtime"]["version"].count("+") >= 4
    names = [each["name"] for each in result["stages"]]
    assert names == ["model.onnx", "model.onnx#2", "model.onnx#3", "model.onnx#4", "c.tflite"]
    assert result["output_check"]["passed"]
    assert len(result["output_check"]["outputs"]) == 3
    assert sum(each["ms"] for each in result["stages"]) == pytest.approx(
        result["latency_ms"]["median"]
    )


@pytest.mark.real_time
def test_stages_that_each_fit_a_frame_miss_it_together(test_modules):
    def beats(count):
        return stage(models.relu(), f"calls = {count}")

    gate = ("--pace", "30hz", "--fail-if", "missed>1%", "--no-output-check", "--option", "act=10ms")
    both = record(pipeline(beats(2), beats(2)), *UNRULY, *gate, status=3)
    assert both["pace"]["missed"] == both["pace"]["frames"]
    for each in both["stages"]:
        assert each["calls"] == 2
        assert (each["ms"], each["alone_ms"]) == pytest.approx((20, 20), rel=0.25)


def test_the_command_line_fills_in_what_a_stage_leaves_open():
    model = models.of_any_length()
    file = pipeline("dim.T = 3", stage(model, "threads = 1", "dim.T = 5"), stage(model))
    results = records(file, "--threads", "1,2", "--runtime", "openvino", "--batch", "2")
    assert [[each["threads"] for each in r["stages"]] for r in results] == [[1, 1], [1, 2]]
    assert [each["shape"] for each in results[0]["inputs"]] == [[2, 5, 64], [2, 3, 64]]
    assert (results[0]["runtime"]["name"], results[0]["batch"]) == ("openvino", 2)
    assert results[0]["model"]["macs"] == 8 * 64 * 64


def test_a_stage_has_its_own_data_and_accuracy():
    np.savez("set.npz", x=models.images(9))
    np.save("labels.npy", np.zeros(9, int))
    alone = record(models.classifier(), "--data", "set.npz", "--labels", "labels.npy")
    scored = stage("../model.onnx", 'data = "../set.npz"', 'labels = "../labels.npy"')
    Path("sub").mkdir()
    result = record(pipeline(scored, stage("nb201:0"), file="sub/p.toml"))
    assert (
        result["accuracy"]["top1"] == result["stages"][0]["accuracy"] == alone["accuracy"]["top1"]
    )


def test_a_wrong_or_failing_stage_is_named(test_modules):
    wrong = stage(models.convolution(), 'name = "last"')
    invalid = record(
        pipeline(stage("model.onnx", 'runtime = "openvino"'), wrong), *UNRULY, status=1
    )
    assert invalid["status"] == "invalid"
    assert invalid["error"].startswith("stage 'last': output 'y'")
    broken = stage("model.onnx", 'name = "gpu"', 'device = "cuda:7"')
    assert failure(pipeline(stage("model.onnx"), broken)).startswith("stage 'gpu': ")


def test_it_is_compared_profiled_served_and_swept_as_a_model():
    old = two_stages("old.toml")
    new = pipeline(Path(old).read_text().replace("batch = 16", "batch = 16\ncalls = 4"))
    pair = records(old, new, "--layers", "--concurrency", "2", command="compare")
    assert pair[1]["layer_diff"][0]["name"].startswith("a.onnx/")
    assert pair[1]["similarity"]["cosine"] == 1
    assert sum(layer["macs"] for layer in pair[1]["layers"]) == pair[1]["model"]["macs"]
    assert {layer["module"] for layer in pair[1]["layers"]} == {"a.onnx", "b.onnx"}
    assert pair[1]["serving"]["completed_per_s"] > 0

    plan = pipeline(f'models = ["{old}"]', file="plan.toml")
    [first], [again] = (records(each, command="sweep") for each in (old, plan))
    assert (first["reused"], again["reused"], len(again["stages"])) == (False, True, 2)
    models.convolution("b.onnx", seed=1)
    assert document("sweep", old, "--dry-run")["points"][0]["state"] == "new"
    assert infermeter.results()[-1].stages[1].calls == 3
    for command, file in (("export", "all.xlsx"), ("report", "page.html")):
        assert call(command, file).returncode == 0


def test_its_layers_are_timed_in_isolation_for_a_frame():
    chain = stage(convolution_chain("c.tflite", 2, 8), 'name = "../last"')
    file = pipeline(Path(two_stages()).read_text(), chain)
    flags = ("--isolated", "--save-layers", "pieces", "--threads", "1,2")
    for result in records(file, *flags, command="layers"):
        layers = result["layers"]
        modules = [layer["module"] for layer in layers]
        assert modules == ["a.onnx", "b.onnx", "b.onnx", "../last", "../last"]
        assert sum(layer["macs"] for layer in layers) == result["model"]["macs"]
        assert all(layer["ms"] > 0 and layer["best"] for layer in layers)
    assert Path(layers[-1]["file"]) == Path("pieces/2____last_001_CONV_2D.tflite")


def test_a_board_and_a_fleet_get_every_stage(sshd, nats, agent):
    file = two_stages()
    for target in (sshd.flags(), nats.flags()):
        result = record(file, *target)
        assert all(each["alone_ms"] > 0 for each in result["stages"])


def test_a_revision_has_its_own_models_and_each_change_of_them_is_a_version(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    repository.start()
    file = pipeline(stage(models.dense(size=8)))
    commits = [repository.commit("Small")]
    models.dense(size=1024)
    old, new = records(f"git:HEAD:{file}", file, command="compare")
    assert (old["model"]["parameters"], new["model"]["parameters"]) == (64, 1024**2)
    assert (old["revision"], new["revision"]) == (commits[0], None)
    commits.append(repository.commit("Large"))
    pipeline("# The same.", stage("model.onnx"))
    repository.commit("A comment")
    pipeline(stage("model.onnx", 'sizes = "fixed"'))
    commits.append(repository.commit("Other settings"))
    [series] = document("history", file, "--revisions", "HEAD", "--budget", "50ms")["series"]
    assert [point["revision"] for point in series["points"]] == commits
    assert series["points"][1]["subject"] == "Large"
    assert series["changes"][0]["revision"] == commits[1]
    assert record(file)["revision"] == commits[-1]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (("threads = [1, 2]",), "one value"),
        (('threads = "1,2"',), "one value"),
        (("calls = 0",), "line 3: calls"),
        (("thread_count = 2",), "unknown key"),
        (('on = "ssh://board"',), "unknown key 'on'"),
        (('option.custom_ops = "evil.so"',), "cannot give option 'custom_ops'"),
        (("[[stage]]",), "line 3: a stage needs one model"),
        ((stage("pipeline.toml"),), "is a pipeline or a plan"),
        ((stage("gone.onnx"),), "gone.onnx"),
        (('runtime = "litert"',), "litert does not read"),
        (('runtime = "opencv"', stage("model.onnx", 'runtime = "opencv"', "threads = 2")), "pool"),
    ],
)
def test_a_bad_stage_is_refused(lines, words):
    assert words in refusal("run", pipeline(stage(models.relu(), *lines)), *QUICK)


def test_what_takes_one_model_says_so():
    file = two_stages()
    for command in (("inspect",), ("compile", "--save", "x.onnx")):
        assert "name one model" in refusal(*command, file)
    assert "their own data" in refusal("run", file, "--data", "set.npz")
    assert "a plan is for `sweep`" in refusal("run", pipeline('models = ["a.onnx"]'))


def test_a_stage_that_loses_accuracy_fails_though_another_is_lower():
    images = models.images(20)
    np.savez("set.npz", x=images)
    right = onnxruntime.InferenceSession(models.classifier()).run(None, {"x": images})[0].argmax(1)
    for count in (20, 15, 5):
        np.save(f"{count}.npy", (right + (np.arange(20) >= count)) % 5)
    scored = {
        n: stage("model.onnx", 'data = "set.npz"', f'labels = "{n}.npy"') for n in (20, 15, 5)
    }
    old, new = (pipeline(scored[5], scored[n], file=f"{n}.toml") for n in (20, 15))
    done = call("compare", old, new, *QUICK, "--fail-if-worse", "accuracy=1%")
    assert done.returncode == 3
    assert re.search(r"accuracy of model.onnx#2 +100.00% +75.00% +-25%", done.stdout)


def test_its_batch_is_the_same_wherever_it_is_written():
    in_file = record(pipeline(stage(models.dense(), "batch = 4")), "--batch", "1")
    by_flag = record(pipeline(stage("model.onnx")), "--batch", "4")
    for each in (in_file, by_flag):
        assert (each["batch"], each["model"]["macs"]) == (4, 64 * 64)


def test_a_stage_keeps_the_shared_keys_that_it_does_not_set():
    model = models.save("(float[A, B, C] x) => (y) { y = Relu(x) }")
    file = pipeline("dim.B = 3", "dim.C = 4", stage(model, "dim.C = 5"))
    assert record(file)["inputs"][0]["shape"] == [1, 3, 5]


def test_stages_on_two_runtimes_take_their_own_options_and_are_told_apart():
    file = pipeline(stage(models.relu()), stage(convolution_chain("c.tflite", 2, 8), "threads = 2"))
    flags = ("--threads", "1,2", "--option", "session.intra_op.allow_spinning=0")
    done = call("run", file, *QUICK, *flags)
    assert (done.returncode, "1+2" in done.stdout) == (0, True)
    assert len(document("results", "--runtime", "litert")["results"]) == 2
