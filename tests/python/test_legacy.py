"""The five scripts' flags and files."""

import json
import math
import pickle
import re
import subprocess
from pathlib import Path

import models
import openpyxl
import pytest
from edge_tpu import DENSE, int8_model
from infermeter.legacy.measure_io import sheet_title
from program import BUILD, QUICK, document, records

from bench import boards

ON_CPU = ("--", "--device", "cpu", *QUICK)


def legacy(*arguments, status=0):
    command = [BUILD / "bin/infermeter-legacy", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def newest():
    return document("results", "--last", "1")["results"][0]


def write_config(index, **fields):
    file = Path(f"arch_configs/cifar100/config_{index}.pkl")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(pickle.dumps({"name": "infer.tiny", "C": 16, "N": 5, **fields}))


@pytest.mark.real_time
def test_edgegpu_benchmark_writes_its_pickle():
    architecture = document("networks", "nb201:7")["networks"][0]["architecture"]
    write_config(3, arch_str=architecture, num_classes=100)
    flags = "--arch_idx 3 --dataset cifar100 --num_repeats 70 --warm_up_time 1 --add_exp_time no"
    meter = ("--meter", "while sleep 0.01; do echo 4.00$(date +%N); done")
    file, *values = legacy("edgegpu-benchmark", *flags.split(), *ON_CPU, *meter).split()
    assert file == "measurements_logs/cifar100_arch_idx_3_num_repeats_70_label_None.pkl"
    figures, record = pickle.loads(Path(file).read_bytes()), newest()
    assert list(figures) == ["latency", "energy", "exp_time"]
    assert list(map(float, values)) == list(figures.values())
    assert figures["latency"] == record["latency_ms"]["mean"]
    assert figures["energy"] == pytest.approx(4 * record["energy"]["ms_per_inference"], rel=0.01)
    assert record["model"]["name"] == "nb201-cifar100:7"
    assert record["latency_ms"]["samples"] >= 70


def test_edgegpu_benchmark_writes_nothing_that_it_did_not_measure():
    with boards.updating(boards.BOARDS["tx2"]()):
        error = legacy("edgegpu-benchmark", "--arch_idx", 1, "--", "--sysfs", "sys", status=1)
    assert "tensorrt" in error
    write_config(1, arch_str=Path("anything"))
    flags = ("edgegpu-benchmark", "--arch_idx", 1, "--dataset", "cifar100")
    assert "it would run pathlib" in legacy(*flags, status=2)
    write_config(1, arch_str="|none~0|", C=32)
    assert "C = 32" in legacy(*flags, status=2)
    assert not list(Path("measurements_logs").iterdir())


def test_measure_io_updates_its_workbook():
    workbook = openpyxl.Workbook()
    workbook.active.append([2, "notes"])
    sheet = workbook.create_sheet("model.onnx")
    for row in ([1, 9.0, 9.0], [2, 8.0, 8.0], [7, 7.0, 7.0]):
        sheet.append(row)
    workbook.save("io.xlsx")
    flags = f"--network {models.relu()} --device cpu --batch 1 --max_batch 4 --inc 2 --log io.xlsx"
    printed = legacy("measure-io", *flags.split())
    assert re.fullmatch(r"(input : [ \d]{3}\.\d{3} ms\noutput: [ \d]{3}\.\d{3} ms\n\n){2}", printed)
    one, three = document("results")["results"]
    assert one["runtime"]["name"] == "tvm"
    rows = [
        (size, *(pytest.approx(each["transfer_ms"][way]) for way in ("input", "output")))
        for size, each in ((1, one), (3, three))
    ]
    workbook = openpyxl.load_workbook("io.xlsx")
    assert list(workbook["model.onnx"].values) == [rows[0], (2, 8, 8), rows[1], (7, 7, 7)]
    assert list(workbook["Sheet"].values) == [(2, "notes")]

    workbook["Sheet"]["A1"] = "=model.onnx!B4"
    workbook.save("io.xlsx")
    legacy("measure-io", *flags.split(), "--batch", "4")
    workbook = openpyxl.load_workbook("io.xlsx")
    assert [row[0] for row in workbook["model.onnx"].values] == [1, 2, 3, 7, 4]
    assert workbook["Sheet"]["A1"].value == "=model.onnx!B4"

    Path("io.xlsx").write_text("no workbook")
    assert "cannot read the workbook" in legacy("measure-io", *flags.split(), status=2)
    assert Path("io.xlsx").read_text() == "no workbook"


def test_each_network_has_a_sheet_of_its_own():
    alike = ["a/model.onnx", "b/model.onnx", "a_model.onnx", *(f"{c}{'x' * 40}{c}" for c in "ab")]
    titles = {sheet_title(name) for name in alike}
    assert (len(titles), max(map(len, titles))) == (5, 31)
    assert [sheet_title(name) for name in ("resnet-18", "nb201:7")] == ["resnet-18", "nb201_7"]


def test_the_tvm_scripts_reach_a_tracker(tracker):
    flags = f"--host 127.0.0.1 --port {tracker.port} --rpc-key phone --repeat 40 --model rk3399"
    flags = ("--network", models.relu(), *flags.split(), "--dtype", "float32")
    printed = legacy("imagenet-bench", *flags, *ON_CPU).splitlines()
    time = newest()["latency_ms"]
    assert printed == [
        "-" * 50,
        "Network Name         Mean Inference Time (std dev)",
        "-" * 50,
        f"model.onnx           {time['mean']:.2f} ms             ({time['stddev']:.2f} ms)",
    ]
    assert time["samples"] >= 40

    flags = ("measure-io", "--network", "model.onnx", "--device", "rpc", "--log", "io.xlsx")
    assert "needs its address" in legacy(*flags, status=2)
    legacy(*flags, "--", "--on", f"{tracker.url}/phone")
    copies = newest()["remote"]
    [row] = openpyxl.load_workbook("io.xlsx")["model.onnx"].values
    assert row == pytest.approx((1, copies["input_ms"], copies["output_ms"]))


def profile(model, *flags, gpus="0", tpus="0"):
    Path("hw.json").write_text(json.dumps({"CPU_count": "2", "GPU_count": gpus, "TPU_count": tpus}))
    legacy("profiler", "-m", model, "-hs", "hw.json", "-o", "out", "-n", "x", *flags, "--", *QUICK)
    folders = ("out", "resources/profiling_results")
    return [json.loads(Path(each, f"{Path(model).stem}.json").read_text()) for each in folders]


def layout(value):
    if isinstance(value, dict):
        return [(key, layout(each)) for key, each in value.items()]
    if isinstance(value, list):
        return [layout(each) for each in value]
    return type(value)


def test_the_profiler_gives_the_published_files(corpus):
    model = corpus / "models/mlperf_tiny_kws_dscnn_int8.tflite"
    summary, results = profile(model, "-c", 20, "-p", "desktop")
    published = json.loads((corpus / "coral/kws_summary.json").read_text())
    published["models"][0]["name"] = model.stem
    assert json.dumps(summary) == json.dumps(published)

    [ours] = results["models"]
    [theirs] = json.loads((corpus / "coral/kws_results.json").read_text())["models"]
    assert (list(ours), ours["runs"]) == (list(theirs), theirs["runs"])
    for mine, other in zip(ours["layers"], theirs["layers"], strict=True):
        assert (mine["name"], list(mine)) == (other["name"], list(other))
        assert layout(mine["path"]) == layout(other["path"])
        assert layout(mine["delegates"][0]) == layout(other["delegates"][0])
        assert mine["delegates"][0]["input"] == other["delegates"][0]["input"]


def test_the_profiler_times_each_layer_on_the_devices_that_are_there(usbmon):
    _, results = profile(int8_model(DENSE, "LEAKY_RELU"), "-c", 100, "-u", 2, tpus="1")
    dense, leaky = results["models"][0]["layers"]
    assert (dense["name"], leaky["name"]) == ("fully_connected_0_16", "leaky_relu_1_16")
    cpu, gpu, tpu = dense["delegates"]
    assert gpu == {"device": "gpu", "count": 0}
    assert leaky["delegates"][2] == {"device": "tpu", "count": 0}
    stored = document("results")["results"][0]["layers"][0]
    assert (cpu["count"], cpu["median"]) == ("2", pytest.approx(stored["ms"] / 1e3, rel=0.5))
    assert "samples_ns" not in stored
    assert list(tpu["usb"]) == ["send", "recv", "communication", "inference", "total"]
    usb = {name: phase["mean"] for name, phase in tpu["usb"].items()}
    assert list(usb.values()) == pytest.approx([50e-6, 9e-6, 59e-6, 70e-6, 129e-6])
    assert document("inspect", dense["path"]["cpu"])["operators"][0]["op"] == DENSE
    assert "at least 2" in legacy("profiler", "-m", "model.tflite", "-c", 1, status=2)


def test_a_sweep_is_written_in_the_layout_of_hw_nas_bench():
    swept = records("nb201:5-6", "nb201-cifar100:5", "--tag", "pi", command="sweep")
    records("nb201:5", "--threads", "2")
    assert "the records differ" in legacy("hw-nas-bench", "out.pickle", status=2)
    legacy("hw-nas-bench", "out.pickle", "--name", "raspi4", "--", "--tag", "pi")
    space = pickle.loads(Path("out.pickle").read_bytes())["nasbench201"]
    assert list(space) == ["cifar10", "cifar100", "ImageNet16-120"]
    found = {
        (name, index): (ms, metrics["config"][index]["arch_str"])
        for name, metrics in space.items()
        for index, ms in enumerate(metrics["raspi4_latency"])
        if not math.isnan(ms)
    }
    is_corrected = document("results", "--tag", "pi").get("ranked_by") == "corrected_ms"
    places = [("cifar10", 5), ("cifar10", 6), ("cifar100", 5)]
    assert found == {
        place: (
            each["corrected_ms"] if is_corrected else each["latency_ms"]["median"],
            each["model"]["architecture"],
        )
        for place, each in zip(places, swept, strict=True)
    }
    assert {len(values) for values in space["cifar10"].values()} == {15_625}

    legacy("hw-nas-bench", "out.pickle", "--name", "pixel3", "--", "--last", "1")
    both = pickle.loads(Path("out.pickle").read_bytes())["nasbench201"]["cifar10"]
    assert both["raspi4_latency"][5:7] == space["cifar10"]["raspi4_latency"][5:7]
    assert both["pixel3_latency"][5] == newest()["latency_ms"]["median"]
    for other in (pickle.dumps([1]), pickle.dumps({"nasbench201": Path()})):
        Path("out.pickle").write_bytes(other)
        assert "out.pickle" in legacy("hw-nas-bench", "out.pickle", "--", "--last", "1", status=2)
        assert Path("out.pickle").read_bytes() == other
