"""What was in the scripts' files stays."""

import math
import pickle
import zipfile
from pathlib import Path

import openpyxl
import pytest
from infermeter import BadInputError
from infermeter.legacy.io_log import log, require_log
from openpyxl.chart import LineChart, Reference
from program import document
from stores import made, store
from test_legacy import legacy


def parts(file):
    with zipfile.ZipFile(file) as package:
        return {name: package.read(name) for name in package.namelist()}


def test_a_log_keeps_every_part_that_it_does_not_edit():
    file = Path("io.xlsx")
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("net")
    for row in ([1, 9, 9, "note"], [4, 8, 8]):
        sheet.append(row)
    chart = LineChart()
    chart.add_data(Reference(sheet, 2, 1, 2, 2))
    sheet.add_chart(chart)
    workbook.save(file)
    with zipfile.ZipFile(file, "a") as package:
        package.writestr("xl/media/image1.png", b"\x89PNG")
    file.chmod(0o600)
    before = parts(file)

    log(file, "net", 1, (0.5, 1e-5))
    log(file, "net", 2, (2.0, 3.0))
    log(file, "net_x1280_a", 3, (4.0, 5.0))
    assert {name for name, part in before.items() if parts(file)[name] != part} == {
        "[Content_Types].xml",
        "xl/_rels/workbook.xml.rels",
        "xl/workbook.xml",
        "xl/worksheets/sheet2.xml",
    }
    workbook = openpyxl.load_workbook(file)
    # The chart refers to the first two rows, so they do not move.
    assert list(workbook["net"].values) == [
        (1, 0.5, 1e-5, "note"),
        (4, 8, 8, None),
        (2, 2, 3, None),
    ]
    assert len(workbook["net"]._charts) == 1
    assert list(workbook["net_x005F_x1280_a"].values) == [(3, 4, 5)]
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o400)
    with pytest.raises(BadInputError, match="read-only"):
        require_log(file)


def test_a_pickle_keeps_the_figures_of_an_earlier_call():
    def network(index, median, tag, **fields):
        [listed] = document("networks", f"nb201:{index}", "--no-costs")["networks"]
        return made(listed["name"], median, tags=[tag], model=listed, **fields)

    store(
        network(0, 1, "a"),
        network(1, 2, "a"),
        network(1, 3, "b"),
        network(0, 4, "b", status="failed", latency_ms=None),
        network(2, 5, "b", status="failed", latency_ms=None),
    )
    for tag in "ab":
        legacy("hw-nas-bench", "out.pickle", "--", "--tag", tag)
    space = pickle.loads(Path("out.pickle").read_bytes())["nasbench201"]
    assert space["cifar10"]["measured_latency"][:3] == [1, 3, -1]
    assert math.isnan(space["cifar10"]["measured_latency"][3])
