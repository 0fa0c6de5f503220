"""What `compare` finds, beside a Python loop that takes turns and has a paired test."""

import math
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.harness import convolution_chain, infermeter, inspect, judged, product_chain
from bench.neighbours import beside


@dataclass(frozen=True)
class Answer:
    ratio: float
    low: float
    high: float
    seconds: float

    def verdict(self, tolerance: float) -> str:
        if 1 - tolerance <= self.low and self.high <= 1 + tolerance:
            return "same"
        return "slower" if self.low > 1 else "faster" if self.high < 1 else "unsure"


def python_loop(runtime: str, first: str, second: str, seconds: float) -> list[float]:
    """The ratio and its interval."""
    [port] = inspect(first)["inputs"]
    script = Path(__file__).with_name("turns.py")
    arguments = map(str, (script, runtime, first, second, seconds, port["name"], *port["shape"]))
    return [float(word) for word in subprocess.check_output([sys.executable, *arguments]).split()]


def series(
    models: tuple[str, str], trials: int, limit_s: float, *flags: str
) -> dict[str, list[Answer]]:
    """The two take turns. The loop samples for what is left of the limit once it has started."""

    def ours() -> list[float]:
        versus = infermeter("compare", *models, *flags)[1]["versus_baseline"]
        return [versus["ratio"], versus["ci_low"], versus["ci_high"]]

    def timed(ask: Callable[[], list[float]]) -> Answer:
        start = time.perf_counter()
        ratio, low, high = ask()
        return Answer(ratio, low, high, time.perf_counter() - start)

    start_up = max(
        timed(lambda: python_loop("onnxruntime", *models, 0.01)).seconds for _ in range(3)
    )
    tools = {
        "compare": ours,
        "the loop": lambda: python_loop("onnxruntime", *models, limit_s - 1.2 * start_up - 0.05),
    }
    turns = [{name: timed(ask) for name, ask in tools.items()} for _ in range(trials)]
    return {name: [turn[name] for turn in turns] for name in tools}


def describe(name: str, answers: list[Answer], tolerance: float) -> None:
    ratios = [answer.ratio for answer in answers]
    half_width = statistics.median((answer.high - answer.low) / 2 for answer in answers)
    print(
        f"{name}: {dict(Counter(answer.verdict(tolerance) for answer in answers))};"
        f" ratio {statistics.median(ratios):.4f}, scatter {statistics.stdev(ratios):.2%},"
        f" half-width {half_width:.2%},"
        f" median {statistics.median(answer.seconds for answer in answers):.1f} s"
    )


def finds(answers: dict[str, list[Answer]], tolerance: float, limit_s: float, needed: int) -> bool:
    found = {}
    for name, each in answers.items():
        describe(name, each, tolerance)
        found[name] = sum(
            answer.verdict(tolerance) == "slower" and answer.seconds <= limit_s for answer in each
        )
    is_met = found["compare"] >= needed
    print(
        f"slower within {limit_s} s: {found}; the target is {needed}: {judged(is_met)}", flush=True
    )
    return is_met


def size_for_two_ms() -> int:
    """Of the images of a chain of 20 layers, on this machine."""
    [record] = infermeter("run", convolution_chain(20, 24))
    return round(24 * math.sqrt(2 / record["corrected_ms"]))


def false_alarms() -> bool:
    """Target: a model is called faster or slower than itself at most 5 times in 100."""
    model = convolution_chain(20, size_for_two_ms())
    alarms = {}
    for name, answers in series((model, model), 100, 1.5).items():
        describe(name, answers, 0.01)
        alarms[name] = sum(answer.verdict(0.01) in ("faster", "slower") for answer in answers)
    print(f"false alarms: {alarms}: {judged(alarms['compare'] <= 5)}")
    return alarms["compare"] <= 5


def sensitivity() -> bool:
    """Target: beside a busy neighbour, 1% more work is called slower in 1.5 s in 17 of 20."""
    pairs = {
        "products, which fit in a core's caches": (product_chain(100, 96), product_chain(101, 96)),
        "convolutions, which do not": (convolution_chain(100, 12), convolution_chain(101, 12)),
    }
    met = []
    for name, models in pairs.items():
        print(name)
        with beside("computing"):
            met.append(finds(series(models, 20, 1.5), 0.01, 1.5, 17))
    return all(met)


def resolution() -> bool:
    """Target: on a quiet machine, 0.1% more work is called slower in 6 s in 15 of 20."""
    models = (product_chain(1000, 64), product_chain(1001, 64))
    answers = series(models, 20, 6, "--tolerance", "0.05%", "--budget", "2.7s")
    return finds(answers, 0.0005, 6, 15)
