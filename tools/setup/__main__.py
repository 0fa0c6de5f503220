"""Install what is missing of dependencies.ini. With nothing missing, this touches no network."""

import argparse
import configparser
import os
import platform
import pwd
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.setup import llama
from tools.setup.apt import debian_12, install_system_packages, own_archive, run_as_root
from tools.setup.folders import DEPS, ROOT, TOOLS, VENV, Pins, fill, once, output_of, run

BOOTSTRAP = DEPS / "bootstrap"
PIP_INSTALL = ("install", "-q", "--disable-pip-version-check")


def exactly(pins: Pins) -> list[str]:
    return [f"{name}=={version}" for name, version in pins.items()]


def bootstrap(pins: Pins) -> None:
    """The system's Python may lack pip, which runs from the distribution's wheel of it."""

    def install() -> None:
        own_archive().unpack(["python3-pip-whl"], BOOTSTRAP / "pip")
        [pip] = BOOTSTRAP.glob("pip/**/pip-*.whl")
        run(sys.executable, pip / "pip", *PIP_INSTALL, "--target", BOOTSTRAP, *exactly(pins))

    fill(BOOTSTRAP, pins, install)


def run_with_rattler(script: str, *arguments: str | Path) -> None:
    run("env", f"PYTHONPATH={BOOTSTRAP}", sys.executable, "-m", f"tools.setup.{script}", *arguments)


def install_conda_packages(folder: Path, pins: Pins) -> None:
    own = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[platform.machine()]
    specs = [f"{name.format(platform=own)} =={version}" for name, version in pins.items()]
    fill(folder, specs, lambda: run_with_rattler("install_conda", folder, *specs))
    # This file only makes the compiler write its own folder into every program's search path.
    for settings in folder.glob("lib/gcc/*/*/specs"):
        settings.unlink()


def install_headers(name: str, pin: str) -> None:
    include = DEPS / name / "include"
    fill(DEPS / name, pin, lambda: run_with_rattler("fetch_headers", name, *pin.split(), include))


def install_python_packages(venv: Path, pins: Pins, *flags: str) -> None:
    toolchain = (TOOLS.parent / "installed").read_text()
    fill(venv, toolchain, lambda: run(TOOLS / "python", "-m", "venv", venv))
    folders = venv.glob("lib/python*/site-packages/*.dist-info")
    installed = {folder.stem.lower() for folder in folders}
    wanted = {f"{name.split('[')[0].replace('-', '_')}-{pin}" for name, pin in pins.items()}
    if not wanted <= installed:
        run(venv / "bin" / "python", "-m", "pip", *PIP_INSTALL, *flags, *exactly(pins))


def install_board_wheels(platforms: Pins, versions: Pins) -> None:
    folder = DEPS / "aarch64-wheels"
    wanted = [f"--platform={tag}" for tag in platforms.values()]
    wanted += exactly({name: versions[name] for name in platforms})
    pip = (VENV / "bin" / "python", "-m", "pip", *PIP_INSTALL)
    fill(
        folder, wanted, lambda: run(*pip, "--no-deps", "--no-compile", "--target", folder, *wanted)
    )


def unpack_debian_packages(group: str, pins: Pins) -> None:
    folder = DEPS / "debian"
    folder.mkdir(parents=True, exist_ok=True)
    wanted = [f"{name}={version}*" for name, version in pins.items()]
    once(folder / f"installed-{group}", wanted, lambda: debian_12().unpack(wanted, folder))


def unpack_source(name: str, version: str) -> None:
    folder = DEPS / "sources" / name
    fill(folder, version, lambda: debian_12().unpack_source(name, version, folder))


def unpack_own_package(name: str) -> None:
    system = Path("/etc/os-release").read_text()
    fill(DEPS / name, system, lambda: own_archive().unpack([name], DEPS / name))


def unpack_onnx(site_packages: Path, pins: Pins) -> None:
    """Debian's ONNX is too old for current opsets, and its Python wheel has the C++ sources."""
    folder = DEPS / "sources" / "onnx"

    def unpack() -> None:
        skipped = shutil.ignore_patterns("backend", "*.py", "*.so")
        shutil.copytree(site_packages / "onnx", folder / "onnx", ignore=skipped)
        shutil.copy(next(site_packages.glob("onnx-*.dist-info/**/LICENSE")), folder)
        protos = (f"onnx/onnx-{name}.proto" for name in ("ml", "operators-ml", "data"))
        run(TOOLS / "protoc", "--cpp_out=.", *protos, folder=folder)
        (folder / "VERSION").write_text(pins["onnx"])

    fill(folder, pins["onnx"], unpack)


def set_up_system(groups: Iterable[str]) -> None:
    # ONNX Runtime's StringNormalizer asks for this locale unless the model names another.
    if "system" in groups and "en_US.utf8" not in output_of("locale", "-a").split():
        run_as_root("localedef", "--no-archive", "-i", "en_US", "-f", "UTF-8", "en_US.UTF-8")
    # An sshd that root starts does its unprivileged work as this user.
    has_user = "sshd" in (user.pw_name for user in pwd.getpwall())
    if "test" in groups and os.geteuid() == 0 and not has_user:
        run("useradd", "--system", "--home-dir=/run/sshd", "--shell=/usr/sbin/nologin", "sshd")


class Wanted:
    """The pins of some groups."""

    def __init__(self, groups: list[str]) -> None:
        parser = configparser.ConfigParser(allow_no_value=True, delimiters="=")
        parser.read(ROOT / "dependencies.ini")
        self.groups = groups
        self.sections = {name: dict(parser[name]) for name in parser.sections()}

    def by_section(self, source: str) -> dict[str, Pins]:
        """Each is named by the last part of its title."""
        titles = {title: title.split(".") for title in self.sections if "." in title}
        return {
            parts[-1]: self.sections[title]
            for title, parts in titles.items()
            if parts[0] == source and parts[1] in self.groups
        }

    def of(self, source: str) -> Pins:
        return {
            name: pin for pins in self.by_section(source).values() for name, pin in pins.items()
        }


def install_from_apt(wanted: Wanted) -> None:
    install_system_packages(wanted.of("system"))
    set_up_system(wanted.groups)
    for group, pins in wanted.by_section("debian").items():
        unpack_debian_packages(group, pins)
    for name, version in wanted.of("source").items():
        unpack_source(name, version)
    for name in wanted.of("unpacked"):
        unpack_own_package(name)


def install_from_conda_and_pypi(wanted: Wanted) -> None:
    for name, pins in wanted.by_section("conda").items():
        install_conda_packages(DEPS / name, pins)
    for name, pin in wanted.of("headers").items():
        install_headers(name, pin)
    install_python_packages(VENV, wanted.of("python"))
    install_python_packages(VENV, wanted.of("python-alone"), "--no-deps", "--no-compile")
    site_packages = next(VENV.glob("lib/python*/site-packages"))
    (site_packages / "infermeter-checkout.pth").write_text(f"{ROOT / 'python'}\n")
    # onnxruntime-extensions needs Python's library, and finds it here as in a conda environment.
    for library in TOOLS.parent.glob("lib/libpython*.so.1.0"):
        link = VENV / "lib" / library.name
        once(VENV / "linked", library, partial(link.symlink_to, library))
    unpack_onnx(site_packages, wanted.of("python"))
    if "build" in wanted.groups:
        llama.unpack_source(VENV / "bin" / "python", wanted.sections["llama"][llama.PACKAGE])
    if "llama" in wanted.groups:
        llama.install(platform.machine(), site_packages)
    if "aarch64" in wanted.groups:
        versions = wanted.of("python") | wanted.of("python-alone")
        install_board_wheels(wanted.sections["aarch64"], versions)
    if "llama-aarch64" in wanted.groups:
        llama.install("aarch64", DEPS / "aarch64-wheels")
    for name, pins in wanted.by_section("environment").items():
        install_python_packages(DEPS / name, pins)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/install", description=__doc__)
    parser.add_argument("groups", nargs="+")
    wanted = Wanted(["run", *parser.parse_args().groups])
    bootstrap(wanted.sections["bootstrap"])
    with ThreadPoolExecutor() as pool:
        meanwhile = pool.submit(install_from_conda_and_pypi, wanted)
        install_from_apt(wanted)
        meanwhile.result()


try:
    main()
except subprocess.CalledProcessError as error:
    sys.exit(f"set-up stopped: `{' '.join(map(str, error.cmd))}` failed")
