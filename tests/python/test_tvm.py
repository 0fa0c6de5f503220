import csv
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import models
import pytest
from program import QUICK, call, document, failure, record, refusal, warnings

TVM = ("--runtime", "tvm")


def test_compiling_is_cached_under_all_that_changes_the_code(monkeypatch, tmp_path):
    monkeypatch.setenv("INFERMETER_CACHE", str(tmp_path / "cache"))
    first = record(models.dense(size=8), *TVM)
    assert first["compile_ms"] > 0
    assert '"mcpu"' in first["compiled_with"]
    assert "untuned" in warnings(first)

    again = record("model.onnx", *TVM, "--threads", "2")
    assert again["compile_ms"] is None
    assert "cache" in again["missing"]["compile_ms"]
    assert "untuned" in warnings(again)
    # A miss shows as a timeout, which is quicker than compiling.
    hurried = (*TVM, "--compile-timeout", "1ms")
    for change in ("--batch 2", "--precision fp16", "--option mcpu=generic"):
        assert "--compile-timeout" in failure("model.onnx", *hurried, *change.split())
    assert "--compile-timeout" in failure(models.dense("other.onnx", size=8, value=2), *hurried)
    [module] = Path("cache/tvm").glob("*.so")
    module.write_bytes(module.read_bytes()[:1000])
    assert "--compile-timeout" in failure("model.onnx", *hurried)
    assert len(list(Path("cache/tvm").iterdir())) == 2


def test_untuned_code_is_called_so_wherever_its_figure_appears():
    label = re.compile(r"tvm \S+ \(untuned\)")
    both = ("--runtime", "onnxruntime,tvm", *QUICK)
    assert label.search(call("compare", models.dense(size=8), *both).stdout)
    assert label.search(call("results", "--markdown").stdout)
    document("report", "all.html")
    document("export", "all.csv")
    assert label.search(Path("all.html").read_text())
    rows = csv.DictReader(Path("all.csv").read_text("utf-8-sig").splitlines())
    assert [row["tuning"] for row in rows] == ["", "untuned"]


@pytest.mark.parametrize("file", ["saved.so", "saved.tar"])
def test_a_saved_module_runs_without_its_source(file):
    flags = ("--precision", "fp16", "--batch", "4", "--save", file)
    document("compile", models.convolution(), *TVM, *flags)
    Path("model.onnx").unlink()
    result = record(file)
    assert (result["runtime"]["name"], result["inputs"][0]["shape"]) == ("tvm", [4, 3, 8, 8])
    assert (result["batch"], result["output_check"]["passed"]) == (4, None)
    assert result["outputs"] == [{"name": "output0", "dtype": "float32", "shape": [4, 4, 8, 8]}]
    assert (result["model"]["macs"], result["precision"]) == (None, "fp16")
    assert [each["code"] for each in result["warnings"]].count("untuned") == 1


OWN_MODULE = """
import tvm
from tvm import relax
n = tvm.tirx.Var("rows", "int64")
x = relax.Var("tokens", relax.TensorType((n, 4), "int32"))
y = relax.Var("other", relax.TensorType((n, 4), "int32"))
builder = relax.BlockBuilder()
with builder.function("main", [x, y]):
    builder.emit_func_output([builder.emit(x + y), builder.emit(x * y)])
tvm.compile(builder.get(), "llvm").export_library("own.so")
"""


def test_a_users_own_module_with_an_open_size_and_two_outputs():
    subprocess.run([sys.executable, "-c", OWN_MODULE], check=True)
    result = record("own.so", "--dim", "rows=6")
    assert [(each["name"], each["dtype"]) for each in result["inputs"]] == [
        ("tokens", "int32"),
        ("other", "int32"),
    ]
    assert [each["shape"] for each in result["outputs"]] == [[6, 4]] * 2
    assert "untuned" not in warnings(result)
    assert "compiled already" in failure("own.so", "--option", "mcpu=generic")


def objects_in(archive):
    with tarfile.open(archive) as opened:
        return b"".join(opened.extractfile(member).read() for member in opened)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the other architecture is this one")
def test_cross_compiling_for_a_boards_gpu():
    target = 'target={"kind": "opencl", "device": "mali"}'
    flags = ("--device", "opencl", "--option", target, "--option", "host=arm/rk3399")
    document("compile", models.convolution(), *TVM, *flags, "--save", "board.tar")
    code = objects_in("board.tar")
    aarch64 = 183
    assert (code[:4], code[18]) == (b"\x7fELF", aarch64)
    assert b"__kernel void" in code
    assert "another architecture" in failure("board.tar")


def test_compile_refuses_what_it_cannot_save():
    assert "--save" in refusal("compile", models.relu(), *TVM)
    assert "overwrite" in refusal("compile", "model.onnx", *TVM, "--save", "./model.onnx")
    assert "nothing to save" in refusal("compile", "model.onnx", "--save", "copy.onnx")
    assert ".onnx" in refusal("compile", "model.onnx", "--precision", "fp16", "--save", "a.so")


def test_a_library_that_is_no_module_is_refused():
    assert "not a module of TVM" in refusal("run", sys.executable)
    Path("cut.tar").write_bytes(b"\x1f\x8b\x08\0\0\0")
    assert "truncated" in refusal("run", "cut.tar")


def test_tuning_is_kept_and_its_time_is_spent_once(monkeypatch, tmp_path):
    monkeypatch.setenv("INFERMETER_CACHE", str(tmp_path / "cache"))

    def trials(time):
        result = record(models.dense(size=16), *TVM, "--option", f"tune={time}")
        assert (result["output_check"]["passed"], "untuned" in warnings(result)) == (True, False)
        return int(re.search(r"1 of 1 kernels tuned in (\d+) trials", result["compiled_with"])[1])

    first = trials("300ms")
    # The time is spent already, so nothing is tried.
    assert trials("200ms") == first > 0
    assert "option tune" in failure("model.onnx", *TVM, "--option", "tune=soon")
    other_cpu = ("--option", "tune=1s,mtriple=riscv64-linux-gnu")
    assert "must be this machine" in failure("model.onnx", *TVM, *other_cpu)


def test_code_for_cuda_is_refused_where_it_would_only_be_source():
    done = call("compile", models.relu(), *TVM, "--device", "cuda", "--save", "model.so")
    assert (done.returncode, "cuda" in done.stderr, Path("model.so").exists()) == (1, True, False)
