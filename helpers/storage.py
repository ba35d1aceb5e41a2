"""Write a file whole or not at all, and never over anything but an earlier file of the same kind."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Literal
from uuid import uuid4

from helpers.errors import InputError

FileKind = Literal["plan", "report", "agent"]

_MOST_BYTES = 50_000_000  # far more than any plan or agent
_GENERATOR = b'<meta name="generator" content="Wearbook'
_FIRST_REPORTS = b'<link rel="icon" href="data:,">\n<title>Maintenance plan: '  # they name no generator


def check_target(path: str | Path, kind: FileKind) -> Path:
    """The file that `path` leads to, if writing a `kind` there would lose nothing else."""
    try:
        given = Path(path).expanduser()
        target = given.resolve()
        obstacle = _obstacle(given, target, kind)
    except (OSError, RuntimeError, ValueError) as error:  # such as a loop of links, or no such home
        raise InputError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from error
    if obstacle:
        raise InputError(f"Cannot write {path}: {obstacle}. Choose another name.")
    return target


def save_file(path: str | Path, text: str, kind: FileKind) -> None:
    """Write a new file, or replace an empty one or an earlier `kind`."""
    target = check_target(path, kind)
    try:
        write_atomically(target, text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that an interruption leaves the old file, never half of the new."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex}.tmp")
    earlier = target.stat() if target.exists() else None
    try:
        # The draft of a private file is private from the start.
        draft.touch(0o600 if earlier else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if earlier:
            _copy_permissions(earlier, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(earlier: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, owner, group)
    draft.chmod(stat.S_IMODE(earlier.st_mode))


def _obstacle(given: Path, target: Path, kind: FileKind) -> str | None:
    if not target.parent.is_dir():
        return "its folder does not exist"
    if not target.exists():
        if given.is_symlink():
            return "it is a link that leads nowhere"
        return None if os.access(target.parent, os.W_OK) else "its folder is read-only"
    if not target.is_file():
        return "it is a folder or a device"
    if not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
        return "it is read-only"
    with target.open("rb") as file:
        content = file.read(_MOST_BYTES)
    if content and not _is_kind(content, kind):
        return f"that would overwrite a file that is not an earlier {kind}"
    return None


def _is_kind(content: bytes, kind: FileKind) -> bool:
    if kind == "report":
        head = content[:4096].replace(b"\r\n", b"\n").lstrip()
        return head.startswith(b"<") and (_GENERATOR in head or _FIRST_REPORTS in head)
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return isinstance(stored, dict) and stored.get("format") == f"wearbook-{kind}"
