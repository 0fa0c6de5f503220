"""An axis is a batch only if the graph keeps its entries apart, up to the outputs."""

import models
import numpy as np
import openvino
import pytest
from models import ones
from program import document, record, refusal, warnings

from bench.tflite_writer import Writer

ATTEND = """a = Transpose<perm=[1, 0, 2]>(x) k = Transpose<perm=[1, 2, 0]>(x) s = MatMul(a, k)
    v = MatMul(s, a) y = Transpose<perm=[1, 0, 2]>(v)"""
CONSTANTS = {"w": ones(4, 4), "zero": [0], "rows": [-1, 4], "row": [1, -1], "one": 1}


def model_of(shape, body):
    return models.save(f"(float[{shape}] x) => (float[] y) {{ {body} }}", **CONSTANTS)


def seen(model, *flags):
    report = document("inspect", model, *flags)
    return report["batch"], report["macs"]


@pytest.mark.parametrize(
    ("body", "batch"),
    [
        ("y = MatMul(x, w)", 4),
        ("r = Reshape(x, rows) y = MatMul(r, w)", 4),
        ("t = Transpose(x) y = Softmax<axis=0>(t)", 4),
        ("k = Transpose<perm=[0, 2, 1]>(x) y = MatMul(x, k)", 4),
        ("m = ReduceMax(x) y = Div(x, m)", 4),
        ('y = Einsum<equation="bik,bjk->bij">(x, x)', 4),
        ("y = my.Swirl(x)", 4),
        ("y = Reshape(x, row)", 1),
        ("r = Reshape(x, row) y = Concat<axis=1>(r, r)", 1),
        ("y = ReduceSum(x)", 1),
        ('y = Einsum<equation="aik,bik->ab">(x, x)', 1),
    ],
    ids=range(11),
)
def test_equal_sizes_do_not_hide_which_axis_is_mixed(body, batch):
    assert seen(model_of("batch, 4, 4", body), "--dim", "batch=4")[0] == batch


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax<axis=0>(x)",
        "m = ReduceMean(x, zero) y = Sub(x, m)",
        "t = Transpose(x) y = MatMul(t, x)",
        "y = Gather(x, one)",
    ],
)
def test_rows_that_are_mixed_are_no_batch(body):
    assert seen(model_of("4, 4", body))[0] == 1
    model = model_of("N, 4", body)
    assert seen(model, "--dim", "N=4")[0] == 1
    assert "would not be separate samples" in refusal("run", model, "--batch", "4")


def test_a_mixed_size_is_one_only_where_the_file_meant_a_batch():
    mixing = "y = Softmax<axis=0>(x)"
    assert "--shape x=Nx4" in refusal("run", model_of("?, 4", mixing))
    folded = model_of("?, 4", "r = Reshape(x, row) y = Softmax(r)")
    assert document("inspect", folded)["inputs"][0]["shape"] == [1, 4]
    assert record(model_of("N, 4", mixing))["guesses"] == ["--dim N=N"]


def test_a_waveform_is_one_sample_and_its_length_is_asked_for():
    graph = "(float[unk__7] x) => (float[] y) { r = Reshape(x, s) y = Conv<strides=[160]>(r, w) }"
    model = models.save(graph, s=[1, 1, -1], w=ones(8, 1, 400))
    assert seen(model, "--shape", "16000") == (1, 313_600)
    assert seen(model, "--shape", "16000", "--batch", "1") == (1, 313_600)
    assert "--dim unk__7=N" in refusal("run", model)
    assert seen(model_of("?", "r = Unsqueeze(x, zero) y = Tanh(r)"), "--shape", "100")[0] == 1


def test_a_sequence_that_comes_first_leaves_the_batch_second():
    macs = 2 * 6 * 6 * 4
    assert seen(model_of("s77, 1, 4", ATTEND), "--shape", "6x1x4") == (1, macs)
    assert seen(model_of("6, 3, 4", ATTEND)) == (3, macs)
    model = model_of("s77, s27, 4", ATTEND)
    assert seen(model, "--shape", "6x3x4") == (3, macs)
    assert seen(model, "--dim", "s77=6", "--batch", "5") == (5, macs)
    assert refusal("run", model).endswith("add --dim s77=N\n")


def test_the_nodes_of_a_graph_are_no_batch():
    graph = """(float[dynamic_rows, 4] x, int64[edges] from) => (float[] y) {
        h = MatMul(x, w) m = Gather(h, from) to = Unsqueeze(from, last)
        y = ScatterND<reduction="add">(h, to, m) }"""
    model = models.save(graph, w=ones(4, 4), last=[1])
    assert seen(model, "--shape", "x=100x4", "--dim", "edges=400") == (1, 1600)
    with_features = graph.replace("int64[edges] from", "int64[E] from, float[E, 4] bonds").replace(
        "m = Gather(h, from)", "g = Gather(h, from) m = Add(g, bonds)"
    )
    model = models.save(with_features, w=ones(4, 4), last=[1])
    assert seen(model, "--shape", "x=100x4", "--dim", "E=400") == (1, 1600)
    dense = "(float[9, 9] links, float[9, 4] x) => (float[9, 4] y) { y = MatMul(links, x) }"
    assert seen(models.save(dense)) == (1, 324)


def test_a_named_batch_may_end_in_one_flat_list():
    graph = "(float[batch, 5, 4] x) => (float[] y) { h = MatMul(x, w) y = Reshape(h, flat) }"
    assert seen(models.save(graph, w=ones(4, 1), flat=[-1]), "--batch", "3") == (3, 20)


def test_the_user_has_the_last_word_on_a_guess():
    model = model_of("?, 4", "y = MatMul(x, w)")
    result = record(model, "--shape", "50x4", "--batch", "1")
    assert (result["batch"], result["model"]["macs"]) == (1, 800)
    assert "suggests 50" in warnings(result)["batch_overruled"]
    assert seen(model_of("50, 4", "y = MatMul(x, w)"), "--batch", "1") == (1, 800)
    assert (
        seen(model_of("?, 4", "y = Softmax<axis=0>(x)"), "--shape", "8x4", "--batch", "8")[0] == 8
    )


def test_an_ir_has_the_batch_of_its_source():
    source = openvino.Core().read_model(model_of("6, 3, 4", ATTEND))
    openvino.save_model(source, "model.xml")
    assert seen("model.xml") == (3, 288)
    resized = document("inspect", "model.xml", "--batch", "5")
    assert (resized["inputs"][0]["shape"], resized["macs"]) == ([6, 5, 4], 288)


def test_a_resized_file_must_keep_its_samples_apart():
    w = Writer()
    x, y = w.tensor("x", (1, 2, 4)), w.tensor("flat", (1, 8))
    w.add("RESHAPE", [x, w.constant(np.int32([1, -1]))], y)
    model = w.save("model.tflite", [x], [y])
    assert "'flat' (1x64) does not keep them apart" in refusal("run", model, "--batch", "8")
    assert seen(model, "--batch", "1")[0] == 1


def test_only_a_cache_may_be_empty():
    assert "would be empty" in refusal("run", model_of("0, 4", "y = MatMul(x, w)"))
    np.save("none.npy", ones(0, 4))
    assert "would be empty" in refusal(
        "run", model_of("N, 4", "y = Relu(x)"), "--input", "none.npy"
    )
    graph = """(float[1, past, 4] keys, float[1, new, 4] x) => (float[] all, float[] y) {
        y = MatMul(x, w) all = Concat<axis=1>(keys, y) }"""
    model = models.save(graph, w=ones(4, 4))
    assert "'x' would be empty" in refusal("run", model, "--dim", "past=3,new=0")
    assert record(model, "--dim", "past=0,new=3")["model"]["macs"] == 48
