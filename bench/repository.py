"""Git repositories of generated models, for benchmarks and tests."""

import subprocess
from pathlib import Path


def git(*arguments: str | Path) -> str:
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    command = ["git", *identity, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def start() -> None:
    git("init", "-b", "main")
    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/exclude").write_text("*.db*\nlocks\n")


def commit(subject: str) -> str:
    git("add", "--all")
    git("commit", "--allow-empty", "-m", subject)
    return git("rev-parse", "HEAD")
