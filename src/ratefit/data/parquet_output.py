"""Scored rows written to Parquet a partition at a time, which appear all together or not at all."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ratefit.data.inputs import check_apart
from ratefit.data.writing import check_writable, replacing
from ratefit.errors import RatefitError
from ratefit.partitions.parts import SourceError

SUFFIXES = (".parquet", ".pq")

_PART = "scores-{:06}.parquet"
_OWN_PART = re.compile(r"scores-\d{6,}\.parquet")
_MARK = {"ratefit": "scores"}


def names_folder(path: Path) -> bool:
    """One that exists, or a name with no file's ending."""
    return os.path.isdir(path) or not path.suffix[1:2].isalpha()


def is_scores(file: Path) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError), file.open("rb") as stream:
        return _MARK.items() <= pl.read_parquet_metadata(stream).items()
    return False


@dataclass(frozen=True)
class ParquetOutput:
    """Parts are written in `drafts`, by any machine that sees it. `path` is as the user gave it."""

    path: Path
    drafts: Path

    def write(self, frame: pl.DataFrame) -> str:
        """Each try has a name of its own, so what a killed worker left half written is never used."""
        name = uuid.uuid4().hex
        if not self.drafts.is_dir():
            raise SourceError(f"A worker cannot see {self.drafts.parent.parent}. Write to a folder that all share.")
        with _writing(self.path), (self.drafts / name).open("xb") as file:
            frame.write_parquet(file, metadata=_MARK)
        return name

    def read(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.drafts / name, glob=False, hive_partitioning=False)

    def publish(self, names: Sequence[str]) -> None:
        """Put these parts, in this order, in the place of any older output."""
        files = [self.drafts / name for name in names]
        with _writing(self.path):
            if names_folder(self.path):
                self._as_folder(files)
                return
            with replacing(self.path) as draft:
                if len(files) == 1:
                    shutil.copymode(draft, files[0])
                    files[0].replace(draft)
                else:
                    pl.scan_parquet(files, glob=False, hive_partitioning=False).sink_parquet(draft, metadata=_MARK)

    def _as_folder(self, files: list[Path]) -> None:
        target, new, old = self.path.resolve(), self.drafts.with_name("new"), self.drafts.with_name("old")
        new.mkdir()
        for number, file in enumerate(files):
            file.rename(new / _PART.format(number))
        _check_replaceable(self.path)
        try:
            if target.exists():
                shutil.copymode(target, new)
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def check_place(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before the work, what would stop it from being written."""
    is_folder = names_folder(path)
    if not is_folder and path.suffix.lower() not in SUFFIXES:
        raise RatefitError(f"Cannot write Parquet to {path}. End the name in .parquet, or in nothing for a folder.")
    check_apart(path, inputs, holds=_PART.format(0) if is_folder else "")
    check_writable(path)
    if is_folder:
        with _writing(path):
            _check_replaceable(path)


def _check_replaceable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise RatefitError(f"Cannot make the folder {folder}: there is a file of that name. Choose another.")
    if folder.exists() and folder.samefile(Path.cwd()):
        raise RatefitError(f"{folder} is the working folder, which cannot be replaced. Name a new folder.")
    for file in folder.iterdir() if folder.exists() else ():
        if not (_OWN_PART.fullmatch(file.name) and file.is_file()):
            raise RatefitError(f"{folder} holds {file.name}, which is not part of earlier scores. Name a new folder.")


@contextmanager
def parquet_output(path: Path) -> Iterator[ParquetOutput]:
    """Whatever was not published is removed at the end."""
    target = Path(os.path.realpath(path))
    staging = target.with_name(f".{uuid.uuid4().hex}.tmp")
    drafts = staging / "drafts"
    try:
        with _writing(path):
            staging.mkdir(0o777 if names_folder(path) else 0o700)
            if target.is_dir():
                shutil.copymode(target, staging)
            drafts.mkdir()
        yield ParquetOutput(path, drafts)
    finally:
        with suppress(OSError):
            drafts.rename(staging / "ended")  # so that a worker which is still running cannot add a file
        if not (staging / "old").exists() or target.exists():  # never the only copy of the older output
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rpartition("IO error: ")[2]
        raise SourceError(f"Cannot write {path}: {reason}.") from error
