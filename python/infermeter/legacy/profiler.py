"""TensorDSE's profiler.py: summarise TFLite models, and time each layer on CPU, GPU and TPU."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from infermeter._command import BadInputError, call
from infermeter.legacy.files import make_room_for, read_within, write_atomically
from infermeter.legacy.layer_statistics import describe, likeliest_distribution, usb_phases
from infermeter.legacy.native import Native, at_least, worst_of
from infermeter.legacy.tflite_summary import Json, summarise
from infermeter.records import Record

DEVICES = {"cpu": "cpu", "gpu": "gpu", "tpu": "edgetpu"}
RESULTS = Path("resources/profiling_results")


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-m", "--models", required=True, help="TFLite files, parted by commas")
    add("-c", "--count", type=at_least(2), default=2, help="the fewest calls of each layer (2)")
    hardware = "resources/architecture_summaries/example_output_architecture_summary.json"
    add("-hs", "--hardwaresummary", type=Path, default=hardware, help="which devices to time")
    summaries = "resources/model_summaries/example_summaries/MNIST"
    add("-o", "--summaryoutputdir", type=Path, default=summaries)
    add("-n", "--summaryoutputname", help="ignored, as by the script")
    add("-p", "--platform", choices=("desktop", "rpi", "coral"), default="desktop")
    add("-u", "--usbmon", type=at_least(0), metavar="BUS", help="the Edge TPU's (0, for any)")


def device_counts(file: Path) -> dict[str, str]:
    try:
        summary = json.loads(read_within(file, 1))
        counts = {name: int(summary[f"{name.upper()}_count"]) for name in DEVICES}
    except (OSError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise BadInputError(f"cannot read the hardware summary {file} (-hs): {error}") from error
    except KeyError as error:
        raise BadInputError(f"the hardware summary {file} has no {error}") from error
    return {name: str(count) for name, count in counts.items() if count > 0}


def devices_at_hand(wanted: list[str], native: Native) -> list[str]:
    """The script too leaves out a GPU that it does not find."""
    flags = [f"{flag}={each}" for flag in ("--on", "--ssh-config") for each in native.values(flag)]
    runtimes = call("devices", flags)[0]["runtimes"]
    found = {
        each for runtime in runtimes if runtime["name"] == "litert" for each in runtime["devices"]
    }
    for device in wanted:
        if device != "cpu" and device not in found:
            print(f"note: LiteRT finds no {device}, so it is not measured", file=sys.stderr)
    return [device for device in wanted if device == "cpu" or device in found]


def bus_to_watch(flags: argparse.Namespace, native: Native) -> int | None:
    if flags.platform == "coral":  # Its TPU is not on USB.
        return None
    if flags.usbmon or (os.access("/dev/usbmon0", os.R_OK) and not native.values("--on")):
        return int(flags.usbmon or 0)
    print("note: USB times need the right to read /dev/usbmon0, or -u BUS", file=sys.stderr)
    return None


def by_device(records: list[Record]) -> dict[str, dict[str, Json]]:
    """Each device's layers that were timed, by their names."""
    timed: dict[str, dict[str, Json]] = {}
    for record in records:
        kind = (record.device or "").partition(":")[0]
        name = {"cpu": "cpu", "edgetpu": "tpu"}.get(kind, "gpu")
        if name in timed:
            raise BadInputError(f"the options after -- make several points for the {name}")
        layers = record.raw.get("layers") or ()
        timed[name] = {layer["name"]: layer for layer in layers if layer["ms"] is not None}
        for layer in layers:
            if layer["ms"] is None:
                print(f"note: {layer['name']} on {name}: {layer['error']}", file=sys.stderr)
    return timed


def delegate_entry(device: str, count: str, layer: Json, timed: Json | None) -> Json:
    if timed is None:
        return {"device": device, "count": 0}
    seconds = [each / 1e9 for each in timed["samples_ns"]]
    return {
        "device": device,
        "count": count,
        "input": {key: each[key] for each in layer["inputs"][:1] for key in ("shape", "type")},
        **describe(seconds),
        "distribution": likeliest_distribution(seconds),
        "usb": usb_phases(timed.get("usb")),
        "mean_computation": 0,
    }


def layer_results(
    summary: Json, operators: list[Json], records: list[Record], counts: dict[str, str]
) -> list[Json]:
    timed = by_device(records)
    files = {each["name"]: each["file"] for one in records for each in one.raw.get("layers") or ()}
    results: list[Json] = []
    for layer, operator in zip(summary["layers"], operators, strict=True):
        shape = [size for each in layer["inputs"][:1] for size in each["shape"]]
        name = operator["name"]
        delegates = [
            delegate_entry(each, counts.get(each, "1"), layer, timed.get(each, {}).get(name))
            for each in DEVICES
        ]
        results.append(
            {
                "name": "_".join([layer["type"], layer["index"], *shape]),
                "path": dict.fromkeys(DEVICES, files.get(name, "")),
                "delegates": delegates,
            }
        )
    return sorted(results, key=lambda result: result["name"])


def require_replaceable(file: Path) -> None:
    """The name comes from the model's, so a file of that name may be anything."""
    make_room_for(file)
    if file.exists():
        with file.open("rb") as opened:
            start = b"".join(opened.read(100).split())
        if start and not start.startswith(b'{"models":'):
            raise BadInputError(f"{file} holds something else: move it, or name another folder")


def write_json(file: Path, model: Json) -> None:
    write_atomically(file, json.dumps({"models": [model]}, indent=4).encode())


def execute(flags: argparse.Namespace, native: Native) -> int:
    counts = device_counts(flags.hardwaresummary)
    files = [Path(name.strip()) for name in flags.models.split(",") if name.strip()]
    if not files or len({file.stem for file in files}) < len(files):
        raise BadInputError("-m takes files of different names, since their results have those")
    if flags.summaryoutputdir.resolve() == RESULTS.resolve():
        raise BadInputError(f"-o cannot be {RESULTS}, where the results have the same names")
    facts = {file: call("inspect", ["--", str(file)])[0] for file in files}
    for file in files:
        if facts[file]["format"] != "tflite":
            raise BadInputError(f"{file} is not a TFLite model: use `infermeter layers --isolated`")
        for folder in (flags.summaryoutputdir, RESULTS):
            require_replaceable(folder / f"{file.stem}.json")

    devices = native.values("--device") or devices_at_hand([DEVICES[n] for n in counts], native)
    if not devices:
        raise BadInputError(f"none of the devices in {flags.hardwaresummary} is here")
    own: dict[str, Any] = {"device": devices, "min_samples": flags.count, "samples": True}
    if "edgetpu" in ",".join(devices):
        own["usbmon"] = bus_to_watch(flags, native)
    statuses = []
    for file in files:
        summary = summarise(file)
        write_json(flags.summaryoutputdir / f"{file.stem}.json", summary)
        pieces = {"save_layers": (RESULTS / f"{file.stem}_layers").absolute()}
        records = native.records("layers", [str(file)], own | pieces)
        statuses.append(records.exit_status)
        if any(record.layers for record in records):
            layers = layer_results(summary, facts[file]["operators"], records, counts)
            model = {"name": file.stem, "runs": flags.count, "layers": layers}
            write_json(RESULTS / f"{file.stem}.json", model)
    return worst_of(statuses)
