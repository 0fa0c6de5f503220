"""`cmake --install`, the wheel's metadata, completion and the manual."""

import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import models
import pytest
from program import BUILD, COMMAND, QUICK, ROOT, call

from bench import tflite_writer

CMAKE = ROOT / ".deps/toolchain/bin/cmake"


def test_an_install_works_without_python_wherever_it_is_moved():
    install = [CMAKE, "--install", BUILD, "--prefix", Path("first").absolute()]
    subprocess.run(install, check=True, capture_output=True)
    prefix = Path("first").rename("it's moved").absolute()
    assert not [file for file in prefix.rglob("*") if prefix not in file.resolve().parents]
    tflite = tflite_writer.convolution_chain("chain.tflite", 1, 8)
    for model, runtimes in ((models.convolution(), "onnxruntime,openvino"), (tflite, "litert")):
        command = [prefix / "bin/infermeter", "run", model, "--runtime", runtimes, "--json", *QUICK]
        printed = subprocess.check_output(command, env={"HOME": str(Path.cwd())})
        for result in json.loads(printed)["results"]:
            assert result["runtime"]["library"].startswith(str(prefix))
    assert_the_example_builds_on_the_library(prefix)
    shutil.rmtree(prefix)


def assert_the_example_builds_on_the_library(prefix):
    # CMake's generated files cannot quote an apostrophe.
    Path("prefix").symlink_to(prefix)
    found = f"-DCMAKE_PREFIX_PATH={Path('prefix').absolute()}"
    for step in (("-S", ROOT / "examples/library", "-B", "example", found), ("--build", "example")):
        subprocess.run([CMAKE, *step], check=True, capture_output=True)

    def example(model):
        command = ["example/pick_threads", model]
        return subprocess.run(
            command, env={"HOME": str(Path.cwd())}, capture_output=True, text=True
        )

    first, second = example("model.onnx").stdout.splitlines()
    assert re.fullmatch(r"model.onnx, threads 1: [\d.e-]+ ms ", first)
    assert re.fullmatch(r"model.onnx, threads 2: [\d.e-]+ ms (same|slower|faster|unsure)", second)
    assert "absent.onnx" in example("absent.onnx").stderr


def test_the_wheel_has_the_version_of_the_build_and_its_ranges_end_at_the_pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    pins = re.findall(r"^([\w-]+) = (\S+)$", (ROOT / "dependencies.ini").read_text(), re.M)
    extras = project["project"]["optional-dependencies"]
    [everything] = extras.pop("all")
    light = [name for name in extras if name not in ("llama", "executorch")]
    assert everything == f"infermeter[{','.join(light)}]"
    for requirement in set(project["build-system"]["requires"]).union(*extras.values()):
        name, highest = re.fullmatch(r"([\w-]+).*?(?:[<=]=(.*))?", requirement).groups()
        assert (name, highest) in pins or (not highest and name in dict(pins))
    assert call("--version").stdout == f"infermeter {project['project']['version']}\n"


@pytest.mark.parametrize(
    ("typed", "offers"),
    [
        ("comp", ["compare", "compile", "completion"]),
        ("compare a.onnx --fail", ["--fail-if", "--fail-if-slower", "--fail-if-worse"]),
        ("run --runtime tvm,open", ["tvm,opencv", "tvm,openvino"]),
        ("run resnet-1", ["resnet-18"]),
        ("run mo", []),
        ("run --db res", []),
    ],
)
def test_bash_completes(typed, offers):
    models.relu()
    script = """source <("$0" completion); COMP_WORDS=("$0" "$@"); COMP_CWORD=$#
                _infermeter; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, COMMAND, *typed.split()]
    assert subprocess.check_output(command, text=True).split() == offers


def test_the_manual_has_every_command_and_flag():
    manual = (BUILD / "share/man/man1/infermeter.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS (\w+)\n(.*?)(?=^\.S[SH])", manual, re.M | re.S))
    overview = call("--help").stdout.partition("Examples")[0]
    assert list(sections) == re.findall(r"^  (\w+)", overview, re.M)
    for name, text in sections.items():
        for flag in re.findall(r"^  (--[\w-]+)", call(name, "--help").stdout, re.M):
            assert f"\n.TP\n.B {flag}" in text, (name, flag)
