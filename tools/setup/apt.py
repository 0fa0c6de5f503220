"""Packages from apt: the distribution's own, and Debian 12's on any distribution."""

import functools
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tools.setup.folders import DEPS, output_of, run


def run_as_root(*command: str) -> None:
    run(*([] if os.geteuid() == 0 else ["sudo"]), *command)


def install_system_packages(names: Iterable[str]) -> None:
    # A release may rename a package, as to libpcap0.8t64, and then provides the old name.
    listing = output_of("dpkg-query", "-W", "-f=${db:Status-Status} ${Package} ${Provides}\n")
    rows = [line.replace(",", " ").split() for line in listing.splitlines()]
    installed = {word for row in rows if row[0] == "installed" for word in row[1:]}
    if missing := [name for name in names if name not in installed]:
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run_as_root(*apt, "update")
        run_as_root(*apt, "install", "-y", "--no-install-recommends", *missing)


class Archive:
    """It keeps apt's state in the checkout, and so needs no root."""

    def __init__(self, name: str, sources: str | None = None) -> None:
        folder = DEPS / "apt" / name
        empty = folder / "empty"
        for part in (folder / "lists" / "partial", empty):
            part.mkdir(parents=True, exist_ok=True)
        settings = f"""
            Dir::State::Lists "{folder}/lists"; Dir::Cache "{folder}"; APT::Sandbox::User "";
            Dir::Cache::pkgcache "packages.bin"; Dir::Cache::srcpkgcache "sources.bin";
            Acquire::Languages "none"; Acquire::Retries "3"; Dir::State::Status "/dev/null";
            #clear APT::Update;
            #clear Acquire::IndexTargets::deb::DEP-11;
            #clear Acquire::IndexTargets::deb::CNF;
            """
        if sources:
            (folder / "sources.list").write_text(sources)
            settings += f"""
                Dir::Etc::SourceList "{folder}/sources.list"; Dir::Etc::Preferences "{empty}/none";
                Dir::Etc::SourceParts "{empty}"; Dir::Etc::PreferencesParts "{empty}";
                APT::Default-Release ""; APT::Architectures {{ "amd64"; "arm64"; }};
                """
        (folder / "apt.conf").write_text(settings)
        self._apt = ("apt-get", "-qq", "-c", folder / "apt.conf")
        run(*self._apt, "update")

    def unpack(self, packages: Iterable[str], destination: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            run(*self._apt, "download", *packages, folder=Path(folder))
            for package in Path(folder).iterdir():
                run("dpkg-deb", "-x", package, destination)

    def unpack_source(self, name: str, version: str, destination: Path) -> None:
        with tempfile.TemporaryDirectory(dir=DEPS) as temporary:
            folder = Path(temporary)
            run(*self._apt, "source", "--only-source", "--tar-only", name, folder=folder)
            [original] = folder.glob(f"{name}_{version.split(':')[-1]}*.orig.tar.*z*")
            with tarfile.open(original) as archive:
                archive.extractall(folder / "unpacked")
            [top] = (folder / "unpacked").iterdir()
            shutil.copytree(top, destination, symlinks=True, dirs_exist_ok=True)


@functools.cache
def own_archive() -> Archive:
    return Archive("own")


@functools.cache
def debian_12() -> Archive:
    """Every distribution has debootstrap, which knows Debian's address.

    Ubuntu 22.04's keyring of Debian is too old, so the release's public key lies beside this file.
    """
    folder = DEPS / "apt" / "address"
    own_archive().unpack(["debootstrap"], folder)
    script = (folder / "usr/sbin/debootstrap").read_text()
    mirror = os.environ.get("DEBIAN_MIRROR") or re.findall('DEF_MIRROR="(.*)"', script)[0]
    source = f"[signed-by={Path(__file__).with_name('debian-12.asc')}] {mirror}"
    return Archive("debian", f"deb {source} bookworm main\ndeb-src {source} bookworm main\n")
