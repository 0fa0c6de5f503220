"""What a command spends outside a measurement."""

import statistics
import subprocess
import time

from bench.harness import COMMAND, one_operator_model

TURNS = 15


def milliseconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([COMMAND, *arguments], check=True, capture_output=True)
    return 1e3 * (time.perf_counter() - start)


def measure() -> bool:
    """Target: each takes under a second."""
    shortest = ("--budget", "1ms", "--db", "bench.db")
    commands = {
        "start-up": ("--version",),
        "making resnet-50": ("networks", "resnet-50", "--save", "resnet-50.onnx"),
        "reading and hashing it": ("inspect", "resnet-50.onnx"),
        "the shortest run, of three launches": ("run", one_operator_model(), *shortest),
    }
    turns = [[milliseconds(*command) for command in commands.values()] for _ in range(TURNS)]
    medians: list[float] = [statistics.median(times) for times in zip(*turns, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name}: {median:.1f} ms")
    return max(medians) < 1000
