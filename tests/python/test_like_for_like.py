"""Each runtime gets the model that the file describes, and the record says how it ran."""

import shutil
import subprocess
import sys
from pathlib import Path

import models
import numpy as np
import onnx
import openvino
from openvino import opset13 as ops
from program import COMMAND, QUICK, SITE_PACKAGES, failure, record, records


def test_open_sizes_stay_open_unless_they_are_fixed():
    # A runtime that is told the sizes computes the product once, when it loads. The many rows
    # make the other kernels long enough for OpenVINO's profiler, so none may pass for the product.
    graph = """(float[512, ?] x) => (float[512, ?] y) {
        shape = Shape(x) ones = Expand(one, shape) z = Add(x, ones)
        n = Slice(shape, first, second) sides = Concat<axis=0>(n, n) matrix = Expand(one, sides)
        product = MatMul(matrix, matrix) total = ReduceSum(product) y = Mul(z, total) }"""
    model = models.save(
        graph,
        opset=13,
        one=np.float32(1),
        first=np.int64([1]),
        second=np.int64([2]),
    )
    flags = ("--shape", "512x128", "--runtime", "onnxruntime,openvino", "--sizes", "open,fixed")
    for result in records(model, *flags, command="layers"):
        assert result["sizes"] == result["requested"]["sizes"]
        ran = [layer["op"] for layer in result["layers"] if layer.get("kernels")]
        assert ("MatMul" in ran) == (result["sizes"] == "open")


def test_sizes_are_open_wherever_the_runtime_can_keep_them_so():
    results = records(models.dense(), "--batch", "3", "--runtime", "onnxruntime,openvino,opencv")
    assert [result["sizes"] for result in results] == ["open", "open", "fixed"]
    assert "--sizes fixed" in failure("model.onnx", "--runtime", "opencv", "--sizes", "open")
    closed = models.save("(float[4] x) => (float[4] y) { y = Relu(x) }")
    assert record(closed, "--sizes", "open")["sizes"] is None


def test_a_model_that_loads_only_with_its_sizes_fixed_says_so():
    graph = "(float[N, 1, L] x) => (float[N, L] y) { s = Squeeze(x) y = Softmax<axis=-1>(s) }"
    flags = (models.save(graph, opset=13), "--shape", "2x1x4", "--runtime", "openvino")
    assert record(*flags)["sizes"] == "fixed"
    assert "cannot load" in failure(*flags, "--sizes", "open")


def test_state_that_grows_is_reset_before_each_call():
    x = ops.parameter([1, 2], np.float32, name="x")
    empty = ops.constant(np.zeros((0, 2), np.float32))
    cache = ops.read_value(empty, "cache", np.float32, openvino.PartialShape([-1, 2]))
    grown = ops.concat([cache, x], 0)
    model = openvino.Model([ops.result(ops.relu(grown))], [ops.assign(grown, "cache")], [x])
    openvino.save_model(model, "model.xml", compress_to_fp16=False)
    result = record("model.xml", "--pace", "1ms")
    assert (result["state"], result["outputs"][0]["shape"]) == ("reset", [1, 2])


def test_text_passes_through_an_ir():
    words = ops.parameter([3], openvino.Type.string, name="words")
    openvino.save_model(openvino.Model([ops.result(words)], [words]), "model.xml")
    np.save("words.npy", np.array(["a", "bb", "more than fits within a short string"]))
    result = record("model.xml", "--input", "words.npy")
    assert result["outputs"][0]["dtype"] == "string"
    assert result["transfer_ms"]["output_bytes"] == result["transfer_ms"]["input_bytes"] > 30


def test_external_data_in_a_hubs_cache_reaches_every_runtime():
    models.with_external_data()
    Path("blobs").mkdir()
    Path("snapshot").mkdir()
    for number, name in enumerate(("model.onnx", "weights.bin")):
        shutil.move(name, f"blobs/{number}")
        Path("snapshot", name).symlink_to(f"../blobs/{number}")
    results = records("snapshot/model.onnx", "--runtime", "openvino,tvm")
    assert [result["output_check"]["passed"] for result in results] == [True, True]


def test_a_switch_takes_effect_in_either_spelling_or_is_refused():
    # Only the approximation gives other outputs than the reference's.
    graph = "(float[1, 8, 4096] x) => (float[1, 8, 4096] y) { y = com.microsoft.BiasGelu(x, b) }"
    model = models.save(graph, b=models.ones(4096))
    key = "optimization.enable_gelu_approximation"
    results = records(model, "--option", f"{key}=true,1,false")
    errors = [result["output_check"]["max_relative_error"] for result in results]
    assert errors[0] == errors[1] > errors[2] == 0
    assert "cannot be 'maybe'" in failure(model, "--option", f"{key}=maybe")
    streams = ("--runtime", "openvino", "--option", "NUM_STREAMS=2")
    assert "uses NUM_STREAMS=1" in failure(models.relu(), *streams)


def test_custom_operators_come_from_a_library():
    model = models.build("(string[2] x) => (string[2] y) { y = ai.onnx.contrib.StringUpper(x) }")
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.contrib", 1))
    onnx.save(model, "model.onnx")
    [library] = SITE_PACKAGES.glob("onnxruntime_extensions/_extensions_pydll*.so")
    assert "--option custom_ops=LIBRARY" in failure("model.onnx")
    options = f"custom_ops={library},enable_mem_pattern=0"
    assert record("model.onnx", "--option", options)["output_check"]["passed"] is True
    assert "no library none.so" in failure("model.onnx", "--option", "custom_ops=none.so")


def test_the_profile_of_many_tiny_nodes_fits_a_small_board():
    nodes = " ".join(f"x{i + 1} = {('Sin', 'Cos')[i % 2]}(x{i})" for i in range(1000))
    model = models.save(f"(float[4] x0) => (float[4] x1000) {{ {nodes} }}")
    largest_kb = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", largest_kb, COMMAND, "layers", model, "--top", "1", *QUICK]
    assert int(subprocess.check_output(command).split()[-1]) < 130_000
