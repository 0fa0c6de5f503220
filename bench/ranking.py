"""Sweeps of NAS-Bench-201: whether their ranking repeats, and what the whole space takes."""

import contextlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import infermeter
import numpy as np

from bench.harness import COMMAND, Record, judged
from bench.neighbours import beside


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


def sweep(
    models: str, name: str, program: str = str(COMMAND)
) -> tuple[list[Record], float, list[float]]:
    """The records, the seconds, and the memory in use at each second."""
    start = time.perf_counter()
    memory = []
    command = [program, "sweep", models, "--json", "--db", f"{name}.db"]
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


def pair_of_sweeps(programs: dict[str, str], label: str) -> dict[str, tuple[float, float]]:
    """Each program's seconds for a sweep, and tau between its two.

    Sweeps agree less the further apart they are, so the other program's lies between each pair.
    """
    order = [*programs, *programs]
    made = [
        (name, sweep("nb201:0-299", f"{label}-{i}", programs[name])) for i, name in enumerate(order)
    ]
    results = {}
    for name in programs:
        sweeps = [each for owner, each in made if owner == name]
        seconds = statistics.mean(seconds for _, seconds, _ in sweeps)
        taus = {
            title: kendall_tau(*([figure(each) for each in records] for records, _, _ in sweeps))
            for title, figure in FIGURES.items()
        }
        print(
            f"{label}, {name}: {seconds:.1f} s; tau",
            *(f"{k} {v:.3f}" for k, v in taus.items()),
            flush=True,
        )
        results[name] = (seconds, taus["corrected"])
    return results


def repeatability() -> bool:
    """Targets: a tau of 0.96, and 0.93 beside a busy neighbour.

    If $INFERMETER_RELEASE names the command of release 0.1.0, a sweep must also take half of that
    one's time, and agree as well.
    """
    programs = {"this build": str(COMMAND)}
    if release := os.environ.get("INFERMETER_RELEASE"):
        programs["the release"] = release
    met = True
    for label, neighbours, lowest in (("alone", 0, 0.96), ("beside a neighbour", 1, 0.93)):
        with beside("computing", neighbours):
            results = pair_of_sweeps(programs, label)
        seconds, tau = results["this build"]
        checks = {f"tau of {lowest}": tau >= lowest}
        if release:
            checks["half of the release's time"] = seconds <= results["the release"][0] / 2
            checks["the release's tau"] = tau >= results["the release"][1]
        print(*(f"  {text}: {judged(is_met)}" for text, is_met in checks.items()), sep="\n")
        met = met and all(checks.values())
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
