"""Values that decide a model's cost are named when they are guessed, and all can be given."""

from pathlib import Path

import ml_dtypes
import models
import numpy as np
import onnx
import pytest
from models import ones
from program import document, record, refusal, warnings


def test_a_speed_that_sets_the_length_is_one():
    graph = """(float[1] x, float[1] speed) => (float[] y) {
        n = Div(frames, speed) r = Sigmoid(x) whole = Cast<to=7>(n) y = Expand(r, whole) }"""
    model = models.save(graph, frames=np.float32([500]))
    result = record(model)
    assert (result["outputs"][0]["shape"], result["guesses"]) == ([500], ["--input speed=VALUE"])
    assert "'speed' sets a size" in warnings(result)["guessed_input"]
    result = record(model, "--input", "speed=2")
    assert (result["outputs"][0]["shape"], result["guesses"]) == ([250], [])


def test_data_that_sets_a_size_is_named_and_a_full_mask_is_no_guess():
    graph = """(float[8] scores, int64[8] mask) => (float[] y) {
        total = ReduceSum(scores) a = Cast<to=7>(total) b = ReduceSum(mask)
        size = Concat<axis=0>(a, b) y = ConstantOfShape(size) }"""
    result = record(models.save(graph))
    assert result["guesses"] == ["--input scores=FILE"]
    assert result["inputs"][0]["source"] == "uniform in (0, 1)"


def test_lengths_that_make_a_mask_are_full():
    graph = """(float[1, 6] x, int64[1] n) => (float[] y) {
        kept = Less(positions, n) factor = Cast<to=1>(kept) y = Mul(x, factor) }"""
    result = record(models.save(graph, positions=np.arange(6)))
    assert result["inputs"][1]["source"].startswith("all 6")


def test_a_switch_and_a_lone_length_are_guesses_and_a_batch_is_none():
    graph = """(float[N, 4] x, bool wide) => (float[] y) {
        y = If(wide) <then_branch = t () => (float[] a) { a = MatMul(x, w) },
                      else_branch = e () => (float[] b) { b = Relu(x) }> }"""
    assert record(models.save(graph, w=ones(4, 4)))["guesses"] == ["--input wide=VALUE"]
    model = models.save("(float[?] audio) => (float[?] y) { y = Relu(audio) }")
    assert record(model)["guesses"] == ["--shape audio=SHAPE"]


def test_values_that_would_saturate_are_refused():
    graph = "(int8[100] x) => (float[100] y) { y = DequantizeLinear(x, scale) }"
    model = models.save(graph, scale=np.float32(0.5))
    np.save("pixels.npy", np.arange(100, dtype=np.uint8))
    for given in ("pixels.npy", "200"):
        assert "from -64 to 63.5" in refusal("run", model, "--input", f"x={given}")
    np.save("outlier.npy", np.float32([*range(-49, 50), 1000]))
    assert document("inspect", model, "--input", "x=outlier.npy")["batch"] == 1


@pytest.mark.parametrize(
    ("saved", "declared"),
    [("bfloat16", "bfloat16"), ("float8_e4m3fn", "float8e4m3fn"), ("float8_e5m2", "float8e5m2")],
)
def test_arrays_of_ml_dtypes_are_read(saved, declared):
    graph = f"({declared}[2] x) => (float[2] y) {{ y = Cast<to=1>(x) }}"
    model = models.save(graph, opset=21)
    values = np.array([1.5, -2], getattr(ml_dtypes, saved))
    np.save("x.npy", values)
    onnx.save_tensor(onnx.numpy_helper.from_array(values), "x.pb")
    array, proto = (record(model, "--input", file)["inputs"][0] for file in ("x.npy", "x.pb"))
    assert array["digest"] == proto["digest"]


def test_a_sequence_is_generated_or_given():
    graph = "(seq(float[?, 4]) xs) => (float[] y) { y = ConcatFromSequence<axis=0>(xs) }"
    model = models.save(graph)
    np.save("stack.npy", ones(3, 2, 4))
    ragged = onnx.numpy_helper.from_list([ones(1, 4), ones(6, 4)])
    Path("ragged.pb").write_bytes(ragged.SerializeToString())
    for flags, rows in [("--shape 5x2x4", 10), ("--input stack.npy", 6), ("--input ragged.pb", 7)]:
        result = record(model, *flags.split())
        assert (result["outputs"][0]["shape"], result["batch"]) == ([rows, 4], 1)
    result = record(models.save(graph.replace("?", "2")))
    assert (result["outputs"][0]["shape"], result["guesses"]) == ([2, 4], ["--shape xs=Nx2x4"])


def test_an_input_with_a_default_can_be_given():
    graph = "(float[1] x, int64[1] size) => (float[] y) { y = Expand(x, size) }"
    model = models.save(graph, size=[3])
    assert record(model)["outputs"][0]["shape"] == [3]
    assert record(model, "--input", "size=9")["outputs"][0]["shape"] == [9]
