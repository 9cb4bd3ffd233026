"""Whether a file is still what it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ratefit.partitions.parts import SourceError


@dataclass(frozen=True)
class Stamp:
    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        try:
            status = path.stat()
        except OSError as error:
            raise SourceError(f"Cannot read {path}. {error.strerror}. Check the file and its folder.") from error
        return cls(path, status.st_size, status.st_mtime_ns)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """If the file has changed, that is the cause of whatever else went wrong."""
        self.check()
        try:
            yield
        finally:
            self.check()

    def check(self) -> None:
        if Stamp.of(self.path) != self:
            raise SourceError(f"{self.path} changed while it was in use. Try again when nothing is writing to it.")
