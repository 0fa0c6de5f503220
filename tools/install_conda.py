"""Install one conda-forge package, and what it needs, in a folder of its own."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(name: str, version: str, prefix: Path) -> None:
    records = await solve(
        ["conda-forge"], [f"{name} =={version}"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("version")
    parser.add_argument("prefix", type=Path)
    asyncio.run(create(**vars(parser.parse_args())))
    os._exit(0)  # A thread of rattler sometimes crashes if the interpreter shuts down beside it.


if __name__ == "__main__":
    main()
