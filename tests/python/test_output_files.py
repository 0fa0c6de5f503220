"""What a command writes costs the user no other file, and leaves nothing behind."""

import os
import re
import resource
import signal
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import models
import pytest
from processes import wait_for
from program import COMMAND, QUICK, call, document, record
from stores import made, store

WRITERS = {
    "out.csv": ("export",),
    "out.json": ("export",),
    "out.xlsx": ("export",),
    "out.html": ("report",),
    "out.onnx": ("networks", "nb201:0", "--save"),
    "half.onnx": ("compile", "model.onnx", "--precision", "fp16", "--save"),
    "trace.json": ("layers", "model.onnx", *QUICK, "--trace"),
}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def files_up_to(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize("file", WRITERS)
def test_an_output_keeps_the_mode_and_replaces_only_its_own_kind(file):
    store(made())
    command, path = (*WRITERS[file], file), Path(file)
    path.write_text("old")
    path.chmod(0o640)
    assert call(*command).returncode == 0
    assert (path.stat().st_size > 3, path.stat().st_mode & 0o777) == (True, 0o640)
    if file != "trace.json":  # That one is slow to make.
        assert call(*command).returncode == 0

    path.write_bytes(Path("results.db").read_bytes())
    before = files()
    done = call(*command)
    assert (done.returncode, files()) == (2, before)
    assert "which is an SQLite database" in done.stderr

    path.write_text("old")
    path.chmod(0o444)
    done = call(*command)
    assert (done.returncode, path.read_text()) == (2, "old")
    assert "read-only" in done.stderr


def test_a_forgotten_name_costs_no_model_notes_or_export():
    store(made())
    document("export", "all.json")
    models.dense("a.onnx")
    Path("notes.txt").write_text("mine")
    Path("link.json").symlink_to("a.onnx")
    before = files()
    for victim in ("a.onnx", "notes.txt", "link.json", "all.json"):
        assert call("layers", "--trace", victim, "model.onnx").returncode == 2
    assert call("networks", "nb201:0", "--save", "notes.txt").returncode == 2
    assert files() == before


@pytest.mark.parametrize("count", [30, 260])
def test_a_workbook_that_its_temporary_files_cannot_hold_is_an_error(count):
    store(*(made(f"net{index if count > 250 else 0}") for index in range(count)))
    document("export", "old.xlsx")
    before = files()
    # The packed workbook fits in this, and its sheet does not.
    done = call("export", "old.xlsx", **files_up_to(len(before[Path("old.xlsx")]) + 2000))
    assert (done.returncode, files()) == (1, before)
    assert "the temporary folder is full" in done.stderr


def test_a_limit_on_file_size_is_named_and_leaves_nothing():
    store(made())
    before = files()
    for file in ("out.json", "out.html", "out.onnx"):
        done = call(*WRITERS[file], file, **files_up_to(512))
        assert (done.returncode, files()) == (1, before)
        assert "ulimit -f" in done.stderr


def test_a_workbook_spells_text_so_that_a_spreadsheet_shows_it_unchanged():
    names = ["net_x1280_a.onnx", "a_x0041_x0042_", "b_x0041\x01\r\uffff", "<r>x</r>"]
    store(*(made(name) for name in names))
    document("export", "all.xlsx")

    def shown(text):
        return re.sub("_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)

    with zipfile.ZipFile("all.xlsx") as package:
        parts = {name: ElementTree.fromstring(package.read(name)) for name in package.namelist()}
    texts = {shown(text.text) for text in parts["xl/sharedStrings.xml"].iterfind(".//{*}t")}
    assert texts >= set(names)
    sheets = [
        shown(sheet.get("name")) for sheet in parts["xl/workbook.xml"].iterfind(".//{*}sheet")
    ]
    assert sheets[:2] == names[:2]


@pytest.mark.parametrize(
    ("arguments", "sign"),
    [(("run", "--runtime", "tvm"), "cache/tvm/*"), (("layers", "--budget", "1s"), "tmp/*")],
)
def test_ctrl_c_leaves_no_temporary_files(arguments, sign):
    Path("tmp").mkdir()
    variables = os.environ | {"TMPDIR": str(Path("tmp").absolute()), "INFERMETER_CACHE": "cache"}
    with subprocess.Popen([COMMAND, *arguments, models.relu()], env=variables) as process:
        wait_for(lambda: list(Path().glob(sign)))
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert [*Path().glob("tmp/*"), *Path().glob("cache/tvm/*"), *Path().glob("*.db-*")] == []


def test_the_compile_cache_is_private_and_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setenv("INFERMETER_CACHE", "cache")
    entries = [f"tensorrt/{'a' * 32}/engine", f"tvm/{'b' * 32}.so", "tvm/mine.txt"]
    oldest, newer, foreign = (Path("cache", entry) for entry in entries)
    for time, file in enumerate((oldest, newer, foreign)):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(10**6))
        os.utime(file, (time, time))
    os.utime(oldest.parent, (0, 0))
    record(models.relu(), "--runtime", "tvm", "--cache-size", "1.9MB")
    assert [file.exists() for file in (oldest, newer, foreign)] == [False, True, True]
    made_now = set(Path("cache/tvm").iterdir()) - {newer, foreign}
    assert [path.stat().st_mode & 0o077 for path in (*made_now, Path("cache/tvm"))] == [0] * 3
