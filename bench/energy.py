"""`--energy` at its defaults on simulated boards, and what reading a sensor costs the model."""

import contextlib
import math
import os
import shutil
import subprocess
import time
from pathlib import Path

from bench import boards
from bench.harness import BUILD, convolution_chain, infermeter, one_operator_model


class RuntimeWork:
    """The CPU time of this folder's workers that hold a runtime, as the kernel counts it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def __call__(self) -> float:
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_worker = (process / "cmdline").read_bytes().endswith(b"infermeter-worker\0")
                if is_worker and (process / "cwd").samefile("."):
                    nanoseconds = int((process / "schedstat").read_text().split()[0])
                    self.seconds[process.name] = nanoseconds / 1e9
        return sum(self.seconds.values())


def stolen_seconds() -> float:
    """What a virtual machine's host took from its cores. RuntimeWork draws no power in it."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def one_ms_model() -> str:
    [record] = infermeter("run", convolution_chain(10, 24))
    return convolution_chain(10, round(24 / math.sqrt(record["latency_ms"]["median"])))


def accuracy() -> bool:
    """Targets: within 3% of the load, in 15 s."""
    modules = BUILD / "test-modules"
    os.environ["INFERMETER_MODULES"] = str(modules)
    metronome = [
        one_operator_model(),
        "--runtime",
        f"unruly={modules}",
        "--option",
        "act=metronome",
    ]
    loads = {"metronome": metronome, "ONNX Runtime": [one_ms_model()]}
    met = True
    for name, make in boards.BOARDS.items():
        for load, model in loads.items():
            shutil.rmtree("sys", ignore_errors=True)
            Path("beats").unlink(missing_ok=True)
            busy_seconds = boards.metronome_seconds if model is metronome else RuntimeWork()
            with boards.updating(make(), busy_seconds):
                start, stolen = time.perf_counter(), stolen_seconds()
                [record] = infermeter("run", *model, "--energy", "--sysfs", "sys")
                seconds = time.perf_counter() - start
            energy = record["energy"]
            ms = 1 if model is metronome else energy["ms_per_inference"]
            error = energy["mj_per_inference"] / (boards.IDLE_WATTS + boards.LOAD_WATTS) / ms - 1
            above_error = energy["above_idle_mj"] / boards.LOAD_WATTS / ms - 1
            print(
                f"{name}, {load} ({ms:.2f} ms): total {error:+.2%}, above idle {above_error:+.2%},"
                f" {seconds:.1f} s; sampler {energy['sampler']['cpu_fraction']:.2%} of a core;"
                f" the host took {(stolen_seconds() - stolen) / seconds:.1%}",
                flush=True,
            )
            met = met and max(abs(error), abs(above_error)) <= 0.03 and seconds <= 15
    return met


def sampler() -> bool:
    """Target: the interval of the sampler's effect on latency ends below 3%."""
    model = one_ms_model()
    shutil.rmtree("sys", ignore_errors=True)
    boards.tx2()
    command = [str(BUILD / "bench" / "sampler_effect"), model, "sys"]
    return subprocess.run(command, check=False).returncode == 0
