"""Sweeps of NAS-Bench-201: whether their ranking repeats, and what the whole space takes."""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import infermeter
import numpy as np

from bench.harness import COMMAND, Record, convolution_chain


def kendall_tau(x: list[float], y: list[float]) -> float:
    """Tau-b by its definition, and so apart from the report's."""
    a, b = np.array(x), np.array(y)
    sums = np.zeros(3)
    for i in range(len(a)):
        signs_a, signs_b = np.sign(a[i] - a[:i]), np.sign(b[i] - b[:i])
        sums += (signs_a @ signs_b, signs_a @ signs_a, signs_b @ signs_b)
    return float(sums[0] / np.sqrt(sums[1] * sums[2]))


def resident_mb(process: int) -> float:
    """With that of its workers, and the models that it holds for them."""
    folder = Path(f"/proc/{process}")
    try:
        pages = int((folder / "statm").read_text().split()[1])
        files = [file for file in (folder / "fd").iterdir() if "memfd" in str(file.readlink())]
        held = sum(file.stat().st_size for file in files)
        children = " ".join(file.read_text() for file in folder.glob("task/*/children"))
    except OSError:
        return 0
    return (pages * 4096 + held) / 1e6 + sum(resident_mb(int(child)) for child in children.split())


def sweep(models: str, name: str) -> tuple[list[Record], float, list[float]]:
    """The records, the seconds, and the memory in use at each second."""
    start = time.perf_counter()
    memory = []
    command = [str(COMMAND), "sweep", models, "--json", "--db", f"{name}.db"]
    with Path(f"{name}.json").open("w") as output:
        host = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while host.returncode is None:
            memory.append(resident_mb(host.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                host.wait(1)
    seconds = time.perf_counter() - start
    if host.returncode != 0:
        raise subprocess.CalledProcessError(host.returncode, command)
    return json.loads(Path(f"{name}.json").read_text())["results"], seconds, memory


FIGURES: dict[str, Callable[[Record], float]] = {
    "corrected": lambda record: record["corrected_ms"],
    "raw": lambda record: record["latency_ms"]["median"],
}


def repeatability() -> bool:
    """Targets: 0.2 s a network; a median tau of 0.92, and above that of the raw medians."""
    taus: dict[str, list[float]] = {name: [] for name in FIGURES}
    each = []
    for pair in range(3):
        sweeps = [sweep("nb201:0-299", f"ranking-{pair}-{side}") for side in range(2)]
        each += [seconds / len(records) for records, seconds, _ in sweeps]
        for name, figure in FIGURES.items():
            first, second = ([figure(record) for record in records] for records, _, _ in sweeps)
            taus[name].append(kendall_tau(first, second))
    print(f"{min(each):.3f} to {max(each):.3f} s for each network")
    for name, values in taus.items():
        print(f"Kendall's tau, {name}:", *(f"{tau:.3f}" for tau in values))
    corrected, raw = (statistics.median(values) for values in taus.values())
    return max(each) <= 0.2 and corrected >= 0.92 and corrected > raw


def under_contention() -> bool:
    """Target: among copies of one model, the figure that ranks scatters no more than the median."""
    copies = [shutil.copy(convolution_chain(1, 8), f"copy{i}.onnx") for i in range(10)]
    spin = [sys.executable, "-c", "while True: pass"]
    neighbours = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        sweeps = [infermeter.sweep(copies, budget=1.5, db=f"contended-{i}.db") for i in range(3)]
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()
    met = True
    for records in sweeps:
        scatter = {
            name: float(np.std([np.log(figure(record.raw)) for record in records]))
            for name, figure in FIGURES.items()
        }
        ranked = "corrected" if records.ranked_by == "corrected_ms" else "raw"
        print(*(f"{name} {value:.1%};" for name, value in scatter.items()), f"ranked by {ranked}")
        met = met and scatter[ranked] <= scatter["raw"]
    return met


def whole_space() -> bool:
    """Targets: under an hour, and under 500 MB."""
    records, seconds, memory = sweep("nb201:all", "whole")
    print(f"{len(records)} networks in {seconds / 60:.1f} min")
    tenths = np.array_split(memory, 10)
    print("highest memory in each tenth of that, MB:", *(f"{max(part):.0f}" for part in tenths))
    macs = [record["model"]["macs"] for record in records]
    for name, figure in FIGURES.items():
        values = [figure(record) for record in records]
        tau = kendall_tau(macs, values)
        print(f"{name}: {min(values):.2f} to {max(values):.2f} ms; tau against MACs {tau:.3f}")
    return seconds < 3600 and max(memory) < 500


def session() -> bool:
    """Target: 300 networks, asked for one at a time, average 0.25 s."""
    each, figures = [], []
    for side in range(2):
        order = np.random.default_rng(side).permutation(300)
        start = time.perf_counter()
        with infermeter.Session(db=f"session-{side}.db") as search:
            records = {index: search.measure(f"nb201:{index}").raw for index in order}
        each.append((time.perf_counter() - start) / len(records))
        figures.append([records[index] for index in sorted(records)])
    print("seconds for each network:", *(f"{seconds:.3f}" for seconds in each))
    for name, figure in FIGURES.items():
        tau = kendall_tau(*([figure(record) for record in records] for records in figures))
        print(f"Kendall's tau, {name}: {tau:.3f}")
    return max(each) <= 0.25
