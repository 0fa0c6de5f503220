"""Response times at one rate, by turns with MLPerf LoadGen's Server scenario."""

import queue
import re
import statistics
import threading
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import infermeter, judged, public_model
from bench.peer_loops import onnxruntime_call

PAIRS = 10
SECONDS = 8
LOAD = 0.4


def loadgen_ms(model: str, rate: float, seed: int) -> tuple[float, float]:
    """The median and the p99, with one thread that answers a queue, as MLPerf's references have."""
    import mlperf_loadgen as loadgen

    call = onnxruntime_call(model, np.random.default_rng(0).random((1, 3, 240, 320), np.float32))
    for _ in range(50):
        call()
    waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()

    def answer() -> None:
        while (query := waiting.get()) is not None:
            call()
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(query, 0, 0)])

    def issue(due: list[Any]) -> None:
        for query in due:
            waiting.put(query.id)

    settings = loadgen.TestSettings()
    settings.scenario, settings.mode = loadgen.TestScenario.Server, loadgen.TestMode.PerformanceOnly
    settings.server_target_qps, settings.schedule_rng_seed = rate, seed
    settings.min_duration_ms, settings.min_query_count = 1000 * SECONDS, 1
    logs = loadgen.LogSettings()
    logs.enable_trace = False
    system = loadgen.ConstructSUT(issue, lambda: None)
    samples = loadgen.ConstructQSL(1, 1, lambda _: None, lambda _: None)
    server = threading.Thread(target=answer)
    server.start()
    loadgen.StartTestWithLogSettings(system, samples, settings, logs)
    waiting.put(None)
    server.join()
    loadgen.DestroyQSL(samples)
    loadgen.DestroySUT(system)
    summary = Path("mlperf_log_summary.txt").read_text()
    found = dict(re.findall(r"(\d+)\.00 percentile latency \(ns\) +: (\d+)", summary))
    return int(found["50"]) / 1e6, int(found["99"]) / 1e6


def measure() -> bool:
    """Target: the median ratio of the two p99s is within 15% of 1."""
    model = public_model("ultraface_rfb_320_opset9.onnx")
    rate = round(LOAD * 1e3 / infermeter("run", model)[0]["latency_ms"]["median"])
    pairs = []
    for seed in range(PAIRS):
        flags = ("--rate", f"{rate}/s", "--budget", f"{SECONDS / 2}s", "--seed", str(seed))
        ours = infermeter("run", model, *flags)[0]["serving"]["response_ms"]
        pairs.append(((ours["median"], ours["p99"]), loadgen_ms(model, rate, seed)))
    for i, figure in enumerate(("median", "p99")):
        low, ratio, high = statistics.quantiles(ours[i] / theirs[i] for ours, theirs in pairs)
        print(
            f"{figure} at {rate}/s: {statistics.median(theirs[i] for _, theirs in pairs):.2f} ms by"
            f" LoadGen; ratio {ratio:.3f}, quartiles {low:.3f} and {high:.3f}"
        )
    met: bool = abs(ratio - 1) <= 0.15
    print(f"  {judged(met)}")
    return met
