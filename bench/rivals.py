"""infermeter beside the other ways to time a model. Each is run as a user would, by turns."""

import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import comparison
from bench.harness import COMMAND, convolution_chain, infermeter, inspect, one_operator_model

TRIALS = 20
TOLERANCE = 0.01
FAMILIES = {"onnxruntime": ["loop", "script"], "openvino": ["benchmark_app"], "tvm": ["evaluator"]}


@dataclass(frozen=True)
class Answer:
    ms: float
    seconds: float  # That the user waits for it.


def timed(ask: Callable[[], float]) -> Answer:
    start = time.perf_counter()
    return Answer(ask(), time.perf_counter() - start)


def ours(runtime: str, model: str) -> Answer:
    flags = ("--runtime", runtime)
    return timed(lambda: infermeter("run", model, *flags)[0]["latency_ms"]["median"])


def benchmark_app(model: str) -> float:
    """For the 3 s of our budget, instead of its 60 s. Its report has only two decimals."""
    flags = "-hint none -nthreads 1 -nstreams 1 -api sync -infer_precision f32 -pin NO -t 3"
    program = Path(sys.executable).with_name("benchmark_app")
    report = subprocess.check_output([program, "-m", model, *flags.split()], text=True)
    value, unit = re.findall(r"Median: +([\d.]+) (\S+)", report)[0]
    return float(value) if unit == "ms" else float(value) / 1e3


def theirs(way: str, model: str) -> Answer:
    if way == "benchmark_app":
        return timed(lambda: benchmark_app(model))
    name = {"loop": "onnxruntime", "script": "old-script", "evaluator": "tvm"}[way]
    shape = map(str, inspect(model)["inputs"][0]["shape"])
    command = [sys.executable, str(Path(__file__).with_name("peer_loops.py")), name, model, *shape]
    return timed(lambda: float(subprocess.check_output(command)))


def compiled(model: str) -> str:
    file = Path(model).with_suffix(".so").name
    command = [str(COMMAND), "compile", model, "--runtime", "tvm", "--save", file]
    subprocess.run(command, check=True, capture_output=True)
    return file


def describe(name: str, answers: list[Answer], floors: list[Answer], alarms: int) -> None:
    figures = [answer.ms for answer in answers]
    row = {
        "seconds": round(statistics.median(answer.seconds for answer in answers), 1),
        "one operator, µs": round(1e3 * statistics.median(each.ms for each in floors), 2),
        "ms": round(statistics.median(figures), 2),
        "spread, %": round(100 * statistics.stdev(map(math.log, figures)), 1),
        "false alarms": f"{alarms} of {TRIALS}",
    }
    print(name, json.dumps(row, ensure_ascii=False), flush=True)


def family(runtime: str, model: str, tiny: str) -> bool:
    """A rival has no interval, so its user calls two figures different past the tolerance."""
    ways = FAMILIES[runtime]
    own: list[Answer] = []
    others: dict[str, list[Answer]] = {way: [] for way in ways}
    alarms = dict.fromkeys(ways, 0)
    own_alarms = 0
    for _ in range(TRIALS):
        own.append(ours(runtime, model))
        for way in ways:
            first, second = theirs(way, model), theirs(way, model)
            others[way].append(first)
            alarms[way] += abs(math.log(second.ms / first.ms)) > TOLERANCE
        versus = infermeter("compare", model, model, "--runtime", runtime)[1]["versus_baseline"]
        own_alarms += versus["verdict"] in ("faster", "slower")
    floors = [(ours(runtime, tiny), *(theirs(way, tiny) for way in ways)) for _ in range(3)]
    describe(f"{runtime}, infermeter", own, [turn[0] for turn in floors], own_alarms)
    for position, way in enumerate(ways, 1):
        describe(f"{runtime}, {way}", others[way], [turn[position] for turn in floors], alarms[way])
    return own_alarms <= min(alarms.values())


def measure() -> bool:
    """Target: no more false alarms than any rival."""
    model, tiny = convolution_chain(20, comparison.size_for_two_ms()), one_operator_model()
    met = [family(runtime, model, tiny) for runtime in ("onnxruntime", "openvino")]
    return family("tvm", compiled(convolution_chain(2, 14)), compiled(tiny)) and all(met)
