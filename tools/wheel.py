"""Hatchling's hook, which builds the programs and puts them into the wheel.

With $INFERMETER_CROSS=aarch64, the wheel is for that architecture.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parent.parent
CMAKE = ROOT / ".deps/toolchain/bin/cmake"
BOARD = ROOT / "build/boards/aarch64"


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, cwd=ROOT, stdout=sys.stderr)


def build(preset: str, *targets: str) -> None:
    run(CMAKE, "--log-level=ERROR", "--preset", preset)
    run(CMAKE, "--build", "--preset", preset, "--target", *targets)


def install(tree: Path, prefix: Path, *components: str) -> None:
    for component in components:
        command = (CMAKE, "--install", tree, "--strip", "--prefix", prefix, "--component")
        subprocess.run([*command, component], check=True, stdout=subprocess.DEVNULL)


def fill_prefix(prefix: Path, architecture: str) -> None:
    needs_cross_compiler = platform.machine() != "aarch64"
    run("tools/install", "build", *(["aarch64"] if needs_cross_compiler else []))
    build("release", "device", "manual")
    if architecture != platform.machine():
        build("aarch64", "device", "infermeter")
        install(BOARD, prefix, "device", "command")
        shutil.copytree(ROOT / "build/share/man", prefix / "share/man")
        return
    install(ROOT / "build", prefix, "device", "command")
    if needs_cross_compiler:
        build("aarch64", "device")
        install(BOARD, prefix / "share/infermeter/boards/aarch64", "device", "runtimes")


class Programs(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        architecture = os.environ.get("INFERMETER_CROSS", platform.machine())
        prefix = ROOT / "build/wheel"
        shutil.rmtree(prefix, ignore_errors=True)
        fill_prefix(prefix, architecture)
        build_data["tag"] = f"py3-none-manylinux_2_28_{architecture}"
        build_data["pure_python"] = False
        build_data["shared_data"] = {str(part): part.name for part in prefix.iterdir()}
