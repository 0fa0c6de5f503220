"""Holds src/ to its layout, which docs/development.md describes. It prints each breach."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SRC = Path(__file__).resolve().parents[1] / "src"
MOST_FILES = 40

# A folder may include those before it. The lines are the layers, from the foundations up.
ORDER = [
    *("base", "stats", "record"),
    *("model", "networks", "runtimes", "prepare"),
    *("sensors", "worker", "measure", "passes"),
    *("remote", "store", "plan", "executors"),
    *("analysis", "predict", "engine", "report", "cli", "library"),
]
# What runs on a device links no model reader and no database.
ON_DEVICE = {"runtimes", "sensors", "worker", "measure", "passes", "remote"}
ONLY_ON_HOST = {"model", "networks", "prepare"}
# Each subfolder of these is a runtime, a pass or a transport, which nothing else may include.
PLUGGED = {"runtimes", "passes", "executors"}
# A file format may have its maker's name, and the others are registrations.
MAY_NAME_RUNTIMES = ("model/", "plan/identity.cpp")
MAY_NAME_TRANSPORTS = ("base/machine/target.cpp", "executors/executor.cpp", "remote/main.cpp")
# The migration spells out the passes of its format, the record names the sections that passes
# share, and sysfs has files of those names.
MAY_NAME_PASSES = ("store/format_2_visits.cpp", "record/quantities.hpp", "sensors/")
# These are also fields of every record, or have a command of their own.
PASSES_WITH_COMMON_NAMES = {"data_set", "latency", "conditions", "usb"}


def subfolders(folder: str) -> list[str]:
    return [path.name for path in (SRC / folder).iterdir() if path.is_dir()]


def why_not_included(file: Path, header: Path) -> str | None:
    own, other = file.parts[0], header.parts[0]
    # That header needs no library.
    if other not in ORDER or header.name == "flat_buffer.hpp":
        return None
    if ORDER.index(other) > ORDER.index(own):
        return f"{other} lies above {own}"
    is_host_step = "host" in file.parts or file.name == "host_step.hpp"
    if own in ON_DEVICE and other in ONLY_ON_HOST and not is_host_step:
        return f"{other} is not on a device"
    if other in PLUGGED and len(header.parts) > 2 and file.parts[:2] != header.parts[:2]:
        return f"only {Path(*header.parts[:2])} may know it"
    return None


def names_in(file: Path, text: str) -> Iterator[str]:
    """The runtimes, passes and transports that the file compares with or looks up by name."""
    names = {
        MAY_NAME_RUNTIMES: subfolders("runtimes"),
        MAY_NAME_PASSES: [
            name for name in subfolders("passes") if name not in PASSES_WITH_COMMON_NAMES
        ],
        MAY_NAME_TRANSPORTS: ["ssh", "fleet+tls", "tvm-rpc"],
    }
    for allowed, each in names.items():
        for name in each:
            is_own = name in file.parts or str(file).startswith(allowed)
            if not is_own and (f'"{name}"' in text or f"{name}_pass::" in text):
                yield name


def breaches() -> Iterator[str]:
    files = sorted(path.relative_to(SRC) for path in SRC.rglob("*.[ch]pp") if path.is_file())
    for folder, count in Counter(file.parent for file in files).items():
        if count > MOST_FILES:
            yield f"src/{folder} has {count} source files, and the limit is {MOST_FILES}"
    for file in files:
        if file.parts[0] not in ORDER:
            yield f"src/{file} is in no layer"
            continue
        text = (SRC / file).read_text()
        for header in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
            if reason := why_not_included(file, Path(header)):
                yield f"src/{file} includes {header}, but {reason}"
        for name in names_in(file, re.sub(r"(^|\s)// .*", "", text)):
            yield f"src/{file} names {name}; ask for a capability instead"


if __name__ == "__main__":
    sys.exit("\n".join(breaches()) or None)
