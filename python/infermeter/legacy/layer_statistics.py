"""The statistics in TensorDSE's results, whose times are in seconds."""

import math
import statistics
from typing import Any


def describe(seconds: list[float]) -> dict[str, float]:
    mean = statistics.fmean(seconds)
    deviation = statistics.fmean(abs(each - mean) for each in seconds)
    return {
        "mean": mean,
        "median": statistics.median(seconds),
        "standard_deviation": statistics.stdev(seconds),
        "avg_absolute_deviation": 100 * deviation / mean if mean else 0.0,
    }


def likeliest_distribution(seconds: list[float]) -> str:
    """SciPy's name, of those among the script's that can be fitted in closed form."""
    low, median, high = statistics.quantiles(seconds, method="inclusive")
    width = (high - low) / 2
    if width == 0:
        return "norm"  # The script's name for no fit.
    cauchy = (math.pi * width * (1 + ((each - median) / width) ** 2) for each in seconds)
    surprises = {
        "norm": math.log(2 * math.pi * math.e * statistics.pvariance(seconds)) / 2,
        "expon": math.log(math.e * (statistics.fmean(seconds) - min(seconds))),
        "cauchy": statistics.fmean(map(math.log, cauchy)),
    }
    return min(surprises, key=surprises.__getitem__)


def usb_phases(traffic: dict[str, Any] | None) -> dict[str, Any]:
    if not traffic:
        return {"communication": {"mean": 0.0}}
    phases = {
        "send": ["send_us"],
        "recv": ["receive_us"],
        "communication": ["send_us", "receive_us"],
        "inference": ["compute_us"],
        "total": ["send_us", "compute_us", "receive_us"],
    }
    return {
        name: describe([sum(call[part] for part in parts) / 1e6 for call in traffic["samples"]])
        for name, parts in phases.items()
    }
