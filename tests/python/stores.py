"""Stores with chosen figures, made by editing copies of a real record."""

import copy
import json
import sqlite3
from contextlib import closing
from functools import cache

import models
from program import record


@cache
def template():
    return record(models.relu(), "--db", "template.db")


def made(name="net.onnx", median=1.0, *, tags=(), macs=1000, runtime="onnxruntime", **fields):
    result = copy.deepcopy(template()) | {"tags": list(tags), "warnings": []}
    result["model"] |= {"name": name, "macs": macs}
    result["runtime"]["name"] = runtime
    result["latency_ms"] |= {"median": median, "ci_low": 0.99 * median, "ci_high": 1.01 * median}
    result["latency_ms"] |= dict.fromkeys(("p99", "p99_low", "p99_high"), 2 * median)
    result["speed"] = {"own_low": 0.99 * median, "own_high": 1.01 * median}
    result["corrected_ms"] = None
    del result["launch_costs"]
    for key, value in fields.items():
        is_partial = isinstance(value, dict) and result.get(key)
        result[key] = result[key] | value if is_partial else value
    return result


def versions(*medians):
    """Each is of a later commit, whose id repeats its position."""

    def version(position, median):
        commit = {
            "id": str(position) * 40,
            "committed_at": f"2026-01-0{position + 1}T00:00:00Z",
            "subject": f"<b>Version {position}",
        }
        origin = {"revision": commit["id"], "last_change": commit, "path": "/elsewhere/net.onnx"}
        return made(median=median, model=origin | {"digest": str(position) * 32})

    return [version(*each) for each in enumerate(medians)]


def failed(name, error):
    return made(name, status="failed", error=error, latency_ms=None, throughput_per_s=None)


def store(*results, file="results.db"):
    record(models.relu(), "--db", file)
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript("DELETE FROM samples; DELETE FROM records")
        for number, result in enumerate(results, 1):
            document = {key: value for key, value in result.items() if key != "tags"}
            listed = (result["started_at"], result["model"]["name"], result["runtime"]["name"])
            row = (number, json.dumps(document), *listed, result["status"])
            database.execute("INSERT INTO records VALUES (?, ?, NULL, ?, ?, ?, ?)", row)
            tags = [(number, tag) for tag in result["tags"]]
            database.executemany("INSERT INTO tags VALUES (?, ?)", tags)
