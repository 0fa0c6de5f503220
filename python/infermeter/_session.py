"""The client of `infermeter session`."""

import contextlib
import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from typing_extensions import Self, Unpack

from infermeter._command import BadInputError, InfermeterError, command_path
from infermeter._models import Model, arguments_for, names_of
from infermeter.options import SessionOptions
from infermeter.records import Record


class Session:
    """Measures one model at a time, and keeps its workers and connections in between.

    The options hold for every call, unless the call has its own.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        self._options = options
        self._process: subprocess.Popen[bytes] | None = None
        self._reference_ms: dict[str, float] = {}
        self._turn = threading.Lock()

    def measure(self, model: Model, **options: Unpack[SessionOptions]) -> Record:
        """A model that cannot be exported, read or run gives a failed record."""
        options = self._options | options
        with self._turn, contextlib.ExitStack() as files:
            try:
                arguments = files.enter_context(arguments_for([model], options))
            except BadInputError:
                raise
            except InfermeterError as error:
                reply: dict[str, Any] = {"error": str(error)}
            else:
                reply = self._ask(arguments)
        if reply.get("is_bad_usage"):
            raise BadInputError(reply["error"])
        if "error" in reply:
            message = " ".join(reply["error"].split())
            [name] = names_of([model], options.get("name"))
            fields = {"status": "failed", "error": message, "model": {"name": name}}
        else:
            fields = self._on_one_scale(reply["results"][0])
        record = Record.from_json(fields)
        for cause in filter(None, (record.error, *record.failed_passes.values())):
            print(f"error: {record.model.name}: {cause}", file=sys.stderr)
        return record

    def _on_one_scale(self, record: dict[str, Any]) -> dict[str, Any]:
        """The store's scale moves as the store grows, so a session keeps the first that it saw."""
        sweep = record.get("sweep") or {}
        if sweep.get("ratio") is not None:
            scale = self._reference_ms.setdefault(
                sweep["reference_identity"], sweep["reference_ms"]
            )
            sweep["reference_ms"], record["corrected_ms"] = scale, sweep["ratio"] * scale
        return record

    def _ask(self, arguments: list[str]) -> dict[str, Any]:
        if self._process is None or self._process.poll() is not None:
            self.close()
            pipe = subprocess.PIPE
            self._process = subprocess.Popen([command_path(), "session"], stdin=pipe, stdout=pipe)
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        try:
            requests.write(json.dumps({"folder": str(Path.cwd()), "arguments": arguments}).encode())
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
        """End the workers. A later `measure` starts new ones, and keeps the scale."""
        process, self._process = self._process, None
        if process:
            process.terminate()
            with contextlib.suppress(BrokenPipeError):
                process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
