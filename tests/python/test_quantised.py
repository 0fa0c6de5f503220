"""What quantised and mixed models really compute in, and how closely they follow their twins."""

import models
import numpy as np
import onnxruntime
import pytest
from program import document, record, records, warnings


def outputs_of(model, feed, **entries):
    options = onnxruntime.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(f"session.{key}", value)
    return onnxruntime.InferenceSession(model, options).run(None, feed)[0]


def test_padding_is_left_out_and_each_sample_counts_alike():
    table = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)
    other = table.copy()
    other[0], other[5] = -100 * table[0], table[5] + 1
    # The pooled output is as wide as the batch is long, and has no positions.
    graph = """(int64[B, S] input_ids, int64[B, S] attention_mask)
        => (float[B, S, 4] states, float[B, 4] pooled) {
        states = Gather(table, input_ids) pooled = Gather<axis=1>(states, first) }"""
    for file, weights in (("a.onnx", table), ("b.onnx", other)):
        models.save(graph, file=file, table=weights, first=np.int64(0))
    ids = np.array([[1, 2, 3, 0], [5, 0, 0, 0]])
    np.save("ids.npy", ids)
    np.save("mask.npy", (ids > 0).astype(np.int64))
    flags = ("--input", "input_ids=ids.npy", "--input", "attention_mask=mask.npy")
    similarity = records("a.onnx", "b.onnx", *flags, command="compare")[1]["similarity"]
    worst = table[5] @ other[5] / np.linalg.norm(table[5]) / np.linalg.norm(other[5])
    cosines = [output["cosine"] for output in similarity["outputs"]]
    assert cosines == pytest.approx([(1 + worst) / 2] * 2)
    assert similarity["worst_cosine"] == pytest.approx(worst)


WITH_POSITIONS = "Transpose<perm=[0, 2, 1]>(masked)"
POOLED = "ReduceSum<keepdims=0>(masked, along)"


@pytest.mark.parametrize("sizes", [("1, 8", "1, 8"), ("B, S", "B, width")])
@pytest.mark.parametrize("last", [POOLED, "Gather<axis=1>(masked, first)", WITH_POSITIONS])
def test_features_are_not_taken_for_padding_when_they_are_as_many_as_the_positions(sizes, last):
    table = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    other = table * np.float32([1, 1, 1, -1, -1, -1, -1, -1])
    result = "float[] y" if last == WITH_POSITIONS else f"float[{sizes[1]}] y"
    graph = f"""(int64[{sizes[0]}] ids, int64[{sizes[0]}] attention_mask) => ({result}) {{
        states = Gather(table, ids) keys = Transpose<perm=[0, 2, 1]>(states)
        scores = MatMul(states, keys) weights = Softmax(scores) mixed = MatMul(weights, states)
        real = Cast<to=1>(attention_mask) column = Unsqueeze(real, end)
        masked = Mul(mixed, column) y = {last} }}"""
    feed = {"ids": np.array([[1, 2, 3] + [0] * 5]), "attention_mask": np.array([[1] * 3 + [0] * 5])}
    flags = []
    for name, values in feed.items():
        np.save(f"{name}.npy", values)
        flags += ["--input", f"{name}={name}.npy"]
    files = [
        models.save(graph, file=file, table=weights, first=np.int64(0), along=[1], end=[2])
        for file, weights in (("a.onnx", table), ("b.onnx", other))
    ]
    a, b = (outputs_of(file, feed).ravel() for file in files)
    cosine = records(*files, *flags, command="compare")[1]["similarity"]["cosine"]
    assert cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-5)
    assert cosine < 0.9


def residual():
    """Of three quantised convolutions, the first two touch the tensor that branches."""

    def convolve(x, y, scale):
        return f"""w{y} = DequantizeLinear(w, fine, zero) c{y} = {models.CONVOLVE}({x}, w{y})
            q{y} = QuantizeLinear(c{y}, {scale}, zero)
            {y} = DequantizeLinear(q{y}, {scale}, zero)"""

    graph = f"""(float[1, 16, 32, 32] x) => (float[1, 16, 32, 32] y) {{
        q = QuantizeLinear(x, fine, zero) a = DequantizeLinear(q, fine, zero)
        {convolve("a", "b", "coarse")} {convolve("b", "c", "coarse")} {convolve("c", "d", "coarse")}
        y = Add(b, d) }}"""
    weights = np.random.default_rng(0).integers(-20, 21, (16, 16, 3, 3), np.int8)
    scales = {"fine": np.float32(1 / 127), "coarse": np.float32(0.04), "zero": np.int8(0)}
    return models.save(graph, opset=13, w=weights, **scales)


def test_quantised_operators_that_ran_in_float_are_named():
    flags = ("--runtime", "onnxruntime,openvino", "--isolated")
    widened, kept = records(residual(), *flags, command="layers")
    assert widened["model"]["float_operators"] == {"Conv": 2, "Add": 1}
    assert "2 of the 3 quantised convolutions" in warnings(widened)["precision_widened"]
    pieces = [layer["precision"] for layer in widened["layers"] if layer["op"] == "Conv"]
    assert pieces == ["fp32", "fp32", "int8"]
    assert kept["model"]["float_operators"] == {"Add": 1}
    assert "precision_widened" not in warnings(kept)
    [swept] = document("sweep", "model.onnx", "--repetitions", "2", "--budget", "10ms")["results"]
    assert swept["model"]["float_operators"] == widened["model"]["float_operators"]


PRODUCTS = {
    "fused": """v = DequantizeLinear(w, fine, zero) c = MatMul(b, v)
        d = QuantizeLinear(c, wide, mid)""",
    "shared zero point": """v = DequantizeLinear(w, fine, zero) u = DequantizeLinear(w2, fine, zero)
        c = MatMul(b, v) d = QuantizeLinear(c, wide, mid)
        e = MatMul(b, u) f = QuantizeLinear(e, wide, mid) z = DequantizeLinear(f, wide, mid)""",
    "one operator": "d = QLinearMatMul(a, fine, mid, w, fine, zero, wide, mid)",
}


@pytest.mark.parametrize("form", PRODUCTS)
def test_the_point_that_overflows_is_named_and_the_reference_is_right(form):
    more = ", float[8, 64] z" if "z =" in PRODUCTS[form] else ""
    graph = f"""(float[8, 64] x) => (float[8, 64] y{more}) {{
        a = QuantizeLinear(x, fine, mid) b = DequantizeLinear(a, fine, mid) {PRODUCTS[form]}
        y = DequantizeLinear(d, wide, mid) }}"""
    w = np.tile(np.int8([127, 127, -60, -60]), (64, 16)).T
    scales = {"fine": np.float32(1 / 127), "wide": np.float32(0.25)}
    zeros = {"zero": np.int8(0), "mid": np.uint8(128)}
    model = models.save(graph, opset=19, w=w, w2=-w, **scales, **zeros)
    exact = w.sum(axis=0) / 127
    overflows = abs(outputs_of(model, {"x": models.ones(8, 64)}) - exact).max() > 1
    result = record(model, "--input", "1", status=int(overflows))
    assert result["status"] == ("invalid" if overflows else "ok")
    assert ("session.x64quantprecision=1" in (result["error"] or "")) == overflows
    if form == "fused":
        cured = record(model, "--input", "1", "--option", "session.x64quantprecision=true")
        assert cured["output_check"]["max_relative_error"] == 0
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = "model.ort"
        onnxruntime.InferenceSession(model, options)
        frozen = record("model.ort", "--input", "1")
        assert ("VNNI" in frozen.get("output_check", {}).get("reason", "")) == overflows


def test_precision_sets_every_float_part_of_a_mixed_model():
    graph = """(float[4, 8] x) => (float16[4, 8] y) {
        a = MatMul(x, full) b = Cast<to=10>(a) y = MatMul(b, half) }"""
    weights = np.random.default_rng(0).normal(size=(8, 8))
    model = models.save(graph, full=weights.astype("f4"), half=weights.astype("f2"))
    results = records(model, "--precision", "fp32,fp16")
    results.append(record(model, "--precision", "fp32", "--runtime", "openvino"))
    assert [result["precision"] for result in results] == ["fp32", "fp16", "fp32"]
    assert all(result["output_check"]["passed"] for result in results)
    assert {result["outputs"][0]["dtype"] for result in results} == {"float16"}
    document("compile", model, "--precision", "fp32", "--save", "full.onnx")
    assert document("inspect", "full.onnx")["precision"] == "fp32"


def test_precision_leaves_the_quantised_part_alone():
    full, half = records(models.quantised_twin(), "--precision", "fp32,fp16", "--no-output-check")
    assert (full["precision"], half["precision"]) == ("int8", "int8+fp16")
    assert half["model"]["float_operators"] == {"Tanh": 1}
    document("compile", "int8.onnx", "--precision", "fp16", "--save", "half.onnx")
    operators = document("inspect", "half.onnx")["operators"]
    types = {each["op"]: each["outputs"][0]["dtype"] for each in operators}
    assert (types["Conv"], types["Tanh"]) == ("float32", "float16")
