"""infermeter by turns with each runtime's own tool or loop, at one thread and fp32.

Target: the ratio's interval overlaps 0.95 to 1.05, and its half-width is under 5%.
"""

import math
import re
import statistics
import subprocess
import sys
from pathlib import Path

from bench import tflite_writer
from bench.harness import COMMAND, convolution_chain, infermeter, judged, one_operator_model

PAIRS = 30
STUDENT_95 = 2.045  # For 29 degrees of freedom.


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def peer_ms(runtime: str, model: str, shape: list[int]) -> float:
    if runtime != "openvino":
        script = Path(__file__).with_name("peer_loops.py")
        return float(output_of(sys.executable, script, runtime, model, *map(str, shape)))
    flags = "-hint none -nthreads 1 -nstreams 1 -api sync -infer_precision f32 -pin NO -t 1"
    report = output_of(Path(sys.executable).with_name("benchmark_app"), "-m", model, *flags.split())
    value, unit = re.findall(r"Median: +([\d.]+) (\S+)", report)[0]
    return float(value) if unit == "ms" else float(value) / 1e3


def series(runtime: str, model: str) -> bool:
    def ours_ms() -> float:
        flags = ("--runtime", runtime, "--budget", "700ms", "--no-output-check")
        return float(infermeter("run", model, *flags)[0]["latency_ms"]["median"])

    shape = infermeter("run", model, "--runtime", runtime)[0]["inputs"][0]["shape"]
    pairs = []
    for turn in range(PAIRS):
        before = ours_ms() if turn % 2 else None
        peer = peer_ms(runtime, model, shape)
        pairs.append((before or ours_ms(), peer))
    logs = [math.log(ours / peer) for ours, peer in pairs]
    centre = statistics.mean(logs)
    half_width = STUDENT_95 * statistics.stdev(logs) / math.sqrt(PAIRS)
    low, high = math.exp(centre - half_width), math.exp(centre + half_width)
    print(
        f"{runtime}: {statistics.median(peer for _, peer in pairs):.2f} ms by its own tool;"
        f" ratio {math.exp(centre):.3f} ({low:.3f} to {high:.3f}, ±{half_width:.1%})",
        flush=True,
    )
    return low <= 1.05 and high >= 0.95 and half_width < 0.05


def measure() -> bool:
    chain = convolution_chain(20, 26)
    output_of(COMMAND, "compile", convolution_chain(2, 14), "--runtime", "tvm", "--save", "tvm.so")
    models = {
        "onnxruntime": chain,
        "openvino": chain,
        "litert": tflite_writer.convolution_chain("chain.tflite", 20, 26),
        "tvm": "tvm.so",
    }
    met = [series(runtime, model) for runtime, model in models.items()]
    return all(met)


def one_operator() -> bool:
    """Target: on a model that does almost nothing, infermeter reads at most 5% above each tool.

    Either side's figure doubles at times on a shared machine, so their lower quartiles count.
    """
    output_of(COMMAND, "compile", one_operator_model(), "--runtime", "tvm", "--save", "relu.so")
    met = True
    for runtime, model in {"openvino": one_operator_model(), "tvm": "relu.so"}.items():
        flags = ("--runtime", runtime, "--no-output-check")
        pairs = [
            (
                infermeter("run", model, *flags)[0]["latency_ms"]["median"],
                peer_ms(runtime, model, [1, 8]),
            )
            for _ in range(20)
        ]
        ours, theirs = (statistics.quantiles(side, n=4)[0] for side in zip(*pairs, strict=True))
        print(
            f"{runtime}: {ours * 1e3:.2f} µs, and {theirs * 1e3:.2f} µs by its own tool;"
            f" ratio {ours / theirs:.3f}: {judged(ours <= 1.05 * theirs)}",
            flush=True,
        )
        met = met and ours <= 1.05 * theirs
    return met
