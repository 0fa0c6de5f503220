"""Unpack the headers of one conda-forge package, chosen by its checksum."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from rattler import Client, Gateway
from rattler.package_streaming import download_and_extract


async def fetch(name: str, version: str, sha256: bytes, destination: Path) -> None:
    # Headers are the same on every architecture, so one platform's package serves all.
    found = await Gateway().query(
        ["conda-forge"], ["linux-64"], [f"{name} =={version}"], recursive=False
    )
    record = next((record for record in found[0] if record.sha256 == sha256), None)
    if record is None:
        sys.exit(f"conda-forge offers no {name} {version} with the pinned checksum")
    with tempfile.TemporaryDirectory() as unpacked:
        await download_and_extract(Client(), record.url, Path(unpacked), sha256)
        shutil.rmtree(destination, ignore_errors=True)
        shutil.copytree(Path(unpacked) / "include", destination)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("version")
    parser.add_argument("sha256", type=bytes.fromhex)
    parser.add_argument("destination", type=Path)
    asyncio.run(fetch(**vars(parser.parse_args())))
    os._exit(0)  # A thread of rattler sometimes crashes if the interpreter shuts down beside it.


if __name__ == "__main__":
    main()
