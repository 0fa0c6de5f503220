"""Finds and calls the command that was installed with this package."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

BAD_INPUT = 2


class InfermeterError(RuntimeError):
    """The command gave no results."""


class BadInputError(InfermeterError, ValueError):
    """A model or an option was refused, and nothing was measured."""


def command_path() -> Path:
    """It is in bin/ of this package's prefix, or in a checkout in build/bin/."""
    for folder in Path(__file__).absolute().parents:
        for root in (folder, folder / "build"):
            if (root / "bin" / "infermeter-worker").is_file():
                return root / "bin" / "infermeter"
    raise InfermeterError("the infermeter command is missing: install again, or run `make build`")


def call(command: str, arguments: Sequence[str]) -> tuple[dict[str, Any], int]:
    """Its JSON document and exit status. Its warnings go to sys.stderr, which a notebook shows."""
    words = [str(command_path()), command, "--json", *arguments]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace")
    document: dict[str, Any] = json.loads(done.stdout) if done.stdout.endswith("}\n") else {}
    said = re.sub(r"(?m)^progress: .*\n", "", done.stderr)
    if not document or "error" in document:
        message = said.strip().removeprefix("error: ")
        kind = BadInputError if done.returncode == BAD_INPUT else InfermeterError
        raise kind(message or f"infermeter ended with status {done.returncode}")
    sys.stderr.write(said)
    return document, done.returncode
