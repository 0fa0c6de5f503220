"""Processes that disturb a measurement, as other work on the machine would."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator

PROGRAMS = {
    "computing": "while True: pass",
    "streaming": "import numpy\nvalues = numpy.ones(50_000_000)\nwhile True: values += 1",
}


@contextlib.contextmanager
def beside(kind: str, count: int = 1) -> Iterator[None]:
    """The scheduler places them, as it does the model."""
    running = [subprocess.Popen([sys.executable, "-c", PROGRAMS[kind]]) for _ in range(count)]
    try:
        time.sleep(0.5)
        yield
    finally:
        for neighbour in running:
            neighbour.kill()
            neighbour.wait()
