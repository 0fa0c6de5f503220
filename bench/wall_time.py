"""The whole command's wall time at its defaults.

Targets: 1.5 s for a run of up to 10 ms a call and for a gate that is clear by 10%; vgg-19 15 s.
"""

import statistics
import subprocess
import time

from bench.harness import (
    COMMAND,
    NETWORK,
    convolution_chain,
    infermeter,
    judged,
    one_operator_model,
)

REPEATS = 10
LIMIT_S = 1.5


def timed(name: str, *arguments: str, limit_s: float = LIMIT_S, repeats: int = REPEATS) -> bool:
    """Each command has a new store, as in CI. A gate must also have passed."""
    seconds, statuses = [], []
    for _ in range(repeats):
        start = time.monotonic()
        command = [str(COMMAND), *arguments, "--db", f"{start}.db"]
        statuses.append(subprocess.run(command, check=False, capture_output=True).returncode)
        seconds.append(time.monotonic() - start)
    in_time = sum(
        each <= limit_s and not status for each, status in zip(seconds, statuses, strict=True)
    )
    print(
        f"{name}: {min(seconds):.2f} to {max(seconds):.2f} s,"
        f" median {statistics.median(seconds):.2f};"
        f" {in_time} of {repeats} ended well within {limit_s} s: {judged(in_time == repeats)}",
        flush=True,
    )
    return in_time == repeats


def measure() -> bool:
    chain = convolution_chain(20, 26)
    met = []
    for model in (one_operator_model(), NETWORK, chain, "mobilenet"):
        [record] = infermeter("run", model)
        ms = record["latency_ms"]["median"]
        name = f"run {model} ({ms:.3g} ms a call, {record['load_ms']:.0f} ms to load)"
        met.append(timed(name, "run", model, limit_s=LIMIT_S if ms <= 10 else 4))
    met.append(timed("--fail-if-slower 10%", "compare", chain, chain, "--fail-if-slower", "10%"))
    usual_ms = statistics.median(
        infermeter("run", chain)[0]["latency_ms"]["median"] for _ in range(5)
    )
    limit = f"median>{1.1 * usual_ms:.3f}ms"
    met.append(timed("--fail-if, 10% above the usual median", "run", chain, "--fail-if", limit))
    met.append(timed("run vgg-19", "run", "vgg-19", limit_s=15, repeats=2))
    return all(met)
