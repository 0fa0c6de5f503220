"""Measures the models of a search loop, one at a time."""

import contextlib
import sys
from typing import Any

from typing_extensions import Unpack

from infermeter._client import Client
from infermeter._command import BadInputError, InfermeterError
from infermeter._models import Model, arguments_for, names_of
from infermeter.options import SessionOptions
from infermeter.records import Record


class Session(Client):
    """Measures one model at a time, and keeps its workers and connections in between.

    The options hold for every call, unless the call has its own.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        super().__init__()
        self._options = options
        self._reference_ms: dict[str, float] = {}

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
                reply = self._ask("sweep", arguments)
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
