"""On a real NVIDIA GPU: energy from NVML against that from nvidia-smi as an external meter."""

import contextlib
import os
import sys
import tempfile

from bench.harness import Record, infermeter

# NVIDIA gives 5% for each reading.
LARGEST_DIFFERENCE = 0.1


def energy_of(*arguments: str) -> Record:
    [record] = infermeter("run", *arguments, "--device", "cuda:0", "--energy", check=False)
    if record["error"]:
        sys.exit(record["error"])
    energy: Record = record["energy"]
    print(*(f"{name}: {value}" for name, value in energy.items() if name != "trace"), sep="\n")
    print(*(warning["message"] for warning in record["warnings"]), sep="\n")
    return energy


def main() -> int:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    model = sys.argv[1:] or ["resnet-50", "--batch", "32"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        ours = energy_of(*model)
        gpu = ours["source"].removeprefix("nvml:")
        meter = f"nvidia-smi -i {gpu} --query-gpu=power.draw --format=csv,noheader -lms 50"
        theirs = energy_of(*model, "--meter", meter)
    ratio = ours["mj_per_inference"] / theirs["mj_per_inference"]
    print(f"NVML / nvidia-smi: {ratio:.3f}")
    return 0 if abs(ratio - 1) <= LARGEST_DIFFERENCE and ours["above_idle_ci_low"] > 0 else 1


sys.exit(main())
