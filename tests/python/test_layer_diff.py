"""`compare --layers`."""

import csv
from pathlib import Path

import models
import numpy as np
import onnx
import pytest
from program import QUICK, call, document, records

from bench import named_models


def diff_of(*arguments):
    baseline, rival = records(*arguments, "--layers", command="compare")
    rows = rival["layer_diff"]
    whole = baseline["latency_ms"]["median"] * (rival["versus_baseline"]["ratio"] - 1)
    assert sum(row["delta_ms"] for row in rows) == pytest.approx(whole)
    assert all(row["ci_low"] <= row["delta_ms"] <= row["ci_high"] for row in rows)
    for result, field in ((baseline, "baseline_kernels"), (rival, "kernels")):
        kernels = [kernel for layer in result["layers"] for kernel in layer.get("kernels", [])]
        assert sorted(kernel for row in rows for kernel in row[field]) == sorted(kernels)
    assert rows[-1]["kind"] == "unattributed"
    return rows[:-1]


def small_transformer(file, hidden):
    return named_models.transformer(file, hidden, width=32, length=32)


def test_a_widened_block_comes_first():
    pair = small_transformer("old.onnx", [32, 32]), small_transformer("new.onnx", [32, 32768])
    rows = diff_of(*pair)
    assert rows[0]["module"].startswith("blocks.1/mlp")
    assert all(row["baseline_nodes"] == row["nodes"] for row in rows)
    grown = [row for row in rows if row["macs"] != row["baseline_macs"]]
    assert [row["macs"] // row["baseline_macs"] for row in grown] == [1024, 1024]
    document("export", "layers.csv", "--layers")
    with Path("layers.csv").open(newline="") as file:
        first = next(row for row in csv.DictReader(file) if row["method"] == "difference")
    assert (first["ms"], float(first["delta_ms"])) == ("", rows[0]["delta_ms"])
    text = call("compare", *pair, "--group", "module", *QUICK).stdout
    assert text[text.index("\nmodule ") :].splitlines()[2].startswith("blocks.1")


def test_two_runtimes_are_aligned_although_they_fuse_differently():
    rows = diff_of(
        named_models.transformer("model.onnx", [256]), "--runtime", "onnxruntime,openvino"
    )
    assert {row["kind"] for row in rows} <= {"nodes", "conversion"}
    assert all(row["macs"] == row["baseline_macs"] for row in rows if row["kind"] == "nodes")
    assert sum(bool(row["macs"]) for row in rows) >= 6


def test_a_quantised_twin_shows_its_precisions_and_conversions():
    rows = diff_of(models.convolution(), models.quantised_twin(), "--no-output-check")
    [product] = [row for row in rows if row["macs"]]
    assert (product["baseline_precision"], product["precision"]) == ("fp32", "int8")
    assert {row["kind"] for row in rows if not row["baseline_kernels"]} == {"conversion"}


def test_a_loop_is_one_row_where_one_runtime_does_not_look_inside():
    graph = """(float[64, 64] x) => (float[64, 64] y) {
        [repeat] y = Loop(trips, yes, x) <body = b (int64 i, bool c, float[64, 64] v)
            => (bool d, float[64, 64] r) { d = Identity(c) r = MatMul(v, w) }> }"""
    weights = {"trips": np.int64(5), "yes": np.bool_(True), "w": models.ones(64, 64) / 64}
    rows = diff_of(models.save(graph, **weights), "--runtime", "onnxruntime,openvino")
    assert [(row["macs"], row["baseline_macs"]) for row in rows if row["baseline_macs"]] == [
        (5 * 64**2, 5 * 64**2)
    ]


def test_counters_in_names_do_not_pair_the_wrong_nodes():
    def save(file, sizes):
        steps = " ".join(
            f"[Conv_{i}] x{i + 1} = Conv<pads=[{', '.join([str(size // 2)] * 4)}]>(x{i}, w{i})"
            for i, size in enumerate(sizes)
        )
        graph = f"(float[1, 4, 8, 8] x0) => (float[1, 4, 8, 8] x{len(sizes)}) {{ {steps} }}"
        weights = {f"w{i}": models.ones(4, 4, size, size) / 99 for i, size in enumerate(sizes)}
        onnx.save(models.build(graph, **weights), file)
        return file

    rows = diff_of(save("old.onnx", [1, 3, 5, 9]), save("new.onnx", [7, 1, 3, 9]))
    pairs = {
        (*row["baseline_nodes"], row["kind"], *row["nodes"]) for row in rows if row["op"] == "Conv"
    }
    assert pairs == {
        ("added", "Conv_0"),
        ("Conv_0", "nodes", "Conv_1"),
        ("Conv_1", "nodes", "Conv_2"),
        ("Conv_2", "removed"),
        ("Conv_3", "nodes", "Conv_3"),
    }
