"""measure_io.py: the time to copy the input to a device and the output back, by batch size."""

import argparse
import hashlib
import os
import re
import sys
from pathlib import Path
from typing import Any

from infermeter._command import BadInputError, InfermeterError
from infermeter.legacy.io_log import log, require_log
from infermeter.legacy.native import TVM_NETWORKS, Native, at_least, worst_of
from infermeter.records import Record


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--network", help=f"({', '.join(TVM_NETWORKS)})")
    add("--device", default="gpu0", help="cpu, igpu, gpuN, or rpc with -- --on TARGET (gpu0)")
    add("--batch", type=at_least(1), default=1, help="the first size (1)")
    add("--max_batch", type=int, default=0, help="the last size")
    add("--inc", type=at_least(0), default=0, help="the step between sizes (0: one size)")
    add("--log", metavar="FILE.xlsx", help="a workbook to write or update")


def choice_for(device: str, native: Native) -> dict[str, Any]:
    if device == "igpu":  # TVM's wheel has no OpenCL runtime.
        return {"runtime": "onnxruntime", "device": "webgpu"}
    if device == "rpc" and not native.values("--on"):
        raise BadInputError("--device rpc needs its address, as in -- --on tvm-rpc://HOST:PORT/KEY")
    if device in ("cpu", "rpc"):
        return {"runtime": "tvm", "device": "cpu"}
    if re.fullmatch(r"gpu\d+", device):
        return {"runtime": "tvm", "device": f"cuda:{int(device[3:])}"}
    raise BadInputError(f"--device is cpu, igpu, gpuN or rpc, not '{device}'")


def copy_times(record: Record) -> tuple[float, float]:
    times = record.raw["transfer_ms"]
    if (record.target or "").startswith("tvm-rpc:"):
        times = {way: record.raw["remote"].get(f"{way}_ms") for way in ("input", "output")}
    if times["input"] is None or times["output"] is None:
        reasons = {why for field, why in record.missing.items() if field.startswith("transfer_ms")}
        raise InfermeterError(f"{record.model.name} has no copy times: {'; '.join(reasons)}")
    return times["input"], times["output"]


def sheet_title(network: str) -> str:
    """Excel allows 31 characters, and some not at all. A digest keeps two networks apart."""
    name = str(Path(network))
    title = re.sub(r"[][:*?/\\\x00-\x1f]", "_", name)
    if len(title) <= 31 and "/" not in name:
        return title
    return f"{title[-24:]}~{hashlib.sha256(os.fsencode(name)).hexdigest()[:6]}"


def execute(flags: argparse.Namespace, native: Native) -> int:
    own = choice_for(flags.device, native) | {"budget": "1ms"}  # Copies have a pass of their own.
    last = max(flags.max_batch, flags.batch) if flags.inc else flags.batch
    if flags.log:
        require_log(Path(flags.log))
    statuses = []
    for network in [flags.network] if flags.network else TVM_NETWORKS:
        for batch in range(flags.batch, last + 1, flags.inc or 1):
            record, status = native.record(network, own | {"batch": batch})
            statuses.append(status)
            if not (record.latency_ms and record.runtime and record.batch):
                continue
            times = copy_times(record)
            where = f"{record.runtime.name}, {record.device}, {record.target}"
            print(f"{network}, batch {record.batch}, on {where}", file=sys.stderr)
            print(f"input : {times[0]:7.3f} ms\noutput: {times[1]:7.3f} ms\n", flush=True)
            if flags.log:
                log(Path(flags.log), sheet_title(network), record.batch, times)
    return worst_of(statuses)
