"""The timed targets. Run them on an idle machine; the exit status says if all were met."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable

from bench import (
    choice,
    comparison,
    coverage,
    energy,
    generation,
    history,
    layer_diff,
    layers,
    outputs,
    overhead,
    own_time,
    peers,
    pipelines,
    prediction,
    ranking,
    real_data,
    remote,
    rivals,
    scale,
    serving,
    transformer,
    tuning,
    wall_time,
)
from bench.harness import BUILD


def program(name: str) -> Callable[[], bool]:
    return lambda: subprocess.run([BUILD / "bench" / name], check=False).returncode == 0


BENCHMARKS: dict[str, Callable[[], bool]] = {
    "overhead": overhead.measure,
    "wall-time": wall_time.measure,
    "false-alarms": comparison.false_alarms,
    "sensitivity": comparison.sensitivity,
    "resolution": comparison.resolution,
    "coverage": coverage.measure,
    "contention": coverage.under_contention,
    "peers": peers.measure,
    "one-operator": peers.one_operator,
    "rivals": rivals.measure_runs,
    "transformer": transformer.measure,
    "own-time": own_time.measure,
    "outputs": outputs.measure,
    "simulated": program("simulate"),
    "gates": program("gates"),
    "energy": energy.accuracy,
    "sampler": energy.sampler,
    "layer-sums": layers.reconciliation,
    "layer-shares": layers.known_shares,
    "changed-block": layer_diff.widened_block,
    "unchanged-layers": layer_diff.against_itself,
    "pretrained-layers": layer_diff.pretrained,
    "history-steps": history.with_steps,
    "history-flat": history.without_steps,
    "real-data": real_data.measure,
    "pipelines": pipelines.measure,
    "loadgen": serving.measure,
    "choose": choice.against_sweeps,
    "choose-copies": choice.among_copies,
    "language-models": generation.three_runtimes,
    "llama-bench": generation.beside_llama_bench,
    "genai": generation.beside_genai,
    "executorch": generation.beside_executorch,
    "predict-models": prediction.real_models,
    "predict-space": prediction.search_space,
    "predict-rows": prediction.published_rows,
    "predict-speed": prediction.speed,
    "network-delay": remote.network_delay,
    "tvm-rpc": remote.tvm_rpc,
    "tvm-tuned": tuning.measure,
    "large-model": remote.large_model,
    "fleet": remote.throughput,
    "ranking": ranking.repeatability,
    "session": ranking.session,
    "scale": scale.measure,
    "whole-space": ranking.whole_space,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)} (all)")
    names: list[str] = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    # The runtimes' telemetry stays off, and nothing is taken from an earlier run's cache.
    os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "CI": "true", "INFERMETER_CACHE": "cache"}
    missed = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in names:
            print(f"\n== {name}", flush=True)
            if not BENCHMARKS[name]():
                missed.append(name)
    print(f"\nmissed: {', '.join(missed)}" if missed else "\nevery target was met")
    return 1 if missed else 0


sys.exit(main())
