"""What the legacy commands share: calling infermeter."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from infermeter._command import BadInputError, call
from infermeter.options import as_flags
from infermeter.records import Record, Results

# TVM's scripts measure these unless they are given one.
TVM_NETWORKS = ("squeezenet_v1.1", "mobilenet", "resnet-18", "vgg-16")


@dataclass
class Native:
    """`extra` is what follows `--`."""

    extra: list[str]

    def values(self, flag: str) -> list[str]:
        words = [part for word in self.extra for part in _split_flag(word)]
        return [after for word, after in zip(words, [*words[1:], ""], strict=False) if word == flag]

    def records(self, command: str, models: list[str], own: Mapping[str, Any]) -> Results:
        """`own` is the script's choice of options, as keyword arguments."""
        kept = {}
        for key, value in own.items():
            theirs = self.values("--" + key.replace("_", "-"))
            if isinstance(value, Mapping):
                taken = {each.partition("=")[0] for each in theirs}
                kept[key] = {name: each for name, each in value.items() if name not in taken}
            elif not theirs:
                kept[key] = value
        return Results.from_json(*call(command, [*as_flags(kept), *self.extra, "--", *models]))

    def record(self, model: str, own: Mapping[str, Any]) -> tuple[Record, int]:
        """With the exit status."""
        records = self.records("run", [model], own)
        if len(records) != 1:
            raise BadInputError(
                f"the options after -- make {len(records)} points of one, and the script's output"
                " has no place for them: give one value for each, or use `infermeter run`"
            )
        return records[0], records.exit_status


def _split_flag(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


def worst_of(statuses: list[int]) -> int:
    return min(filter(None, statuses), default=0)


def at_least(smallest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < smallest:
            raise argparse.ArgumentTypeError(f"it must be at least {smallest}")
        return int(text)

    return whole_number
