"""Parquet files, a folder or a glob of them, in partitions of about equal size."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from ratefit.data.columns import is_text
from ratefit.data.partitioned import PartitionedTable, rows_for
from ratefit.data.scanning.stamps import Stamp
from ratefit.errors import RatefitError, counted
from ratefit.partitions.parts import Partition, Partitions, Place, SourceError

_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"
_ROW = "__ratefit_row__"


def is_glob(path: Path) -> bool:
    return not os.path.exists(path) and glob.has_magic(str(path))


def is_several(path: Path) -> bool:
    return os.path.isdir(path) or is_glob(path)


def parquet_files(path: Path) -> list[Path]:
    """In order of name. Hidden files, and those such as Spark's _SUCCESS, are not data."""
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in _visible_files(path) if file.suffix.lower() in (".parquet", ".pq", ".parq", "")]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]
    if not (files := sorted(file for file in found if not file.is_dir())):
        raise RatefitError(f"There is no Parquet file {'in' if path.is_dir() else 'that matches'} {path}.")
    return files


def _visible_files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name[0] not in "._"]
        yield from (Path(folder, name) for name in names if name[0] not in "._")


def is_parquet(path: Path) -> bool:
    with _naming(path), path.open("rb") as stream:
        start = stream.read(1000)
    return start.startswith(b"PAR1") and b"\0" in start


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SourceError(f"Cannot read {path}. {error.strerror or error}. Check the file and its folder.") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise SourceError(f"Cannot read {path}. It is not Parquet, or is damaged or cut short ({reason}).") from error


def check_height(frame: pl.DataFrame, height: int) -> None:
    """A file states its number of rows twice, and polars does not compare the two."""
    if any(len(column) != height for column in frame):
        raise pl.exceptions.ShapeError("its counts of rows disagree")


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class ParquetFile:
    """`keys` are the columns that its folders stand for, as in year=2024/."""

    path: Path
    stamp: Stamp
    schema: pl.Schema
    height: int
    keys: dict[str, str | None]

    @classmethod
    def open(cls, path: Path, root: Path) -> "ParquetFile":
        stamp = Stamp.of(path)
        with _naming(path):
            scan = _scan(path)
            schema, height = scan.collect_schema(), scan.select(pl.len()).collect().item()
            # A slice stops at the stated height, so rows past it would be lost. No values are read to find them.
            check_height(scan.with_row_index(_ROW).filter(pl.col(_ROW) >= height).select(_ROW).head(1).collect(), 0)
        folders = (unquote(folder).partition("=") for folder in path.relative_to(root).parts[:-1])
        keys = {
            key: None if value == _HIVE_GAP else value for key, sign, value in folders if sign and key not in schema
        }
        return cls(path, stamp, schema, height, keys)


@dataclass(frozen=True)
class _Piece:
    file: ParquetFile
    start: int
    height: int

    def read(self, schema: pl.Schema) -> pl.DataFrame:
        file = self.file
        if not self.height:
            return pl.DataFrame(schema=schema)
        stored = [name for name in schema if name not in file.keys] or file.schema.names()[:1]
        places = [file.schema.names().index(name) for name in stored]  # a name may look like a pattern
        with file.stamp.watched(), _naming(file.path):
            frame = _scan(file.path).select(pl.nth(places)).slice(self.start, self.height).collect()
            check_height(frame, self.height)
        keys = {key: pl.repeat(value, self.height, dtype=pl.String, eager=True) for key, value in file.keys.items()}
        columns = frame.to_dict() | keys
        return pl.DataFrame({name: columns[name].cast(dtype) for name, dtype in schema.items()})


@dataclass(frozen=True)
class ParquetFiles:
    files: tuple[ParquetFile, ...]
    description: str

    @classmethod
    def open(cls, paths: Sequence[Path]) -> "ParquetFiles":
        files: dict[Path, ParquetFile] = {}
        for path in (path.absolute() for path in paths):
            root = next(p for p in (path, *path.parents) if p.is_dir())
            for file in parquet_files(path):
                if file.resolve() in files:
                    raise RatefitError(f"{file} is named twice, so its rows would count twice. Name it once.")
                files[file.resolve()] = ParquetFile.open(file, root)
        return cls(tuple(files.values()), str(paths[0]) if len(paths) == 1 else counted(len(files), "file"))

    @property
    def height(self) -> int:
        return sum(file.height for file in self.files)

    @property
    def schema(self) -> pl.Schema:
        """Every column of any file. One that the files disagree on is refused only when it is asked for."""
        names = dict.fromkeys(name for file in self.files for name in (*file.schema, *file.keys))
        types = {name: self._types(name) for name in names}
        return pl.Schema({name: _common_type(own) or next(iter(own)) for name, own in types.items()})

    def _types(self, name: str) -> dict[pl.DataType, Path]:
        """Each type that the column has, and a file that has it."""
        keyed = [file for file in self.files if name in file.keys]
        types = {_key_type([file.keys[name] for file in keyed]): keyed[0].path} if keyed else {}
        stored = [file for file in self.files if name in file.schema]
        return types | {file.schema[name]: file.path for file in [f for f in stored if f.height][::-1] or stored[:1]}

    def _checked(self, names: list[str]) -> pl.Schema:
        schema = {}
        for name in names:
            for file in self.files:
                if file.height and name not in file.schema and name not in file.keys:
                    raise RatefitError(f"{file.path} has no column {name!r}, which other files have. Add it there.")
            if (dtype := _common_type(types := self._types(name))) is None:
                kinds = " and ".join(f"{dtype} in {path}" for dtype, path in types.items())
                raise RatefitError(f"The column {name!r} is {kinds}. Give it one type in every file.")
            schema[name] = dtype
        return pl.Schema(schema)

    def check(self) -> None:
        for file in self.files:
            file.stamp.check()

    def frame(self, names: list[str]) -> pl.DataFrame:
        """These columns, whole."""
        schema = self._checked(names)
        return _joined([_Piece(file, 0, file.height) for file in self.files], schema)

    def partitioned(self, place: Place, rows: int) -> PartitionedTable:
        whole = self.schema
        groups = self._groups(rows_for(whole, rows))
        partitions = [Partition(_label(pieces), (place.handle(pieces),)) for pieces in groups]

        def read(names: list[str]) -> Partitions[pl.DataFrame]:
            schema = self._checked(names)
            return Partitions(place, partitions, lambda pieces: _joined(pieces, schema))

        return PartitionedTable(whole, read, self.description, tuple(f.path for f in self.files), self.check)

    def _groups(self, rows: int) -> list[list[_Piece]]:
        """A large file is cut evenly, and small ones share a partition."""
        groups: list[list[_Piece]] = [[]]
        filled = 0
        for file in self.files:
            size = max(1, -(-file.height // max(1, -(-file.height // rows))))
            for start in range(0, max(file.height, 1), size):
                piece = _Piece(file, start, min(size, file.height - start))
                if filled and filled + piece.height > rows // 2:
                    groups.append([])
                    filled = 0
                groups[-1].append(piece)
                filled += piece.height
        return groups


def _joined(pieces: list[_Piece], schema: pl.Schema) -> pl.DataFrame:
    return pl.concat([piece.read(schema) for piece in pieces], rechunk=False)


def _label(pieces: list[_Piece]) -> str:
    first, last = pieces[0], pieces[-1]
    if first.file is not last.file:
        return f"the files from {first.file.path} to {last.file.path.name}"
    whole = first.height == first.file.height
    return str(first.file.path) + ("" if whole else f", rows {first.start + 1:,} to {last.start + last.height:,}")


def _key_type(values: list[str | None]) -> pl.DataType:
    """Whole numbers, unless one would lose a leading zero."""
    texts = pl.Series(values, dtype=pl.String)
    return pl.Int64() if texts.cast(pl.Int64, strict=False).cast(pl.String).equals(texts) else pl.String()


def _common_type(types: dict[pl.DataType, Path]) -> pl.DataType | None:
    """None unless the types are of one kind: numbers, text, or dates."""
    known = [dtype for dtype in types if dtype != pl.Null] or [pl.Null()]
    if len(known) == 1:
        return known[0]
    if all(map(is_text, known)):
        return pl.String()
    if all(dtype.is_integer() for dtype in known):
        return pl.Int128() if pl.UInt64 in known else pl.Int64()
    if all(dtype.is_numeric() for dtype in known):
        return pl.Float64()
    zones = {getattr(dtype, "time_zone", None) for dtype in known}
    if all(dtype in (pl.Date, pl.Datetime) for dtype in known) and len(zones) == 1:
        return pl.Datetime("us", zones.pop())
    return None
