from pathlib import Path

import models
import numpy as np
import openvino
import pytest
from program import document, record, records, refusal, warnings

PROTOTXT = """name: "small"  # A comment.
layer { name: "in" type: "Input" top: "data"
        input_param { shape { dim: 2 dim: 3 dim: 11 dim: 11 } } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" param { lr_mult: 1 }
        convolution_param { num_output: 6 kernel_size: 3 group: 3
                            weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "scale" type: "Scale" bottom: "conv" top: "conv" scale_param { bias_term: true } }
layer { name: "prelu" type: "PReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
        pooling_param { pool: MAX kernel_size: 2 stride: 2 } }
layer { name: "up" type: "Deconvolution" bottom: "pool" top: "up"
        convolution_param { num_output: 2 kernel_size: 2 stride: 2 bias_term: false } }
layer { name: "dense" type: "InnerProduct" bottom: "pool" top: "scores"
        inner_product_param { num_output: 4 } }
layer { name: "relu" type: "ReLU" bottom: "scores" top: "scores" }
"""


def prototxt(text=PROTOTXT, encoding="utf-8", newline="\n"):
    Path("net.prototxt").write_text(text, encoding, newline=newline)
    return "net.prototxt"


def test_a_prototxt_alone_gets_seeded_weights():
    result = record(prototxt())
    assert (result["runtime"]["name"], result["batch"]) == ("opencv", 2)
    assert result["model"]["parameters"] == (54 + 6) + 12 + 6 + 48 + (600 + 4)
    assert result["model"]["macs"] == 81 * 54 + 25 * 48 + 600
    shapes = {each["name"]: each["shape"] for each in result["outputs"]}
    assert shapes == {"up": [2, 2, 10, 10], "relu": [2, 4]}
    assert {
        each["name"]: each["shape"] for each in document("inspect", "net.prototxt")["outputs"]
    } == shapes
    assert "generated_weights" in warnings(result)
    assert "non_finite_output" not in warnings(result)
    digests = [record("net.prototxt", "--seed", seed)["model"]["digest"] for seed in (0, 1)]
    assert digests[0] == result["model"]["digest"] != digests[1]


def test_a_prototxt_is_resized():
    assert record(prototxt(), "--batch", "5")["outputs"][1]["shape"] == [5, 4]
    assert record("net.prototxt", "--shape", "1x3x6x6")["outputs"][0]["shape"] == [1, 2, 4, 4]


def test_a_prototxt_saved_on_windows_reads_the_same():
    clean = record(prototxt())
    saved = record(prototxt(encoding="utf-8-sig", newline="\r\n"))
    assert (saved["outputs"], saved["model"]["macs"]) == (clean["outputs"], clean["model"]["macs"])


def test_every_unread_blob_is_an_output():
    last = """layer { name: "cut" type: "Slice" bottom: "scores" top: "a" top: "b"
                      slice_param { slice_point: 1 } }"""
    outputs = record(prototxt(PROTOTXT + last))["outputs"]
    assert [(each["name"], each["shape"]) for each in outputs[1:]] == [
        ("cut", [2, 1]),
        ("cut.1", [2, 3]),
    ]


def test_a_forks_own_layer_has_no_guessed_cost():
    text = PROTOTXT.replace('"Convolution"', '"ConvolutionSparse"')
    assert document("inspect", prototxt(text))["macs"] is None


def test_the_syntax_of_old_files():
    old = """input: "data" input_dim: 1 input_dim: 3 input_dim: 4 input_dim: 4
    layers { name: "fc" type: INNER_PRODUCT bottom: "data" top: "fc" blobs_lr: 1
             inner_product_param { num_output: 2 } }"""
    assert record(prototxt(old))["model"]["macs"] == 96


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PROTOTXT[:300], "line 6"),
        ('net: "train.prototxt" base_lr: 0.1', "no layers"),
        ('layer { name: "d" type: "Data" top: "data" }', "deploy"),
        (PROTOTXT.replace('bottom: "data"', 'bottom: "dada"'), "'dada'"),
        (PROTOTXT.replace("kernel_size: 3", "kernel_size: 30"), "Convolution 'conv'"),
        (PROTOTXT.replace("group: 3", "group: 0"), "groups"),
        (PROTOTXT.replace("pool: MAX", "round_mode: FLOOR"), "ceil_mode"),
    ],
)
def test_a_bad_prototxt_is_refused(text, cause):
    assert cause in refusal("run", prototxt(text))


def test_a_caffemodel_must_fit_its_prototxt():
    Path("net.caffemodel").write_bytes(b"\x0a\x01x")
    assert "needs beside it net.prototxt" in refusal("run", "net.caffemodel")
    assert "no weights for layer 'conv'" in refusal("run", prototxt())
    Path("net.caffemodel").write_bytes(b"\xa2\x06\x7f")
    assert "truncated" in refusal("run", "net.caffemodel")
    Path("net.caffemodel").write_text("version https://git-lfs.github.com/spec/v1")
    assert "git lfs pull" in refusal("run", "net.prototxt")


def test_the_caffe_files_of_the_corpus_cost_what_the_built_in_networks_do(corpus):
    for file, network in [
        ("bvlc_alexnet", "alexnet"),
        ("bvlc_googlenet", "googlenet"),
        ("squeezenet_v1_1", None),
    ]:
        result = record(corpus / "models" / f"{file}_deploy.prototxt", "--batch", "1")
        assert "non_finite_output" not in warnings(result)
        if network:
            built_in = document("inspect", network)
            assert [result["model"][key] for key in ("macs", "parameters")] == [
                built_in["macs"],
                built_in["parameters"],
            ]
    by_text, by_weights = records(
        *(corpus / "models" / f"mtcnn_rnet.{kind}" for kind in ("prototxt", "caffemodel"))
    )
    assert by_text["model"]["digest"] == by_weights["model"]["digest"]
    assert "generated_weights" not in warnings(by_text)
    assert [each["shape"] for each in by_text["outputs"]] == [[1, 4], [1, 2]]


def ir_of(onnx_file, shape=None, half=False):
    model = openvino.Core().read_model(onnx_file)
    if shape:
        model.reshape(shape)
    openvino.save_model(model, "model.xml", compress_to_fp16=half)
    return "model.xml"


@pytest.mark.parametrize(("shape", "half"), [(None, False), ([1, 3, 32, 32], True)])
def test_an_ir_costs_what_its_source_does_at_any_batch(shape, half):
    source = document("networks", "nb201:1462", "--save", "source.onnx")["networks"][0]
    for result in records(ir_of("source.onnx", shape, half), "--batch", "1,3"):
        assert (result["runtime"]["name"], result["precision"]) == ("openvino", "fp32")
        assert (result["model"]["macs"], result["model"]["parameters"]) == (
            source["macs"],
            source["parameters"],
        )
        assert result["outputs"][0]["shape"] == [result["batch"], 10]


def test_an_ir_at_another_size_has_its_cost():
    result = record(ir_of(models.convolution()), "--shape", "1x3x16x16")
    assert (result["outputs"][0]["shape"], result["model"]["macs"]) == ([1, 4, 16, 16], 256 * 108)


@pytest.mark.parametrize("shape", [None, [1, 64]])
@pytest.mark.parametrize(
    "step",
    [
        "Concat<axis=-2>(x, x)",
        "Tile(x, five)",
        "Slice(x, zero, many, zero, four)",
        "ReduceMean(x, zero)",
        "Relu(x)",
    ],
)
def test_an_irs_cost_is_its_sources_where_a_layer_changes_the_first_size(step, shape):
    constants = {"five": [5, 1], "zero": [0], "many": [999], "four": [4]}
    graph = f"(float[N, 64] x) => (float[M, 64] y) {{ s = {step} y = MatMul(s, w) }}"
    source = models.save(
        graph, w=models.ones(64, 64), **{key: np.int64(each) for key, each in constants.items()}
    )
    truth = document("inspect", source, "--shape", "8x64")
    seen = document("inspect", ir_of(source, shape), "--shape", "8x64")
    assert seen["macs"] * seen["batch"] == truth["macs"] * truth["batch"]


def test_an_irs_indices_stay_inside_their_table():
    graph = "(int64[1, 99] ids) => (float[1, 99, 2] y) { y = Gather(table, ids) }"
    result = record(ir_of(models.save(graph, table=np.ones((7, 2), np.float32))))
    assert result["inputs"][0]["source"].startswith("integers in [0, 6]")


def test_an_ir_needs_both_its_files_whole():
    xml, weights = Path(ir_of(models.convolution())), Path("model.bin")
    text = xml.read_text()
    xml.write_text(text[: len(text) // 2])
    assert "truncated" in refusal("run", xml)
    xml.write_text(text)
    weights.write_bytes(weights.read_bytes()[:8])
    assert "too short" in refusal("run", xml)
    weights.unlink()
    assert ".bin file" in refusal("run", xml)


def test_the_ir_of_the_corpus_runs(corpus):
    result = record(corpus / "models" / "openvino_ir_add_constant.xml")
    assert result["outputs"][0]["shape"] == [1, 10]


def test_a_time_major_ir_has_its_sources_batch():
    graph = "(float[5, 3, 4] x) => (float[5, 1, 3, 8] y) { y = GRU<hidden_size=8>(x, w, r) }"
    source = models.save(graph, w=models.ones(1, 24, 4), r=models.ones(1, 24, 8))
    seen = document("inspect", ir_of(source))
    assert (seen["batch"], seen["macs"]) == (3, 5 * 24 * (4 + 8))


def test_an_ir_keeps_its_sources_biases_and_integers():
    graph = f"{models.IMAGE_TO_MAPS} {{ y = {models.CONVOLVE}(x, w, b) }}"
    biased = models.save(graph, w=models.filters(), b=models.ones(4))
    assert document("inspect", ir_of(biased))["parameters"] == 4 * 27 + 4
    result = record(ir_of(models.quantised_twin()))
    assert (result["precision"], result["model"]["float_operators"]) == ("int8", {"Tanh": 1})
