"""Predictors, on models that nothing was tuned on. None of these is in a predictor's learning."""

import csv
import functools
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np

from bench.harness import COMMAND, Record, infermeter, judged, public_model
from bench.ranking import kendall_tau, sweep

RUNTIMES = ("onnxruntime", "openvino")
ROUNDS = 3
# These are the corpus's float ONNX models, with the sizes that their authors use.
PUBLIC_MODELS = {
    "mnist_cntk_opset8.onnx": (),
    "mnist_external_data.onnx": (),
    "mobilenet_v2_035_128_fp32.onnx": (),
    "ppocr_mobile_v2_cls_dynamic.onnx": ("--shape", "1x3x48x192"),
    "silero_vad.onnx": ("--shape", "input=1x576", "--shape", "state=2x1x128"),
    "tinybert_int64_tokens.onnx": ("--dim", "sequence=32"),
    "ultraface_rfb_320_opset9.onnx": (),
    "yunet_n_dynamic.onnx": ("--shape", "1x3x320x320"),
}
# Only OpenVINO reads these. The corpus's Caffe files run on neither runtime.
OTHER_FORMATS = (
    "basic_pitch_dynamic_batch.tflite",
    "litert_while_loop.tflite",
    "mediapipe_blazeface_short_range_fp16.tflite",
    "mlperf_tiny_resnet8_fp32.tflite",
    "openvino_ir_add_constant.xml",
    "tflm_mnist_lstm_fp32.tflite",
)


def answer(*arguments: str) -> Record:
    found: Record = json.loads(subprocess.check_output([COMMAND, *arguments, "--json"]))
    return found


@functools.cache
def learned(runtime: str) -> str:
    """The benchmarks of one command share a predictor."""
    file, start = f"{runtime}.predictor", time.perf_counter()
    held_out = answer("predict", "--learn", file, "--runtime", runtime)["predictor"]["held_out"]
    print(
        f"{runtime}: {held_out['networks']} networks in {time.perf_counter() - start:.0f} s,"
        f" {Path(file).stat().st_size / 1e3:.0f} kB; held out, {held_out['mean_error']:.1%} off",
        flush=True,
    )
    return file


def line_through(macs: list[float], ms: list[float]) -> list[float]:
    """Fits a + b * MACs to these very models, for the least squares of the relative errors."""
    terms = np.column_stack([np.ones(len(macs)), macs])
    prices = np.linalg.lstsq(terms / np.array(ms)[:, None], np.ones(len(ms)), rcond=None)[0]
    return [float(each) for each in terms @ prices]


def errors_of(predicted: list[float], measured: list[float]) -> list[float]:
    return [abs(own / true - 1) for own, true in zip(predicted, measured, strict=True)]


def on_runtime(runtime: str) -> bool:
    models: list[tuple[str, ...]] = [
        (each["name"],) for each in answer("networks", "--no-costs")["networks"]
    ]
    models += [(public_model(name), *sizes) for name, sizes in PUBLIC_MODELS.items()]
    if runtime == "openvino":
        models += [(public_model(name),) for name in OTHER_FORMATS]
    predictor = learned(runtime)
    flags = ("--runtime", runtime, "--no-output-check", "--budget", "500ms")
    # A model's runs lie minutes apart, so that their median is of the machine's usual speed.
    rounds = [
        [infermeter("run", *each, *flags, check=False)[0] for each in models] for _ in range(ROUNDS)
    ]
    predicted, measured, calm, repeats, macs, inside = [], [], [], [], [], []
    for model, *records in zip(models, *rounds, strict=True):
        name = records[0]["model"]["name"]
        if error := records[0]["error"]:
            print(f"  {name} does not run: {error}")
            continue
        [own] = answer("predict", *model, "--with", predictor)["predictions"]
        medians = [each["latency_ms"]["median"] for each in records]
        ms = statistics.median(medians)
        predicted.append(own["ms"])
        measured.append(ms)
        calm.append(min(each["corrected_ms"] for each in records))
        repeats.append(statistics.mean(errors_of(medians, [ms] * ROUNDS)) * ROUNDS / (ROUNDS - 1))
        macs.append(records[0]["model"]["macs"])
        inside.append(own["low_ms"] <= ms <= own["high_ms"])
        print(
            f"  {name:36} {ms:9.3f} ms (runs within {max(medians) / min(medians) - 1:4.0%})",
            f"{own['ms'] / ms - 1:+6.1%}, and {own['ms'] / calm[-1] - 1:+6.1%} of the calmest;",
            f"{own['low_ms'] / own['ms']:.2f} to {own['high_ms'] / own['ms']:.2f}",
            "" if inside[-1] else "OUTSIDE",
            *own["unknown_ops"],
            *own["unknown_sizes"],
        )
    errors = errors_of(predicted, measured)
    mean, held = statistics.mean(errors), statistics.mean(inside)
    print(
        f"{runtime}: mean error {mean:.1%}: {judged(mean <= 0.1)};",
        f"median {statistics.median(errors):.1%};",
        f"{sum(inside)} of {len(inside)} inside: {judged(held >= 0.85)};",
        f"a fit to MACs {statistics.mean(errors_of(line_through(macs, measured), measured)):.1%};",
        f"against the lowest corrected_ms {statistics.mean(errors_of(predicted, calm)):.1%};",
        f"another run is {statistics.mean(repeats):.1%} from the middle one",
        flush=True,
    )
    return mean <= 0.1 and held >= 0.85


def real_models() -> bool:
    """Targets, after five minutes: a mean error of 10%, and 85% inside their intervals."""
    met = [on_runtime(runtime) for runtime in RUNTIMES]
    return all(met)


def search_space() -> bool:
    """Targets, against one sweep of 300 networks: a tau of 0.92, and 95% within 10%."""
    predictions = answer("predict", "nb201:0-299", "--with", learned(RUNTIMES[0]))["predictions"]
    predicted = [each["ms"] for each in predictions]
    first, second = (sweep("nb201:0-299", f"truth-{i}")[0] for i in range(2))
    measured, again = ([each["corrected_ms"] for each in records] for records in (first, second))
    macs = [each["model"]["macs"] for each in first]
    results = {}
    for title, figures in (
        ("predicted", predicted),
        ("a second sweep", again),
        ("a fit to MACs", line_through(macs, measured)),
    ):
        within = statistics.mean(error <= 0.1 for error in errors_of(figures, measured))
        scale = statistics.median(np.divide(figures, measured))
        results[title] = kendall_tau(figures, measured), within
        print(
            f"{title}: tau {results[title][0]:.3f}, {within:.1%} within 10%,",
            f"{scale:.3f} of the sweep",
        )
    tau, within = results["predicted"]
    print(f"tau: {judged(tau >= 0.92)}; within 10%: {judged(within >= 0.95)}", flush=True)
    return tau >= 0.92 and within >= 0.95


def published_rows() -> bool:
    """Target: from 200 rows of each device, the rest rank with a tau 0.05 above that of MACs."""
    with Path(os.environ["INFERMETER_CORPUS"], "facts", "nb201_devices.csv").open() as file:
        heading, *rows = csv.reader(file)
    order = np.random.default_rng(0).permutation(len(rows))
    known, rest = order[:200], order[200:]
    with Path("known.csv").open("w") as file:
        csv.writer(file).writerows([heading, *(rows[i] for i in known)])
    macs = [each["macs"] for each in answer("networks", "nb201:all")["networks"]]
    met = True
    for column, device in enumerate(heading[1:], 1):
        answer("predict", "--learn", "rows.predictor", "--from", "known.csv", "--column", device)
        predictions = answer("predict", "nb201:all", "--with", "rows.predictor")["predictions"]
        measured = [float(rows[i][column]) for i in rest]
        predicted = [predictions[i]["ms"] for i in rest]
        inside = statistics.mean(
            predictions[i]["low_ms"] <= ms <= predictions[i]["high_ms"]
            for i, ms in zip(rest, measured, strict=True)
        )
        tau, of_macs = (
            kendall_tau(each, measured) for each in (predicted, [macs[i] for i in rest])
        )
        print(
            f"{device}: tau {tau:.3f}, by MACs {of_macs:.3f}: {judged(tau >= of_macs + 0.05)};"
            f" mean error {statistics.mean(errors_of(predicted, measured)):.1%};",
            f"{inside:.1%} inside",
            flush=True,
        )
        met = met and tau >= of_macs + 0.05
    return met


def speed() -> bool:
    """Targets: all 15,625 networks in a minute, and a file of ResNet-50 in half a second."""
    predictor = learned(RUNTIMES[0])
    answer("networks", "resnet-50", "--save", "resnet-50.onnx")

    def seconds_for(model: str) -> float:
        start = time.perf_counter()
        with Path("predictions.json").open("w") as output:
            subprocess.run(
                [COMMAND, "predict", model, "--with", predictor, "--json"],
                stdout=output,
                check=True,
            )
        return time.perf_counter() - start

    space, one = (
        seconds_for("nb201:all"),
        statistics.median(seconds_for("resnet-50.onnx") for _ in range(5)),
    )
    print(
        f"nb201:all in {space:.1f} s: {judged(space < 60)};",
        f"ResNet-50 in {one:.2f} s: {judged(one < 0.5)}",
    )
    return space < 60 and one < 0.5
