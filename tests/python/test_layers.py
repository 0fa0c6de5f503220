"""Layers in place, on each runtime's own profiler."""

import csv
import json
from pathlib import Path

import models
import numpy as np
import onnx
import openpyxl
import pytest
from program import QUICK, UNRULY, call, document, records, refusal

from bench import tflite_writer
from bench.layers import products_are_in_one_row


def layers_of(*arguments, status=0):
    [only] = records(*arguments, command="layers", status=status)
    return only


def residual_block(file="model.onnx"):
    """Two branches of different sizes, whose order the runtimes change."""
    graph = """(float[N, 16, 8, 8] x) => (float[N, 16, 8, 8] y) {
        wide = Conv<pads=[1, 1, 1, 1]>(x, three)
        normalised = BatchNormalization(wide, one, one, one, one)
        active = Relu(normalised)
        deep = Conv<pads=[2, 2, 2, 2]>(active, five)
        shortcut = Conv(x, point)
        sum = Add(deep, shortcut)
        y = Relu(sum) }"""
    random = np.random.default_rng(0)
    filters = {
        name: random.normal(0, 0.1, (16, 16, size, size)).astype(np.float32)
        for name, size in {"point": 1, "three": 3, "five": 5}.items()
    }
    return models.save(graph, file=file, opset=13, one=models.ones(16), **filters)


def assert_is_whole(result):
    assert sum(layer["macs"] or 0 for layer in result["layers"]) == result["model"]["macs"]
    assert all(0 <= row["ci_low"] <= row["ms"] <= row["ci_high"] for row in result["layers"])


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino", "tvm", "opencv"])
def test_fused_kernels_are_traced_to_their_nodes(runtime):
    result = layers_of(residual_block(), "--runtime", runtime, "--batch", "2")
    assert_is_whole(result)
    rows = {layer["name"]: layer for layer in result["layers"]}
    assert rows["wide"]["nodes"][:2] == ["wide", "normalised"]
    assert runtime == "tvm" or rows["wide"]["nodes"][2:] == ["active"]
    assert [rows[name]["macs"] for name in ("wide", "deep", "shortcut")] == [
        16 * 16 * 64 * size for size in (9, 25, 1)
    ]
    nodes = [node for layer in result["layers"] for node in layer["nodes"]]
    assert sorted(nodes) == sorted(["wide", "normalised", "active", "deep", "shortcut", "sum", "y"])
    # Its input and output, its filters, and the normalisation's one tensor.
    assert rows["wide"]["bytes"] == 4 * (2 * 2 * 16 * 64 + 16 * 16 * 9 + 16)
    assert {layer["kind"] for layer in result["layers"]} <= {"nodes", "conversion"}
    assert result["layer_pass"]["event_cost_us"] is not None


def test_inserted_conversions_have_rows_of_their_own():
    result = layers_of(residual_block(), "--precision", "fp16")
    casts = [layer for layer in result["layers"] if layer["kind"] == "conversion"]
    assert casts
    assert all(layer["nodes"] == [] for layer in casts)
    assert_is_whole(result)


@pytest.mark.parametrize("runtime", ["litert", "openvino"])
def test_kernels_without_names_are_traced_by_their_order(runtime):
    writer = tflite_writer.Writer()
    x = writer.tensor("x", (1, 16, 16, 32))

    def convolve(name, value, size):
        filters = writer.constant(np.full((32, size, size, 32), 0.01, np.float32))
        operands = [value, filters, writer.constant(np.zeros(32, np.float32))]
        result = writer.tensor(name, (1, 16, 16, 32))
        return writer.add("CONV_2D", operands, result, "Conv2D", strideW=1, strideH=1)

    # XNNPACK leaves the normalisation, and runs `free` before `held`, which waits for that.
    left = writer.add("L2_NORMALIZATION", [x], writer.tensor("left", (1, 16, 16, 32)), "L2Norm")
    first = convolve("first", x, 3)
    held, free = convolve("held", left, 1), convolve("free", first, 9)
    y = writer.add("ADD", [held, free], writer.tensor("y", (1, 16, 16, 32)), "Add")
    result = layers_of(writer.save("model.tflite", [x], [y]), "--runtime", runtime)
    assert_is_whole(result)
    rows = {layer["name"]: layer for layer in result["layers"]}
    # One has 81 times the other's work, so this tells a swap and not a speed.
    assert rows["free"]["ms"] > rows["held"]["ms"]
    assert {rows[name]["kind"] for name in ("first", "held", "free")} == {"nodes"}


@pytest.mark.parametrize("runtime", ["litert", "openvino"])
def test_neither_a_dead_convolution_nor_the_order_of_outputs_moves_a_row(runtime):
    writer = tflite_writer.Writer()
    x = writer.tensor("x", (1, 32, 32, 32))

    def convolve(name, stride):
        filters = writer.constant(np.full((32, 5, 5, 32), 0.01 * len(name), np.float32))
        operands = [x, filters, writer.constant(np.zeros(32, np.float32))]
        result = writer.tensor(name, (1, 32 // stride, 32 // stride, 32))
        return writer.add("CONV_2D", operands, result, "Conv2D", strideW=stride, strideH=stride)

    _, fine, coarse = convolve("unheard", 2), convolve("fine", 1), convolve("coarse", 16)
    result = layers_of(writer.save("model.tflite", [x], [coarse, fine]), "--runtime", runtime)
    rows = {layer["name"]: layer for layer in result["layers"]}
    assert rows["unheard"]["kind"] == "no_kernel"
    assert rows["fine"]["ms"] > rows["coarse"]["ms"] > 0


def test_products_are_told_apart_by_all_their_sizes():
    graph = """(float[128, 128] x) => (float[128, 1] narrow, float[128, 128] wide) {
        summed = Einsum<equation="ij,jk->ik">(x, square)
        wide = MatMul(summed, square)
        narrow = MatMul(summed, column) }"""
    file = models.save(graph, square=models.ones(128, 128), column=models.ones(128, 1))
    rows = {layer["name"]: layer for layer in layers_of(file, "--runtime", "tvm")["layers"]}
    assert {rows[name]["kind"] for name in ("summed", "wide", "narrow")} == {"nodes"}
    assert rows["wide"]["ms"] > rows["narrow"]["ms"]


def test_a_name_that_two_nodes_share_is_no_clue():
    graph = """(float[1, 16, 32, 32] x) => (float[1, 32, 32, 32] y) {
        [c] a = Conv(x, point)
        [c] b = Conv<pads=[4, 4, 4, 4]>(x, nine)
        y = Concat<axis=1>(b, a) }"""
    file = models.save(graph, point=models.ones(16, 16, 1, 1), nine=models.ones(16, 16, 9, 9))
    rows = [row for row in layers_of(file, "--runtime", "openvino")["layers"] if row["macs"]]
    assert [row["macs"] for row in sorted(rows, key=lambda row: row["ms"])] == [2**18, 81 * 2**18]


def test_a_product_that_the_runtime_drops_is_not_billed_to_another():
    graph = "(float[1, 8] x) => (float[1, 8] y) { a = MatMul(x, w) b = MatMul(x, w) y = Mul(a, b) }"
    rows = layers_of(models.save(graph, w=models.ones(8, 8)))["layers"]
    products = sorted((row["kind"], row["macs"]) for row in rows if row["op"] == "MatMul")
    assert products == [("no_kernel", 64), ("nodes", 64)]


def test_a_gpus_kernels_count_once_and_a_queue_is_not_timed():
    tflite = tflite_writer.convolution_chain("model.tflite", 2, 64)
    result = layers_of(tflite, "--device", "gpu", "--allow-software-device")
    assert [(row["device"], row["nodes"]) for row in result["layers"] if row["macs"]] == [
        ("gpu", ["y0"]),
        ("gpu", ["y1"]),
    ]
    assert "block" not in {row["kind"] for row in result["layers"]}
    assert result["layer_pass"]["event_cost_us"] is None
    refused = layers_of(models.relu(), "--device", "webgpu", "--allow-software-device", status=1)
    assert "use `layers --isolated`" in refused["failed_passes"]["layers"]
    assert refused["layers"] is None


def test_a_runtime_without_a_profiler_says_so(test_modules):
    result = layers_of("model.onnx", *UNRULY, "--option", "act=none", status=1)
    assert "it has no profiler" in result["failed_passes"]["layers"]
    assert result["latency_ms"]["median"] > 0
    gated = call(
        "layers", "model.onnx", *UNRULY, *QUICK, "--option", "act=none", "--fail-if", "load>9s"
    )
    assert (gated.returncode, "pass for layers failed" in gated.stderr) == (4, True)


def test_the_table_the_trace_and_the_exports_agree():
    model = onnx.load(residual_block())
    model.graph.node[0].name = "=wide|<b>"
    onnx.save(model, "model.onnx")
    done = call("layers", "model.onnx", *QUICK, "--trace", "trace.json")
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in ("=wide|<b>", "█", "unattributed", "GMAC/s"))
    [result] = document("results")["results"]
    rows = result["layers"]

    slices = [e for e in json.loads(Path("trace.json").read_text())["traceEvents"] if "ts" in e]
    assert [each["name"] for each in slices[: len(rows)]] == [row["name"] for row in rows]
    for row, one, following in zip(rows, slices, slices[1:], strict=False):
        assert one["dur"] == pytest.approx(1e3 * row["ms"], abs=0.01)
        assert 0 <= following["ts"] - one["ts"] - one["dur"] < 0.01

    times = [*(row["ms"] for row in rows), result["unattributed_ms"]]
    document("export", "layers.csv", "--layers")
    with Path("layers.csv").open(newline="") as file:
        written = list(csv.DictReader(file))
    assert [float(row["ms"]) for row in written] == times
    assert "'=wide|<b>" in [row["layer"] for row in written]
    document("export", "all.xlsx")
    heading, *cells = openpyxl.load_workbook("all.xlsx")["layers"].iter_rows(values_only=True)
    assert [row[heading.index("ms")] for row in cells] == pytest.approx(times)


def test_a_sweep_keeps_each_points_layers_through_later_visits():
    grid = (residual_block(), "--batch", "1,2", "--layers")
    first = records(*grid, "--repetitions", "1", command="sweep")
    later = records(*grid, "--repetitions", "3", command="sweep")
    for before, after in zip(first, later, strict=True):
        assert len(after["sweep"]["visits"]) == 3
        shares = [[row["share"] for row in each["layers"]] for each in (before, after)]
        assert shares[1] == pytest.approx(shares[0])
        assert_is_whole(after)
    [plain] = records("model.onnx", command="sweep")
    assert (plain["reused"], "layers" in plain) == (False, False)


def test_bad_files_are_refused_before_measuring():
    assert "would overwrite" in refusal("layers", models.relu(), "--trace", "./model.onnx")
    assert "cannot write" in refusal("layers", "model.onnx", "--trace", "no/trace.json")
    assert "cannot write" in refusal("layers", "model.onnx", "--save-layers", "model.onnx/layers")
    assert "one set of sizes" in refusal("layers", "model.onnx", "--batch=1,2", "--save-layers=a")


@pytest.mark.parametrize(
    "name",
    [
        "mlperf_tiny_kws_dscnn_int8.tflite",
        "basic_pitch_dynamic_batch.tflite",
        "microwakeword_okay_nabu_stateful_int8.tflite",
        "mobilenet_v2_035_128_qdq_int8_derived.onnx",
    ],
)
def test_real_models_have_each_product_in_one_row(corpus, name):
    model = corpus / "models" / name
    # Without VNNI, the ONNX file's int8 kernels overflow.
    result = layers_of(model, "--no-output-check")
    assert_is_whole(result)
    assert products_are_in_one_row(result, document("inspect", model)["operators"])
    assert "no_kernel" not in {layer["kind"] for layer in result["layers"]}
