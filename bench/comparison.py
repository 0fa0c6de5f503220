"""`compare` at its defaults, on a model of about 2 ms."""

import math
import statistics
from collections import Counter

from bench.harness import convolution_chain, infermeter


def series(first: str, second: str, trials: int) -> Counter[str]:
    rivals = [infermeter("compare", first, second)[1] for _ in range(trials)]
    versus = [rival["versus_baseline"] for rival in rivals]
    ratios = [each["ratio"] for each in versus]
    verdicts = Counter(str(each["verdict"]) for each in versus)
    latency = statistics.median(rival["latency_ms"]["median"] for rival in rivals)
    half_width = statistics.median((each["ci_high"] - each["ci_low"]) / 2 for each in versus)
    seconds = statistics.mean(rival["elapsed_s"] for rival in rivals)
    print(f"{second} ({latency:.2f} ms) against {first}, {trials} times: {dict(verdicts)}")
    print(
        f"ratio {statistics.mean(ratios):.4f}, scatter {statistics.stdev(ratios):.2%},"
        f" median half-width {half_width:.2%}, {seconds:.1f} s each",
        flush=True,
    )
    return verdicts


def size_for_two_ms() -> int:
    """Of the images of a chain of 20 layers, on this machine."""
    [record] = infermeter("run", convolution_chain(20, 24))
    return round(24 * math.sqrt(2 / record["latency_ms"]["median"]))


def false_alarms() -> bool:
    """Target: a model is called faster or slower than itself at most 10 times in 100."""
    model = convolution_chain(20, size_for_two_ms())
    verdicts = series(model, model, 100)
    return verdicts["faster"] + verdicts["slower"] <= 10


def sensitivity() -> bool:
    """Target: 5% more work is called slower at least 34 times in 40."""
    size = size_for_two_ms()
    return series(convolution_chain(20, size), convolution_chain(21, size), 40)["slower"] >= 34
