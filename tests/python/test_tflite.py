import random
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from program import call, document, failure, record, records, refusal, warnings

from bench.tflite_writer import Writer, convolution_chain


def weights(*shape):
    return np.random.default_rng(0).normal(0, 0.3, shape).astype(np.float32)


def classifier(batch=1):
    """Strided, dilated and depthwise convolutions, pooling and a dense layer."""
    w = Writer()
    x = w.tensor("image", (batch, 12, 12, 3))
    a = w.tensor("conv", (batch, 6, 6, 8))
    b = w.tensor("depthwise", (batch, 2, 2, 8))
    c = w.tensor("mean", (batch, 8))
    y = w.tensor("scores", (batch, 5))
    w.add(
        "CONV_2D",
        [x, w.constant(weights(8, 3, 3, 3)), w.constant(weights(8))],
        a,
        "Conv2D",
        strideW=2,
        strideH=2,
    )
    window = {"padding": 1, "strideW": 1, "strideH": 1, "dilationWFactor": 2, "dilationHFactor": 2}
    filters = [w.constant(weights(1, 3, 3, 8)), w.constant(weights(8))]
    w.add("DEPTHWISE_CONV_2D", [a, *filters], b, "DepthwiseConv2D", depthMultiplier=1, **window)
    w.add("MEAN", [b, w.constant(np.int32([1, 2]))], c, "Reducer")
    w.add("FULLY_CONNECTED", [c, w.constant(weights(5, 8)), -1], y, "FullyConnected")
    return w.save("model.tflite", [x], [y])


def dense_pair():
    """A float layer, and its int8 twin with other names."""
    steps = np.random.default_rng(0).integers(-127, 128, (6, 32)).astype(np.int8)
    w = Writer()
    x, y = w.tensor("x", (1, 32)), w.tensor("y", (1, 6))
    w.add("FULLY_CONNECTED", [x, w.constant(steps * np.float32(0.01)), -1], y, "FullyConnected")
    q = Writer()
    xq, yq = q.tensor("xq", (1, 32), "int8", (0.5, -100)), q.tensor("yq", (1, 6), "int8", (6, 0))
    q.add("FULLY_CONNECTED", [xq, q.constant(steps, (0.01, 0)), -1], yq, "FullyConnected")
    return w.save("float.tflite", [x], [y]), q.save("int8.tflite", [xq], [yq])


def test_inspect_counts_parameters_and_macs():
    report = document("inspect", classifier())
    assert report["parameters"] == (216 + 8) + (72 + 8) + 40
    assert report["macs"] == 36 * 216 + 4 * 72 + 40
    assert [each["op"] for each in report["operators"]] == [
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
        "MEAN",
        "FULLY_CONNECTED",
    ]


@pytest.mark.parametrize("batch", [1, -1])
def test_a_file_is_resized_and_its_costs_follow(batch):
    flags = ("--runtime", "litert,openvino", "--shape", "3x20x12x3")
    for result in records(classifier(batch), *flags):
        assert (result["batch"], result["outputs"][0]["shape"]) == (3, [3, 5])
        assert result["model"]["macs"] == 60 * 216 + 12 * 72 + 40
    assert record("model.tflite", "--batch", "4")["outputs"][0]["shape"] == [4, 5]


def test_a_size_that_the_graph_fixes_is_refused_by_its_operator():
    w = Writer()
    x, y = w.tensor("x", (1, 2, 4)), w.tensor("flat", (1, 8))
    w.add("RESHAPE", [x, w.constant(np.int32([1, 8]))], y)
    assert "RESHAPE 'flat'" in refusal("run", w.save("model.tflite", [x], [y]), "--batch", "2")
    assert "DEPTHWISE_CONV_2D 'depthwise'" in refusal("run", classifier(), "--shape", "1x4x4x3")


def test_threads_and_kernels_are_those_asked_for():
    result = record(convolution_chain("model.tflite", 1, 8), "--threads", "2")
    assert (result["runtime"]["name"], result["threads"], result["unverified"]) == ("litert", 2, [])
    assert record("model.tflite", "--option", "kernel_mode=builtin")["status"] == "ok"
    assert "did you mean 'kernel_mode'" in failure("model.tflite", "--option", "kernel_mod=builtin")


def test_indices_stay_inside_their_table():
    w = Writer()
    x, y = w.tensor("ids", (1, 500), "int32"), w.tensor("y", (1, 500, 4))
    w.add("GATHER", [w.constant(weights(30, 4)), x], y, "Gather")
    result = record(w.save("model.tflite", [x], [y]))
    assert result["inputs"][0]["source"].startswith("integers in [0, 29]")
    assert result["model"]["parameters"] == 120


def test_an_output_that_is_sized_while_running_is_handed_over():
    w = Writer()
    x, y = w.tensor("x", (7,), "bool"), w.tensor("where", (-1, 1), "int64")
    w.add("WHERE", [x], y)
    np.save("x.npy", [1, 0, 1, 1, 0, 0, 0])
    result = record(w.save("model.tflite", [x], [y]), "--input", "x.npy")
    assert result["outputs"][0]["shape"] == [3, 1]
    assert "where" in warnings(result)["outputs_copied"]
    assert result["memory_mb"]["peak"] < 200


def test_sums_over_given_segments_are_handed_over():
    w = Writer()
    x, segments = w.tensor("x", (6, 2)), w.tensor("segments", (6,), "int32")
    y = w.tensor("y", (3, 2))
    w.add("UNSORTED_SEGMENT_SUM", [x, segments, w.constant(np.array(3, np.int32))], y)
    result = record(w.save("model.tflite", [x, segments], [y]), "--input", "segments=1")
    assert result["outputs"][0]["shape"] == [3, 2]


def test_a_variable_tensor_keeps_its_state():
    matrix, bias = weights(4, 4), weights(4)
    w = Writer()
    x, state, y = (w.tensor(name, (1, 4)) for name in ("x", "state", "y"))
    w.graph.tensors[state].isVariable = True
    w.add("RNN", [x, w.constant(matrix), w.constant(matrix), w.constant(bias), state], y, "RNN")
    # Outputs are compared after two calls, which this model does in one.
    u = Writer()
    start, first, both, second = (u.tensor(name, (1, 4)) for name in ("x", "first", "both", "y"))
    layer = [u.constant(matrix), u.constant(bias)]
    u.add("FULLY_CONNECTED", [start, *layer], first, "FullyConnected")
    u.add("ADD", [start, first], both, "Add")
    u.add("FULLY_CONNECTED", [both, *layer], second, "FullyConnected")
    pair = u.save("unrolled.tflite", [start], [second]), w.save("stateful.tflite", [x], [y])
    stateful = records(*pair, "--input", "0.7", command="compare")[1]
    assert stateful["model"]["macs"] == 32
    assert stateful["similarity"]["cosine"] == pytest.approx(1, abs=1e-9)


def test_a_custom_operator_is_named():
    w = Writer()
    x, y = w.tensor("x", (4,)), w.tensor("y", (4,))
    w.add("Sparkle", [x], y)
    assert "no operator Sparkle" in failure(w.save("model.tflite", [x], [y]))
    assert "Sparkle" in failure("model.tflite", "--runtime", "openvino")
    assert document("inspect", "model.tflite")["macs"] is None


def test_a_quantised_file_is_checked_in_steps():
    result = record(dense_pair()[1], "--runtime", "openvino")
    assert (result["precision"], result["model"]["float_operators"]) == ("int8", {})
    assert result["output_check"]["outputs"][0]["steps"] in range(20)


@pytest.mark.parametrize(
    "given", [None, "x=real.npy", "xq=real.npy", "real.npy", "xq=steps.npy", "steps.npy", "x=20"]
)
def test_twins_get_the_same_real_values(given):
    real = np.random.default_rng(1).uniform(-10, 100, (1, 32))
    np.save("real.npy", real)
    np.save("steps.npy", np.round(real / 0.5 - 100).astype(np.int8))
    flags = ("--input", given) if given else ()
    first, twin = records(*dense_pair(), *flags, "--min-similarity", "0.999", command="compare")
    assert twin["similarity"]["outputs"][0]["sqnr_db"] > 25
    assert twin["model"]["size_bytes"] < first["model"]["size_bytes"]


def test_an_unknown_release_is_refused_by_name():
    Path("site/ai_edge_litert").mkdir(parents=True)
    Path("site/ai_edge_litert/libLiteRt.so").touch()
    flags = (classifier(), "--runtime", "litert=site")
    assert "outside its wheel" in failure(*flags)
    Path("site/ai_edge_litert-9.1.0.dist-info").mkdir()
    assert "LiteRT 9.1.0 is not a release whose ABI is known" in failure(*flags)


def test_damaged_files_are_refused_and_never_crash_the_host():
    whole = Path(classifier()).read_bytes()
    Path("model.tflite").write_bytes(whole[: len(whole) // 2])
    assert "truncated" in refusal("run", "model.tflite")
    generator = random.Random(0)
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[generator.randrange(8, len(whole))] = generator.choice([0, 1, 127, 128, 255])
        Path("model.tflite").write_bytes(damaged)
        assert call("inspect", "model.tflite", "--batch", "2").returncode in (0, 2)


REFUSED = {
    "coral_mobilenet_v1_025_128_uint8_edgetpu": "no operator edgetpu-custom-op",
    "tflm_audio_preprocessor_custom_ops": "no operator Signal",
}


def test_every_tflite_file_of_the_corpus_runs_or_is_refused_by_its_operator(corpus):
    files = sorted((corpus / "models").glob("*.tflite"))
    assert len(files) >= 12
    for file in files:
        if file.stem in REFUSED:
            assert REFUSED[file.stem] in failure(file)
            continue
        result = record(file)
        assert None not in (result["model"]["macs"], result["model"]["parameters"]), file
        assert "non_finite_output" not in warnings(result)


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("basic_pitch_dynamic_batch", 2),
        ("mediapipe_blazeface_short_range_fp16", 1),
        ("mlperf_tiny_kws_dscnn_int8", 3),
    ],
)
def test_inferred_shapes_are_those_of_litert(corpus, name, batch):
    file = corpus / "models" / f"{name}.tflite"
    interpreter = Interpreter(
        str(file), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    [first] = interpreter.get_input_details()
    interpreter.resize_tensor_input(first["index"], [batch, *first["shape"][1:]])
    interpreter.allocate_tensors()
    interpreter.invoke()
    actual = {each["name"]: each["shape"].tolist() for each in interpreter.get_tensor_details()}
    operators = document("inspect", file, "--batch", batch)["operators"]
    inferred = {port["name"]: port["shape"] for each in operators for port in each["outputs"]}
    assert inferred == {name: actual[name] for name in inferred}


def test_the_mlperf_tiny_resnets_are_twins(corpus):
    pair = [corpus / "models" / f"mlperf_tiny_resnet8_{kind}.tflite" for kind in ("fp32", "int8")]
    first, twin = records(*pair, "--min-similarity", "0.95", command="compare")
    assert first["model"]["macs"] == twin["model"]["macs"] == 12_501_632
    assert first["inputs"][0]["source"].startswith("real values in [0, 255]")


def test_a_ruined_layer_is_found_although_noise_saturates_the_classifier(corpus):
    healthy = corpus / "models" / "mlperf_tiny_resnet8_int8.tflite"
    model = schema.ModelT.InitFromPackedBuf(healthy.read_bytes(), 0)
    writer = Writer()
    writer.model, writer.graph = model, model.subgraphs[0]
    stored = model.buffers[writer.graph.tensors[writer.graph.operators[1].inputs[1]].buffer]
    stored.data = np.random.default_rng(0).permutation(stored.data)
    ruined = writer.save("ruined.tflite", writer.graph.inputs, writer.graph.outputs)
    records(healthy, ruined, "--min-similarity", "0.9", command="compare", status=3)
