"""--precision int8, which quantises a float model on real samples."""

import logging
from pathlib import Path
from types import SimpleNamespace

import models
import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_static
from program import call, record, records, refusal

# Without VNNI, signed weights may overflow, which is not what these tests are about.
INT8 = ("--precision", "int8", "--data", "set.npz", "--no-output-check")


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.setenv("INFERMETER_CACHE", str(tmp_path / "cache"))
    values = models.images(21)
    np.savez("set.npz", x=values)
    models.classifier()
    return values


def outputs_of(model, images):
    return onnxruntime.InferenceSession(model).run(None, {"x": images})[0]


def test_the_saved_file_computes_as_quantize_static_s(images):
    onnx.save(onnx.load("model.onnx"), "split.onnx", save_as_external_data=True, location="w.bin")
    before = set(Path().iterdir())
    done = call("compile", "split.onnx", *INT8[:4], "--batch", "4", "--save", "ours.onnx")
    assert done.returncode == 0, done.stderr
    assert {path.name for path in set(Path().iterdir()) - before} == {"ours.onnx", "cache"}
    feeds = iter({"x": image[None]} for image in images)
    logging.disable(logging.WARNING)
    quantize_static(
        "model.onnx", "theirs.onnx", SimpleNamespace(get_next=lambda: next(feeds, None))
    )
    assert np.array_equal(outputs_of("ours.onnx", images), outputs_of("theirs.onnx", images))
    assert not np.array_equal(outputs_of("ours.onnx", images), outputs_of("model.onnx", images))


def test_it_is_a_twin_of_the_float_model_and_is_cached_by_its_data(images):
    flags = ("model.onnx", "--precision", "fp32,int8", *INT8[2:], "--layers")
    full, int8 = records(*flags, command="compare")
    assert (int8["precision"], int8["model"]["name"]) == ("int8", "model.onnx")
    assert 0.9 < int8["similarity"]["cosine"] < 1
    assert int8["model"]["size_bytes"] < full["model"]["size_bytes"]
    assert "int8" in {layer["precision"] for layer in int8["layers"]}
    assert int8["compile_ms"] > 0
    assert "cache" in record("model.onnx", *INT8, "--runtime", "openvino")["missing"]["compile_ms"]
    np.savez("set.npz", x=2 * images)
    assert record("model.onnx", *INT8)["compile_ms"] > 0


def test_it_needs_data_and_a_float_model(images):
    assert "needs --data" in refusal("run", "model.onnx", "--precision", "int8")
    assert call("compile", "model.onnx", "--precision", "fp16", "--save", "h.onnx").returncode == 0
    assert "this one is onnx in fp16" in refusal("run", "h.onnx", *INT8)
    already = record(models.quantised_twin(), "--precision", "int8", "--no-output-check")
    assert (already["precision"], already["compile_ms"]) == ("int8", None)
