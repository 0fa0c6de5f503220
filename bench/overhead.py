"""infermeter against a bare C++ loop on a one-operator model. Target: at most 1.10 times."""

import statistics
import subprocess

from bench.harness import BUILD, infermeter, one_operator_model

PAIRS = 41
FORMS = ("run", "binding")


def measure() -> bool:
    model = one_operator_model()
    library = infermeter("run", model)[0]["runtime"]["library"]

    def time_ns(side: str) -> float:
        if side == "infermeter":
            [record] = infermeter("run", model, "--budget", "300ms")
            return float(record["latency_ms"]["median"]) * 1e6
        return float(subprocess.check_output([BUILD / "bench" / "bare_loop", library, model, side]))

    order = (FORMS[0], "infermeter", FORMS[1])
    turns = [{side: time_ns(side) for side in order[:: (-1) ** turn]} for turn in range(PAIRS)]
    print(f"infermeter: {statistics.median(turn['infermeter'] for turn in turns):.0f} ns")
    medians = []
    for form in FORMS:
        ratios = [turn["infermeter"] / turn[form] for turn in turns]
        low, median, high = statistics.quantiles(ratios, n=4)
        bare = statistics.median(turn[form] for turn in turns)
        print(f"bare {form}: {bare:.0f} ns; ratio {median:.3f} (quartiles {low:.3f}, {high:.3f})")
        medians.append(median)
    return max(medians) <= 1.10
