"""One model on several runtimes: installs, options, precision and missing operators."""

import shutil
from pathlib import Path

import models
import numpy as np
import onnx
import pytest
from program import QUICK, SITE_PACKAGES, call, document, failure, record, records, warnings

READ_ONNX = ["onnxruntime", "openvino", "opencv", "tvm"]


def test_one_command_compares_every_runtime_that_reads_the_file():
    flags = ("--runtime", ",".join([*READ_ONNX, "litert"]))
    reference, *others = records(models.convolution(), *flags, "--batch", 3, command="compare")
    assert "output_check" not in reference
    assert [other["runtime"]["name"] for other in others] == READ_ONNX[1:]
    for other in others:
        check = other["output_check"]
        assert check["passed"] is True
        assert check["max_relative_error"] < 1e-5
        assert check["reference"].startswith("onnxruntime 1.")
        assert other["versus_baseline"]["ratio"] > 0
        assert (other["inputs"], other["outputs"]) == (reference["inputs"], reference["outputs"])
        assert Path(other["runtime"]["library"]).is_file()


@pytest.mark.parametrize("network", ["squeezenet_v1.1", "nb201:1462"])
def test_built_in_networks_agree_with_the_reference(network):
    for result in records(network, "--runtime", "openvino,opencv"):
        assert result["output_check"]["passed"] is True


@pytest.mark.parametrize("runtime", READ_ONNX)
def test_a_missing_operator_is_named(runtime):
    model = models.save("(float[1, 8] x) => (float[1, 8] y) { y = my.Sparkle(x) }")
    error = failure(model, "--runtime", runtime)
    assert "no operator" in error
    assert "Sparkle" in error


def test_a_runtime_that_fails_to_prepare_leaves_the_others_measured():
    flags = ("--runtime", "onnxruntime,tvm,openvino", "--compile-timeout", "1ms")
    results = records(models.convolution(seed=7), *flags, command="compare", status=1)
    assert [result["status"] for result in results] == ["ok", "failed", "ok"]
    assert "--compile-timeout" in results[1]["error"]


def test_devices_lists_each_install_and_two_can_be_compared(monkeypatch, tmp_path):
    other = tmp_path / "env/lib/python3.11/site-packages/onnxruntime/capi"
    other.mkdir(parents=True)
    shutil.copy(next(SITE_PACKAGES.glob("onnxruntime/capi/libonnxruntime.so*")), other)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "env"))
    installs = [each for each in document("devices")["runtimes"] if each["available"]]
    assert {each["name"] for each in installs} == {*READ_ONNX, "litert", "llama.cpp", "executorch"}
    assert all("cpu" in each["devices"] for each in installs)
    listed = [each["library"] for each in installs if each["name"] == "onnxruntime"]
    pair = records(models.relu(), "--runtime", "onnxruntime,onnxruntime=env", command="compare")
    assert [result["runtime"]["library"] for result in pair] == listed[:2]


@pytest.mark.parametrize(
    ("runtime", "option", "complaint"),
    [
        ("openvino", "PERF_COUNT=NO", None),
        ("openvino", "PERF_CONUT=NO", "did you mean 'PERF_COUNT'"),
        ("openvino", "INFERENCE_PRECISION_HINT=bf16", "set by --precision"),
        ("opencv", "fusion=0", None),
        ("opencv", "fusion=maybe", "cannot be 'maybe'"),
    ],
)
def test_options_reach_the_runtime_or_fail_the_point(runtime, option, complaint):
    flags = (models.convolution(), "--runtime", runtime, "--option", option)
    if complaint:
        assert complaint in failure(*flags)
    else:
        assert record(*flags)["requested"]["options"] == dict([option.split("=")])


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_openvino_gives_the_precision_that_was_asked_for_or_fails(precision):
    done = call(
        "run", models.convolution(), "--runtime", "openvino", "--precision", precision, *QUICK
    )
    [result] = document("results")["results"]
    if done.returncode == 0:
        assert (result["precision"], result["unverified"]) == (precision, [])
        assert result["output_check"]["max_relative_error"] > 1e-5
    else:
        assert "computes in fp32" in result["error"]


def test_a_runtime_without_a_precision_says_so():
    assert "at fp16 on cpu" in failure(
        models.convolution(), "--runtime", "opencv", "--precision", "fp16"
    )
    assert "at tf32 on cpu" in failure("model.onnx", "--precision", "tf32")


def test_a_model_is_converted_where_the_runtime_has_no_switch():
    result = record(models.convolution(), "--precision", "fp16")
    assert (result["precision"], result["inputs"][0]["dtype"]) == ("fp16", "float32")
    assert 1e-5 < result["output_check"]["max_relative_error"] < 1e-2
    assert "precision_widened" in warnings(result)
    document("compile", "model.onnx", "--precision", "fp16", "--save", "half.onnx")
    onnx.checker.check_model("half.onnx", full_check=True)
    assert document("inspect", "half.onnx")["precision"] == "fp16"
    assert record("half.onnx", "--precision", "fp32")["output_check"]["passed"] is True


def test_conversion_keeps_computed_sizes_masks_and_branches_working():
    graph = """(float[1, 1, 2051] x, bool c) => (float[1, 1, n] y) {
        shape = Shape(x) real = Cast<to=1>(shape) twice = Mul(real, factors)
        sizes = Cast<to=7>(twice) wide = Resize(x, , , sizes) filtered = Conv(wide, w)
        none = Sub(filtered, filtered) mask = Mul(none, huge) masked = Add(filtered, mask)
        y = If(c) <then_branch = a () => (float[1, 1, n] r) { r = Conv(masked, w) },
                   else_branch = b () => (float[1, 1, n] s) { s = Neg(masked) }> }"""
    weights = {
        "factors": np.float32([1, 1, 2]),
        "huge": np.float32(-3e38),
        "w": models.ones(1, 1, 1),
    }
    result = record(models.save(graph, **weights), "--precision", "fp16")
    assert result["outputs"][0]["shape"] == [1, 1, 4102]
    assert result["output_check"]["passed"] is True


def test_external_data_reaches_every_runtime():
    flags = ("--runtime", ",".join(READ_ONNX[1:]))
    results = records(models.with_external_data(), *flags) + records(
        "model.onnx", "--precision", "fp16"
    )
    assert [result["output_check"]["passed"] for result in results] == [True] * 4


def test_scalars_and_computed_shapes_reach_the_runtimes():
    graph = """(float[N, 2, 4] x, float k) => (float[N, 8] y, float total) {
        shape = Shape(x) size = Gather(shape, zero) batch = Unsqueeze(size, first)
        flat = Concat<axis=0>(batch, rest)
        wide = Reshape(x, flat) y = Mul(wide, k) total = ReduceSum<keepdims=0>(y) }"""
    model = models.save(graph, opset=13, zero=np.int64(0), first=np.int64([0]), rest=np.int64([-1]))
    for result in records(model, "--runtime", "openvino,tvm", "--batch", "3"):
        assert [each["shape"] for each in result["outputs"]] == [[3, 8], []]
        assert result["output_check"]["passed"] is True
