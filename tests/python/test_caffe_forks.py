"""Prototxts that OpenCV cannot take as they are."""

from pathlib import Path

from program import document, failure, record, records

HEAD = """input: "data" input_shape { dim: 1 dim: 6 dim: 12 dim: 12 }
layer { name: "conv" type: "Convolution" bottom: "data" top: "maps"
        convolution_param { num_output: 6 kernel_size: 3 pad: 1 } }
"""


def prototxt(text):
    Path("net.prototxt").write_text(text)
    return "net.prototxt"


def shapes(result):
    return {each["name"]: each["shape"] for each in result["outputs"]}


def test_layers_need_not_be_named_as_their_blobs():
    [alone] = records(prototxt(HEAD), command="layers")
    assert (alone["model"]["parameters"], alone["model"]["macs"]) == (330, 46_656)
    assert (shapes(alone), alone["layers"][0]["name"]) == ({"conv": [1, 6, 12, 12]}, "conv")
    crossed = """layer { name: "maps" type: "Pooling" bottom: "maps" top: "conv"
                         pooling_param { kernel_size: 2 stride: 2 round_mode: CEIL } }
    layer { name: "last" type: "Convolution" bottom: "conv" top: "conv"
            convolution_param { num_output: 2 kernel_size: 1 engine: DEPTHWISE } }"""
    assert shapes(record(prototxt(HEAD + crossed))) == {"last": [1, 2, 6, 6]}


def test_one_convolution_may_serve_two_inputs_of_one_shape():
    text = """layer { name: "in" type: "Input" top: "a" top: "b"
                      input_param { shape { dim: [1, 3, 4, 4] } } }
    layer { name: "both" type: "Convolution" bottom: "a" bottom: "b" top: "c" top: "d"
            convolution_param { num_output: 2 kernel_size: 1 } }"""
    result = record(prototxt(text))
    assert shapes(result) == {"both": [1, 2, 4, 4], "both.1": [1, 2, 4, 4]}
    assert (result["model"]["parameters"], result["model"]["macs"]) == (8, 2 * 16 * 6)


def test_weights_that_layers_share_by_name_count_once():
    layer = """layer {{ name: "{0}" type: "InnerProduct" bottom: "maps" top: "{0}"
                        param {{ name: "w" }} inner_product_param {{ num_output: 2 }} }}"""
    seen = document("inspect", prototxt(HEAD + layer.format("a") + layer.format("b")))
    assert seen["parameters"] == 330 + 864 * 2 + 2 + 2


def test_a_forks_layer_runs_if_opencv_has_it():
    forks = """layer { name: "up" type: "Interp" bottom: "maps" top: "up"
                       interp_param { zoom_factor: 2 } }
    layer { name: "mix" type: "ShuffleChannel" bottom: "up" top: "mix"
            shuffle_channel_param { group: 2 } }
    layer { name: "deep" type: "ConvolutionDepthwise" bottom: "mix" top: "deep"
            convolution_param { num_output: 6 group: 6 kernel_size: 1 } }
    layer { name: "again" type: "Resample" bottom: "deep" top: "again"
            resample_param { type: NEAREST factor: 2 } }"""
    result = record(prototxt(HEAD + forks))
    assert shapes(result) == {"again": [1, 6, 46, 46]}
    assert result["model"]["macs"] == 46_656 + 6 * 23 * 23


def test_what_opencv_lacks_is_named_with_its_layer_field_and_line():
    fork = """layer { name: "odd" type: "Sparkle" bottom: "maps" top: "odd"
                      sparkle_param { gain: 2 } }"""
    after = 'layer { name: "next" type: "PReLU" bottom: "odd" top: "odd" }'
    errors = [failure(prototxt(HEAD + fork + after)), failure(prototxt(HEAD + fork))]
    for error in errors:
        assert "Sparkle 'odd'" in error
        assert "sparkle_param at line 5" in error
    holes = HEAD.replace("pad: 1", "hole: 2")
    assert "hole at line 3, in Convolution 'conv'" in failure(prototxt(holes))
