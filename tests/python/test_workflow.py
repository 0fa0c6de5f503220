"""The commands of the example workflow, in a checkout like the one that GitHub makes."""

import os
import re
import subprocess
from pathlib import Path

import models
import numpy as np
import pytest
import yaml
from program import BUILD, ROOT

from bench import repository
from bench.repository import commit, git

WORKFLOW = yaml.safe_load((ROOT / "examples/ci/model-gate.yml").read_text())
STEPS = {step.get("id"): step for step in WORKFLOW["jobs"]["gate"]["steps"]}


def save_model(repeats=1, unused_kb=0):
    steps = " ".join(f"[product{i}] x{i + 1} = MatMul(x{i}, w)" for i in range(repeats))
    graph = f"(float[128, 256] x0) => (float[128, 256] x{repeats}) {{ {steps} }}"
    models.save(graph, w=models.ones(256, 256) / 256, unused=np.ones(250 * unused_kb, np.float32))


def pull_request(old, new):
    """Returns the gate's exit status, and the comment that the workflow posts."""
    temporary = Path("runner").absolute()
    for folder in ("origin", "runner"):
        Path(folder).mkdir()
    os.chdir("origin")
    repository.start()
    git("lfs", "install", "--local")
    git("lfs", "track", "*.onnx")
    if old is not None:
        save_model(**old)
    commit("The base")
    git("switch", "-c", "change")
    save_model(**new)
    commit("The change")
    git("switch", "main")
    git("merge", "--no-ff", "change")
    git("clone", "--depth=2", "--no-checkout", Path.cwd().as_uri(), "../checkout")
    os.chdir("../checkout")
    git("lfs", "install", "--local")
    git("checkout", "main")

    (temporary / "gh").write_text(f'#!/bin/sh\ncp "$5" "{temporary}/comment.md"\n')
    (temporary / "gh").chmod(0o755)
    variables = os.environ | WORKFLOW["env"]
    variables |= {
        "PATH": f"{temporary}:{BUILD}/bin:{os.defpath}",
        "RUNNER_TEMP": str(temporary),
        "GITHUB_STEP_SUMMARY": str(temporary / "summary.md"),
        "NUMBER": "1",
    }
    # A test may not rest on quiet timing or last long, so the times get wider limits and less time.
    gate = STEPS["gate"]["run"].replace("slower 5%", "slower 100%").replace("15s", "2s")
    status, _ = (
        subprocess.run(["bash", "-ec", script], env=variables, check=False).returncode
        for script in (gate.replace("load=50%", "load=900%"), STEPS["comment"]["run"])
    )
    comment = (temporary / "comment.md").read_text()
    assert comment == (temporary / "summary.md").read_text()
    return status, comment


def test_a_slower_model_fails_with_the_layers_that_did_it():
    status, comment = pull_request({}, {"repeats": 8})
    assert (status, comment.splitlines()[0]) == (3, "**Gate: failed**")
    titles = ["latency", "peak memory", "load time", "file size", "output similarity", "layer"]
    assert re.findall(r"^\| ([a-z ]+) \|", comment, re.M)[1:7] == titles
    assert re.search(r"\| product7 \| 0 \|.*\| added \|", comment)


def test_a_larger_model_fails():
    status, comment = pull_request({}, {"unused_kb": 128})
    assert status == 3
    assert re.search(r"size=10.*: it is 49% larger than the baseline", comment)


@pytest.mark.parametrize(("old", "said"), [({}, "the same file"), (None, "the model is new")])
def test_an_unchanged_and_a_new_model_pass(old, said):
    status, comment = pull_request(old, {})
    assert (status, comment.splitlines()[0]) == (0, "**Gate: passed**")
    assert said in comment
