"""measure_io.py's workbook: a sheet for each network, and a row for each batch size."""

import importlib.util
import io
import re
from pathlib import Path
from typing import Any

from infermeter._command import BadInputError, InfermeterError
from infermeter.legacy.files import make_room_for, read_within, updating, write_atomically
from infermeter.legacy.workbook import Workbook


def read_log(file: Path) -> tuple[Workbook, Any]:
    """Returns the workbook to edit, and openpyxl's reading of its cells."""
    import openpyxl

    try:
        contents = read_within(file, 100)
        return Workbook(contents), openpyxl.load_workbook(io.BytesIO(contents))
    except Exception as error:  # The readers of zip and XML raise many kinds.
        raise BadInputError(f"cannot read the workbook {file}: {error}") from error


def new_log(title: str, values: tuple[float, ...]) -> bytes:
    import openpyxl

    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    workbook.create_sheet(title).append(values)
    contents = io.BytesIO()
    workbook.save(contents)
    return contents.getvalue()


def require_log(file: Path) -> None:
    if importlib.util.find_spec("openpyxl") is None:
        raise InfermeterError("--log needs openpyxl: install infermeter[legacy]")
    if file.suffix.lower() != ".xlsx":
        raise BadInputError(f"--log names a workbook, FILE.xlsx, not {file}")
    make_room_for(file)
    if file.exists():
        read_log(file)


def batch_in(cell: Any) -> float | None:
    try:
        return float(cell.value)
    except (TypeError, ValueError):
        return None


def row_for(sheet: Any, batch: int, can_move_rows: bool) -> tuple[int, bool]:
    """The batch's own row, or else one in order, and whether rows must move down to free it."""
    filled = [row[0] for row in sheet.iter_rows() if any(cell.value is not None for cell in row)]
    sizes = {cell.row: size for cell in filled if (size := batch_in(cell)) is not None}
    if batch in sizes.values():
        return next(row for row, size in sizes.items() if size == batch), False
    end = filled[-1].row + 1 if filled else 1
    row = next((row for row, size in sizes.items() if size > batch), None)
    if row is None:
        return end, False
    free = max((cell.row for cell in filled if cell.row < row), default=0) + 1
    return (end, False) if free == row and not can_move_rows else (free, free == row)


def escaped(title: str) -> str:
    """A spreadsheet takes _xHHHH_ for the character with that code."""
    return re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", title)


def log(file: Path, title: str, batch: int, times: tuple[float, float]) -> None:
    with updating(file):
        if not file.exists():
            write_atomically(file, new_log(escaped(title), (batch, *times)))
            return
        workbook, cells = read_log(file)
        spellings = (title.lower(), escaped(title).lower())
        if sheet := next((each for each in cells if each.title.lower() in spellings), None):
            title = sheet.title
            row, moves_rows = row_for(sheet, batch, workbook.can_move_rows(title))
        else:
            title, row, moves_rows = escaped(title), 1, False
            workbook.add_sheet(title)
        workbook.write_row(title, row, (batch, *times), moves_rows=moves_rows)
        write_atomically(file, workbook.contents())
