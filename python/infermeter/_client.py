"""The client of `infermeter session`, which answers one line of JSON with another."""

import contextlib
import json
import subprocess
import threading
from pathlib import Path
from typing import Any

from typing_extensions import Self

from infermeter._command import command_path


class Client:
    """Keeps the process from one request to the next. A caller holds `_turn` while it asks."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def _ask(self, command: str, arguments: list[str]) -> dict[str, Any]:
        if self._process is None or self._process.poll() is not None:
            self.close()
            pipe = subprocess.PIPE
            self._process = subprocess.Popen([command_path(), "session"], stdin=pipe, stdout=pipe)
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        request = {"command": command, "folder": str(Path.cwd()), "arguments": arguments}
        try:
            requests.write(json.dumps(request).encode())
            requests.write(b"\n")
            requests.flush()
            line = replies.readline()
        except BaseException:
            # As after Ctrl-C. The next call must not be given this one's answer.
            self.close()
            raise
        if not line.endswith(b"\n"):
            return {"error": f"crashed: infermeter ended with status {self._process.wait()}"}
        reply: dict[str, Any] = json.loads(line)
        return reply

    def close(self) -> None:
        """End the process and its workers. A later call starts new ones."""
        process, self._process = self._process, None
        if process:
            process.terminate()
            with contextlib.suppress(BrokenPipeError):
                process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
