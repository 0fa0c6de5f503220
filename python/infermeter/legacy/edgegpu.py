"""HW-NAS-Bench's EdgeGPU_Benchmark.py: latency and energy of one NAS-Bench-201 network."""

import argparse
import pickle
import time
from pathlib import Path

from infermeter._command import BadInputError, InfermeterError
from infermeter.legacy.files import make_room_for, write_atomically
from infermeter.legacy.nas_bench import DATA_SETS, architecture_in
from infermeter.legacy.native import Native, at_least

USUAL_BUDGET_S = 3


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--arch_idx", type=at_least(0), required=True, help="0 to 15624")
    add("--dataset", choices=DATA_SETS, default="cifar10")
    add("--num_repeats", type=at_least(1), default=50, help="the fewest calls to time (50)")
    add("--warm_up_time", type=float, default=3, help="seconds; above 3, it lengthens the run")
    add("--log_label", help="for the file's name")
    add("--add_exp_time", metavar="VALUE", help="any value adds the whole run's seconds")


def execute(flags: argparse.Namespace, native: Native) -> int:
    start = time.monotonic()
    if "/" in (flags.log_label or ""):
        raise BadInputError("--log_label is part of a file's name, and cannot have a /")
    config = Path("arch_configs", flags.dataset, f"config_{flags.arch_idx}.pkl")
    network = architecture_in(config, flags.dataset) if config.exists() else flags.arch_idx
    file = Path(
        "measurements_logs",
        f"{flags.dataset}_arch_idx_{flags.arch_idx}_num_repeats_{flags.num_repeats}"
        f"_label_{flags.log_label}.pkl",
    )
    make_room_for(file)
    own = {
        "device": "tensorrt:0",
        "energy": True,
        "min_samples": flags.num_repeats,
        "budget": max(USUAL_BUDGET_S, flags.warm_up_time),
    }
    record, status = native.record(f"{DATA_SETS[flags.dataset].prefix}:{network}", own)
    if not (record.latency_ms and record.batch):
        return status
    if not (record.energy and record.energy.mj_per_inference):
        reasons = [why for field, why in record.missing.items() if field.startswith("energy")]
        raise InfermeterError(f"{file} is not written, as it has no energy: {'; '.join(reasons)}")
    figures = {
        "latency": record.latency_ms.mean / record.batch,
        "energy": record.energy.mj_per_inference / record.batch,
    }
    if flags.add_exp_time:
        figures["exp_time"] = time.monotonic() - start
    write_atomically(file, pickle.dumps(figures, protocol=4))
    print(file, *figures.values())
    return status
