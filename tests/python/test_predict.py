"""Learning a device, and predicting with neither it nor a runtime."""

import json
import random
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import infermeter
import models
import numpy as np
import onnx
import openvino
import pytest
from processes import wait_for
from program import BUILD, COMMAND, QUICK, ROOT, THOROUGH, call, document, refusal

from bench.tflite_writer import convolution_chain

FAMILIES = ("plain", "residual", "mobile", "branched", "cell", "detector", "transformer", "audio")


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    file = tmp_path_factory.mktemp("learned") / "cpu.predictor"
    infermeter.learn(file, budget="1ms")
    return file


def predictions(*arguments):
    return document("predict", *arguments)["predictions"]


def width(prediction):
    return prediction["high_ms"] / prediction["low_ms"]


def test_random_networks_are_valid_and_have_the_shapes_that_they_declare():
    for family in FAMILIES:
        names = [f"random:{family}:{seed}" for seed in range(200 if THOROUGH else 12)]
        found = document("networks", *names)["networks"]
        assert all(each["macs"] > 0 for each in found)
        smallest = min(found, key=lambda each: each["macs"])["name"]
        document("networks", smallest, "--save", "random.onnx")
        onnx.checker.check_model("random.onnx", full_check=True)
    assert "the families are plain," in refusal("run", "random:mobil:1", *QUICK)


def test_a_prediction_has_an_interval_and_layers_and_needs_no_runtime(learned):
    document("networks", "nb201:1", "--save", "cell.onnx")
    built_in, of_file, large = predictions("nb201:1", "cell.onnx", "resnet-18", "--with", learned)
    assert 0 < built_in["low_ms"] < built_in["ms"] < built_in["high_ms"]
    assert large["ms"] > 3 * built_in["ms"]
    assert (of_file["model"]["name"], of_file["unknown_ops"]) == ("cell.onnx", [])
    assert sum(each["ms"] for each in large["layers"]) == pytest.approx(large["ms"])
    nodes = [node for layer in large["layers"] for node in layer["nodes"]]
    assert sorted(nodes) == sorted(
        each["name"] for each in document("inspect", "resnet-18")["operators"]
    )
    assert large["layers"][0]["nodes"] == ["stem/conv1", "stem/batchnormalization1", "stem/relu1"]
    assert not Path("results.db").exists()

    printed = call("predict", "nb201:1", "--with", learned).stdout
    assert printed.startswith("Predicted, not measured: onnxruntime 1.")
    assert socket.gethostname() not in json.loads(learned.read_text())["settings"].values()

    # This copy has the runtimes' declarations, and neither a worker nor a library.
    shutil.copytree(BUILD / "lib", "bare/lib", ignore=shutil.ignore_patterns("*.so*", "python"))
    Path("bare/bin").mkdir()
    command = [shutil.copy(COMMAND, "bare/bin"), "predict"]
    printed = subprocess.check_output([*command, "nb201:1", "--with", learned, "--json"], env={})
    assert json.loads(printed)["predictions"] == [built_in]
    done = subprocess.run([*command, "--learn", "new"], env={}, capture_output=True, text=True)
    assert (done.returncode, "learning needs XGBoost" in done.stderr) == (1, True)


def test_what_was_never_seen_is_named_and_widens_the_interval(learned):
    def after_convolution(tail, file):
        graph = f"{models.IMAGE_TO_MAPS} {{ c = {models.CONVOLVE}(x, w) y = {tail}(c) }}"
        return models.save(graph, file=file, w=models.filters())

    files = [after_convolution(op, f"{op}.onnx") for op in ("Relu", "Sin", "my.Own")]
    known, odd, custom, quantised = predictions(*files, models.quantised_twin(), "--with", learned)
    assert [each["unknown_ops"] for each in (known, odd, custom)] == [[], ["Sin"], ["Own"]]
    assert "Conv in int8" in quantised["unknown_ops"]
    assert min(map(width, (odd, custom, quantised))) > width(known)
    assert "has not learned this" in call("predict", files[1], "--with", learned).stderr

    graph = "(float[1, 3, 4, 4, 4] x) => (float[1, 2, 2, 2, 2] y) { y = Conv(x, w) }"
    volume = models.save(graph, w=models.ones(2, 3, 3, 3, 3))
    graph = "(float16[1, 8, 4, 4] x) => (float16[1, 8, 2, 2] y) { y = Conv<group=8>(x, w) }"
    half = models.save(graph, file="half.onnx", w=models.ones(8, 1, 3, 3, dtype=np.float16))
    found = [each["unknown_ops"] for each in predictions(volume, half, "--with", learned)]
    assert found == [["Conv, 3-D"], ["Conv, depthwise in fp16"]]

    small, huge = predictions(files[0], "--batch", "1,1000000", "--with", learned)
    assert (small["unknown_sizes"], huge["inputs"][0]["shape"][0]) == ([], 1_000_000)
    assert {"a batch of 1000000", "Conv, larger than any it saw"} <= set(huge["unknown_sizes"])
    assert width(huge) > 2 * width(small)
    graph = "(float[1, 2, 3, 50] x) => (float[1, 2, 1, 11] y) { y = Conv(x, w) }"
    [wide] = predictions(models.save(graph, w=models.ones(2, 2, 3, 40)), "--with", learned)
    assert wide["unknown_sizes"] == ["Conv, larger than any it saw"]


def test_one_network_has_one_prediction_in_each_format_that_its_runtime_reads(learned):
    infermeter.learn("ov", runtime="openvino", budget="1ms")
    lite = convolution_chain("chain.tflite", 1, size=8, channels=24)
    plain = models.save(
        "(float[1, 24, 8, 8] x) => (float[1, 24, 8, 8] y) { y = Conv<pads=[1,1,1,1]>(x, w, b) }",
        w=models.ones(24, 24, 3, 3),
        b=models.ones(24),
    )
    graph = """(float[1, 16, 20, 20] x) => (float[1, 16, 18, 18] y) {
        a = Conv<group=16>(x, w, b) y = Clip(a, low, high) }"""
    weights = {"w": models.ones(16, 1, 3, 3), "b": models.ones(16)}
    mobile = models.save(graph, file="m.onnx", low=np.float32(0), high=np.float32(6), **weights)
    # Only the converter simplifies what OpenVINO has read.
    openvino.save_model(openvino.Core().read_model(mobile), "read.xml")
    openvino.save_model(openvino.convert_model(mobile), "converted.xml")
    graph = """(float[1, 16, 20, 20] x) => (float[1, 16, 6, 6] y) {
        a = Conv<group=16>(x, w) b = Relu(a) y = MaxPool<kernel_shape=[3,3], strides=[3,3]>(b) }"""
    unbiased = models.save(graph, file="unbiased.onnx", w=weights["w"])
    openvino.save_model(openvino.convert_model(unbiased), "unbiased.xml")
    for pair in ((plain, lite), (unbiased, "unbiased.xml"), ("converted.xml", "read.xml")):
        one, other = predictions(*pair, "--with", "ov")
        assert (other["ms"], other["unknown_ops"]) == (pytest.approx(one["ms"]), [])
    assert "onnxruntime, which does not read" in refusal("predict", lite, "--with", learned)


def test_a_model_whose_work_is_unknown_is_refused(learned):
    graph = "(float[1, 8] x) => (float[1, 8] y) { o = my.Own(x) y = MatMul(o, w) }"
    model = models.save(graph, w=models.ones(8, 8))
    assert "its work is unknown" in refusal(
        "predict", "nb201:0-9", model, "--with", learned, "--json"
    )
    open_sizes = models.save("(float[1, 3, H, W] x) => (float[1, 3, H, W] y) { y = Relu(x) }")
    graph = "(float[1, C, H, W] x) => (float[1, 8, A, B] y) { y = Conv(x, w) }"
    any_order = models.save(graph, file="conv.onnx", w=models.ones(8, 3, 1, 1))
    assert "do not fit" in refusal("predict", any_order, "--shape", "1x6x6x3", "--with", learned)
    assert "--dim" in refusal("predict", open_sizes, "--with", learned)


def test_a_damaged_or_newer_predictor_is_refused(learned):
    def refusal_of(contents):
        Path("other").write_bytes(contents)
        return refusal("predict", "nb201:1", "--with", "other")

    whole = learned.read_bytes()
    assert "cut short" in refusal_of(whole[: len(whole) // 2])
    assert "no predictor" in refusal_of(b"")
    assert "newer format 2" in refusal_of(whole.replace(b'"version":1', b'"version":2'))
    assert "digest does not match" in refusal_of(whole.replace(b'"width":', b'"width":-'))
    chance = random.Random(0)
    for _ in range(20):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole) - 1)] ^= 1 << chance.randrange(1, 8)
        Path("other").write_bytes(damaged)
        done = call("predict", "nb201:1", "--with", "other")
        # A number's last digit may be beyond its precision.
        assert (
            done.returncode == 2
            or done.stdout == call("predict", "nb201:1", "--with", learned).stdout
        )

    saved_again = "\ufeff" + json.dumps(json.loads(whole), indent=1).replace("\n", "\r\n")
    Path("other").write_text(saved_again)
    assert predictions("nb201:1", "--with", "other") == predictions("nb201:1", "--with", learned)


def test_a_search_loop_predicts_in_one_process(learned):
    [expected] = infermeter.predict("nb201:7", with_=learned)
    with pytest.raises(infermeter.BadInputError, match="cannot read"):
        infermeter.Predictor("missing")
    with infermeter.Predictor(learned) as predictor:
        assert predictor.predict("nb201:7") == expected
        process = predictor._process
        with pytest.raises(infermeter.BadInputError, match="neither a file"):
            predictor.predict("nothing")
        graph = "(float[N, 64] x) => (float[N, 64] y) { y = MatMul(x, w) }"
        dense = predictor.predict(models.build(graph, w=np.ones((64, 64), np.float32)), batch=2)
        assert (dense.inputs[0].shape, dense.layers[0].op) == ([2, 64], "MatMul")
        assert predictor._process is process


def test_a_board_is_learned_and_a_stop_loses_nothing(sshd):
    flags = ["predict", "--learn", "board.predictor", *sshd.flags()]
    checkpoint = Path("board.predictor.learning")
    with subprocess.Popen([COMMAND, *flags], stderr=subprocess.DEVNULL) as learning:
        wait_for(lambda: checkpoint.exists() and checkpoint.read_text().count("\n") > 2)
        learning.send_signal(signal.SIGINT)
    before = checkpoint.read_text().count('"model"')
    with checkpoint.open("a") as file:
        file.write('{"spent_ns":1,"sam')

    assert "begun with the sizes '', and not 'fixed'" in call(*flags, "--sizes", "fixed").stderr
    done = call(*flags, "--budget", "1ms", "--json")
    assert f"resuming after {before} networks" in done.stderr
    predictor = json.loads(done.stdout)["predictor"]
    assert predictor["held_out"]["networks"] >= 24
    assert "board" not in json.dumps(predictor)
    assert not checkpoint.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nb201:1", "give --with FILE"),
        ("nb201:1 --with p --threads 2", "--threads is for learning a device"),
        ("nb201:1 --learn p", "--learn takes no MODEL"),
        ("--learn p --threads 1,2", "one setting"),
        ("--learn p --runtime litert", "which litert does not read"),
        ("--learn p --precision int8", "--from their table"),
        ("--learn p --from table.csv", "go together"),
        ("--learn model.onnx", "would overwrite model.onnx"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_measured(arguments, cause):
    models.relu()
    assert cause in refusal("predict", *arguments.split())


def test_a_device_that_is_missing_fails_with_its_cause():
    done = call("predict", "--learn", "gpu.predictor", "--device", "npu")
    assert (done.returncode, "no network can be profiled" in done.stderr) == (1, True)
    assert not list(Path().glob("gpu.predictor*"))


def test_a_model_inside_a_branch_is_predicted_at_the_inputs_that_run_guesses(learned, corpus):
    model = (corpus / "models/silero_vad.onnx", "--shape", "input=1x576,state=2x1x128")
    [guessed] = predictions(*model, "--with", learned)
    [given] = predictions(*model, "--input", "sr=16000", "--with", learned)
    assert guessed["ms"] == given["ms"]
    assert sum(layer["op"] == "Conv" for layer in given["layers"]) == 6


def test_a_released_predictor_still_gives_its_predictions():
    """A change to the features or to the kinds' codes would move these."""
    folder = ROOT / "tests" / "predictors"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        found = predictions(*expected, "--with", folder / name)
        assert [each["ms"] for each in found] == pytest.approx(list(expected.values()))
