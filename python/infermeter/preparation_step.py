"""Answers one request of src/prepare/python_step.cpp with the script that it names, then ends."""

import ctypes
import importlib
import json
import os
import signal
import socket
import struct
import sys
import tempfile
from pathlib import Path
from typing import Any


def main() -> None:
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
    with socket.socket(fileno=3).makefile("rwb") as channel:

        def send(message: dict[str, Any]) -> None:
            reply = json.dumps(message).encode()
            channel.write(struct.pack("<Q", len(reply)) + reply)
            channel.flush()

        (size,) = struct.unpack("<Q", channel.read(8))
        request = json.loads(channel.read(size))
        script = Path(request["script"])
        sys.path[:0] = [request["site_packages"]]
        sys.path.append(str(script.parent))
        sys.dont_write_bytecode = True
        # infermeter removes the output's folder even if it kills this process, or one under it.
        os.environ["TMPDIR"] = tempfile.tempdir = str(Path(request["output"]).parent)
        send(importlib.import_module(script.stem).answer(request, send))


if __name__ == "__main__":
    main()
