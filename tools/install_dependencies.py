"""Install what is missing of dependencies.toml. With nothing missing, this touches no network."""

import argparse
import importlib.util
import os
import pwd
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
DEPS = ROOT / ".deps"


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def run_as_root(*command: str) -> None:
    run(*([] if os.geteuid() == 0 else ["sudo"]), *command)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def install_debian_packages(pins: dict[str, str]) -> None:
    listing = output_of("dpkg-query", "-W", "-f=${db:Status-Status} ${Package} ${Version}\n")
    rows = [line.split() for line in listing.splitlines()]
    installed = {row[1]: row[2] for row in rows if row[0] == "installed"}
    missing = [
        f"{name}={version}*"
        for name, version in pins.items()
        if name not in installed or not installed[name].startswith(version)
    ]
    if missing:
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run_as_root(*apt, "update")
        run_as_root(*apt, "install", "-y", "--no-install-recommends", *missing)


def install_locale() -> None:
    """ONNX Runtime's StringNormalizer asks for this locale unless the model names another."""
    if "en_US.utf8" not in output_of("locale", "-a").split():
        run_as_root("localedef", "--no-archive", "-i", "en_US", "-f", "UTF-8", "en_US.UTF-8")


def install_python_packages(venv: Path, pins: dict[str, str]) -> None:
    if not (venv / "bin" / "pip").exists():
        run(sys.executable, "-m", "venv", venv)
    folders = venv.glob("lib/python*/site-packages/*.dist-info")
    installed = {folder.stem.lower() for folder in folders}
    wanted = {f"{name.split('[')[0].replace('-', '_')}-{pin}" for name, pin in pins.items()}
    if not wanted <= installed:
        requirements = [f"{name}=={pin}" for name, pin in pins.items()]
        pip = (venv / "bin" / "python", "-m", "pip")
        run(*pip, "install", "-q", "--disable-pip-version-check", *requirements)


def install_headers(python: Path, name: str, pin: dict[str, str]) -> None:
    stamp = DEPS / name / "sha256"
    if not stamp.exists() or stamp.read_text() != pin["sha256"]:
        script = ROOT / "tools" / "fetch_headers.py"
        run(python, script, name, pin["version"], pin["sha256"], stamp.parent / "include")
        stamp.write_text(pin["sha256"])


def fill(folder: Path, contents: object, install: Callable[[], None]) -> None:
    """Some files hold their own absolute paths, so a folder that has moved is filled again."""
    stamp = folder / "installed"
    wanted = f"{contents} in {folder}"
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install()
        stamp.write_text(wanted)


def install_conda_packages(folder: Path, pins: dict[str, str]) -> None:
    specs = [f"{name} =={version}" for name, version in pins.items()]
    fill(folder, specs, lambda: run(PYTHON, ROOT / "tools" / "install_conda.py", folder, *specs))


def unpack_debian_package(name: str, version: str) -> None:
    def unpack() -> None:
        run_as_root("apt-get", "-qq", "update")
        download = ("apt-get", "-qq", "-o", "APT::Sandbox::User=", "download")
        run("env", "-C", DEPS / name, *download, f"{name}={version}*")
        run("dpkg-deb", "-x", next((DEPS / name).glob("*.deb")), DEPS / name)

    fill(DEPS / name, version, unpack)


def add_sshd_user() -> None:
    """An sshd that root starts does its unprivileged work as this user."""
    if os.geteuid() == 0 and "sshd" not in (user.pw_name for user in pwd.getpwall()):
        run("useradd", "--system", "--home-dir=/run/sshd", "--shell=/usr/sbin/nologin", "sshd")


def install_board_wheels(platforms: dict[str, str], versions: dict[str, str]) -> None:
    folder = DEPS / "aarch64-wheels"
    wanted = [f"--platform={platform}" for platform in platforms.values()]
    wanted += [f"{name}=={versions[name]}" for name in platforms]
    pip = (PYTHON, "-m", "pip", "install", "-q", "--disable-pip-version-check", "--no-compile")
    fill(folder, wanted, lambda: run(*pip, "--no-deps", "--target", folder, *wanted))


def build_onnx(version: str, site_packages: Path) -> None:
    """Built apart from the project, so that every CMake preset shares one copy."""
    recipe = ROOT / "cmake" / "onnx"
    folder = DEPS / "onnx"
    stamp = folder / "built"
    wanted = version + "\n" + (recipe / "CMakeLists.txt").read_text()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Building ONNX's shape inference, once (about 3 minutes on 2 cores)", file=sys.stderr)
    settings = [f"-DONNX_SOURCES={site_packages / 'onnx'}", f"-DONNX_VERSION={version}"]
    run("cmake", "--fresh", "-S", recipe, "-B", folder, "-G", "Ninja", *settings)
    run("cmake", "--build", folder)
    stamp.write_text(wanted)


def prepare_for_wheel(pins: dict[str, Any]) -> None:
    """Within pip's build, which has put the wheels in place. Prints their folder."""
    onnx = importlib.util.find_spec("onnx")
    if not (onnx and onnx.origin):
        sys.exit("the build needs the packages that [build-system] in pyproject.toml requires")
    site_packages = Path(onnx.origin).parent.parent
    for name, pin in pins["headers"].items():
        install_headers(Path(sys.executable), name, pin)
    build_onnx(pins["python"]["build"]["onnx"], site_packages)
    print(site_packages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = ["build", "test", "lint", "bench", "aarch64", "nvidia", "wheel"]
    parser.add_argument("groups", nargs="+", choices=known)
    groups: list[str] = parser.parse_args().groups
    pins: dict[str, Any] = tomllib.loads((ROOT / "dependencies.toml").read_text())
    if groups == ["wheel"]:
        return prepare_for_wheel(pins)

    def chosen(source: str) -> dict[str, Any]:
        return {name: pin for group in groups for name, pin in pins[source].get(group, {}).items()}

    install_debian_packages(chosen("debian"))
    install_locale()
    install_python_packages(VENV, chosen("python"))
    if "nvidia" in groups:
        install_python_packages(DEPS / "nvidia", pins["nvidia"])
    for name, pin in pins["headers"].items():
        install_headers(PYTHON, name, pin)
    for name, packages in chosen("conda").items():
        install_conda_packages(DEPS / name, packages)
    for name, version in chosen("unpacked").items():
        unpack_debian_package(name, version)
    if "test" in groups:
        add_sshd_user()
    if "aarch64" in groups:
        install_board_wheels(pins["aarch64"], pins["python"]["build"])
    site_packages = next(VENV.glob("lib/python*/site-packages"))
    (site_packages / "infermeter-checkout.pth").write_text(f"{ROOT / 'python'}\n")
    build_onnx(pins["python"]["build"]["onnx"], site_packages)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"set-up stopped: `{' '.join(map(str, error.cmd))}` failed")
