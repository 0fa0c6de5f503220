"""Calls the built command as a user would."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
COMMAND = str(BUILD / "bin" / "infermeter")
SITE_PACKAGES = next(ROOT.glob(".venv/lib/python3*/site-packages"))
QUICK = ("--budget", "1ms")
THOROUGH = "INFERMETER_THOROUGH" in os.environ
TEST_MODULES = BUILD / "test-modules"
UNRULY = ("--runtime", f"unruly={TEST_MODULES}")
METRONOME = ("model.onnx", *UNRULY, "--option", "act=metronome")
# Root otherwise reads and writes any file.
WITHOUT_PRIVILEGE = (
    ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.getuid() == 0 else ()
)


def call(*arguments, through=(), **options):
    command = [*through, COMMAND, *map(str, arguments)]
    options = {"errors": "replace", "timeout": 120} | options
    return subprocess.run(command, capture_output=True, **options)


def document(*arguments, status=0, **options):
    done = call(*arguments, "--json", **options)
    assert done.returncode == status, done.stderr
    printed = json.loads(done.stdout)
    assert printed["schema"] == 1
    return printed


def records(*arguments, command="run", status=0):
    budget = () if "--budget" in arguments else QUICK
    return document(command, *arguments, *budget, status=status)["results"]


def record(*arguments, status=0):
    [only] = records(*arguments, status=status)
    return only


def refusal(*arguments):
    """The one line of a command that must stop before measuring anything."""
    done = call(*arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert done.stderr.startswith("error: ")
    assert done.stderr.count("\n") == 1
    assert not Path("results.db").exists()
    return done.stderr


def failure(*arguments):
    """The error of a point that fails."""
    failed = record(*arguments, status=1)
    assert (failed["status"], failed["latency_ms"]) == ("failed", None)
    assert "\n" not in failed["error"]
    return failed["error"]


def warnings(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


class Background:
    """A command with --json that goes on while the test does something to it."""

    def __init__(self, *arguments):
        command = [COMMAND, *map(str, arguments), "--json"]
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(command, stdout=self.output)

    def results(self, status=0):
        assert self.process.wait(120) == status
        self.output.seek(0)
        return json.load(self.output)["results"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.output.close()
