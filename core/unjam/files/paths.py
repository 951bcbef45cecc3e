"""What every format needs of a path: its suffix, errors that name it, and atomic replacement."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from unjam.validation import FrameError

type PathLike = str | os.PathLike[str]


def by_suffix[Entry](table: Mapping[str, Entry], path: Path, cure: str = "") -> Entry:
    """The entry of `table` whose key ends the file's name, in any case."""
    for suffix, entry in table.items():
        if path.name.lower().endswith(suffix):
            return entry
    raise FrameError(f"{path}: the name must end in one of {', '.join(table)}{cure}")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Put the path in front of a `FrameError`, and turn a parser's complaint into one."""
    try:
        yield
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error
    except FileNotFoundError, IsADirectoryError, PermissionError:
        raise
    except Exception as error:  # on damaged input the parsers raise nearly every type there is
        raise FrameError(f"{path}: is truncated, damaged or not {kind} ({error})") from error


def check_writable(path: Path) -> None:
    """Refuse now, before any work is done, an output that could not be put in place."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FrameError(f"{path}: its folder does not exist; make it first")
    if target.exists() and not target.is_file():
        raise FrameError(f"{path}: is not a regular file; name another output")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise FrameError(f"{path}: is not writable; name another output")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A path of the same name in a scratch folder.

    If the block succeeds, each file in that folder is moved beside `path` in one step, and `path`
    itself last. If it fails, nothing is left and earlier files are untouched.
    """
    check_writable(path)
    with tempfile.TemporaryDirectory(prefix=".unjam-", dir=path.resolve().parent) as folder:
        yield Path(folder, path.name)
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            _replace(path.with_name(file.name).resolve(), file)


def _replace(target: Path, file: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    if target.exists():
        shutil.copymode(target, file)
    shutil.move(file, target)
