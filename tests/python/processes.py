"""Looks at a running command's workers."""

import time
from pathlib import Path


def state(pid):
    """The process's state letter, or None if it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_gone(pid):
    return state(pid) in (None, "Z")


def workers_of(host):
    try:
        lists = [path.read_text() for path in Path(f"/proc/{host.pid}/task").glob("*/children")]
        children = [int(pid) for text in lists for pid in text.split()]
        return [pid for pid in children if "-work" in Path(f"/proc/{pid}/comm").read_text()]
    except (FileNotFoundError, ProcessLookupError):
        return []


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result
