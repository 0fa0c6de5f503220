"""Real samples: their forms, accuracy, checks and sizes."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import infermeter
import models
import numpy as np
import onnx
import onnxruntime
import pytest
from program import (
    COMMAND,
    QUICK,
    UNRULY,
    call,
    document,
    failure,
    record,
    records,
    refusal,
    warnings,
)

from bench.real_data import PEAK_MB
from bench.tflite_writer import Writer

LABELLED = ("--data", "set.npz", "--labels", "labels.npy")


def scores_of(model, images):
    return onnxruntime.InferenceSession(model).run(None, {"x": images})[0]


def labelled_set(count=23):
    """The first seven labels are wrong."""
    images = models.images(count)
    labels = scores_of(models.classifier(), images).argmax(1)
    labels[:7] = (labels[:7] + 2) % 5
    np.savez("set.npz", x=images)
    np.save("labels.npy", labels)
    return images, labels


def save_lengths(*lengths):
    Path("set").mkdir()
    for number, length in enumerate(lengths):
        values = np.random.default_rng(number).normal(size=(1, length, 64))
        np.savez(f"set/{number}.npz", x=values.astype(np.float32))


@pytest.mark.parametrize("flags", [(), ("--batch", "4"), ("--runtime", "openvino", "--batch", "5")])
def test_accuracy_counts_each_sample_once_and_names_the_worst(flags):
    images, labels = labelled_set()
    accuracy = record("model.onnx", *LABELLED, *flags)["accuracy"]
    assert (accuracy["top1"], accuracy["samples"]) == (16 / 23, 23)
    scores = scores_of("model.onnx", images)
    margins = scores.max(1) - scores[np.arange(23), labels]
    worst = [int(each["sample"]) for each in accuracy["worst_samples"]]
    assert worst == list(np.argsort(-margins)[:5])


def save_folder(images, save):
    Path("set").mkdir()
    for number, image in enumerate(images):
        save(number, image)
    return "set"


def save_test_data(number, image):
    Path(f"set/test_data_set_{number}").mkdir()
    tensor = onnx.numpy_helper.from_array(image[None])
    Path(f"set/test_data_set_{number}/input_0.pb").write_bytes(tensor.SerializeToString())


FORMS = {
    "compressed": lambda x: np.savez_compressed("a.npz", x=x, extra=[1]) or "a.npz",
    "unnamed": lambda x: np.savez("a.npz", x) or "a.npz",
    "one array": lambda x: np.save("a.npy", x) or "a.npy",
    "doubles by column": lambda x: np.savez("a.npz", x=np.asfortranarray(x, ">f8")) or "a.npz",
    "with a batch axis": lambda x: np.savez("a.npz", x=x[:, None]) or "a.npz",
    "files": lambda x: save_folder(x, lambda i, one: np.savez(f"set/{i}.npz", x=one[None])),
    "bare files": lambda x: save_folder(x, lambda i, one: np.save(f"set/s{i}.npy", one)),
    "batches": lambda x: save_folder(
        np.split(x, [1, 10]), lambda i, some: np.savez(f"set/{i}.npz", x=some)
    ),
    "test data": lambda x: save_folder(x, save_test_data),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_set_gives_the_same_accuracy(form):
    images, _ = labelled_set()
    result = record("model.onnx", "--data", FORMS[form](images), "--labels", "labels.npy")
    assert (result["accuracy"]["top1"], result["accuracy"]["samples"]) == (16 / 23, 23)


def test_similarity_and_agreement_cover_the_whole_set():
    images, _ = labelled_set(41)
    twin = models.classifier("twin.onnx", seed=1)
    pair = records("model.onnx", twin, "--data", "set.npz", "--batch", "4", command="compare")
    a, b = scores_of("model.onnx", images), scores_of(twin, images)
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    similarity = pair[1]["similarity"]
    assert similarity["cosine"] == pytest.approx(cosines.mean(), abs=1e-5)
    assert similarity["top1_agreement"] == (a.argmax(1) == b.argmax(1)).mean()
    worst = [int(each["sample"]) for each in similarity["worst_samples"]]
    assert worst == list(np.argsort(cosines)[:5])


@pytest.mark.usefixtures("test_modules")
def test_an_output_that_is_wrong_on_one_sample_makes_the_point_invalid():
    values = models.ones(30, 8)
    values[22, 3] = -1  # The unruly runtime's output is its input, and the model is a Relu.
    np.savez("set.npz", x=values)
    result = record("model.onnx", *UNRULY, "--data", "set.npz", status=1)
    assert (result["status"], result["latency_ms"]) == ("invalid", None)
    assert "most on sample 22" in result["error"]


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_the_first_call_at_a_new_size_is_apart(runtime):
    save_lengths(4, 4000, 8, 6, 6)
    result = record(models.of_any_length(), "--data", "set", "--runtime", runtime)
    seen = result["data_set"]
    assert (seen["calls"], seen["sizes"], seen["slowest"][0]["sample"]) == (5, 4, "1.npz")
    assert seen["new_size_ms"]["max"] >= seen["new_size_ms"]["median"] > 0
    assert result["inputs"][0]["shape"] == result["outputs"][0]["shape"] == [1, 6, 64]
    assert result["latency_ms"]["max"] > 10 * result["latency_ms"]["min"]
    assert result["corrected_ms"] == result["latency_ms"]["median"]
    assert runtime == "onnxruntime" or result["output_check"]["passed"]


def test_litert_takes_samples_of_several_sizes():
    writer = Writer()
    x, y = writer.tensor("x", (1, 1, 64)), writer.tensor("y", (1, 1, 64))
    for tensor in (x, y):
        writer.graph.tensors[tensor].shapeSignature = [1, -1, 64]
    writer.add("TANH", [x], y)
    save_lengths(4, 900, 8)
    flags = ("--data", "set", "--runtime", "litert,openvino")
    pair = records(writer.save("model.tflite", [x], [y]), *flags, command="compare")
    assert pair[0]["data_set"]["sizes"] == 3
    assert pair[1]["output_check"]["passed"]


def test_a_runtime_that_must_be_told_one_size_fails_by_that():
    save_lengths(4, 8)
    assert "2 sizes" in failure(models.of_any_length(), "--data", "set", "--sizes", "fixed")


def test_an_input_that_the_set_lacks_may_be_a_number_of_any_size():
    model = models.save("(float[1, T, 64] x, float[1, T, 64] z) => (y) { y = Add(x, z) }")
    save_lengths(4, 8, 5)
    assert "no array for input 'z'" in refusal("run", model, "--data", "set")
    assert record(model, "--data", "set", "--input", "z=1")["data_set"]["sizes"] == 3


def damage():
    np.savez("set.npz", x=models.images(23))
    data = bytearray(Path("set.npz").read_bytes())
    data[5000] ^= 1
    Path("set.npz").write_bytes(data)


FAULTS = {
    "no array for input 'x'": lambda x: np.savez("set.npz", images=x),
    "'x': its type is uint8": lambda x: np.savez("set.npz", x=x.astype(np.uint8)),
    "'x': its type is string": lambda x: np.savez("set.npz", x=x.astype(str)),
    "x has the shape 1x8x8x3": lambda x: np.savez("set.npz", x=x.transpose(0, 2, 3, 1)),
    "set.npz: it is empty": lambda x: np.savez("set.npz", x=x[:0]),
    "23 labels, and --data set.npz has 22 samples": lambda x: np.savez("set.npz", x=x[1:]),
    "not one whole number for each sample": lambda _: np.save("labels.npy", np.eye(23)),
    "the model's classes are 0 to 4": lambda _: np.save("labels.npy", np.arange(23)),
    "label 0 is -1": lambda _: np.save("labels.npy", np.arange(23) - 1),
    "not a whole .npz": lambda _: os.truncate("set.npz", 999),
    "it is damaged": lambda _: damage(),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_set_is_refused_by_name_before_anything_is_timed(fault):
    FAULTS[fault](labelled_set()[0])
    assert fault in refusal("run", "model.onnx", *LABELLED)


def test_a_bad_file_of_a_folder_is_named():
    Path("empty").mkdir()
    assert "empty: it is empty" in refusal("run", models.of_any_length(), "--data", "empty")
    save_lengths(4, 4, 4)
    np.savez("set/1.npz", x=np.ones((1, 4, 64), np.int64))
    assert "set: 1.npz: the array for 'x'" in refusal("run", "model.onnx", "--data", "set")
    assert "needs --data" in refusal("run", "model.onnx", "--labels", "labels.npy")
    assert "--labels" in refusal("run", "model.onnx", "--fail-if", "accuracy<50%")


def test_labels_that_count_from_one_are_noticed():
    images, _ = labelled_set(90)
    predicted = scores_of("model.onnx", images).argmax(1)
    np.savez("set.npz", x=images[predicted < 4])
    np.save("labels.npy", predicted[predicted < 4] + 1)
    assert "minus 1" in warnings(record("model.onnx", *LABELLED))["shifted_labels"]


def test_memory_does_not_grow_with_the_set():
    model = models.of_any_length()

    def peak_mb(samples):
        np.savez_compressed("set.npz", x=np.ones((samples, 1000, 64), np.float32))
        twins = ("compare", model, "--precision", "fp32,fp16", "--data", "set.npz", *QUICK)
        # A child starts with its parent's peak, so a small process comes between.
        return float(subprocess.check_output([sys.executable, "-c", PEAK_MB, COMMAND, *twins]))

    few, many = peak_mb(20), peak_mb(200)
    assert many < few + 10


def test_accuracy_reaches_gates_exports_the_front_and_a_sweep():
    labelled_set()
    models.classifier("worse.onnx", seed=1)
    done = call("sweep", "model.onnx", "worse.onnx", *LABELLED, *QUICK, "--fail-if", "accuracy<60%")
    assert (done.returncode, done.stderr.count("gate failed")) == (3, 1)
    assert call("export", "all.csv").returncode == 0
    rows = csv.DictReader(Path("all.csv").read_text("utf-8-sig").splitlines())
    assert max(float(row["top1_accuracy"]) for row in rows) == pytest.approx(16 / 23)
    assert infermeter.results(pareto=True)[-1].model.name == "model.onnx"
    assert infermeter.results(sort="accuracy")[0].model.name == "model.onnx"
    assert record("model.onnx", *LABELLED)["accuracy"]["samples"] == 23

    again = ("sweep", "model.onnx", *LABELLED, "--dry-run")
    assert document(*again)["points"][0]["state"] != "new"
    np.save("labels.npy", np.zeros(23, np.int64))
    assert document(*again)["points"][0]["state"] == "new"


def test_a_board_gets_the_set_once(sshd):
    labelled_set()
    first, second = (record("model.onnx", *LABELLED, *sshd.flags()) for _ in range(2))
    assert first["accuracy"]["top1"] == second["accuracy"]["top1"] == 16 / 23
    assert second["remote"]["uploaded_bytes"] == 0


def test_python_takes_arrays():
    images, labels = labelled_set()
    [result] = infermeter.run("model.onnx", data={"x": images}, labels=labels, budget=0.001)
    assert (result.accuracy.top1, result.data_set.samples) == (16 / 23, 23)


def test_labels_that_fit_two_outputs_must_name_theirs():
    graph = "(float[1, 5] x) => (aux, y) { aux = Neg(x) y = Identity(x) }"
    np.savez("set.npz", x=np.eye(5, dtype=np.float32))
    np.save("labels.npy", np.arange(5))
    sorting = models.save("(float[1, 5] x) => (y) { y, i = TopK(x, k) }", k=np.array([5]))
    assert "no output is a class" in refusal("run", sorting, *LABELLED)
    assert "any of the outputs aux, y" in refusal("run", models.save(graph), *LABELLED)
    named = record("model.onnx", "--data", "set.npz", "--labels", "y=labels.npy")["accuracy"]
    assert (named["output"], named["top1"]) == ("y", 1)


def test_the_throughput_of_several_sizes_is_that_of_the_whole_set():
    Path("set").mkdir()
    for number, batch in enumerate((1, 1, 100)):
        np.save(f"set/{number}.npy", np.ones((batch, 64), np.float32))
    result = record(models.dense(), "--data", "set")
    assert result["throughput_per_s"] == pytest.approx(34e3 / result["latency_ms"]["mean"])
