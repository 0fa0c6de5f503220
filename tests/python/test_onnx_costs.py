"""The costs of quantised, fused and shared layers in ONNX files, and the reader's limits."""

import os
from pathlib import Path

import models
import numpy as np
import onnx
import onnxruntime
import pytest
from models import ones
from program import document, record, refusal, warnings


def costs(model, *arguments):
    report = document("inspect", model, *arguments)
    return report["parameters"], report["macs"]


def test_four_bit_weights_are_counted_and_the_rest_is_float():
    graph = """(float[1, 8, 64] x) => (float[] y) {
        p = com.microsoft.MatMulNBits<K=64, N=64, bits=4, block_size=32>(x, w, scales)
        t = Transpose<perm=[0, 2, 1]>(p) s = MatMul(p, t) y = Softmax(s) }"""
    result = record(models.save(graph, w=ones(64, 2, 16, dtype=np.uint8), scales=ones(64, 2)))
    seen = result["model"]
    assert result["precision"] == "4bit_weights"
    assert (seen["parameters"], seen["macs"]) == (4096, 36_864)
    assert seen["float_operators"] == {"Transpose": 1, "MatMul": 1, "Softmax": 1}


def test_a_list_of_float_operators_is_whole_or_null():
    graph = """(float[1, 4] x) => (float[] y) {
        p = com.microsoft.DynamicQuantizeMatMul(x, w, scale) %s }"""
    constants = {"w": ones(4, 4, dtype=np.int8), "scale": np.float32(1), "yes": True}
    branches = """y = If(yes) <then_branch = t () => (float[] a) { a = Tanh(p) },
                               else_branch = e () => (float[] b) { b = Exp(p) }>"""
    result = record(models.save(graph % branches, **constants))
    assert result["model"]["float_operators"] == {"Tanh": 1}
    result = record(models.save(graph % "y = com.microsoft.Trilu(p)", **constants))
    assert result["model"]["float_operators"] is None
    assert "Trilu" in result["missing"]["model.float_operators"]


SCORES = 2 * 5 * 32  # For each key: 5 queries of width 32, by keys and then by values.


@pytest.mark.parametrize(
    ("outputs", "call", "weights", "parameters", "macs"),
    [
        (
            "y",
            "Attention<num_heads=2>(x, w, b)",
            {"w": (32, 96), "b": (96,)},
            3168,
            5 * 3072 + 5 * SCORES,
        ),
        (
            "y, k, v",
            "MultiHeadAttention<num_heads=2>(x, x, x, , , , past, past)",
            {},
            0,
            8 * SCORES,
        ),
        (
            "y, k, v",
            "GroupQueryAttention<num_heads=2, kv_num_heads=2>(x, x, x, past, past, last, total)",
            {},
            0,
            8 * SCORES,
        ),
        ("y", "FusedMatMul<transB=1>(x, w)", {"w": (3, 32)}, 96, 480),
        ("y", "SkipLayerNormalization(x, x, g, b)", {"g": (32,), "b": (32,)}, 64, 0),
    ],
    ids=range(5),
)
def test_fused_operators_have_the_runtimes_shapes(outputs, call, weights, parameters, macs):
    graph = f"""(float[1, 5, 32] x, float[1, 2, 3, 16] past) =>
        ({", ".join("float[] " + name for name in outputs.split(","))})
        {{ {outputs} = com.microsoft.{call} }}"""
    arrays = {name: ones(*shape) for name, shape in weights.items()}
    model = models.save(graph, last=np.int32([7]), total=np.int32(8), **arrays)
    feed = {"x": ones(1, 5, 32), "past": ones(1, 2, 3, 16)}
    actual = [list(each.shape) for each in onnxruntime.InferenceSession(model).run(None, feed)]
    report = document("inspect", model)
    assert [each["shape"] for each in report["outputs"]] == actual
    assert (report["parameters"], report["macs"]) == (parameters, macs)


QUANTISED = {
    "table": ones(9, 32),
    "packed": ones(9, 16, dtype=np.uint8),
    "scales": ones(9, 1),
    "gain": ones(32),
    "qkv": ones(32, 96, dtype=np.int8),
    "bias": ones(96),
    "nibbles": ones(48, dtype=np.uint8),
    "ranges": ones(3),
    "scale": np.float32(1),
    "zero": np.uint8(0),
}


@pytest.mark.parametrize(
    ("call", "parameters", "macs"),
    [
        ("EmbedLayerNormalization(ids, , table, table, , gain, gain)", 288 + 32, 0),
        ("GatherBlockQuantized<block_size=32>(packed, ids, scales)", 288, 0),
        ("MatMulBnb4<K=32, N=3, block_size=32, quant_type=1>(x, nibbles, ranges)", 96, 480),
        ("QAttention<num_heads=2>(q, qkv, bias, scale, scale)", 3168, 5 * 3072 + 5 * SCORES),
        ("QLinearConcat<axis=1>(scale, zero, q, scale, zero, q, scale, zero)", 0, 0),
    ],
    ids=range(5),
)
def test_quantised_operators_have_the_runtimes_types(call, parameters, macs):
    kind = "uint8" if "Concat" in call else "float"
    results = "r, lengths" if "Embed" in call else "r"
    graph = f"""(float[1, 5, 32] x, uint8[1, 5, 32] q, int32[1, 5] ids) => ({kind}[] y) {{
        {results} = com.microsoft.{call} y = Identity(r) }}"""
    model = models.save(graph, **QUANTISED)
    feed = {"x": ones(1, 5, 32), "q": ones(1, 5, 32, dtype="u1"), "ids": ones(1, 5, dtype="i4")}
    [actual] = onnxruntime.InferenceSession(model).run(None, feed)
    report = document("inspect", model)
    result = report["operators"][0]["outputs"][0]
    assert (result["dtype"], result["shape"]) == (actual.dtype.name, list(actual.shape))
    assert (report["parameters"], report["macs"]) == (parameters, macs)


def test_an_outer_product_has_macs_and_a_scaling_has_none():
    graph = '(float[1, 32] x, float[1, %d] z) => (float[] y) { y = Einsum<equation="%s">(x, z) }'
    assert costs(models.save(graph % (48, "bi,bj->bij"))) == (0, 1536)
    assert costs(models.save(graph % (32, "bi,bi->bi"))) == (0, 0)


def test_a_recurrent_layer_costs_the_lengths_that_are_given():
    graph = """(float[100, 2, 3] x, int64[2] lens) => (float[] y) {
        sorted, order = TopK(lens, two) n = Cast<to=6>(sorted)
        y = LSTM<hidden_size=2>(x, w, r, , n) }"""
    model = models.save(graph, w=ones(1, 8, 3), r=ones(1, 8, 2), two=[2])
    np.save("lens.npy", [10, 30])
    assert costs(model) == (40, 100 * 40)
    assert costs(model, "--input", "lens=10") == (40, 10 * 40)
    assert costs(model, "--input", "lens=lens.npy") == (40, 20 * 40)


def test_weights_that_a_function_or_a_data_file_shares_count_once():
    graph = """(float[1, 2] x) => (float[] y) { a = my.Layer(x) y = my.Layer(a) }
        <domain: "my", opset_import: ["": 18]> Layer (i) => (o) {
            k = Constant<value = float[2, 2] {1, 2, 3, 4}>() o = MatMul(i, k) }"""
    assert costs(models.save(graph)) == (4, 8)
    model = models.build("(float[1, 2] x) => (float[] y) { a = MatMul(x, v) y = MatMul(a, w) }")
    for name in "vw":
        tied = model.graph.initializer.add(name=name, data_type=1, dims=[2, 2], data_location=1)
        tied.external_data.add(key="location", value="tied.bin")
    Path("tied.onnx").write_bytes(model.SerializeToString())
    ones(2, 2).tofile("tied.bin")
    assert costs("tied.onnx") == (4, 8)


def test_weights_that_are_listed_as_inputs_are_named_as_a_cost():
    graph = "(float[1, 4] x, float[4, 4] w) => (float[1, 4] y) { y = MatMul(x, w) }"
    model = models.build(graph, opset=8, w=ones(4, 4))
    onnx.save(model, "listed.onnx")
    assert "folding and packing" in warnings(record("listed.onnx"))["weights_as_inputs"]
    model.ir_version = 3
    onnx.save(model, "old.onnx")
    assert "weights_as_inputs" not in warnings(record("old.onnx"))


def test_functions_and_files_past_the_limits_are_refused():
    def nested(depth, calls):
        functions = "".join(
            f'<domain: "my", opset_import: ["": 18, "my": 1]> F{i} (v) => (o) '
            + "{ "
            + calls.format(f"my.F{i - 1}" if i else "Relu")
            + " }"
            for i in range(depth)
        )
        return models.save(f"(float[1] x) => (float[] y) {{ y = my.F{depth - 1}(x) }} {functions}")

    assert "limit of 200000 nodes" in refusal("inspect", nested(25, "a = {0}(v) o = {0}(a)"))
    assert "limit of 100 calls" in refusal("inspect", nested(150, "o = {0}(v)"))
    os.truncate(models.relu(), 3 * 10**9)
    assert "at most 2 GiB" in refusal("inspect", "model.onnx")
