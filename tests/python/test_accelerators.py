"""Devices with memory of their own, on drivers that compute on the CPU: lavapipe and PoCL."""

from pathlib import Path

import models
import numpy as np
import pytest
from program import document, failure, record, records, warnings

from bench import tflite_writer

ALLOW = "--allow-software-device"
WEBGPU = ("--device", "webgpu", ALLOW)


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
@pytest.mark.parametrize(
    ("runtime", "device"),
    [
        ("onnxruntime", "cuda:0"),
        ("onnxruntime", "tensorrt:0"),
        ("onnxruntime", "webgpu:1"),
        ("openvino", "npu"),
        ("openvino", "cuda:0"),
        ("opencv", "cuda:0"),
        ("tvm", "cuda:0"),
        ("tvm", "opencl"),
    ],
)
def test_an_absent_device_fails_and_stores_no_latency(runtime, device):
    error = failure(models.relu(), "--runtime", runtime, "--device", device, ALLOW)
    assert f"'{device}' is not available" in error
    assert [result["latency_ms"] for result in document("results")["results"]] == [None]


def test_a_software_driver_is_refused_unless_it_is_allowed():
    tflite = tflite_writer.convolution_chain("model.tflite", 1, 4)
    for flags in [
        (models.relu(), "--device", "webgpu"),
        (tflite, "--device", "gpu"),
        ("model.onnx", "--runtime", "opencv", "--device", "opencl"),
    ]:
        assert "is a software driver" in failure(*flags)


def test_without_a_vulkan_driver_there_is_no_gpu(monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", "none.json")
    assert "no Vulkan driver" in failure(models.relu(), *WEBGPU)
    tflite = tflite_writer.convolution_chain("model.tflite", 1, 4)
    assert "no Vulkan driver" in failure(tflite, "--device", "gpu", ALLOW)


def test_transfer_time_grows_with_the_batch():
    model = models.save("(float[N, 16384] x) => (float[N, 16384] y) { y = Neg(x) }")
    small, large = records(model, *WEBGPU, "--batch", "1,256")
    assert large["output_check"]["passed"] is True
    assert "llvmpipe" in large["placement"]["device_name"]
    assert large["placement"]["cpu_nodes"] == []
    assert "software_device" in warnings(large)
    for way in ("input", "output"):
        sizes = [result["transfer_ms"][f"{way}_bytes"] for result in (small, large)]
        assert sizes == [65536, 256 * 65536]
        transfer = large["transfer_ms"]
        assert transfer[way] > small["transfer_ms"][way]
        assert transfer[f"{way}_gb_per_s"] == pytest.approx(sizes[1] / transfer[way] / 1e6)


def test_a_call_waits_for_the_device():
    # Queueing the work takes microseconds, and no CPU does 100 million MACs in shaders in 2 ms.
    tflite = tflite_writer.convolution_chain("model.tflite", 1, 104)
    graph = "(float[400, 500] x) => (float[400, 500] y) { y = MatMul(x, w) }"
    product = models.save(graph, w=models.ones(500, 500))
    for result in (record(product, *WEBGPU), record(tflite, "--device", "gpu", ALLOW)):
        assert result["model"]["macs"] * result["batch"] > 99e6
        assert result["latency_ms"]["min"] > 2
        assert result["output_check"]["passed"] is True


def test_nodes_left_on_the_cpu_are_listed():
    graph = "(float[2, 4, 4] x) => (float[2] y) { n = Neg(x) [odd] d = Det(n) y = Neg(d) }"
    result = record(models.save(graph), *WEBGPU)
    assert result["placement"]["cpu_nodes"] == ["Det 'odd'"]
    assert "Det 'odd'" in warnings(result)["partial_placement"]
    nothing = models.save("(float[2, 4, 4] x) => (float[2] y) { y = Det(x) }")
    assert "takes no node" in failure(nothing, *WEBGPU)


def test_an_input_that_stays_on_the_host_has_no_transfer_time():
    result = record(
        models.save("(float[2, 4, 4] x) => (float[2] y) { d = Det(x) y = Neg(d) }"), *WEBGPU
    )
    assert result["transfer_ms"]["input"] is None
    assert result["transfer_ms"]["output"] > 0
    assert "transfer_in_latency" in warnings(result)


def test_litert_lists_the_nodes_that_its_gpu_leaves():
    writer = tflite_writer.Writer()
    x, a, b = (writer.tensor(name, (1, 4, 4, 4)) for name in ("x", "a", "mirrored"))
    writer.add("TANH", [x], a)
    writer.add(
        "LOCAL_RESPONSE_NORMALIZATION",
        [a],
        b,
        "LocalResponseNormalization",
        radius=1,
        bias=1,
        alpha=1,
        beta=1,
    )
    result = record(writer.save("model.tflite", [x], [b]), "--device", "gpu", ALLOW)
    assert result["placement"]["cpu_nodes"] == ["LOCAL_RESPONSE_NORMALIZATION 'mirrored'"]


def test_half_precision_on_a_gpu_is_really_half():
    tflite = tflite_writer.convolution_chain("model.tflite", 1, 4)
    for flags in [(tflite, "--device", "gpu", ALLOW), (models.convolution(), *WEBGPU)]:
        full, half = records(*flags, "--precision", "fp32,fp16")
        errors = [result["output_check"]["max_relative_error"] for result in (full, half)]
        assert errors[0] < 1e-5 < errors[1]


def test_a_plugin_can_be_named_and_a_missing_one_says_how_to_get_it():
    np.save("x.npy", models.ones(1, 8))
    flags = (models.relu(), *WEBGPU, "--input", "x.npy", "--option")
    assert record(*flags, "plugin=webgpu")["placement"]["versions"]["plugin"]
    assert "pip install onnxruntime-ep-other" in failure(*flags, "plugin=other")


def test_copies_that_a_runtime_hides_in_its_call_are_not_reported_as_transfers():
    result = record(models.relu(), "--runtime", "opencv", "--device", "opencl", ALLOW)
    assert result["output_check"]["passed"] is True
    assert (result["transfer_ms"]["input"], result["transfer_ms"]["output"]) == (None, None)
    assert "inside each call" in result["missing"]["transfer_ms.input"]
    assert {"transfer_in_latency", "unknown_placement"} <= warnings(result).keys()
