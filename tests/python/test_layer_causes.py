"""What a layer says of itself: its module, its precision, its bound, and the body that it is in."""

import models
import numpy as np
import onnx
import pytest
from program import QUICK, call, records, refusal

from bench import named_models, tflite_writer


def layers_of(*arguments):
    [only] = records(*arguments, command="layers")
    return only


def test_layers_are_totalled_by_module():
    model = named_models.transformer("model.onnx", [64, 64], width=32, length=8)
    result = layers_of(model, "--group", "module:2")
    groups = {group["name"]: group for group in result["groups"]}
    assert groups.keys() >= {f"blocks.{i}/{part}" for i in (0, 1) for part in ("attn", "mlp")}
    rows = [row for row in result["layers"] if (row["module"] or "").startswith("blocks.1/mlp")]
    assert groups["blocks.1/mlp"]["ms"] == pytest.approx(sum(row["ms"] for row in rows))
    assert "\nblocks.0  " in call("layers", model, "--group", "module", *QUICK).stdout


def test_a_module_comes_from_the_exporters_note_or_from_the_weights():
    graph = """(float[1, 8] x) => (float[1, 8] y) {
        [node_linear] a = MatMul(x, w) [node_tanh] b = Tanh(a) [node_linear_1] y = MatMul(b, v) }"""
    model = models.build(graph, w=models.ones(8, 8), v=models.ones(8, 8))
    scopes = "['', 'encoder', 'encoder.layer.0', 'encoder.layer.0.dense', 'linear']"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    model.graph.initializer[1].name = model.graph.node[2].input[1] = "head.fc.weight"
    onnx.save(model, "model.onnx")
    modules = [row["module"] for row in layers_of("model.onnx")["layers"]]
    assert modules == ["encoder/layer.0/dense", None, "head/fc"]


def test_a_wrong_grouping_is_refused():
    for grouping in ("type", "module:0", "module:x"):
        assert "module:DEPTH" in refusal("layers", "nb201:1", "--group", grouping)


def test_a_layer_says_what_bounds_it():
    # The product has 43 MACs for each byte and the sum has none, so no speed decides this.
    graph = """(float[512, 512] a, float[2048, 2048] b)
        => (float[512, 512] c, float[2048, 2048] d) {
        [product] c = MatMul(a, a) [sum] d = Add(b, b) }"""
    result = layers_of(models.save(graph))
    assert {row["name"]: row["bound"] for row in result["layers"]} == {
        "product": "compute",
        "sum": "memory",
    }
    product = next(row for row in result["layers"] if row["macs"])
    rate = product["macs"] / product["ms"] / 1e6
    assert product["of_roof"] == pytest.approx(min(rate / result["roofs"]["gmac_per_s"], 1))
    assert [row["bound"] for row in layers_of(models.relu())["layers"]] == ["overhead"]


def test_a_lookup_reads_only_its_rows():
    graph = "(int64[4] i) => (float[4, 8] y) { y = Gather(table, i) }"
    [row] = layers_of(models.save(graph, table=models.ones(1000, 8)))["layers"]
    assert row["bytes"] == 4 * 8 + 2 * 4 * 8 * 4


def test_litert_tells_each_kernels_precision():
    result = layers_of(tflite_writer.convolution_chain("model.tflite", 2, 16))
    assert [row["precision"] for row in result["layers"] if row["macs"]] == ["fp32"] * 2
    assert result["roofs"]["gmac_per_s"] > 0


def test_a_loops_layers_have_rows_that_cover_all_its_trips():
    graph = """(float[1, 64] x) => (float[1, 64] y) {
        [repeat] y = Loop(trips, yes, x) <body = b (int64 i, bool c, float[1, 64] v)
            => (bool d, float[1, 64] r) { d = Identity(c) p = MatMul(v, w) r = Tanh(p) }> }"""
    weights = {"trips": np.int64(5), "yes": np.bool_(True), "w": models.ones(64, 64) / 64}
    loop, *inner = layers_of(models.save(graph, **weights))["layers"]
    assert (loop["op"], loop["nodes"], loop["macs"]) == ("Loop", ["repeat"], 0)
    assert {(row["within"], row["runs"]) for row in inner} == {("repeat", 5)}
    macs = {row["name"]: row["macs"] for row in inner}
    assert (macs["p"], macs["r"]) == (5 * 64**2, 0)


@pytest.mark.parametrize("condition", ["stored", "computed"])
def test_only_the_branch_that_ran_has_rows(condition):
    graph = f"""(float[1, 64] x) => (float[1, 64] y) {{
        total = ReduceSum<keepdims=0>(x) computed = Less(total, zero)
        [choose] y = If({condition}) <
            then_branch = t () => (float[1, 64] a) {{ [narrow] a = MatMul(x, w) }},
            else_branch = e () => (float[1, 64] c) {{
                [out] b = MatMul(x, wide) [back] c = MatMul(b, tall) }}> }}"""
    weights = {"w": models.ones(64, 64), "wide": models.ones(64, 96), "tall": models.ones(96, 64)}
    model = models.save(graph, stored=np.bool_(False), zero=np.float32(0), **weights)
    macs = {row["name"]: row["macs"] for row in layers_of(model)["layers"] if row["macs"]}
    assert macs == {"out": 64 * 96, "back": 64 * 96}


def test_a_tflite_loops_layers_have_rows():
    writer = tflite_writer.Writer()

    def state(prefix):
        return [writer.tensor(f"{prefix}i", (), "int32"), writer.tensor(f"{prefix}x", (1, 64))]

    x, last = writer.tensor("x", (1, 64)), state("last_")
    start = writer.constant(np.array(0, np.int32))
    writer.add("WHILE", [start, x], last[0], "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    writer.graph.operators[0].outputs = last
    writer.next_graph([x], last[1:])
    asked = state("asked_")
    limit = writer.constant(np.array(5, np.int32))
    goes_on = writer.add("LESS", [asked[0], limit], writer.tensor("goes_on", (), "bool"))
    writer.next_graph(asked, [goes_on])
    old, new = state("old_"), state("new_")
    writer.add("ADD", [old[0], writer.constant(np.array(1, np.int32))], new[0], "Add")
    weights = writer.constant(np.full((64, 64), 1 / 64, np.float32))
    writer.add("FULLY_CONNECTED", [old[1], weights, -1], new[1], "FullyConnected")
    rows = {row["name"]: row for row in layers_of(writer.save("model.tflite", old, new))["layers"]}
    assert (rows["new_x"]["runs"], rows["new_x"]["macs"]) == (5, 5 * 64**2)
    assert (rows["goes_on"]["runs"], rows["goes_on"]["within"]) == (6, "last_i")
