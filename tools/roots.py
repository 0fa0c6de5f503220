"""Fresh Debian systems in folders, from which the checkout is out of sight. They need root."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from tools.setup.folders import DEPS, ROOT, run

FOLDER = ROOT / "build" / "roots"
RELEASES = {11: "bullseye", 12: "bookworm", 13: "trixie"}
# The network must work inside as it does outside.
COPIED = ("etc/hosts", "etc/resolv.conf", "etc/ssl/certs/ca-certificates.crt")
PASSED_ON = ("PIP_CERT", "PIP_INDEX_URL", "SSL_CERT_FILE", "DEBIAN_MIRROR", "https_proxy")
# This matches the ELF header of a program for aarch64.
ARM_RULE = (
    r":aarch64:M:16:\x02\x00\xb7\x00:\xfe\xff\xff\xff:"
    f"{DEPS}/qemu-user-static/usr/bin/qemu-aarch64-static:F"
)


class Root:
    def __init__(self, release: int, *packages: str, is_arm: bool = False) -> None:
        self.path = FOLDER / f"debian-{release}{'-arm' * is_arm}"
        self.shared: list[Path] = []  # These folders show inside at their own paths.
        self.variables = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        self._is_arm = is_arm
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        self._bootstrap(release, packages)
        for name in COPIED:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(f"/{name}", self.path / name)
        own_authorities = "usr/local/share/ca-certificates"
        shutil.copytree(f"/{own_authorities}", self.path / own_authorities, dirs_exist_ok=True)
        self.work = self.path / "trial"
        self.work.mkdir()

    def _bootstrap(self, release: int, packages: tuple[str, ...]) -> None:
        tool = DEPS / "debootstrap/usr"
        keys = DEPS / "debian-archive-keyring/usr/share/keyrings/debian-archive-keyring.gpg"
        flags = ["--variant=minbase", f"--keyring={keys}"]
        flags += [f"--include={','.join(packages)}"] if packages else []
        flags += ["--foreign", "--arch=arm64"] if self._is_arm else []
        mirror = [each] if (each := os.environ.get("DEBIAN_MIRROR")) else []
        operands = [RELEASES[release], str(self.path), *mirror]
        subprocess.run(
            # Its mounts end with it, whatever happens.
            ["unshare", "--mount", tool / "sbin/debootstrap", *flags, *operands],
            env=os.environ | {"DEBOOTSTRAP_DIR": str(tool / "share/debootstrap")},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        if self._is_arm:
            # Configuring them under emulation would take minutes, and nothing here needs it.
            unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink'
            for package in self.path.glob("var/cache/apt/archives/*.deb"):
                run("sh", "-c", unpack, package, folder=self.path)
            # In a container, debootstrap's first stage leaves /proc as a link to itself.
            if (self.path / "proc").is_symlink():
                (self.path / "proc").unlink()

    def entry(self) -> list[str]:
        """A shell command that follows these words runs in the folder /trial."""
        steps = []
        for folder in (Path("/proc"), Path("/sys"), Path("/dev"), *self.shared):
            inside = self.path / folder.relative_to("/")
            inside.mkdir(parents=True, exist_ok=True)
            steps.append(shlex.join(["mount", "--rbind", str(folder), str(inside)]))
        if self._is_arm:
            # From Linux 6.7 on, a user namespace has its own rules for foreign programs.
            rules = "/proc/sys/fs/binfmt_misc"
            steps.append(f"mount -t binfmt_misc none {rules}")
            steps.append(f"printf %s {shlex.quote(ARM_RULE)} > {rules}/register")
        variables = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/trial"}
        settings = [f"{name}={value}" for name, value in (variables | self.variables).items()]
        chroot = ["env", "-i", *settings, "chroot", str(self.path)]
        steps.append(f'exec {shlex.join(chroot)} /bin/sh -ec "cd /trial; $0"')
        own_user = ["--map-root-user"] if self._is_arm else []
        return ["unshare", "--mount", *own_user, "sh", "-c", " && ".join(steps)]

    def shell(self, command: str) -> str:
        return subprocess.run(
            [*self.entry(), command], check=True, stdout=subprocess.PIPE, text=True
        ).stdout
