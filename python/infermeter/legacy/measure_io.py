"""measure_io.py: the time to copy the input to a device and the output back, by batch size."""

import argparse
import hashlib
import io
import os
import re
import sys
from pathlib import Path
from typing import Any

from infermeter._command import BadInputError, InfermeterError
from infermeter.legacy.native import (
    TVM_NETWORKS,
    Native,
    at_least,
    make_room_for,
    worst_of,
    write_atomically,
)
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


def open_workbook(file: Path) -> Any:
    try:
        import openpyxl
    except ImportError as error:
        raise InfermeterError("--log needs openpyxl: install infermeter[legacy]") from error

    if file.suffix.lower() != ".xlsx":
        raise BadInputError(f"--log names a workbook, FILE.xlsx, not {file}")
    make_room_for(file)
    if not file.exists():
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        return workbook
    try:
        return openpyxl.load_workbook(file, rich_text=True)
    except Exception as error:  # Its readers of zip and XML raise many kinds.
        raise BadInputError(f"cannot read the workbook {file}: {error}") from error


def batch_in(cell: Any) -> float | None:
    try:
        return float(cell.value)
    except (TypeError, ValueError):
        return None


def has_references(workbook: Any) -> bool:
    """openpyxl does not adjust them when rows move."""
    cells = (cell for sheet in workbook for row in sheet.iter_rows() for cell in row)
    return bool(workbook.defined_names) or any(cell.data_type == "f" for cell in cells)


def row_for(sheet: Any, batch: int) -> int:
    """Its own, or else a free one in order. Rows move only if there is no gap to take."""
    filled = [row[0] for row in sheet.iter_rows() if any(cell.value is not None for cell in row)]
    sizes = {cell.row: size for cell in filled if (size := batch_in(cell)) is not None}
    row = next((row for row, size in sizes.items() if size >= batch), None)
    if row is None:
        return int(filled[-1].row) + 1 if filled else 1
    if sizes[row] == batch or batch in sizes.values():
        return int(next(row for row, size in sizes.items() if size == batch))
    free = max((cell.row for cell in filled if cell.row < row), default=0) + 1
    if free == row and has_references(sheet.parent):
        return int(filled[-1].row) + 1
    if free == row:
        sheet.insert_rows(row)
    return int(free)


def sheet_title(network: str) -> str:
    """Excel allows 31 characters, and some not at all. A digest keeps two networks apart."""
    name = str(Path(network))
    title = re.sub(r"[][:*?/\\\x00-\x1f]", "_", name)
    if len(title) <= 31 and "/" not in name:
        return title
    return f"{title[-24:]}~{hashlib.sha256(os.fsencode(name)).hexdigest()[:6]}"


def log(file: Path, network: str, batch: int, times: tuple[float, float]) -> None:
    workbook = open_workbook(file)
    title = sheet_title(network)
    known = [sheet for sheet in workbook if sheet.title.lower() == title.lower()]
    sheet = known[0] if known else workbook.create_sheet(title)
    row = row_for(sheet, batch)
    for column, value in enumerate((batch, *times), 1):
        sheet.cell(row, column, value)
    contents = io.BytesIO()
    workbook.save(contents)
    write_atomically(file, contents.getvalue())


def execute(flags: argparse.Namespace, native: Native) -> int:
    own = choice_for(flags.device, native) | {"budget": "1ms"}  # Copies have a pass of their own.
    last = max(flags.max_batch, flags.batch) if flags.inc else flags.batch
    if flags.log:
        open_workbook(Path(flags.log))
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
                log(Path(flags.log), network, record.batch, times)
    return worst_of(statuses)
