"""Check that infermeter installs and measures on other systems. Without names, all checks run."""

import contextlib
import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import boards, harness, tflite_writer
from tools.roots import FOLDER, Root
from tools.setup.folders import DEPS, ROOT, output_of, run

EXTRAS = "[onnxruntime,litert]"
PIP_INSTALL = "-m pip install -q --disable-pip-version-check --no-compile"


def require(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {what}")
    print(f"ok: {what}", flush=True)


def wheel_for(architecture: str) -> Path:
    return max(ROOT.glob(f"dist/*manylinux*_{architecture}.whl"), key=os.path.getmtime)


def symbols(architecture: str) -> None:
    said = output_of(sys.executable, "-m", "auditwheel", "show", wheel_for(architecture))
    [minor] = re.findall(r'platform\s+tag:\s+"manylinux_2_(\d+)_', said) or ["99"]
    require(int(minor) <= 28, f"auditwheel finds the {architecture} wheel fit for glibc 2.{minor}")


def add_models(root: Root) -> None:
    with contextlib.chdir(root.work):
        harness.convolution_chain(2, 16)
        tflite_writer.convolution_chain("chain.tflite", 2, 16)


def measure_with(root: Root, python: str | Path, requirement: str) -> None:
    add_models(root)
    shutil.copy(ROOT / "tests/installed.py", root.work)
    root.shell(f"{python} -m venv meter; meter/bin/python {PIP_INSTALL} '{requirement}'")
    print(root.shell("meter/bin/python installed.py"), end="")


def wheel_in_debian(release: int) -> None:
    """Debian 11's own Python is too old, so it gets the oldest that the wheel admits."""
    root = Root(release, *(["python3-venv"] if release > 11 else []))
    python = Path("python3")
    if release == 11:
        root.shared.append(DEPS / "oldest-python")
        python = DEPS / "oldest-python/bin/python"
    wheel = Path(shutil.copy(wheel_for("x86_64"), root.work))
    measure_with(root, python, wheel.name + EXTRAS)


def add_repository(root: Root) -> None:
    run("git", "clone", "-q", "--bare", "--no-hardlinks", ROOT, root.work / "repository")


def make_run(release: int) -> None:
    """A user without root clones the last commit."""
    root = Root(release, "ca-certificates", "git", "make", "python3")
    add_repository(root)
    root.shell("chown -R nobody .")
    start = time.monotonic()
    steps = "git clone -q repository clone; cd clone; make -s run"
    printed = root.shell(f"setpriv --reuid=nobody --clear-groups --regid=nogroup sh -ec '{steps}'")
    took = time.monotonic() - start
    require("latency" in printed, f"`make run` on Debian {release} measured after {took:.0f} s")


def from_git() -> None:
    root = Root(12, "ca-certificates", "git", "python3-venv")
    add_repository(root)
    measure_with(root, "python3", f"infermeter{EXTRAS} @ git+file://localhost/trial/repository")


def busy_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[1]) / os.sysconf("SC_CLK_TCK")


def on_arm() -> None:
    root = Root(12, "python3-pip", is_arm=True)
    add_models(root)
    boards.arm_cpu(root.path / "machine")
    root.variables |= {"QEMU_CPU": "cortex-a72", "QEMU_LD_PREFIX": "/machine"}
    wheel = Path(shutil.copy(wheel_for("aarch64"), root.work))
    root.shell(f"python3 {PIP_INSTALL} --break-system-packages '{wheel.name}{EXTRAS}'")

    def measured(command: str) -> list[harness.Record]:
        records: list[harness.Record] = json.loads(root.shell(f"{command} --json"))["results"]
        return records

    for model in ("chain2.onnx", "chain.tflite"):
        [record] = measured(f"infermeter run {model} --budget 1ms")
        require(record["platform"]["architecture"] == "aarch64", f"`run {model}` on Arm")
    with contextlib.chdir(root.work), boards.updating(boards.agx_orin(), busy_seconds):
        swept = measured(
            "infermeter sweep nb201:0-1 --energy --sysfs sys --repetitions 1 --tag arm"
        )
    require([each["energy"]["source"] for each in swept] == ["jetson"] * 2, "`sweep --energy`")
    root.shell("infermeter report page.html")
    require("nb201:1" in (root.work / "page.html").read_text(), "`report`")
    root.shell("infermeter-legacy hw-nas-bench out.pickle --name orin -- --tag arm")
    space = pickle.loads((root.work / "out.pickle").read_bytes())["nasbench201"]["cifar10"]
    require(space["orin_latency"][1] > 0 and space["orin_energy"][1] > 0, "`hw-nas-bench`")
    measure_as_a_board(root)


def measure_as_a_board(board: Root) -> None:
    """The x86-64 wheel reaches the Arm root through a script that stands in for ssh."""
    host = FOLDER / "host"
    run(sys.executable, "-m", "venv", "--clear", host)
    run(host / "bin/python", *PIP_INSTALL.split(), wheel_for("x86_64"))
    (host / "bin/ssh").write_text(
        f'#!/bin/sh\nfor command; do :; done\nexec {shlex.join(board.entry())} "$command"\n'
    )
    (host / "bin/ssh").chmod(0o755)
    for model in ("chain2.onnx", "chain.tflite"):
        printed = output_of(
            *(
                "env",
                f"PATH={host}/bin:{os.environ['PATH']}",
                f"XDG_DATA_HOME={host}",
                "infermeter",
            ),
            *("run", board.work / model, "--on", "ssh://board", "--budget", "1ms", "--json"),
        )
        [record] = json.loads(printed)["results"]
        require(record["platform"]["architecture"] == "aarch64", f"`run {model} --on ssh://`")


def oldest_runtimes() -> None:
    """The conformance suite runs on each install that it finds, so on the pinned releases too."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    ranges = [re.match(r"(.*)>=([\d.]+),", each[0]) for each in extras.values()]
    oldest = {found[1]: found[2] for found in ranges if found}
    folder = FOLDER / "oldest"
    run(sys.executable, "-m", "venv", "--clear", folder)
    pins = [f"{name}=={version}" for name, version in oldest.items()]
    run(folder / "bin/python", *PIP_INSTALL.split(), "--no-deps", *pins)
    variables = ("env", f"VIRTUAL_ENV={folder}", "INFERMETER_EXPECTED=onnxruntime=cpu")
    found = json.loads(output_of(*variables, harness.COMMAND, "devices", "--json"))["runtimes"]
    versions = {each["version"] for each in found if each["available"]}
    require(versions >= set(oldest.values()), f"{', '.join(pins)} open")
    run(*variables, ROOT / "build/tests/unit_tests", "--gtest_filter=*Conform*", "--gtest_brief=1")


CHECKS: dict[str, Callable[[], None]] = {
    "symbols": partial(symbols, "x86_64"),
    "symbols-arm": partial(symbols, "aarch64"),
    **{f"wheel-{release}": partial(wheel_in_debian, release) for release in (11, 12, 13)},
    "arm": on_arm,
    "oldest": oldest_runtimes,
    **{f"make-{release}": partial(make_run, release) for release in (12, 13)},
    "git": from_git,
}


def main() -> None:
    names = sys.argv[1:] or list(CHECKS)
    if unknown := set(names) - set(CHECKS):
        sys.exit(f"there is no check {', '.join(unknown)}; they are {', '.join(CHECKS)}")
    for name in names:
        print(f"== {name}", flush=True)
        try:
            CHECKS[name]()
        except subprocess.CalledProcessError as error:
            sys.exit(f"FAILED: {error}\n{error.stdout or ''}{error.stderr or ''}")
    shutil.rmtree(FOLDER, ignore_errors=True)


if __name__ == "__main__":
    main()
