"""Reading and replacing the scripts' files."""

import contextlib
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from infermeter._command import BadInputError


def read_within(file: Path, megabytes: int) -> bytes:
    with file.open("rb") as opened:
        contents = opened.read(megabytes * 10**6 + 1)
    if len(contents) > megabytes * 10**6:
        raise ValueError(f"it is above the limit of {megabytes} MB")
    return contents


def make_room_for(file: Path) -> None:
    """Finds a file that cannot be written before anything is measured."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_dir() or not os.access(file.resolve().parent, os.W_OK):
            raise BadInputError(f"cannot write {file}: it is a folder, or its folder is read-only")
        if file.exists() and not file.is_file():
            raise BadInputError(f"cannot write {file}: it is not a regular file")
        # A file that nobody may write is read-only for root too.
        if file.exists() and not (file.stat().st_mode & 0o222 and os.access(file, os.W_OK)):
            raise BadInputError(f"cannot write {file}: it is read-only")
    except OSError as error:
        raise BadInputError(f"cannot write {file}: {error.strerror}") from error


@contextlib.contextmanager
def updating(file: Path) -> Iterator[None]:
    """Makes two commands that read and replace one file take turns, so both changes stay."""
    folder = os.open(file.resolve().parent, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def write_atomically(file: Path, contents: bytes) -> None:
    """The new file keeps the old one's owner and permissions."""
    target = file.resolve()
    partial = target.with_name(f"infermeter-{secrets.token_hex(8)}")
    try:
        partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with partial.open("wb") as opened:
            opened.write(contents)
            opened.flush()
            os.fsync(opened.fileno())
        if target.exists():
            old = target.stat()
            for owner in (-1, old.st_uid):
                with contextlib.suppress(PermissionError):  # Only root can give a file away.
                    os.chown(partial, owner, old.st_gid)
            with contextlib.suppress(PermissionError):  # A memory card has no permissions.
                shutil.copystat(target, partial)
                os.utime(partial)
        partial.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {file}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
