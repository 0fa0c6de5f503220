"""The Python package."""

import json
import os
import signal
import subprocess
from pathlib import Path

import infermeter
import models
import numpy as np
import psutil
import pytest
from infermeter._torch import batched_names
from program import COMMAND, TEST_MODULES, document

QUICK = {"budget": "1ms"}
UNRULY = f"unruly={TEST_MODULES}"


def workers():
    found = psutil.Process().children(recursive=True)
    return {each.pid for each in found if each.name().startswith("infermeter-work")}


def test_records_are_typed_and_equal_the_stored_ones():
    models.relu("-it's.onnx")
    records = infermeter.run(Path("-it's.onnx"), batch=range(1, 3), tag=["a,b", "c"], budget=0.001)
    assert [(each.batch, each.inputs[0].shape) for each in records] == [(1, [1, 8]), (2, [2, 8])]
    assert (records.exit_status, records[0].tags, records[0].energy) == (0, ["a,b", "c"], None)
    stored = document("results")["results"]
    assert [each.raw for each in infermeter.results(tag="c")] == stored
    table = records.to_pandas()
    assert list(table["latency_ms.median"]) == [each.latency_ms.median for each in records]
    assert list(table["model.name"]) == ["-it's.onnx"] * 2
    assert list(records[1:].to_pandas()["batch"]) == [2]


def test_a_model_and_its_inputs_may_be_objects():
    model = models.build("(float[N, M] x) => (float[N, M] y) { y = Relu(x) }")
    [given] = infermeter.run(model, input={"x": np.ones((3, 5), np.float32)}, **QUICK)
    assert (given.model.name, given.outputs[0].shape) == ("g.onnx", [3, 5])
    shaped = infermeter.sweep(model, shape={"x": [(1, 2), (1, 4)]}, **QUICK)
    assert [each.inputs[0].shape for each in shaped] == [[1, 2], [1, 4]]
    again = infermeter.sweep(model, shape={"x": (1, 2)}, input=None, **QUICK)
    assert [each.reused for each in (*shaped, *again)] == [False, False, True]


def test_objects_take_names():
    model = models.build("(float[1, 2] x) => (float[1, 2] y) { y = Relu(x) }")
    records = infermeter.run(model, models.relu(), model, name=["a/b", "0.5x"], **QUICK)
    assert [each.model.name for each in records] == ["a_b.onnx", "model.onnx", "0.5x.onnx"]


@pytest.mark.parametrize(
    "ignored", [{"example_inputs": np.ones(3)}, {"input": np.ones(3)}, {"name": "other"}]
)
def test_an_option_that_would_have_no_effect_is_refused(ignored):
    with pytest.raises(infermeter.BadInputError, match=f"^{next(iter(ignored))} "):
        infermeter.run("nb201:1", **ignored)


def test_only_a_first_size_of_one_is_a_module_s_batch():
    examples = {"x": np.ones((1, 256)), "memory": np.ones((500, 256)), "step": np.ones(())}
    assert batched_names(examples) == ["x"]
    with pytest.raises(infermeter.BadInputError, match=r"not \(20, 1, 8\)"):
        batched_names({"time_major": np.ones((20, 1, 8))})


def test_compare_gives_its_gate_and_layers_their_rows():
    small, large = models.dense("small.onnx", 8), models.dense("large.onnx", 1024)
    records = infermeter.compare([small, large], fail_if_slower=0.02, budget="500ms")
    assert (records.exit_status, records[1].versus_baseline.verdict) == (3, "slower")
    [record] = infermeter.layers(models.convolution(), isolated=True, **QUICK)
    assert [layer.op for layer in record.layers] == ["Conv", "Tanh"]
    assert list(record.to_pandas(layers=True)["ms"]) == [layer.ms for layer in record.layers]


def test_bad_input_raises_and_a_failure_is_a_record(capsys):
    with pytest.raises(infermeter.BadInputError, match=r"did you mean '?--threads"):
        infermeter.run("nb201:1", thread=2)
    with pytest.raises(ValueError, match=r"absent\.onnx"):
        infermeter.run("absent.onnx")
    with pytest.raises(TypeError, match="not dict"):
        infermeter.run({})
    [record] = records = infermeter.run(models.relu(), device="cuda:7", **QUICK)
    assert (records.exit_status, record.status, record.latency_ms) == (1, "failed", None)
    assert "cuda:7" in record.error
    assert "cuda:7" in capsys.readouterr().err


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_session_keeps_its_workers_and_one_scale(is_remote, request):
    options = {}
    if is_remote:
        _, on, _, config = request.getfixturevalue("sshd").flags()
        options = {"on": on, "ssh_config": config}
    with infermeter.Session(budget="20ms", **options) as session:
        first = session.measure("nb201:1")
        kept = workers()
        later = [session.measure(f"nb201:{index}") for index in (2, 3, 1)]
        assert (workers(), len(kept)) == (kept, 1)
    assert [each.reused for each in later] == [False, False, True]
    assert later[2].corrected_ms == first.corrected_ms
    sweeps = [each.raw["sweep"] for each in (first, *later[:2])]
    assert [[visit["fresh_worker"] for visit in each["visits"]] for each in sweeps] == [
        [True],
        [False],
        [False],
    ]
    for record, sweep in zip((first, *later), sweeps, strict=False):
        assert record.corrected_ms == sweep["ratio"] * sweeps[0]["reference_ms"]
    assert len(infermeter.results()) == 3
    assert not psutil.wait_procs(map(psutil.Process, workers()), timeout=30)[1]


def test_a_session_reads_a_file_anew_and_from_the_present_folder(monkeypatch):
    with infermeter.Session(**QUICK) as session:
        counts = [session.measure(models.dense(size=size)).model.parameters for size in (4, 8)]
        Path("other").mkdir()
        monkeypatch.chdir("other")
        counts.append(session.measure(models.dense(size=2)).model.parameters)
    assert counts == [16, 64, 4]


def test_a_session_outlives_every_failure(test_modules):
    Path("empty.onnx").touch()
    with infermeter.Session(**QUICK) as session:
        assert "is empty" in session.measure("empty.onnx").error
        assert (
            "crashed"
            in session.measure(
                "model.onnx", runtime=UNRULY, option={"act": "crash-later"}, min_samples=100
            ).error
        )
        for wrong in ({"batch": [1, 2]}, {"threads": "many"}, {"db": "."}, {"help": True}):
            with pytest.raises(infermeter.BadInputError):
                session.measure("model.onnx", **wrong)
        assert session.measure("model.onnx").corrected_ms > 0
        for worker in workers():
            os.kill(worker, signal.SIGKILL)
        assert session.measure("nb201:1").corrected_ms > 0
        [command] = psutil.Process().children()
        command.kill()
        session.measure("nb201:2")
        assert session.measure("nb201:2").status == "ok"


def test_the_command_answers_each_line_with_one():
    lines = 'nonsense\r\n\n{"arguments": ["nb201:1", "--budget", "1ms"]}\r\n{"arguments": 3}'
    printed = subprocess.check_output([COMMAND, "session"], input=lines, text=True)
    first, second, third = map(json.loads, printed.splitlines())
    assert first["is_bad_usage"] is third["is_bad_usage"] is True
    assert second["results"][0]["model"]["name"] == "nb201:1"
