"""A plan is data, and no text input is without a limit."""

import json
from pathlib import Path

import models
import numpy as np
import pytest
from program import COMMAND, call, document, refusal


def plan(text):
    Path("plans").mkdir(exist_ok=True)
    models.relu("plans/model.onnx")
    first = "" if text.startswith("model") else 'model = "model.onnx"\n'
    Path("plans/plan.toml").write_text(first + text)
    return "plans/plan.toml"


@pytest.mark.parametrize(
    "line",
    [
        'option.cc = "./tool"',
        'option = "mcpu=generic,cc=./tool"',
        'option.custom_ops = "./lib.so"',
        'option.delegate = "./lib.so"',
        'option."session.optimized_model_external_initializers_file_name" = "notes.txt"',
        """option.target = '{"kind": "llvm", "cl-opt": ["-info-output-file"]}'""",
        'runtime = "onnxruntime=./lib.so"',
        'runtime = "openvino=all,onnxruntime=."',
        'sysfs = "."',
        'cache-size = "1kB"',
        'db = "../other.db"',
        'db = "up/other.db"',
        'db = "nowhere.db"',
        'model = "module.onnx"',
        'model = "context.onnx"',
    ],
)
def test_only_the_command_line_can_give(line):
    file = plan(line)
    Path("plans/up").symlink_to("..")
    Path("plans/nowhere.db").symlink_to("../other.db")
    Path("plans/module.onnx").symlink_to(COMMAND)
    graph = "(float[1] x) => (float[1] y) { y = com.microsoft.EPContext(x) }"
    models.save(graph, file="plans/context.onnx")
    assert "a plan cannot give" in refusal("sweep", file)
    assert not Path("other.db").exists()


def test_a_plan_describes_a_target_and_the_command_line_replaces_what_it_cannot_give():
    file = plan("""runtime = "tvm=./lib"\noption.target = '{"kind": "llvm", "mcpu": "generic"}'""")
    [point] = document("sweep", file, "--runtime", "tvm", "--dry-run")["points"]
    assert json.loads(point["requested"]["options"]["target"])["mcpu"] == "generic"


def test_a_plan_reaches_only_an_ssh_host_that_is_known(sshd):
    _, target, _, config = sshd.flags()
    file = plan(f'on = "{target}"')
    Path(config).write_text(Path(config).read_text() + "\nStrictHostKeyChecking no\n")
    arguments = ("sweep", file, "--ssh-config", config, "--dry-run")
    assert len(document(*arguments)["points"]) == 1
    Path("board/known_hosts").write_text("")
    assert "Host key verification failed" in call(*arguments).stderr


def test_an_inputs_name_and_file_may_have_an_equals_sign():
    file = plan('model = "odd.onnx"\ninput."a=b" = "lr=0.1.npy"')
    models.save('(float[2] "a=b") => (float[2] y) { y = Relu("a=b") }', file="plans/odd.onnx")
    np.save("plans/lr=0.1.npy", models.ones(2))
    [point] = document("sweep", file, "--dry-run")["points"]
    assert point["requested"]["inputs"] == {"a=b": "plans/lr=0.1.npy"}


LIMITS = {
    "8 parts": "a." * 100_000 + "a = 1",
    "8 parts for": "[" + '"a".' * 100_000 + "a]",
    "10000 bytes": "a" * 5_000_000 + " = 1",
    "8 levels": "dim = " + "{a = " * 200 + "1" + "}" * 200,
    "20000 keys": "".join(f"dim.a{i}.b = 1\n" for i in range(100_000)),
    "5000 values": "tags = [" + "1," * 50_000 + "]",
    "1000000 networks": "models = [" + '"nb201:all",' * 10_000 + "]",
    "1000000 values": "".join(f'dim.a{i} = "1:1000000"\n' for i in range(4000)),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_plan_past_a_limit_is_refused(limit):
    assert f"limit of {limit}" in refusal("sweep", plan(LIMITS[limit]))


def test_dots_and_brackets_in_text_and_comments_do_not_count():
    text = "[." * 20
    file = plan(f'''# it's {text}\ntags = ["\\"{text}", '{text}\\', """"{text}"""", '{text}']''')
    assert len(document("sweep", file, "--dry-run")["points"]) == 1


def test_a_sessions_request_has_limits():
    nested = '{"a":' * 50_000 + "1" + ',"b":1}' * 50_000
    done = call("session", input=f"{nested}\n{' ' * 1_000_001}\n")
    assert "100 levels" in json.loads(done.stdout)["error"]
    assert (done.returncode, "limit of 1 MB" in done.stderr) == (2, True)
