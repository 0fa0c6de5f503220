from pathlib import Path

import models
import numpy as np
import pytest
from program import ROOT, document, records, refusal

PLAN = """\
models = ["model.onnx", "nb201:0-1"]
runtime = ["onnxruntime", "openvino"]
batch = ["1:2", 8]
repetitions = 1
tags = ["a, b"]

[option]
graph_optimization_level = ["all", "basic"]

[[exclude]]
runtime = "openvino"

[[exclude]]
model = "nb201:*"
batch = [2, 8]
option.graph_optimization_level = "basic"
"""


def plan(text, **how):
    Path("plan.toml").write_text(text, **how)
    return "plan.toml"


def points(*arguments):
    return [point["requested"] for point in document("sweep", *arguments, "--dry-run")["points"]]


def test_a_plan_is_its_flags():
    flags = (
        f"{models.relu()} nb201:0-1 --batch 1:2,8 --option graph_optimization_level=all,basic"
        " --exclude model=nb201:*,batch=2,8,option.graph_optimization_level=basic"
    )
    assert points(plan(PLAN)) == points(*flags.split())
    assert len(points("plan.toml")) == 14


def test_a_plan_as_people_save_it():
    models.relu()
    clean = points(plan(PLAN))
    assert points(plan(PLAN, encoding="utf-8-sig", newline="\r\n")) == clean
    typed = (
        PLAN.replace("models", "Model").replace("runtime =", "RUNTIMES =").replace("open", "Open")
    )
    assert points(plan(typed.replace("\n", "  \n\n").replace("[option]", "[Options]"))) == clean


def test_flags_replace_a_plans_keys_and_add_to_its_tags():
    [result] = records(
        plan(PLAN),
        models.relu(),
        "--batch",
        "3",
        "--option",
        "graph_optimization_level=all",
        "--tag",
        "c",
        command="sweep",
    )
    assert (result["batch"], result["tags"]) == (3, ["a, b", "c"])
    assert len(result["sweep"]["visits"]) == 1


def test_paths_are_relative_to_the_plan():
    Path("plans").mkdir()
    models.relu("plans/own.onnx")
    np.save("plans/x.npy", models.ones(2, 8))
    text = 'model = "own.onnx"\ndb = "own.db"\ninput.x = "x.npy"\nshape.x = [2, 8]'
    Path("plans/plan.toml").write_text(text)
    [result] = records("plans/plan.toml", command="sweep")
    assert result["inputs"][0]["shape"] == [2, 8]
    assert Path("plans/own.db").exists()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("bacth = 4", "line 3: unknown key 'bacth' (did you mean 'batch'?)"),
        (
            'runtime = "openvimo"',
            "line 3: runtime: unknown runtime 'openvimo' (did you mean 'openvino'?)",
        ),
        (
            'precision = [\n"fp32",\n"fp61"]',
            "line 5: precision: 'fp61' is unknown (did you mean 'fp16'?)",
        ),
        ('batch = "16:1"', "line 3: batch: '16:1' is not"),
        ("batch = 1:16", "line 3: "),
        ("batch = []", "line 3: the list of 'batch' is empty"),
        ('on = "mars"', "line 3: on: unknown target"),
        ("retry-failed = 3", "line 3: retry-failed: '3' is not true or false"),
        ("dim.M = 3", "line 3: --dim: there is no named dimension 'M'"),
        ("Model = 'alexnet'", "line 3: 'model' is set twice"),
        ("[option]\nbatch = 3", "line 4: 'batch' belongs before the first [table]"),
        (
            "[[exclude]]\nmodle = 'x'",
            "line 3: exclude: there is no axis 'modle' (did you mean 'model'?)",
        ),
        (
            "[[exclude]]\nmodel = 'modle.onnx'",
            "line 3: the sweep has no model 'modle.onnx' (did you",
        ),
        ("[[exclude]]", "line 3: this names no value"),
    ],
)
def test_a_mistake_is_reported_with_its_line(line, said):
    assert f"plan.toml, {said}" in refusal("sweep", plan(f'models = ["{models.relu()}"]\n\n{line}'))


def test_mistakes_in_the_models_and_the_encoding():
    said = refusal("sweep", plan('models = [\n"alexnet",\n"resnet18"]'))
    assert "line 3" in said
    assert "(did you mean 'resnet-18'?)" in said
    assert "names no model" in refusal("sweep", plan(""))
    assert "UTF-8" in refusal("sweep", plan(PLAN, encoding="utf-16"))


@pytest.mark.parametrize(
    ("name", "arguments", "count"),
    [
        ("tensorrt-batch-sweep", (), 3 * 2 * 16),
        ("cpu-batch-sweep", (), 2 * (16 + 2 * 5)),
        ("nas-bench-201", ("nb201:0-9",), 10),
    ],
)
def test_the_examples(name, arguments, count):
    assert len(points(ROOT / "examples" / f"{name}.toml", *arguments)) == count
