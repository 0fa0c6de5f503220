import json
import os
import pty
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import models
import numpy as np
import onnxruntime
import pytest
from program import COMMAND, QUICK, ROOT, call, document, failure, record, records, warnings


def test_a_record_has_the_contracts_fields():
    result = record(models.dense(), "--batch", "4", "--min-samples", "300", "--samples")
    assert (result["status"], result["error"]) == ("ok", None)
    assert (result["model"]["parameters"], result["model"]["macs"]) == (64 * 64, 64 * 64)
    assert result["runtime"]["version"] == onnxruntime.__version__
    assert Path(result["runtime"]["library"]).is_file()
    settings = [result[key] for key in ("device", "precision", "batch", "threads", "target")]
    assert settings == ["cpu", "fp32", 4, 1, "local"]
    assert result["unverified"] == []
    assert [(i["name"], i["dtype"], i["shape"]) for i in result["inputs"]] == [
        ("x", "float32", [4, 64])
    ]
    assert min(result["load_ms"], result["first_run_ms"], result["cpu_ms"]) > 0
    assert result["compile_ms"] is None
    assert "compile_ms" in result["missing"]
    memory, transfer = result["memory_mb"], result["transfer_ms"]
    assert 0 < memory["baseline"] < memory["loaded"]
    assert (transfer["input_bytes"], transfer["output_bytes"]) == (1024, 1024)
    assert min(transfer["input"], transfer["output"]) > 0
    assert "versus_baseline" not in result
    assert result["platform"]["affinity"] == sorted(os.sched_getaffinity(0))

    latency = result["latency_ms"]
    launches = [np.array(each["samples_ns"]) / 1e6 for each in result["rounds"]]
    samples = np.concatenate(launches)
    assert latency["samples"] == len(samples) >= 300
    assert latency["launches"] == len(launches) >= 3
    assert latency["median"] == pytest.approx(np.median([np.median(each) for each in launches]))
    expected = [samples.std(ddof=1), *np.percentile(samples, [90, 99])]
    assert [latency[key] for key in ("stddev", "p90", "p99")] == pytest.approx(expected)
    assert latency["p90_low"] <= latency["p90"] <= latency["p90_high"]
    assert latency["min"] <= samples.min()
    assert samples.max() <= latency["max"]
    means, calls = ([each[key] for each in result["rounds"]] for key in ("mean_ms", "calls"))
    assert latency["mean"] == pytest.approx(np.average(means, weights=calls))
    assert result["throughput_per_s"] == pytest.approx(4000 / latency["median"])


def test_a_grid_runs_in_the_order_of_the_plan():
    results = records(
        "--batch", "1:3:2", models.relu("a.onnx"), models.relu("b.onnx"), "--threads", "1,all"
    )
    cores = len(os.sched_getaffinity(0))
    assert [(r["model"]["name"], r["batch"], r["threads"]) for r in results] == [
        (name, batch, threads)
        for name in ("a.onnx", "b.onnx")
        for batch in (1, 3)
        for threads in (1, cores)
    ]


def test_a_name_applies_to_the_models_that_have_it():
    text = models.save("(float[N, len] t) => (float[N, len] y) { y = Relu(t) }", file="text.onnx")
    results = records(text, models.relu(), "--dim", "len=3,5")
    assert [r["inputs"][0]["shape"] for r in results] == [[1, 3], [1, 5], [1, 8]]


def test_memory_shows_the_weights():
    memory = record(models.dense(size=3000))["memory_mb"]
    assert memory["loaded"] - memory["baseline"] >= 36
    assert memory["peak"] - memory["baseline"] < 250


def test_a_failed_point_does_not_stop_the_others():
    results = records(models.relu(), "--device", "cuda:0,cpu", status=1)
    assert [r["status"] for r in results] == ["failed", "ok"]
    assert "'cuda:0' is not available" in results[0]["error"]
    assert results[0]["latency_ms"] is None


def test_a_half_precision_file_on_the_cpu_draws_a_warning():
    half = record(models.save("(float16[1, 8] x) => (float16[1, 8] y) { y = Relu(x) }"))
    assert (half["precision"], half["unverified"]) == ("fp16", ["precision"])
    assert "precision_widened" in warnings(half)


def test_options_reach_the_runtime_and_are_recorded():
    option = "session.intra_op.allow_spinning"
    result = record(
        models.relu(), "--option", f"{option}=0", "--option", "graph_optimization_level=basic"
    )
    assert result["requested"]["options"] == {option: "0", "graph_optimization_level": "basic"}
    assert "unknown_option" not in warnings(result)
    assert option in failure("model.onnx", "--option", f"{option}g=0")
    assert "basic, disable" in failure("model.onnx", "--option", "graph_optimization_level=best")
    assert "fallback" in failure("model.onnx", "--option", "session.disable_cpu_ep_fallback=1")


def test_an_install_can_be_named_by_its_library_or_its_environment():
    [found] = [r for r in document("devices")["runtimes"] if r["name"] == "onnxruntime"][:1]
    assert (found["available"], found["devices"]) == (True, ["cpu", "webgpu (software)"])
    for place in (found["library"], ROOT / ".venv"):
        assert (
            record(models.relu(), "--runtime", f"onnxruntime={place}")["runtime"]["library"]
            == found["library"]
        )
    assert "no libonnxruntime.so at or under" in failure("model.onnx", "--runtime", "onnxruntime=.")
    assert "cannot load" in failure("model.onnx", "--runtime", "onnxruntime=model.onnx")


def test_the_governor_is_recorded_and_warned_of():
    for core in os.sched_getaffinity(0):
        folder = Path(f"sys/devices/system/cpu/cpu{core}/cpufreq")
        folder.mkdir(parents=True)
        (folder / "scaling_governor").write_text("powersave\n")
    result = record(models.relu(), "--sysfs", "sys")
    assert result["platform"]["governor"] == "powersave"
    assert "--pin-clocks" in warnings(result)["frequency_scaling"]


def test_results_go_to_standard_output_and_warnings_to_standard_error():
    done = call("run", models.dense(value=1e-40), *QUICK)
    assert all(part in done.stdout for part in ("latency", "95% interval", "µs", "█", "peak"))
    assert "warning" not in done.stdout
    assert "warning: 4096 values in the weights are subnormal" in done.stderr
    assert "\x1b" not in done.stderr


def test_progress_shows_on_a_terminal():
    ours, theirs = pty.openpty()
    command = [COMMAND, "run", models.relu(), "--json", *QUICK]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    assert b"launch 2" in os.read(ours, 65536)
    os.close(ours)
    assert json.loads(done.stdout)["results"][0]["status"] == "ok"


def test_odd_file_names_stay_text():
    name = os.fsdecode(b"a {b}, '%s' \x1b[31m\xff.onnx")
    Path(models.relu()).rename(name)
    assert record(name)["model"]["name"] == "a {b}, '%s' \x1b[31m\ufffd.onnx"
    assert "\x1b" not in call("results", errors="replace").stdout


@pytest.mark.parametrize("command", ["run", "compare", "inspect", "networks", "devices", "results"])
def test_help_has_examples(command):
    done = call(command, "--help")
    assert done.returncode == 0
    assert f"Examples:\n  infermeter {command}" in done.stdout
    assert f"\n  {command} " in call("--help").stdout


def test_a_run_takes_its_scale_and_its_wander_from_the_store():
    first = record(models.relu())
    latency, speed = first["latency_ms"], first["speed"]
    assert speed["history"] == 0
    assert latency["ci_high"] > 1.07 * latency["median"]
    assert first["corrected_ms"] == speed["ratio"] * speed["probe_ms"]
    assert "with no history yet" in call("run", "model.onnx", *QUICK).stdout

    with closing(sqlite3.connect("results.db")) as database, database:
        database.execute("DELETE FROM history WHERE record_id > 1")
        database.executemany(
            "INSERT INTO history SELECT 100 + ?1, machine, scale, 'another',"
            " strftime('%Y-%m-%dT%H:%M:%SZ', 'now', -?1 || ' days'), median_ms, ratio,"
            " 2 * probe_ms, memory_probe_ms FROM history WHERE record_id = 1",
            [(days,) for days in range(1, 31)],
        )
    later = record("model.onnx", "--seed", "1")
    assert later["speed"]["history"] == 31
    assert later["corrected_ms"] == pytest.approx(later["speed"]["ratio"] * 2 * speed["probe_ms"])
    assert "from a history of 30 days" in call("run", "model.onnx", *QUICK).stdout
    assert document("results")["results"][0] == first
