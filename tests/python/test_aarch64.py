"""The build for boards, under qemu-user."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import models
import program
import pytest
from program import BUILD, ROOT, failure, record

from bench import rigs, tflite_writer

BOARD = BUILD / "boards" / "aarch64"


def dynamic_section(file):
    return subprocess.check_output(["readelf", "-W", "-d", "-V", file], text=True)


def test_it_needs_only_glibc_2_28():
    modules = sorted(BOARD.glob("lib/infermeter/*.so"))
    carried = list(BOARD.glob("lib/infermeter/carried/*"))
    assert [module.stem for module in modules] == ["litert", "onnxruntime", "openvino"]
    of_glibc = ("libc.", "libm.", "libdl.", "libpthread.", "librt.", "ld-linux-aarch64.")
    for file in [*BOARD.glob("bin/*"), *modules, *carried]:
        text = dynamic_section(file)
        assert file in carried or "$ORIGIN/../lib/infermeter/carried" in text, file
        assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", text))) <= 28, file
        for library in re.findall(r"NEEDED.*\[(.*)\]", text):
            assert (
                library.startswith(of_glibc)
                or BOARD / "lib/infermeter/carried" / library in carried
            ), file


def test_its_runtimes_need_no_more_than_jetpack_6_has():
    for library in (ROOT / ".deps/aarch64-wheels").glob("**/lib*.so*"):
        needed = map(int, re.findall(r"Name: GLIBC_2\.(\d+)", dynamic_section(library)))
        assert max(needed, default=0) <= (28 if "onnxruntime" in library.parts else 35), library


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def board(monkeypatch):
    """It runs the programs through qemu, with the glibc that the link `glibc` leads to."""
    host = Path("host").absolute()
    shutil.copytree(BUILD / "bin", host / "bin")
    (host / "lib").symlink_to(BUILD / "lib")
    monkeypatch.setattr(program, "COMMAND", host / "bin/infermeter")
    for name in ("infermeter-device", "infermeter-worker"):
        # A kernel that has no rule for aarch64 files can start only a script in their place.
        script(
            host / "boards/aarch64/bin" / name,
            f"""real=$(dirname "$0")/../real; mkdir -p "$real"; cp -n {BOARD}/bin/{name} "$real"
            exec qemu-aarch64 -cpu cortex-a72 -L {Path.cwd()}/glibc "$real/{name}" "$@" """,
        )
    (host / "boards/aarch64/lib").symlink_to(BOARD / "lib")
    script(Path("tools/uname"), "echo Linux aarch64")
    with rigs.Sshd(Path("board"), f"{Path.cwd()}/tools:{os.defpath}") as sshd:
        yield sshd
    shutil.rmtree("board")


def test_the_real_runtimes_measure_a_model(board, monkeypatch):
    flags = (*board.flags(), "--timeout", "100s")
    writer = tflite_writer.Writer()
    x = writer.tensor("x", (1, 8))
    tflite = writer.save("model.tflite", [x], [writer.add("RELU", [x], writer.tensor("y", (1, 8)))])

    Path("glibc").symlink_to(ROOT / ".deps/aarch64-toolchain/aarch64-conda-linux-gnu/sysroot")
    result = record(models.convolution(), *flags)
    assert result["platform"]["architecture"] == "aarch64"
    assert result["runtime"]["library"].startswith(str(board.folder))
    assert "GLIBC_2.3" in failure("model.onnx", *flags, "--runtime", "openvino")
    agent = ("qemu-aarch64", "-L", "glibc", BOARD / "bin/infermeter", "agent", "--help")
    assert "--fleet" in subprocess.check_output(agent, text=True)

    Path("glibc").unlink()
    Path("glibc").symlink_to("/usr/aarch64-linux-gnu")
    assert record("model.onnx", *flags, "--runtime", "openvino")["output_check"]["passed"]

    monkeypatch.setenv("XDG_DATA_HOME", str(Path("data").absolute()))
    Path("host/boards").rename("boards")
    assert "make install-aarch64" in failure("model.onnx", *flags)
    Path("data/infermeter").mkdir(parents=True)
    Path("boards").rename("data/infermeter/boards")
    assert record(tflite, *flags)["runtime"]["name"] == "litert"
