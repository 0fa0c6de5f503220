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
from functools import partial
from pathlib import Path

from bench import comparison
from bench.harness import COMMAND, convolution_chain, infermeter, inspect, one_operator_model

TRIALS = 20
TOLERANCE = 0.01
FAMILIES = {"onnxruntime": ["loop", "script"], "openvino": ["benchmark_app"], "tvm": ["evaluator"]}


@dataclass(frozen=True)
class Answer:
    figure: float  # Milliseconds, or a ratio.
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


def is_off(ratio: float) -> bool:
    return abs(math.log(ratio)) > TOLERANCE


def describe_runs(name: str, pairs: list[tuple[Answer, Answer]], floors: list[Answer]) -> int:
    """Returns how many pairs of runs were further apart than the tolerance."""
    firsts = [first for first, _ in pairs]
    apart = sum(is_off(second.figure / first.figure) for first, second in pairs)
    row = {
        "seconds": round(statistics.median(answer.seconds for answer in firsts), 1),
        "one operator, µs": round(1e3 * statistics.median(each.figure for each in floors), 2),
        "ms": round(statistics.median(answer.figure for answer in firsts), 2),
        "spread, %": round(100 * statistics.stdev(math.log(answer.figure) for answer in firsts), 1),
        "two runs over 1% apart": f"{apart} of {TRIALS}",
    }
    print(name, json.dumps(row, ensure_ascii=False), flush=True)
    return apart


def separate_runs(runtime: str, model: str, tiny: str) -> bool:
    tools: dict[str, Callable[[str], Answer]] = {"infermeter run": partial(ours, runtime)}
    tools |= {way: partial(theirs, way) for way in FAMILIES[runtime]}
    trials = [[(tool(model), tool(model)) for tool in tools.values()] for _ in range(TRIALS)]
    floors = [[tool(tiny) for tool in tools.values()] for _ in range(3)]
    own, *others = (
        describe_runs(
            f"{runtime}, {name}", [each[i] for each in trials], [each[i] for each in floors]
        )
        for i, name in enumerate(tools)
    )
    return own <= min(others)


def measure_runs() -> bool:
    """Target: two runs are over 1% apart no more often than any rival's."""
    model, tiny = convolution_chain(20, comparison.size_for_two_ms()), one_operator_model()
    met = [separate_runs(runtime, model, tiny) for runtime in ("onnxruntime", "openvino")]
    return separate_runs("tvm", compiled(convolution_chain(2, 14)), compiled(tiny)) and all(met)
