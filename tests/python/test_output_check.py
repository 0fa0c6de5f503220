import models
import numpy as np
import pytest
from program import QUICK, UNRULY, call, document, record, records, refusal, warnings


@pytest.fixture
def unruly(test_modules):
    """Its outputs are its input, which is right for this model, until it is told to spoil one."""
    model = models.save(
        "(float[8] x) => (float[8] a, float[8] b, float[8] c)"
        "{ a = Relu(x) b = Relu(x) c = Relu(x) }"
    )
    return (model, *UNRULY, "--option")


@pytest.mark.parametrize(("act", "cause"), [("zero-b", "differs"), ("nan-b", "NaN")])
def test_one_spoilt_output_makes_the_point_invalid(unruly, act, cause):
    good, bad = records(*unruly, f"act=none,{act}", command="compare", status=1)
    assert (good["status"], good["output_check"]["max_relative_error"]) == ("ok", 0)
    assert (bad["status"], bad["latency_ms"]) == ("invalid", None)
    assert "versus_baseline" not in bad
    assert "'b'" in bad["error"]
    assert cause in bad["error"]
    assert [each["passed"] for each in bad["output_check"]["outputs"]] == [True, False, True]
    assert document("results")["results"][1] == bad


def test_the_check_can_be_skipped_or_given_another_tolerance(unruly):
    assert "output_check" not in record(*unruly, "act=zero-b", "--no-output-check")
    flags = (models.convolution(), "--precision", "fp16", "--output-tolerance", "0.0001%")
    assert record(*flags, status=1)["status"] == "invalid"


def test_compiling_on_the_device_has_its_own_time_and_timeout(unruly):
    assert record(*unruly, "act=compile", "--timeout", "1s")["compile_ms"] >= 1200
    hung = record(*unruly, "act=hang-compile", "--compile-timeout", "1s", status=1)
    assert "--compile-timeout" in hung["error"]


def test_a_real_overflow_at_half_precision_is_caught():
    result = record(models.dense(value=60_000), "--precision", "fp16", "--runtime", "tvm", status=1)
    assert (result["status"], result["output_check"]["passed"]) == ("invalid", False)


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        ("(float[8] x) => (float[8] y) { r = RandomUniformLike(x) y = Add(x, r) }", "random"),
        ("(int16[8] x) => (int16[8] y) { y = Pow(x, x) }", "the reference cannot run"),
    ],
)
def test_without_a_reference_the_check_is_null_with_a_reason(graph, reason):
    result = record(models.save(graph), "--runtime", "openvino")
    assert result["output_check"]["passed"] is None
    assert reason in result["output_check"]["reason"]
    assert reason in warnings(result)["unchecked_outputs"]


def test_a_quantised_twin_is_compared_by_its_outputs():
    pair = (models.convolution("float.onnx"), models.quantised_twin())
    first, twin = records(*pair, "--min-similarity", "0.99", command="compare")
    assert "similarity" not in first
    [output] = twin["similarity"]["outputs"]
    assert 0.999 < output["cosine"] < 1
    assert 25 < output["sqnr_db"] < 60
    assert (first["model"]["float_operators"], twin["model"]["float_operators"]) == (
        None,
        {"Tanh": 1},
    )
    table = call("compare", *pair, *QUICK).stdout
    assert all(word in table for word in ("cosine", " dB", "1 Tanh"))


def test_a_ruined_twin_fails_the_gate_however_fast_it_is():
    pair = (models.convolution("float.onnx"), models.quantised_twin(output_scale=1000))
    _, twin = records(*pair, "--min-similarity", "0.9", command="compare", status=3)
    assert twin["similarity"]["cosine"] == 0


def test_the_gate_refuses_models_that_are_no_twins():
    pair = (models.convolution("a.onnx"), models.relu("b.onnx"))
    assert "inputs differ" in refusal("compare", *pair, "--min-similarity", "0.9")
    assert "cosine" in refusal("compare", *pair, "--min-similarity", "99")
    assert "similarity" not in records(*pair, command="compare")[1]


def test_twins_inputs_and_outputs_are_paired_by_name_whatever_their_order():
    body = "{ d = Sub(a, b) s = Add(a, b) }"
    one = models.save(f"(float[4] a, float[4] b) => (float[4] d, float[4] s) {body}", file="1.onnx")
    two = models.save(
        f"(float[4] b, float[4] a) => (float[4] t, float[4] d) {body.replace('s =', 't =')}",
        file="2.onnx",
    )
    np.save("a.npy", np.arange(4))
    twin = records(one, two, "--input", "a=a.npy", command="compare")[1]
    assert [(each["cosine"], each["sqnr_db"]) for each in twin["similarity"]["outputs"]] == [
        (1, None)
    ] * 2


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [("int64", 900, 3), ("float", 0, 0), ("float", 1, 100), ("float", 1, 0.5)],
)
def test_ruin_that_a_cosine_misses_fails_the_gate(kind, first, second):
    for name, value in (("a", first), ("b", second)):
        types = f"({kind}[1] x) => ({kind}[1] {name})"
        factor = np.array([value], "f4" if kind == "float" else kind)
        models.save(
            f"{types} {{ s = Add(x, one) {name} = Mul(s, w) }}",
            file=f"{name}.onnx",
            w=factor,
            one=np.ones_like(factor),
        )
    records("a.onnx", "b.onnx", "--min-similarity", "0.99", command="compare", status=3)


def test_an_option_on_the_default_runtime_is_checked_too():
    result = record(models.convolution(), "--option", "graph_optimization_level=disable")
    assert result["output_check"]["passed"]


def test_openvino_does_not_pass_fp32_off_as_fp64():
    double = models.save("(double[1, 4] x) => (double[1, 4] y) { y = MatMul(x, w) }", w=np.eye(4))
    assert "add --precision fp32" in record(double, "--runtime", "openvino", status=1)["error"]
    assert record(double, "--runtime", "openvino", "--precision", "fp32")["precision"] == "fp32"
