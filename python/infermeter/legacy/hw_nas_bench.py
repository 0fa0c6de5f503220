"""Write stored NAS-Bench-201 records in the layout of HW-NAS-Bench's pickle."""

import argparse
import math
import pickle
import sys
from pathlib import Path
from typing import Any

from infermeter._command import BadInputError, call
from infermeter.legacy.files import make_room_for, updating, write_atomically
from infermeter.legacy.nas_bench import ARCHITECTURES, DATA_SETS, config_of, load_plain
from infermeter.legacy.native import Native
from infermeter.records import Record

# HW-NAS-Bench's API reads all of these for every query.
THEIR_METRICS = (
    *(f"{name}_latency" for name in ("edgegpu", "raspi4", "edgetpu", "pixel3", "eyeriss", "fpga")),
    *(f"{name}_energy" for name in ("edgegpu", "eyeriss", "fpga")),
    "eyeriss_arithmetic_intensity",
)
FAILED = -1.0


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="as measured.pickle; filters go after --")
    parser.add_argument(
        "--name", default="measured", help="the metrics are NAME_latency and NAME_energy (measured)"
    )


def settings_of(record: Record) -> str:
    asked, runtime = record.raw["requested"], record.raw["runtime"]
    parts = (runtime["name"], record.device, record.precision, record.target)
    sizes = (f"batch {record.batch}", f"threads {record.threads}")
    options = (f"{key}={value}" for key, value in asked["options"].items())
    return " ".join(map(str, (*parts, record.raw["platform"]["host"], *sizes, *options)))


def require_one_device(records: list[Record]) -> None:
    kinds = {settings_of(record) for record in records}
    versions = {record.raw["runtime"]["version"] for record in records if record.status == "ok"}
    if len(kinds) > 1 or len(versions) > 1:
        found = "; ".join(sorted(kinds if len(kinds) > 1 else versions)[:5])
        raise BadInputError(f"the records differ ({found}): pick one set, as with -- --tag TEXT")


def earlier_contents(file: Path) -> dict[str, Any]:
    if not file.exists():
        return {"nasbench201": {}}
    contents = load_plain(file)
    space = contents.get("nasbench201") if isinstance(contents, dict) else None
    if not isinstance(space, dict) or not all(isinstance(each, dict) for each in space.values()):
        raise BadInputError(f"{file} holds something else: name another file")
    return dict(contents)


def figures_in(values: Any, place: str) -> list[float]:
    """Returns a copy, since a pickle may give two metrics the same list."""
    is_whole = isinstance(values, list) and len(values) == ARCHITECTURES
    if not is_whole or not all(isinstance(each, int | float) for each in values):
        raise BadInputError(f"{place} is not a list of {ARCHITECTURES} numbers")
    return list(values)


def enter(
    record: Record, ranked_by: str, index: int, latencies: list[float], energies: list[float]
) -> None:
    """A record replaces only the figures that it has."""
    if record.latency_ms and record.batch:
        corrected = record.corrected_ms if ranked_by == "corrected_ms" else None
        latencies[index] = (corrected or record.latency_ms.median) / record.batch
        if record.energy and record.energy.mj_per_inference:
            energies[index] = record.energy.mj_per_inference / record.batch
    elif math.isnan(latencies[index]):
        latencies[index] = FAILED


def execute(flags: argparse.Namespace, native: Native) -> int:
    if flags.file.suffix.lower() not in (".pickle", ".pkl"):
        raise BadInputError(f"{flags.file} must end in .pickle or .pkl")
    data_sets = {data_set.prefix: name for name, data_set in DATA_SETS.items()}
    records = native.records("results", [], {})
    newest = {
        (data_sets[record.model.name.partition(":")[0]], record.model.architecture, kind): record
        for record in records
        if record.model.architecture and (kind := settings_of(record))
    }
    if not newest:
        raise BadInputError("the store has no such records: run `infermeter sweep nb201:all`")
    require_one_device(list(newest.values()))
    make_room_for(flags.file)
    networks = call("networks", ["nb201:all", "--no-costs"])[0]["networks"]
    indices = {network["architecture"]: index for index, network in enumerate(networks)}
    own = (f"{flags.name}_latency", f"{flags.name}_energy")
    with updating(flags.file):
        contents = earlier_contents(flags.file)
        space: dict[str, dict[str, list[Any]]] = contents["nasbench201"]
        for name in DATA_SETS:
            space[name] = (
                {metric: [math.nan] * ARCHITECTURES for metric in (*THEIR_METRICS, *own)}
                | {"config": [config_of(name, architecture) for architecture in indices]}
                | space.get(name, {})
            )
            for metric in own:
                space[name][metric] = figures_in(space[name][metric], f"{flags.file}: {metric}")
        for (name, architecture, _), record in newest.items():
            latencies, energies = (space[name][metric] for metric in own)
            enter(record, records.ranked_by, indices[architecture], latencies, energies)
        write_atomically(flags.file, pickle.dumps(contents, protocol=4))
    held = sum(not math.isnan(ms) for name in DATA_SETS for ms in space[name][own[0]])
    written = f"wrote {records.ranked_by} of {len(newest)} networks to {flags.file}"
    print(f"{written}; {own[0]} now has {held}", file=sys.stderr)
    return 0
