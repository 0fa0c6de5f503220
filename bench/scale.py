"""Reading a large store.

Targets: a filter answers in under 1 s among 150,000 records, export and report take time in
proportion, and the report of 15,625 points opens in under 3 s.
"""

import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

from bench.browser import open_chromium, show
from bench.harness import COMMAND, infermeter

SPACE = 15_625
LARGE = 150_000

# Record i copies a real one, as network i % SPACE at a batch of its own. A tag marks each thousand.
COPY = """
WITH RECURSIVE numbers (i) AS (SELECT 50 UNION ALL SELECT i + 1 FROM numbers WHERE i + 1 < :count),
copies AS (
  SELECT i, 'nb201:' || (i % :space) AS name, document,
         strftime('%Y-%m-%dT%H:%M:%SZ', 1700000000 + 60 * i, 'unixepoch') AS time
  FROM numbers JOIN records ON id = 1 + i % 50)
INSERT INTO records
SELECT i + 1, json_set(document, '$.model.name', name, '$.batch', 1 + i / :space,
                       '$.started_at', time,
                       '$.sweep.ratio', (document ->> '$.sweep.ratio') * (1 + i % 997 / 1e4)),
       'copy ' || i, time, name, 'onnxruntime', 'ok' FROM copies
"""
REFERENCE_TIMES = """
INSERT INTO reference_times SELECT reference, ms, id, round
FROM records JOIN reference_times ON record_id = 1 + (id - 1) % 50 WHERE id > 50
"""


def inflated(count: int) -> str:
    file = shutil.copy("real.db", f"{count}.db")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(COPY, {"count": count, "space": SPACE})
        database.execute(REFERENCE_TIMES)
        database.execute("INSERT INTO tags SELECT id, 'set-' || (id / 1000) FROM records")
    return str(file)


def seconds_for(store: str, arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([COMMAND, *arguments.split(), "--db", store], check=True, capture_output=True)
    return time.perf_counter() - start


def seconds_to_open(file: str) -> float:
    """Until the browser has painted the finished page."""
    with open_chromium() as browser:
        start = time.perf_counter()
        show(browser, file)
        browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        seconds = time.perf_counter() - start
        if not browser.find_elements("id", "machine"):
            raise RuntimeError(f"the page is unfinished: {browser.get_log('browser')}")
    return seconds


def measure() -> bool:
    infermeter("sweep", "nb201:0-49", "--budget", "120ms", store="real.db")
    small, large = inflated(SPACE), inflated(LARGE)
    met = True
    for choice in (
        "--model nb201:123",
        "--model nb201:123*",
        "--tag set-70",
        "--since 2023-12-01 --until 2023-12-01",
        "--runtime openvino",
    ):
        seconds = seconds_for(large, f"results {choice} --json")
        print(f"results {choice}: {seconds:.2f} s", flush=True)
        met = met and seconds < 1
    # Printing takes time for each record that passes, so a wide filter has no target.
    wide = seconds_for(large, "results --last 10000 --json")
    print(f"results of 10,000 records: {wide:.2f} s")
    for command in ("export out.csv", "export out.json", "export out.xlsx", "report out.html"):
        many, few = seconds_for(large, command), seconds_for(small, command)
        growth = (many / LARGE) / (few / SPACE)
        print(f"{command}: {few:.1f} s and {many:.1f} s, {growth:.2f} times for each", flush=True)
        met = met and growth < 1.5
    seconds = seconds_to_open("out.html")
    print(f"the report of {SPACE} points opens in {seconds:.2f} s")
    return met and seconds < 3
