"""How often an interval from one run covers the median of 40 runs."""

import math
import statistics
from collections import Counter

from bench.harness import NETWORK, Record, infermeter

RUNS = 40
# A true 95% interval covers fewer in one series of twenty.
FEWEST_COVERED = 36
TEXTBOOK_SAMPLES = 250
NOISE_WARNINGS = {"drift", "noisy", "contended", "not_steady"}

Interval = tuple[float, float, float]


def ours(record: Record) -> Interval:
    latency = record["latency_ms"]
    return latency["ci_low"], latency["median"], latency["ci_high"]


def textbook() -> Interval:
    """The median of 250 calls in one process, between the order statistics that give 95%."""
    # Each launch takes a sixth of the samples asked for.
    flags = ("--samples", "--min-samples", str(6 * TEXTBOOK_SAMPLES), "--budget", "1ms")
    first_launch = infermeter("run", NETWORK, *flags)[0]["rounds"][0]
    samples = sorted(ns / 1e6 for ns in first_launch["samples_ns"][:TEXTBOOK_SAMPLES])
    outside = math.floor(TEXTBOOK_SAMPLES / 2 - 0.98 * math.sqrt(TEXTBOOK_SAMPLES)) - 1
    return samples[outside], statistics.median(samples), samples[-1 - outside]


def report(method: str, intervals: list[Interval]) -> list[bool]:
    medians = [median for _, median, _ in intervals]
    truth = statistics.median(medians)
    covered = [low <= truth <= high for low, _, high in intervals]
    width = statistics.median((high - low) / 2 / median for low, median, high in intervals)
    print(
        f"{method}: covers {truth:.3f} ms in {sum(covered)} of {RUNS}, median half-width"
        f" {width:.1%}; the medians scatter by {statistics.stdev(medians) / truth:.1%}"
    )
    return covered


def measure() -> bool:
    turns = [(infermeter("run", NETWORK)[0], textbook()) for _ in range(RUNS)]
    covered = report("infermeter", [ours(record) for record, _ in turns])
    report("textbook", [interval for _, interval in turns])
    codes = [{warning["code"] for warning in record["warnings"]} for record, _ in turns]
    warned = [bool(each & NOISE_WARNINGS) for each in codes]
    silent_misses = sum(not (hit or warning) for hit, warning in zip(covered, warned, strict=True))
    print(f"{sum(warned)} runs warned of noise, and {silent_misses} missed without such a warning")
    print(dict(Counter(code for each in codes for code in each)))
    return sum(covered) >= FEWEST_COVERED
