"""Whether `history --revisions` names the commits that were made slower, and no others."""

import contextlib
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench import repository
from bench.harness import COMMAND, convolution_chain, judged

COMMITS = 30
TRIALS = 20
# The model grows by one of 20 equal layers, and then by two more: 5% and 9.5%.
LAYERS, ADDED = 20, (1, 2)


def trial(seed: int, has_steps: bool) -> tuple[bool, float]:
    """Every commit has other weights, as after training again."""
    places = sorted(random.Random(seed).sample(range(1, COMMITS), 2)) if has_steps else []
    added = dict(zip(places, ADDED, strict=False))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        repository.start()
        layers, commits = LAYERS, []
        for number in range(COMMITS):
            layers += added.get(number, 0)
            Path(convolution_chain(layers, 32, seed * COMMITS + number)).rename("model.onnx")
            commits.append(repository.commit(f"Version {number}"))
        start = time.perf_counter()
        flags = ("--revisions", f"{commits[0]}..main", "--json", "--db", "bench.db")
        done = subprocess.run(
            [COMMAND, "history", "model.onnx", *flags], check=True, capture_output=True
        )
        seconds = time.perf_counter() - start
    [series] = json.loads(done.stdout)["series"]
    found = {commits.index(change["revision"]): change["ratio"] for change in series["changes"]}
    named = ", ".join(f"{number} ({ratio - 1:+.1%})" for number, ratio in found.items())
    print(f"planted {places}, named {named or 'none'}, in {seconds:.0f} s", flush=True)
    return list(found) == places, seconds


def count_right(has_steps: bool, needed: int) -> bool:
    trials = [trial(seed, has_steps) for seed in range(TRIALS)]
    right = sum(is_right and seconds < 60 for is_right, seconds in trials)
    times = [seconds for _, seconds in trials]
    print(
        f"right within a minute in {right} of {TRIALS}: {judged(right >= needed)};"
        f" median {statistics.median(times):.0f} s, longest {max(times):.0f} s"
    )
    return right >= needed


def with_steps() -> bool:
    """Target: exactly the two planted commits in 18 of 20 trials."""
    return count_right(True, 18)


def without_steps() -> bool:
    """Target: no commit in 19 of 20 trials."""
    return count_right(False, 19)
