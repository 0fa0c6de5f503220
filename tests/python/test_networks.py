import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from program import THOROUGH, document, record, records

# Resolution, parameters, MACs and convolutions. The counts agree with torchvision's metadata, and
# for AlexNet and GoogLeNet with BVLC's deploy files.
ORACLE = {
    "resnet-18": (224, 11_689_512, 1_814_073_344, 20),
    "resnet-34": (224, 21_797_672, 3_663_761_408, 36),
    "resnet-50": (224, 25_557_032, 4_089_184_256, 53),
    "vgg-16": (224, 138_357_544, 15_470_264_320, 13),
    "vgg-19": (224, 143_667_240, 19_632_062_464, 16),
    "densenet-121": (224, 7_978_856, 2_834_161_664, 120),
    "inception_v3": (299, 23_834_568, 5_713_216_096, 94),
    "mobilenet": (224, 4_231_976, 568_740_352, 27),
    "mobilenet_v2": (224, 3_504_872, 300_774_272, 52),
    "squeezenet_v1.0": (224, 1_248_424, 818_924_576, 26),
    "squeezenet_v1.1": (224, 1_235_496, 349_151_936, 26),
    "alexnet": (227, 60_965_224, 724_406_816, 5),
    "googlenet": (224, 6_998_552, 1_582_671_872, 57),
}

# Classes, then the published parameters and FLOPs of the network without convolutions in its cell,
# then the FLOPs that each 1x1 convolution adds. The published FLOPs count the classifier's biases.
NB201 = {
    "nb201": (10, 73_306, 7_783_050, 3_932_160),
    "nb201-cifar100": (100, 79_156, 7_788_900, 3_932_160),
    "nb201-imagenet16": (120, 80_456, 1_953_400, 983_040),
}
OPERATIONS = ["none", "skip_connect", "nor_conv_1x1", "nor_conv_3x3", "avg_pool_3x3"]


@pytest.mark.parametrize("name", ORACLE)
def test_costs_equal_the_oracle(name):
    size, parameters, macs, convolutions = ORACLE[name]
    report = document("inspect", name, "--batch", "3")
    assert (report["parameters"], report["macs"]) == (parameters, macs)
    assert (report["inputs"][0]["shape"], report["outputs"][0]["shape"]) == (
        [3, 3, size, size],
        [3, 1000],
    )
    assert sum(node["op"] == "Conv" for node in report["operators"]) == convolutions


def test_the_list_has_every_network():
    assert [network["name"] for network in document("networks")["networks"]] == list(ORACLE)


def assert_published_costs(networks, prefix):
    classes, parameters, flops, per_1x1 = NB201[prefix]
    for network in networks:
        n1, n3 = (network["architecture"].count(f"nor_conv_{k}") for k in ("1x1", "3x3"))
        assert network["parameters"] == parameters + 28_000 * n1 + 243_040 * n3
        assert network["macs"] + classes == flops + per_1x1 * (n1 + 9 * n3)


@pytest.mark.parametrize("prefix", NB201)
def test_nb201_costs(prefix):
    # All of them take minutes.
    indices, count = ("all", 15_625) if THOROUGH and prefix == "nb201" else ("1400-1699", 300)
    networks = document("networks", f"{prefix}:{indices}", timeout=600)["networks"]
    assert len(networks) == count
    assert_published_costs(networks, prefix)


def cell(operations):
    return "nb201:|{}~0|+|{}~0|{}~1|+|{}~0|{}~1|{}~2|".format(*operations)


CELLS = [cell([op] * 6) for op in OPERATIONS] + [
    cell(random.Random(seed).choices(OPERATIONS, k=6)) for seed in range(12)
]


# Each VGG takes over ten seconds, and AlexNet has the same kinds of layer.
@pytest.mark.parametrize(
    "name", [*(name for name in ORACLE if THOROUGH or "vgg" not in name), *CELLS]
)
def test_every_activation_is_finite_and_normal(name):
    [network] = document("networks", name, "--save", "net.onnx")["networks"]
    model = onnx.load("net.onnx")
    Path("net.onnx").unlink()
    if network["parameters"] < 30e6:
        onnx.checker.check_model(model, full_check=True)
    model.graph.output.extend(
        onnx.ValueInfoProto(name=node.output[0]) for node in model.graph.node[:-1]
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    batch = np.random.default_rng(0).random([2, *network["input"][1:]], np.float32)
    output, *hidden = session.run(None, {session.get_inputs()[0].name: batch})
    for values in (output, *hidden):
        magnitudes = np.abs(values)
        assert magnitudes.max() < 65_504  # Even half precision holds it.
        assert not ((magnitudes > 0) & (magnitudes < np.finfo(np.float32).tiny)).any()
    assert output.std() > 1e-4


def test_a_saved_network_is_the_one_that_runs():
    document("networks", "nb201:0", "--save", "net.onnx")
    by_architecture = "nb201:" + document("inspect", "nb201:0")["architecture"]
    results = records("nb201:0", "net.onnx", by_architecture, "--batch", "2")
    assert {result["model"]["digest"] for result in results} == {"6c9dd921e12793b7b0ca11d07cbd4026"}
    assert results[2]["model"]["name"] == "nb201:0"
    assert record("nb201:0", "--seed", "1")["model"]["digest"] != results[0]["model"]["digest"]
