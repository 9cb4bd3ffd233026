"""Writing a plan's files. A data frame does not say where it came from, so only a plan's own files are replaced."""

import os
from collections.abc import Iterable
from pathlib import Path

from ratefit.data.writing import as_path, replacing
from ratefit.errors import RatefitError

_LOOKED_AT = 4096


def write(path: str | os.PathLike[str], content: bytes, mark: bytes, inputs: Iterable[Path | None]) -> None:
    """A file that is there already must hold the `mark` near one end, as `content` does."""
    file = as_path(path)
    with replacing(file, inputs) as draft:
        if file.exists() and (size := file.stat().st_size):
            with file.open("rb") as stream:
                start = stream.read(_LOOKED_AT)
                stream.seek(max(size - _LOOKED_AT, 0))
                if mark not in start and mark not in stream.read():
                    raise RatefitError(
                        f"{path} is not as a rating plan wrote it, and would be overwritten. Choose another name, or "
                        "delete it first."
                    )
        draft.write_bytes(content)
