"""The whole command's wall time at its defaults. Targets: 4 s up to 10 ms a call; vgg-19 15 s."""

import time

from bench.harness import NETWORK, infermeter, one_operator_model

REPEATS = 5


def measure() -> bool:
    met = True
    limits = {
        one_operator_model(): 4,
        NETWORK: 4,
        "mobilenet": 4,
        "squeezenet_v1.0": 4,
        "vgg-19": 15,
    }
    for model, limit in limits.items():
        seconds, launches = [], []
        for _ in range(REPEATS):
            start = time.monotonic()
            [record] = infermeter("run", model)
            seconds.append(time.monotonic() - start)
            launches.append(record["latency_ms"]["launches"])
        print(
            f"{model}: {record['latency_ms']['median']:.3g} ms a call, loads in"
            f" {record['load_ms']:.0f} ms; {min(seconds):.1f} to {max(seconds):.1f} s"
            f" (limit {limit} s); launches {launches}",
            flush=True,
        )
        met = met and max(seconds) <= limit
    return met
