"""The ONNX reader: costs, shapes, order and external data."""

import os
from pathlib import Path

import models
import numpy as np
import onnx
import onnxruntime
import pytest
from models import ones
from program import call, document, record


def costs(model, *arguments):
    report = document("inspect", model, *arguments)
    return report["parameters"], report["macs"]


@pytest.mark.parametrize(
    ("shape", "body", "weights", "parameters", "macs"),
    [
        (
            "N,4,8,8",
            "y = Conv<group=2, strides=[2,2]>(x, w, b)",
            {"w": (6, 2, 3, 3), "b": (6,)},
            114,
            972,
        ),
        ("N,4,5,5", "y = ConvTranspose<strides=[2,2]>(x, w)", {"w": (4, 3, 2, 2)}, 48, 1200),
        ("N,7", "y = Gemm<transB=1>(x, w, b)", {"w": (3, 7), "b": (3,)}, 24, 21),
        ("N,5,7", "a = MatMul(x, w) y = Add(a, b)", {"w": (7, 3), "b": (3,)}, 24, 105),
        ("N,7", "a = MatMul(x, w) y = Add(a, b)", {"w": (7, 1), "b": (1,)}, 8, 7),
        ("N,7", "a = MatMul(x, w) y = MatMul(a, w)", {"w": (7, 7)}, 49, 98),
        ("N,7", "w = MatMul(a, b) y = MatMul(x, w)", {"a": (7, 2), "b": (2, 7)}, 28, 49),
        ("N,5,7", 'y = Einsum<equation="...ik,kj->...ij">(x, w)', {"w": (7, 3)}, 21, 105),
        (
            "5,batch,3",
            "y = LSTM<hidden_size=2>(x, w, r)",
            {"w": (1, 8, 3), "r": (1, 8, 2)},
            40,
            200,
        ),
        ("N,2,5,4", "y = Attention(x, x, x)", {}, 0, 400),
        ("N,3,4", "y = BatchNormalization(x, s, b, m, v)", dict.fromkeys("sbmv", (3,)), 6, 0),
        ("N,7", "a = Mul(x, k) y = Clip(a, k, k)", {"k": ()}, 0, 0),
        ("N,7", "a = com.microsoft.Gelu(x) y = MatMul(a, w)", {"w": (7, 3)}, 21, 21),
    ],
    ids=range(13),
)
def test_costs_are_for_one_sample(shape, body, weights, parameters, macs):
    arrays = {name: ones(*size) for name, size in weights.items()}
    model = models.save(f"(float[{shape}] x) => (float[] y) {{ {body} }}", opset=23, **arrays)
    assert costs(model) == costs(model, "--batch", "3") == (parameters, macs)


def test_an_unknown_cost_is_null_with_a_reason_and_never_a_partial_sum():
    graph = "(float[1, len, 7] x) => (float[] y) { a = MatMul(x, w) y = %s }"
    open_size = models.save(graph % "Relu(a)", w=ones(7, 7))
    assert (costs(open_size), costs(open_size, "--dim", "len=2")) == ((49, None), (49, 98))
    custom = models.save(graph % "my.Swirl(a, v)", w=ones(7, 7), v=ones(9))
    report = document("inspect", custom, "--dim", "len=2")
    assert (report["parameters"], report["macs"]) == (None, None)
    assert "Swirl" in report["missing"]["macs"]
    assert (
        "unknown: there is no cost rule for my:Swirl"
        in call("inspect", custom, "--dim", "len=2").stdout
    )


@pytest.mark.parametrize(
    "steps",
    [
        "r = Gather(s, order)",
        "r = Slice(s, last, before_first, zero, last)",
        "a = Slice(s, zero, last) b = ReduceProd(a) r = Concat<axis=0>(last, b)",
        "a = Cast<to=1>(s) b = Div(a, ratio) c = Ceil(b) r = Cast<to=7>(c)",
        "a = Mod(s, order1) b = Equal(a, zero) r = Where(b, s, order1)",
        "a = Shape<start=1>(x) b = Size(x) c = Div(b, a) d = Max(c, a) r = Sub(d, last)",
        "a = Unsqueeze(s, zero) b = Concat<axis=0>(a, a) c = Transpose(b) r = Reshape(c, last)",
        "a = Gather(s, one) r = Range(one, a, one)",
        "a = ReduceMax(s) b = ReduceMin(s) c = ReduceSum(s) r = Concat<axis=0>(a, b, c)",
    ],
)
def test_shape_arithmetic_is_folded_as_the_runtime_computes_it(steps):
    graph = f"""(float[N, 4, 5] x) => (float[] y) {{
        s = Shape(x) {steps} t = Abs(r) y = ConstantOfShape(t) }}"""
    constants = {
        "order": [2, 0, -2],
        "order1": [2, 3, 5],
        "last": [-1],
        "before_first": [-(2**63)],
        "zero": [0],
        "one": 1,
    }
    model = models.save(graph, ratio=np.float32(1.5), **constants)
    [actual] = onnxruntime.InferenceSession(model).run(None, {"x": ones(2, 4, 5)})
    assert document("inspect", model, "--batch", "2")["outputs"][0]["shape"] == list(actual.shape)


def test_a_branch_costs_what_it_takes_and_all_branches_hold_parameters():
    graph = """(bool wide, float[1, 4] x) => (float[] y) {
        y = If(wide) <then_branch = t () => (float[] a) { a = MatMul(x, w) },
                      else_branch = e () => (float[] b) { b = MatMul(x, v) }> }"""
    model = models.save(graph, w=ones(4, 9), v=ones(4, 2))
    assert costs(model) == (44, None)
    assert costs(model, "--input", "wide=true") == (44, 36)
    assert costs(model, "--input", "wide=false") == (44, 8)


def test_a_loop_that_can_stop_early_has_no_known_cost():
    graph = """(float[1, 4] x) => (float[] y) {
        y = Loop(many, , x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] u) {
            d = Less(i, few) u = MatMul(v, w) }> }"""
    assert costs(models.save(graph, w=ones(4, 4), many=1000, few=2)) == (16, None)


def test_a_scan_costs_its_body_at_each_step():
    graph = """(float[1, 4] h, float[6, 1, 4] xs) => (float[] y) {
        last, all = Scan(h, xs) <num_scan_inputs=1,
          body = b (float[] s, float[] x) => (float[] t, float[] o) {
            a = Add(s, x) t = MatMul(a, w) o = Identity(t) }>
        y = MatMul(all, w) }"""
    assert costs(models.save(graph, w=ones(4, 4))) == (16, 192)


@pytest.mark.parametrize(
    ("shape", "flags", "batch"),
    [
        ("5,1,3", "", 1),
        ("5,4,3", "", 4),
        ("T,N,3", "--dim T=5 --batch 4", 4),
        ("?,?,3", "--shape 5x2x3", 2),
    ],
)
def test_the_steps_of_a_time_major_input_are_not_its_batch(shape, flags, batch):
    graph = f"(float[{shape}] x) => (float[] y) {{ y = RNN<hidden_size=2>(x, w, r) }}"
    model = models.save(graph, w=ones(1, 2, 3), r=ones(1, 2, 2))
    report = document("inspect", model, *flags.split())
    assert (report["batch"], report["macs"]) == (batch, 50)


def test_dynamic_quantisation_keeps_the_costs():
    graph = """(float[1, 4] x) => (float[] y) { q, s, z = DynamicQuantizeLinear(x)
        p = MatMulInteger(q, w, z) f = Cast<to=1>(p) both = Mul(s, scales) y = Mul(f, both) }"""
    model = models.save(graph, w=ones(4, 3, dtype=np.int8), scales=ones(3))
    assert (*costs(model), document("inspect", model)["precision"]) == (12, 12, "int8")


def test_an_unknown_operator_with_quantised_weights_is_not_fp32():
    graph = "(float[1, 16] x) => (float[] y) { y = com.microsoft.MatMulFpQ4(x, w) }"
    report = document("inspect", models.save(graph, w=ones(4, 1, 8, dtype=np.uint8)))
    assert report["precision"] == "mixed"
    assert "com.microsoft:MatMulFpQ4" in report["missing"]["macs"]


def test_an_absent_attribute_has_its_schemas_default():
    graph = "(float[1, 128, 1] x) => (float[] y) { y = STFT(x, step, , length) }"
    model = models.save(graph, step=8, length=16)
    assert document("inspect", model)["outputs"][0]["shape"] == [1, 15, 9, 2]


def test_local_functions_are_counted():
    graph = """(float[1, 4] x) => (float[] y) { a = my.Layer(x, w) y = my.Layer(a, w) }
        <domain: "my", opset_import: ["": 18]> Layer (i, k) => (o) { o = MatMul(i, k) }"""
    model = models.save(graph, w=ones(4, 4))
    assert costs(model) == (16, 32)
    assert record(model)["model"]["macs"] == 32


@pytest.mark.parametrize(("activations", "precision"), [("d", "int8"), ("x", "mixed")])
def test_quantised_weights_count_without_their_scales(activations, precision):
    graph = f"""(float[1, 4] x) => (float[] y) {{
        q = QuantizeLinear(x, s) d = DequantizeLinear(q, s)
        w = DequantizeLinear(k, scales) y = MatMul({activations}, w) }}"""
    model = models.save(graph, k=ones(4, 3, dtype=np.int8), s=np.float32(0.1), scales=ones(3))
    assert costs(model) == (12, 12)
    assert record(model)["precision"] == precision


def test_operators_are_listed_in_execution_order():
    model = models.save("(float[N, 2] x) => (float[N, 2] y) { y = Neg(b) a = Abs(x) b = Exp(a) }")
    report = document("inspect", model)
    assert [(node["name"], node["op"]) for node in report["operators"]] == [
        ("a", "Abs"),
        ("b", "Exp"),
        ("y", "Neg"),
    ]
    assert (report["inputs"][0]["shape"], report["inputs"][0]["declared_shape"]) == (
        [1, 2],
        ["N", 2],
    )


def test_the_newest_opset_runs():
    graph = "(float[1, 4] x) => (float[1, 4] y) { y = MatMul(x, w) }"
    model = models.save(graph, opset=onnx.defs.onnx_opset_version(), w=ones(4, 4))
    assert record(model)["model"]["macs"] == 16


def test_the_digest_and_the_subnormal_count_cover_external_data():
    model = models.with_external_data()
    before = record(model)["model"]
    assert before["size_bytes"] == Path(model).stat().st_size + 4 * 64 * 64
    with Path("weights.bin").open("r+b") as file:
        file.write(np.float32(1e-40).tobytes())
    assert record(model)["model"]["digest"] != before["digest"]
    assert document("inspect", model)["subnormal_weights"] == 1


def test_a_model_over_2_gb_runs():
    rows, width = 600_000, 1024
    model = models.build("(int64[1, 4] ids) => (float[] y) { y = Gather(table, ids) }")
    table = model.graph.initializer.add(
        name="table", data_type=1, dims=[rows, width], data_location=1
    )
    table.external_data.add(key="location", value="table.bin")
    Path("model.onnx").write_bytes(model.SerializeToString())
    Path("table.bin").touch()
    os.truncate("table.bin", rows * width * 4)
    result = record("model.onnx")
    assert result["model"]["parameters"] == rows * width
    assert result["model"]["size_bytes"] > 2**31


def test_given_values_do_not_make_their_readers_constants():
    graph = "(float[1, 4] x) => (y) { h = Cast<to=10>(x) y = MatMul(h, w) }"
    model = models.save(graph, w=np.ones((4, 9), np.float16))
    np.save("x.npy", ones(1, 4))
    given = document("inspect", model, "--input", "x=x.npy")
    assert (given["macs"], given["precision"]) == (36, "fp16")
