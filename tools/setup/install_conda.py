"""Install conda-forge packages, and what they need, in a folder of their own."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(prefix: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    asyncio.run(create(**vars(parser.parse_args())))
    os._exit(0)  # A thread of rattler sometimes crashes if the interpreter shuts down beside it.


if __name__ == "__main__":
    main()
