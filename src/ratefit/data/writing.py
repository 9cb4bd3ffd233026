"""Writing a file so that a failure loses nothing."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ratefit.errors import RatefitError


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise RatefitError(f'The path is a {type(path).__name__}. Give the name of a file, such as "model.json".')
    if "\0" in (name := os.path.expanduser(os.fsdecode(path))):
        raise RatefitError(f"The path {name!r} holds a NUL character. In Python, write a Windows path as r'C:\\0'.")
    return Path(name)


def check_output(path: str | os.PathLike[str], inputs: Iterable[Path | None]) -> None:
    path = as_path(path)
    if path.exists() and any(source is not None and source.exists() and path.samefile(source) for source in inputs):
        raise RatefitError(f"{path} is one of the inputs and would be overwritten. Choose another name.")


def check_writable(path: Path) -> None:
    """For a refusal that comes before the work."""
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise RatefitError(f"Cannot write {path}: it is read-only. Choose another name.")
    if not os.path.isdir(folder := os.path.dirname(os.path.realpath(path))):
        raise RatefitError(f"Cannot write {path}: there is no folder {folder}. Make it first.")


@contextmanager
def replacing(path: str | os.PathLike[str], inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once it is written whole."""
    check_output(path, inputs)
    target = as_path(path).resolve()
    if target.exists() and not target.is_file():
        raise RatefitError(f"Cannot write {path}: it is not an ordinary file. Give a file's name.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise RatefitError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            if not os.access(draft, os.W_OK):
                draft.chmod(0o600)  # Windows will not delete a read-only file
            draft.unlink()
