"""Where the dependencies go, and how a folder of them is kept up to date."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
VENV = ROOT / ".venv"
TOOLS = DEPS / "toolchain" / "bin"

Pins = dict[str, str]


def run(*command: str | Path, folder: Path | None = None) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr, cwd=folder)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def once(stamp: Path, contents: object, install: Callable[[], None]) -> None:
    """Some files hold their own absolute paths, so what has moved is installed again."""
    wanted = f"{contents} in {stamp.parent}"
    if not stamp.exists() or stamp.read_text() != wanted:
        install()
        stamp.write_text(wanted)


def fill(folder: Path, contents: object, install: Callable[[], None]) -> None:
    def refill() -> None:
        print(f"Installing {folder.relative_to(ROOT)}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install()

    once(folder / "installed", contents, refill)
