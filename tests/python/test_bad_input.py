import os
import zipfile
from pathlib import Path

import models
import numpy as np
import onnx
import pytest
from program import failure, record, refusal

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.mark.parametrize("command", ["run", "inspect"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (LFS_POINTER, "Git LFS pointer"),
        (b"<!DOCTYPE html><title>404</title>", "HTML"),
        (b"\x1c\0\0\0TFL3\0\0\0\0", "TensorFlow Lite"),
        (b"name,latency\n", "not an ONNX model"),
        (np.random.default_rng(1).bytes(4096), "not an ONNX model"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_model(command, content, cause):
    Path("model.onnx").write_bytes(content)
    assert cause in refusal(command, "model.onnx")


def test_a_folder_stands_for_its_one_model():
    Path("export").mkdir()
    Path("export/config.json").write_text("{}")
    models.relu("export/net.onnx")
    assert "overwrite" in refusal("layers", "export", "--trace", "export/net.onnx")
    assert record("export", "--db", "other.db")["model"]["path"].endswith("export/net.onnx")

    Path("export/net.onnx").write_bytes(Path("/bin/true").read_bytes())
    Path("plan.toml").write_text('model = "export"')
    assert "compiled code" in refusal("sweep", "plan.toml")

    models.relu("export/other.onnx")
    assert "name one of net.onnx, other.onnx" in refusal("run", "export")


def test_other_things_at_the_path():
    assert "No such file" in refusal("run", "absent.onnx")
    assert "a folder with no model" in refusal("run", ".")
    os.mkfifo("pipe.onnx")
    assert "not a regular file" in refusal("run", "pipe.onnx")
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("data.pkl", "")
    assert "PyTorch" in refusal("run", "model.pt")


def test_a_truncated_model_stops_the_models_before_it_too():
    os.truncate(models.dense("cut.onnx"), 9000)
    assert "cut.onnx is truncated" in refusal("run", models.relu(), "cut.onnx")


def test_a_file_past_protobufs_limit():
    os.truncate(models.relu(), 2**31)
    assert "at most 2 GiB" in refusal("run", "model.onnx")


def test_a_damaged_graph():
    assert "nothing produces the tensor 'z'" in refusal(
        "run", models.save("(float x) => (float y) { y = Relu(z) }")
    )
    cyclic = "(float x) => (float y) { y = Add(x, z) z = Relu(y) }"
    assert "cycle" in refusal("run", models.save(cyclic))


@pytest.mark.parametrize("command", ["run", "inspect", "sweep"])
def test_a_model_that_crashes_shape_inference(command):
    graph = "(float[2, 2] x, int64[1, 1] i) => (float[] y) { y = GatherND<batch_dims=-5>(x, i) }"
    assert "damaged" in refusal(command, models.save(graph))


def test_external_data_that_is_short_missing_or_a_pointer():
    model = models.with_external_data()
    os.truncate("weights.bin", 16383)
    assert "weights.bin is too short" in refusal("run", model)
    Path("weights.bin").write_bytes(LFS_POINTER)
    assert "Git LFS pointer" in refusal("run", model)
    Path("weights.bin").unlink()
    assert "weights.bin is missing" in refusal("run", model)


def test_external_data_outside_the_models_folder():
    model = onnx.load(models.with_external_data(), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights.bin"
    Path("inner").mkdir()
    Path("inner/model.onnx").write_bytes(model.SerializeToString())
    assert "not inside the model's folder" in refusal("run", "inner/model.onnx")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "no command"),
        ("rum", "did you mean 'run'"),
        ("run", "no MODEL"),
        ("run resnet18", "did you mean 'resnet-18'"),
        ("run nb201:15625", "from 0 to 15624"),
        ("run model.onnx --bacth 4", "did you mean '--batch'"),
        ("run model.onnx --batch", "--batch"),
        ("run model.onnx --batch 0", "--batch: '0'"),
        ("run model.onnx --threads 100000", "limit of 1024"),
        ("run model.onnx --batch 1:100000 --threads 1:1000", "limit of 1000000 points"),
        ("run model.onnx --budget soon", "--budget: 'soon'"),
        ("run model.onnx --tolerance 5", "write 5%"),
        ("run model.onnx --runtime onnxruntme", "did you mean 'onnxruntime'"),
        ("run model.onnx --device cdua", "did you mean 'cuda'"),
        ("run model.onnx --precision fp8", "fp32, fp16, bf16"),
        ("run model.onnx --on mars", "unknown target"),
        ("run model.onnx --sysfs absent", "not a folder"),
        ("run model.onnx --shape image=1x8", "no input 'image'; the inputs are: x"),
        ("run model.onnx --shape x=1x9", "that input is [N]x8"),
        ("run model.onnx --shape x=1,8", "1x3x224x224"),
        ("run model.onnx --dim M=4", "dimensions are: N"),
        ("run model.onnx --input z=1", "no input 'z'"),
        ("run model.onnx --input x=absent.npy", "No such file"),
        ("run model.onnx --batch 100000000000", "too large for memory"),
        ("run model.onnx --shape x=9000000000000000000x8", "too large for memory"),
        ("compare model.onnx", "two points"),
        ("compare nb201:0-64", "at most 64"),
        ("inspect nb201:0-1", "one MODEL"),
        ("networks resnet", "no built-in network"),
        ("networks --save x.onnx", "one network"),
        ("networks nb201:0 --save absent/x.onnx", "cannot write"),
        ("devices extra", "unexpected argument"),
    ],
)
def test_a_wrong_command_line(line, cause):
    models.relu()
    assert cause in refusal(*line.split())


def test_a_fixed_batch_cannot_be_changed():
    model = models.save("(float[2, 8] x) => (float[2, 8] y) { y = Relu(x) }")
    assert "fixes the batch at 2" in refusal("run", model, "--batch", "4")


def test_activations_too_large_for_memory():
    model = models.save("(float[N, 1] x) => (float[N, N] y) { t = Transpose(x) y = MatMul(x, t) }")
    assert "'y' (float32 9000000x9000000)" in refusal("run", model, "--batch", "9000000")


def test_inputs_that_are_not_tensors():
    model = models.save("(map(int64, float) x) => (map(int64, float) y) { y = Identity(x) }")
    assert "'x' is a map" in refusal("run", model)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(float[1] x) => (float[1] y) { y = my.Swirl(x) }", "no operator my:Swirl"),
        ("(float[1] x) => (float[1] y) { y = Swirl(x) }", "no operator Swirl in opset 18"),
        ("(bfloat16[1] x) => (bfloat16[1] y) { y = Erf(x) }", "no kernel for operator Erf"),
        (
            """(string[1] x) => (string[1] y) {
                y = StringNormalizer<locale="xx_YY.UTF-8", case_change_action="UPPER">(x) }""",
            "needs the locale xx_YY.UTF-8",
        ),
    ],
    ids=range(4),
)
def test_what_the_runtime_lacks_is_named(graph, cause):
    error = failure(models.save(graph))
    assert cause in error
    assert ".cc:" not in error
