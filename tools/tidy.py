"""Run clang-tidy on each folder's sources as one translation unit.

Nearly all of its time goes into library headers, which it then reads once for each folder. The
price is that two files of a folder cannot give different local things one name.
"""

import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


def sources_by_folder_and_flags() -> dict[tuple[Path, tuple[str, ...]], list[Path]]:
    groups = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if BUILD in source.parents:
            continue
        words = shlex.split(entry["command"])
        flags = tuple(words[1 : words.index("-o")])
        # Each program has a `main` of its own.
        groups[source if "int main(" in source.read_text() else source.parent, flags].append(source)
    return groups


def is_tidy(number: int, flags: tuple[str, ...], sources: list[Path]) -> bool:
    unit = BUILD / f"tidy-{number}.cpp"
    unit.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sources))
    # Only a real build can tell whether a name shadows one that its own file sees.
    command = ["clang-tidy", "--quiet", str(unit), "--", *flags, "-Wno-shadow"]
    command.append("-Wno-unknown-warning-option")
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    groups = sorted(sources_by_folder_and_flags().items(), key=lambda group: -len(group[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = [
            pool.submit(is_tidy, number, flags, sources)
            for number, ((_, flags), sources) in enumerate(groups)
        ]
    return 0 if all(check.result() for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
