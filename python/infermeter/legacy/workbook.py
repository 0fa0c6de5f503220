"""Edits rows of an xlsx file, and copies every part that it does not edit.

openpyxl writes back only what it understands, and so loses pictures, shapes and parts of charts.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Sequence
from typing import Any
from xml.dom import minidom

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
TYPES = "[Content_Types].xml"
LARGEST_UNPACKED = 100_000_000
# The children of a sheet that name no cell whose row could move.
PLAIN = {
    *("sheetPr", "dimension", "sheetViews", "sheetFormatPr", "cols", "sheetData", "phoneticPr"),
    *("printOptions", "pageMargins", "pageSetup", "headerFooter", "drawing"),
}


def named(parent: Any, name: str) -> list[Any]:
    return list(parent.getElementsByTagNameNS("*", name))


def add_child(parent: Any, tag: str, attributes: dict[str, str], before: Any = None) -> Any:
    """The child has its parent's namespace and prefix."""
    full_name = f"{parent.prefix}:{tag}" if parent.prefix else tag
    child = parent.ownerDocument.createElementNS(parent.namespaceURI, full_name)
    for key, value in attributes.items():
        child.setAttribute(key, value)
    return parent.insertBefore(child, before)


def numbered(elements: list[Any]) -> dict[int, Any]:
    """Rows or cells by their numbers. One without a reference follows the one before it."""
    found, number = {}, 0
    for element in elements:
        reference = element.getAttribute("r")
        letters = reference.rstrip("0123456789")
        column = sum(26**at * (ord(letter) - 64) for at, letter in enumerate(reversed(letters)))
        number = column or int(reference or number + 1)
        found[number] = element
    return found


def renumber(row: Any, number: int) -> None:
    row.setAttribute("r", str(number))
    for cell in named(row, "c"):
        if cell.hasAttribute("r"):
            cell.setAttribute("r", re.sub(r"\d+", str(number), cell.getAttribute("r")))


def child_at(parent: Any, tag: str, number: int, reference: str) -> Any:
    known = numbered(named(parent, tag))
    later = next((each for at, each in known.items() if at > number), None)
    return known.get(number) or add_child(parent, tag, {"r": reference}, later)


class Workbook:
    def __init__(self, contents: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(contents)) as package:
            if sum(part.file_size for part in package.infolist()) > LARGEST_UNPACKED:
                raise ValueError("it unpacks to more than the limit of 100 MB")
            self._parts = {name: package.read(name) for name in package.namelist()}
        self._edited: dict[str, Any] = {}
        relations = named(minidom.parseString(self._parts["_rels/.rels"]), "Relationship")
        [book] = (
            each for each in relations if each.getAttribute("Type").endswith("/officeDocument")
        )
        self._book = book.getAttribute("Target").lstrip("/")
        self._folder, name = posixpath.split(self._book)
        self._relations = posixpath.join(self._folder, "_rels", f"{name}.rels")

    def _root(self, part: str) -> Any:
        if part not in self._edited:
            self._edited[part] = minidom.parseString(self._parts[part])
        return self._edited[part].documentElement

    def _related(self, attribute: str, value: str) -> list[tuple[Any, str]]:
        """The workbook's relationships with this attribute, each with the part that it names."""
        return [
            (each, posixpath.join(self._folder, each.getAttribute("Target")).lstrip("/"))
            for each in named(self._root(self._relations), "Relationship")
            if each.getAttribute(attribute) == value
        ]

    def _sheet(self, title: str) -> Any:
        sheets = named(self._root(self._book), "sheet")
        [sheet] = (each for each in sheets if each.getAttribute("name") == title)
        [(_, part)] = self._related("Id", sheet.getAttributeNS(RELATIONS, "id"))
        return self._root(part)

    def _has_references(self) -> bool:
        """Formulas, charts, names and pivot tables refer to cells by their rows."""
        reference = re.compile(rb"<(\w+:)?(f|formula\d?|definedName|worksheetSource)[ >/]")
        return any(
            reference.search(xml) for name, xml in self._parts.items() if name.endswith(".xml")
        )

    def can_move_rows(self, title: str) -> bool:
        children = {each.localName for each in self._sheet(title).childNodes} - {None}
        return children <= PLAIN and not self._has_references()

    def add_sheet(self, title: str) -> None:
        [sheets] = named(self._root(self._book), "sheets")
        number = 1 + max(int(each.getAttribute("sheetId")) for each in named(sheets, "sheet"))
        while (
            part := posixpath.join(self._folder, f"worksheets/sheet{number}.xml")
        ) in self._parts or self._related("Id", f"log{number}"):
            number += 1
        self._parts[part] = f'<worksheet xmlns="{MAIN}"><sheetData/></worksheet>'.encode()
        add_child(
            self._root(TYPES), "Override", {"PartName": f"/{part}", "ContentType": SHEET_TYPE}
        )
        relation = {"Id": f"log{number}", "Type": f"{RELATIONS}/worksheet", "Target": f"/{part}"}
        add_child(self._root(self._relations), "Relationship", relation)
        sheet = add_child(
            sheets, "sheet", {"xmlns:r": RELATIONS, "name": title, "sheetId": str(number)}
        )
        sheet.setAttributeNS(RELATIONS, "r:id", relation["Id"])

    def write_row(
        self, title: str, number: int, values: Sequence[float], *, moves_rows: bool
    ) -> None:
        """Fills the row from column A on. Its cells keep their styles."""
        sheet = self._sheet(title)
        [rows] = named(sheet, "sheetData")
        for at, row in numbered(named(rows, "row")).items():
            renumber(row, at + (moves_rows and at >= number))
        # The sheet's extent and the row's are optional, and may no longer hold.
        for extent in named(sheet, "dimension"):
            sheet.removeChild(extent)
        row = child_at(rows, "row", number, str(number))
        if row.hasAttribute("spans"):
            row.removeAttribute("spans")
        for column, value in enumerate(values, 1):
            cell = child_at(row, "c", column, f"{chr(64 + column)}{number}")
            for child in list(cell.childNodes):
                cell.removeChild(child)
            cell.setAttribute("t", "n")
            add_child(cell, "v", {}).appendChild(cell.ownerDocument.createTextNode(repr(value)))
        self._recalculate()

    def _recalculate(self) -> None:
        """Formulas' stored results are now stale, and so may be the optional list of formulas."""
        book = self._root(self._book)
        if self._has_references() and not named(book, "calcPr"):
            earlier = ("sheets", "functionGroups", "externalReferences", "definedNames")
            last = [each for each in book.childNodes if each.localName in earlier][-1]
            add_child(book, "calcPr", {}, last.nextSibling)
        for settings in named(book, "calcPr"):
            settings.setAttribute("fullCalcOnLoad", "1")
        for relation, part in self._related("Type", f"{RELATIONS}/calcChain"):
            relation.parentNode.removeChild(relation)
            self._parts.pop(part, None)
            for entry in named(self._root(TYPES), "Override"):
                if entry.getAttribute("PartName") == f"/{part}":
                    entry.parentNode.removeChild(entry)

    def contents(self) -> bytes:
        edited = {name: each.toxml("UTF-8") for name, each in self._edited.items()}
        contents = io.BytesIO()
        with zipfile.ZipFile(contents, "w", zipfile.ZIP_DEFLATED) as package:
            for name, part in (self._parts | edited).items():
                package.writestr(name, part)
        return contents.getvalue()
