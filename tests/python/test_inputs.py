"""Generated inputs are legal and repeatable, and given ones arrive whole."""

from pathlib import Path

import models
import numpy as np
import onnx
import pytest
from models import ones
from program import failure, record, refusal, warnings


def sources(result):
    return {each["name"]: each["source"] for each in result["inputs"]}


def digest(*arguments):
    return record(*arguments)["inputs"][0]["digest"]


@pytest.mark.parametrize(
    ("body", "source"),
    [
        ("y = Gather(table, ids)", "integers in [0, 6]"),
        ("y = Gather<axis=1>(table, ids)", "integers in [0, 2]"),
        ("a = Cast<to=6>(ids) b = Transpose(a) y = Gather(table, b)", "integers in [0, 6]"),
        ("a = Add(ids, two) y = Gather(table, a)", "integers in [0, 4]"),
        ("a = Sub(ids, two) y = Gather(table, a)", "integers in [2, 8]"),
        (
            "a = Gather(table, ids) b = Gather<axis=1>(table, ids) y = Mul(b, b)",
            "integers in [0, 2]",
        ),
        ("a = Mul(ids, two) y = Gather(table, a)", "all 0"),
        ("y = GatherND(table, ids)", "integers in [0, 2]"),
        ("a = Div(two, ids) y = Cast<to=1>(a)", "integers in [1, 8]"),
        (
            """y = If(yes) <then_branch = t () => (float[] a) { a = Gather(table, ids) },
                            else_branch = e () => (float[] b) { b = Gather(table, ids) }>""",
            "integers in [0, 6]",
        ),
    ],
    ids=range(10),
)
def test_integers_stay_within_what_the_graph_accepts(body, source):
    graph = f"(int64[200, 2] ids) => (float[] y) {{ {body} }}"
    model = models.save(graph, table=ones(7, 3), two=np.int64(2), yes=True)
    assert sources(record(model))["ids"].startswith(source)


def test_masks_are_ones_and_sequences_have_their_full_length():
    graph = """(float[5, 1, 2] x, int32[1] lengths, float[1] attention_mask) => (float[] y) {
        h = RNN<hidden_size=2>(x, w, w, , lengths) y = Mul(h, attention_mask) }"""
    chosen = sources(record(models.save(graph, w=ones(1, 2, 2))))
    assert chosen["lengths"].startswith("all 5")
    assert chosen["attention_mask"].startswith("all 1")


def test_sorted_lengths_are_still_lengths():
    graph = """(float[5, 1, 2] x, int64[1] lengths) => (float[] y) { a, order = TopK(lengths, k)
        b = Cast<to=6>(a) c = Gather<axis=1>(x, order) y = RNN<hidden_size=2>(c, w, w, , b) }"""
    assert sources(record(models.save(graph, w=ones(1, 2, 2), k=[1])))["lengths"].startswith(
        "all 5"
    )


def test_names_that_only_resemble_masks_and_integers_of_unknown_use():
    graph = """(float[4] masked_image, bool[4] src_key_padding_mask, int64[4] n) => (float[4] y) {
        f = Cast<to=1>(n) y = Where(src_key_padding_mask, f, masked_image) }"""
    result = record(models.save(graph))
    assert sources(result)["masked_image"] == "uniform in (0, 1)"
    assert sources(result)["src_key_padding_mask"].startswith("all 0")
    assert "--input n=" in warnings(result)["guessed_input"]


def test_a_trip_count_is_small_and_flagged_as_a_guess():
    graph = """(int64 trips, float[1, 4] x) => (float[1, 4] y) {
        y = Loop(trips, , x) <body = b (int64 i, bool c, float[1, 4] v) => (bool d, float[1, 4] u) {
            d = Identity(c) u = MatMul(v, w) }> }"""
    model = models.save(graph, w=ones(4, 4))
    guessed = record(model)
    assert "--input trips=" in warnings(guessed)["guessed_input"]
    given = record(model, "--input", "trips=10")
    assert not {"guessed_input", "data_dependent"} & set(warnings(given))
    assert (guessed["model"]["macs"], given["model"]["macs"]) == (16, 160)


def test_a_cost_that_depends_on_the_data_is_flagged():
    graph = """(float[1, 50, 4] boxes, float[1, 1, 50] scores) => (int64[] y) {
        y = NonMaxSuppression(boxes, scores, most) }"""
    result = record(models.save(graph, most=np.array([10])))
    assert "NonMaxSuppression" in warnings(result)["data_dependent"]


@pytest.mark.parametrize(
    "dtype", ["bool", "string", "float16", "bfloat16", "double", "uint8", "int16"]
)
@pytest.mark.parametrize("shape", ["", "[2, 3]"])
def test_every_kind_of_input_runs(dtype, shape):
    result = record(models.save(f"({dtype}{shape} x) => ({dtype}{shape} y) {{ y = Identity(x) }}"))
    assert result["inputs"][0]["dtype"] == dtype.replace("double", "float64")
    assert result["transfer_ms"]["input_bytes"] == result["transfer_ms"]["output_bytes"] > 0


def test_outputs_that_are_not_tensors_run_and_have_no_copy_time():
    graph = """(float[1, 2] x) => (seq(map(int64, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s=[1, 2]>(x) }"""
    result = record(models.save(graph))
    assert result["transfer_ms"]["output"] is None
    assert result["missing"]["transfer_ms.output"] == "output 'y' is not a tensor"


def test_outputs_that_change_their_shape_run():
    graph = """(float[99] x) => (int64[1, n] y) {
        r = RandomUniformLike(x) b = Less(r, x) y = NonZero(b) }"""
    assert record(models.save(graph))["outputs"][0]["shape"][0] == 1


def test_a_failure_names_the_node_and_suggests_input():
    model = models.build("(float[6] x, int64[2] shape) => (float[] y) { y = Reshape(x, shape) }")
    model.graph.node[0].name = "fold_it"
    onnx.save(model, "model.onnx")
    error = failure("model.onnx")
    assert "Reshape node 'fold_it'" in error
    assert "--input" in error
    assert ".h:" not in error
    np.save("shape.npy", [2, 3])
    assert record("model.onnx", "--input", "shape=shape.npy")["outputs"][0]["shape"] == [2, 3]


def test_one_seed_gives_the_same_bytes():
    model = models.relu()
    assert digest(model) == digest(model, "--seed", "0") == "26df607c5bd67fa45a5e844f58bd420b"
    assert digest(model, "--seed", "1") != digest(model)


def test_files_as_people_save_them_give_the_same_input():
    values = np.arange(24).reshape(3, 8)
    clean = values.astype(np.float32)
    np.save("clean.npy", clean)
    result = record(models.relu(), "--input", "x=clean.npy")
    assert (result["batch"], result["inputs"][0]["shape"]) == (3, [3, 8])

    forms = [
        values,
        values.astype(float),
        clean.astype(">f4"),
        np.asfortranarray(clean),
        clean.astype("e"),
    ]
    for index, form in enumerate(forms):
        np.save(f"{index}.npy", form)
    with Path("version2.npy").open("wb") as file:
        np.lib.format.write_array(file, clean, version=(2, 0))
    onnx.save_tensor(onnx.numpy_helper.from_array(clean), "raw.pb")
    onnx.save_tensor(onnx.helper.make_tensor("t", 1, [3, 8], clean.flatten()), "typed.pb")
    for file in [*Path().glob("*.npy"), *Path().glob("*.pb")]:
        assert digest("model.onnx", "--input", f"x={file}") == result["inputs"][0]["digest"], file


def test_bfloat16_can_be_given_as_its_bits():
    np.save("bits.npy", np.array([0x3F80], np.uint16))
    model = models.save("(bfloat16[1] x) => (bfloat16[1] y) { y = Identity(x) }")
    assert digest(model, "--input", "x=bits.npy") == digest(model, "--input", "x=1")


def test_given_inputs_cost_the_memory_of_generated_ones():
    model = models.save("(float[1, 10000000] x) => (float[] y) { y = ReduceMax(x) }")
    generated, given = (record(model, *flags)["memory_mb"] for flags in [(), ("--input", "x=1")])
    assert given == pytest.approx(generated, abs=5)


def test_a_lone_open_size_that_is_taken_for_the_batch_is_flagged():
    model = models.save("(float[?] audio) => (float[?] y) { y = Relu(audio) }")
    assert "--shape audio=" in warnings(record(model))["assumed_batch"]
    assert "assumed_batch" not in warnings(record(model, "--shape", "audio=1"))


def test_text_can_be_given():
    np.save("text.npy", ["naïve", "日本"])
    model = models.save("(string[N] x) => (string[N] y) { y = Identity(x) }")
    assert record(model, "--input", "x=text.npy")["transfer_ms"]["output_bytes"] == 12


def test_files_that_do_not_fit_are_refused():
    model = models.save("(uint8[2] x) => (uint8[2] y) { y = Identity(x) }")
    for values, cause in [
        ([0.5, 1], "0.5 does not fit uint8"),
        ([1, 256], "256 does not fit uint8"),
        ([1, 2, 3], "has the shape 3, but that input is 2"),
        (["a", "b"], "string values cannot become uint8"),
        (np.array(["a", 1], object), "Python objects"),
    ]:
        np.save("x.npy", values)
        assert cause in refusal("run", model, "--input", "x=x.npy")
    np.save("x.npy", [1, 2])
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    assert "truncated" in refusal("run", model, "--input", "x=cut.npy")
    assert "-1 does not fit" in refusal("run", model, "--input", "x=-1")


def test_subnormal_inputs_and_non_finite_outputs_are_flagged():
    model = models.save("(float[4] x) => (float[4] y) { y = Reciprocal(x) }")
    assert {"subnormal_inputs", "non_finite_output"} <= set(
        warnings(record(model, "--input", "x=1e-44"))
    )
    assert not {"subnormal_inputs", "non_finite_output"} & set(warnings(record(model)))
