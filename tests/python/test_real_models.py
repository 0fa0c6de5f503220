"""Public models: the corpus, if there is one, and ONNX's own backend tests."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import onnx
import onnxruntime
from program import QUICK, ROOT, THOROUGH, call, record

ONNX_TESTS = ROOT / ".deps/debian/usr/share/libonnx-testdata/data"

# Only what the files leave open.
SIZES = {
    "ppocr_mobile_v2_cls_dynamic": "--shape x=1x3x48x192",
    "silero_vad": "--shape input=1x576 --shape state=2x1x128",
    "tinybert_int64_tokens": "--dim sequence=32",
    "yunet_n_dynamic": "--dim height=160 --dim width=160",
}


def test_every_onnx_file_of_the_corpus_runs(corpus):
    quantised = "mobilenet_v2_035_128_qdq_int8_derived"
    # Without VNNI, that file's kernels overflow.
    flags = SIZES | {quantised: "--option session.x64quantprecision=1"}
    results = {
        file.stem: record(file, *flags.get(file.stem, "").split())
        for file in (corpus / "models").glob("*.onnx")
    }
    costs = {name: (r["model"]["parameters"], r["model"]["macs"]) for name, r in results.items()}
    assert len(costs) >= 10
    assert None not in {figure for pair in costs.values() for figure in pair}
    assert costs["mnist_cntk_opset8"] == (5994, 28 * 28 * 8 * 25 + 14 * 14 * 16 * 200 + 2560)
    # One layer of width 50 and inner width 200, on 32 tokens, and the pooler.
    assert costs["tinybert_int64_tokens"][1] == 32 * 30_000 + 2 * 32 * 32 * 50 + 2500
    assert costs[quantised] == costs["mobilenet_v2_035_128_fp32"]
    assert results[quantised]["precision"] == "int8"
    assert results["silero_vad"]["inputs"][2]["source"].startswith("all 16000")


def input_files(path):
    graph = onnx.load(path).graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    return [
        (each, path.parent / "test_data_set_0" / f"input_{i}.pb") for i, each in enumerate(inputs)
    ]


def python_api_runs(path):
    inputs = input_files(path)
    if not all(each.type.HasField("tensor_type") for each, _ in inputs):
        return False
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        feed = {
            each.name: onnx.numpy_helper.to_array(onnx.load_tensor(file)) for each, file in inputs
        }
        onnxruntime.InferenceSession(path, options).run(None, feed)
    except Exception:
        return False
    return True


def verdict(path):
    flags = [
        flag for each, file in input_files(path) for flag in ("--input", f"{each.name}={file}")
    ]
    done = call("run", path, *flags, "--json", *QUICK)
    if done.returncode == 0:
        assert json.loads(done.stdout)["results"][0]["latency_ms"]["median"] > 0
        return "ran"
    assert done.returncode in (1, 2), (path, done.stderr)
    assert done.stderr.startswith("error: "), path
    assert done.stderr.count("\n") == 1, (path, done.stderr)
    return done.stderr


def test_onnx_backend_tests_run_wherever_the_python_api_runs_them():
    paths = sorted(ONNX_TESTS.glob("*/*/model.onnx"))
    assert len(paths) == 1072
    # All of them take minutes.
    paths = paths[:: 1 if THOROUGH else 12]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = dict(zip(paths, pool.map(verdict, paths), strict=True))
    refused = {path: reason for path, reason in verdicts.items() if reason != "ran"}
    print(f"{len(paths) - len(refused)} ran", *refused.values(), sep="\n")
    assert {path: reason for path, reason in refused.items() if python_api_runs(path)} == {}
    assert len(paths) - len(refused) >= 0.9 * len(paths)
