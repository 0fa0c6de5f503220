"""Whether a plain run's figures repeat: its interval, and its corrected latency."""

import math
import os
import statistics

from bench.harness import NETWORK, Record, convolution_chain, infermeter, judged
from bench.neighbours import beside

RUNS = 40
# A true 95% interval covers fewer in one series of twenty.
FEWEST_COVERED = 36


def scatter(figures: list[float]) -> float:
    return statistics.stdev(map(math.log, figures))


def report(model: str, runs: list[Record]) -> bool:
    latencies = [run["latency_ms"] for run in runs]
    medians = [latency["median"] for latency in latencies]
    truth = statistics.median(medians)
    covered = sum(each["ci_low"] <= truth <= each["ci_high"] for each in latencies)
    by_launches = sum(run["speed"]["own_low"] <= truth <= run["speed"]["own_high"] for run in runs)
    width = statistics.median(
        (each["ci_high"] - each["ci_low"]) / 2 / each["median"] for each in latencies
    )
    raw, corrected = scatter(medians), scatter([run["corrected_ms"] for run in runs])
    checks = {
        f"{covered} of {RUNS} intervals hold it ({by_launches} from the launches alone)": covered
        >= FEWEST_COVERED,
        f"their median half-width is {width:.1%}": width <= max(3 * raw, 0.015),
        f"corrected_ms scatters by {corrected:.1%}": corrected <= raw / 2 or corrected < 0.01,
    }
    print(f"{model}: the median of all runs is {truth:.3f} ms, and they scatter by {raw:.1%}")
    for text, is_met in checks.items():
        print(f"  {text}: {judged(is_met)}")
    return all(checks.values())


def measure() -> bool:
    """The models take turns, and share a store that starts empty.

    Targets: 36 of 40 intervals hold the median of all 40, with a half-width of at most three times
    their scatter or 1.5%. The corrected figure scatters half as much as the median, or under 1%.
    """
    models = [NETWORK, "mobilenet", convolution_chain(20, 26)]
    runs = [
        [infermeter("run", model, store="coverage.db")[0] for model in models] for _ in range(RUNS)
    ]
    met = [report(model, [each[i] for each in runs]) for i, model in enumerate(models)]
    return all(met)


def under_contention() -> bool:
    """Target: beside each kind of neighbour, the corrected figure moves by at most 5%."""
    model = convolution_chain(20, 40)
    cores = len(os.sched_getaffinity(0))
    conditions = [("computing", 0), ("computing", 1), ("computing", 2 * cores), ("streaming", 1)]

    def run(kind: str, count: int) -> Record:
        with beside(kind, count):
            return infermeter("run", model, store="contention.db")[0]

    turns = [[run(*condition) for condition in conditions] for _ in range(8)]
    met = True
    for i, (kind, count) in list(enumerate(conditions))[1:]:
        raw = statistics.median(
            turn[i]["latency_ms"]["median"] / turn[0]["latency_ms"]["median"] for turn in turns
        )
        corrected = statistics.median(
            turn[i]["corrected_ms"] / turn[0]["corrected_ms"] for turn in turns
        )
        is_met = abs(corrected - 1) <= 0.05
        print(
            f"beside {count} {kind}, against alone: the median is {raw:.3f},"
            f" and corrected_ms {corrected:.3f}: {judged(is_met)}"
        )
        met = met and is_met
    return met
