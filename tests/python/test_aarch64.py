"""The build for boards, under qemu-user."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import models
import program
import programs
import pytest
from program import BUILD, ROOT, failure, record

from bench import rigs, tflite_writer
from bench.boards import arm_cpu

BOARD = BUILD / "boards" / "aarch64"


def dynamic_section(file):
    return subprocess.check_output(["readelf", "-W", "-d", "-V", file], text=True)


def test_it_needs_only_glibc_2_28():
    modules = sorted(BOARD.glob("lib/infermeter/*.so"))
    runtimes = ["executorch", "litert", "llama.cpp", "onnxruntime", "openvino", "tvm"]
    assert [module.stem for module in modules] == runtimes
    of_glibc = ("libc.", "libm.", "libdl.", "libpthread.", "librt.", "ld-linux-aarch64.")
    for file in [*BOARD.glob("bin/infermeter-[dw]*"), *modules]:
        text = dynamic_section(file)
        assert "PATH)" not in text, file
        assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", text))) <= 28, file
        for library in re.findall(r"NEEDED.*\[(.*)\]", text):
            assert library.startswith((*of_glibc, "libgcc_s.")), file


def test_its_runtimes_need_no_more_than_jetpack_6_has():
    libraries = list((ROOT / ".deps/aarch64-wheels").glob("**/lib*.so*"))
    assert libraries
    for library in libraries:
        needed = map(int, re.findall(r"Name: GLIBC_2\.(\d+)", dynamic_section(library)))
        assert max(needed, default=0) <= (28 if "onnxruntime" in library.parts else 35), library


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def arm_machine(libraries):
    root = Path("machine")
    shutil.rmtree(root, ignore_errors=True)
    arm_cpu(root)
    shutil.copytree(
        libraries,
        root / "lib",
        symlinks=True,
        ignore=shutil.ignore_patterns("*.a", "gconv", "locale"),
    )
    (root / "lib64").symlink_to("lib")
    for name in ("libgcc_s.so.1", "libstdc++.so.6"):
        [library] = ROOT.glob(f".deps/aarch64-toolchain/lib/gcc/*/*/{name}")
        (root / "lib" / name).unlink(missing_ok=True)
        (root / "lib" / name).symlink_to(library)


@pytest.fixture
def board(monkeypatch):
    """It runs the programs through qemu, in the last `arm_machine`."""
    host = Path("host").absolute()
    shutil.copytree(BUILD / "bin", host / "bin")
    (host / "lib").symlink_to(BUILD / "lib")
    monkeypatch.setattr(program, "COMMAND", host / "bin/infermeter")
    for name in ("infermeter-device", "infermeter-worker"):
        # A kernel that has no rule for aarch64 files can start only a script in their place.
        script(
            host / "boards/aarch64/bin" / name,
            f"""real=$(dirname "$0")/../real; mkdir -p "$real"; cp -n {BOARD}/bin/{name} "$real"
            exec qemu-aarch64 -cpu cortex-a72 -L {Path.cwd()}/machine "$real/{name}" "$@" """,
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

    arm_machine(ROOT / ".deps/aarch64-toolchain/aarch64-conda-linux-gnu/sysroot/lib64")
    result = record(models.convolution(), *flags)
    assert result["platform"]["architecture"] == "aarch64"
    assert result["runtime"]["library"].startswith(str(board.folder))
    assert "version `GLIBC_2." in failure("model.onnx", *flags, "--runtime", "openvino")

    arm_machine("/usr/aarch64-linux-gnu/lib")
    assert record("model.onnx", *flags, "--runtime", "openvino")["output_check"]["passed"]
    assert record(programs.delegated(), *flags)["runtime"]["name"] == "executorch"

    monkeypatch.setenv("XDG_DATA_HOME", str(Path("data").absolute()))
    Path("host/boards").rename("boards")
    assert "make install-aarch64" in failure("model.onnx", *flags)
    Path("data/infermeter").mkdir(parents=True)
    Path("boards").rename("data/infermeter/boards")
    assert record(tflite, *flags)["runtime"]["name"] == "litert"
