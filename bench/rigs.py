"""Real servers on loopback, each with a folder that stands for its machine's disk."""

import contextlib
import getpass
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parents[1]
COMMAND = ROOT / "build" / "bin" / "infermeter"
LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def await_true(condition: Callable[[], Any], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


def own_machine(folder: Path) -> dict[str, str]:
    return {"INFERMETER_CACHE": str(folder / "cache"), "INFERMETER_LOCKS": str(folder / "locks")}


class Service:
    """A process group that is ready once its log has some words."""

    def __init__(self, folder: Path, command: list[Any], ready: str, **variables: str) -> None:
        self.folder, self.command, self.ready = folder.absolute(), list(map(str, command)), ready
        self.variables = os.environ | own_machine(self.folder) | variables
        self.folder.mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self) -> None:
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                self.command,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.variables,
                start_new_session=True,
            )

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def await_ready(self) -> Self:
        await_true(lambda: self.ready in self.log() or self.process.poll() is not None)
        if self.process.poll() is not None:
            raise RuntimeError(self.log())
        return self

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self) -> Self:
        try:
            return self.await_ready()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_: object) -> None:
        self.kill()


class Sshd(Service):
    """`path` is the board's PATH, and each login first runs the file `rc` in `folder`.

    `config` is the client's, which calls the board `board`.
    """

    def __init__(self, folder: Path, path: str | None = None, **variables: str) -> None:
        folder = folder.absolute()
        folder.mkdir(exist_ok=True)
        self.port, self.config = free_port(), folder / "ssh_config"
        for name in ("host", "user"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(folder / name)]
            subprocess.run(keygen, check=True)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        variables = own_machine(folder) | variables
        first = f"PATH={path}; " if path else ""
        (folder / "rc").touch()
        (folder / "sshd_config").write_text(f"""
            ListenAddress {LOOPBACK}:{self.port}
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/user.pub
            PidFile none
            StrictModes no
            UsePAM no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            ForceCommand cd {folder}; . ./rc; {first}eval "$SSH_ORIGINAL_COMMAND"
            SetEnv {" ".join(f"{name}={value}" for name, value in variables.items())}
            """)
        (folder / "known_hosts").write_text("board " + (folder / "host.pub").read_text())
        self.config.write_text(f"""
            HostName {LOOPBACK}
            HostKeyAlias board
            Port {self.port}
            User {getpass.getuser()}
            IdentityFile {folder}/user
            UserKnownHostsFile {folder}/known_hosts
            BatchMode yes
            """)
        sshd = ROOT / ".deps/openssh-server/usr/sbin/sshd"
        super().__init__(folder, [sshd, "-D", "-e", "-f", folder / "sshd_config"], "listening")

    def flags(self, port: int | None = None) -> tuple[str, ...]:
        return "--on", f"ssh://board:{port or self.port}", "--ssh-config", str(self.config)


class Nats(Service):
    def __init__(self, folder: Path, *flags: Any, **variables: str) -> None:
        self.port = free_port()
        server = ROOT / ".deps/debian/usr/sbin/nats-server"
        command = [server, "-a", LOOPBACK, "-p", self.port, *(flags or ("-js", "-sd", "store"))]
        self.url = f"nats://{LOOPBACK}:{self.port}"
        super().__init__(folder, command, "Server is ready", **variables)

    def flags(self, key: str = "board", port: int | None = None) -> tuple[str, ...]:
        return "--on", f"fleet://{LOOPBACK}:{port or self.port}/{key}"

    def publish(self, subject: str, data: bytes) -> None:
        """Returns once the server has read it."""
        with socket.create_connection((LOOPBACK, self.port)) as line, line.makefile("rb") as said:
            line.sendall(b"PUB %s %d\r\n%s\r\nPING\r\n" % (subject.encode(), len(data), data))
            while said.readline() not in (b"PONG\r\n", b""):
                pass


class Agent(Service):
    def __init__(self, folder: Path, url: str, *flags: Any, **variables: str) -> None:
        command = [COMMAND, "agent", "--fleet", url, "--key", "board", "--name", folder.name]
        super().__init__(folder, [*command, *flags], "takes the jobs", **variables)


class Tvm(Service):
    """TVM's own `rpc_tracker` or `rpc_server`."""

    def __init__(self, folder: Path, program: str, *flags: Any, **variables: str) -> None:
        self.port = free_port()
        command = [sys.executable, "-m", f"tvm.exec.{program}", "--host", LOOPBACK]
        command += ["--port", str(self.port), "--port-end", str(self.port + 1), *flags]
        self.url = f"tvm-rpc://{LOOPBACK}:{self.port}"
        super().__init__(folder, command, "bind to", TMPDIR=str(folder.absolute()), **variables)


class Line:
    """A slow or breaking network in front of a port. `delay` is in seconds, each way."""

    def __init__(self, port: int, delay: float = 0) -> None:
        self.far_port, self.delay = port, delay
        self.muted: list[socket.socket] = []
        self.bytes_sent = 0
        # Asked of all that goes outward, and that is then lost with the line.
        self.drops_at: Callable[[bytes], bool] = lambda _: False
        self.listener = socket.create_server((LOOPBACK, 0))
        self.port = self.listener.getsockname()[1]
        self.ends: list[socket.socket] = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection((LOOPBACK, self.far_port))
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.ends += [near, far]
                for source, sink in ((near, far), (far, near)):
                    held: queue.Queue[tuple[float, bytes]] = queue.Queue(256)
                    reading = (source, held, source is near)
                    threading.Thread(target=self._read, args=reading, daemon=True).start()
                    threading.Thread(target=self._write, args=(sink, held), daemon=True).start()

    def _read(self, source: socket.socket, held: queue.Queue[Any], is_outward: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if is_outward and self.drops_at(data):
                    self.drop()
                    break
                self.bytes_sent += len(data) * is_outward
                held.put((time.monotonic() + self.delay, data))
        held.put((time.monotonic() + self.delay, b""))

    def _write(self, sink: socket.socket, held: queue.Queue[Any]) -> None:
        with contextlib.suppress(OSError):
            for due, data in iter(held.get, None):
                time.sleep(max(due - time.monotonic(), 0))
                if sink in self.muted:
                    continue
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(data)

    def mute(self) -> None:
        """The connections that are open lose all that is sent, and never hear of it."""
        self.muted = list(self.ends)

    def drop(self) -> None:
        ends, self.ends = self.ends, []
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.drop()


def scripted_runtime(folder: Path) -> dict[str, str]:
    """Variables that make the tests' runtime the default for ONNX, and so its own reference.

    It takes N ms to load a model whose input is called sleep_ms_N.
    """
    folder = folder.absolute()
    folder.mkdir()
    modules = ROOT / "build" / "test-modules"
    shutil.copy(modules / "unruly.so", folder / "a-script.so")
    declaration = json.loads((modules / "unruly.json").read_text())
    declaration |= {"default_for": ["onnx"], "library": "a-script.so", "harmless_options": ["act"]}
    (folder / "a-script.json").write_text(json.dumps(declaration))
    return {"INFERMETER_MODULES": str(folder), "CONDA_PREFIX": str(folder)}
