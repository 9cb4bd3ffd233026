"""From a path to a Table, by what the file holds and whatever its name ends in."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path

import polars as pl

from ratefit.data.reading.cells import Grid
from ratefit.data.reading.columns import Outcome, Typed, typed_columns
from ratefit.data.reading.delimited import outline_in_place, outline_of, read_delimited
from ratefit.data.reading.foot import data_rows
from ratefit.data.reading.options import ReadOptions
from ratefit.data.reading.original import Original
from ratefit.data.reading.source import GZIP, OLD_EXCEL, PARQUET, ZIP, file_bytes, start_of_large_file
from ratefit.data.reading.wanted import WantedColumns
from ratefit.data.reading.workbook import read_workbook
from ratefit.data.scanning.parquet import check_height
from ratefit.data.scanning.stamps import Stamp
from ratefit.data.table import Table
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError, warn
from ratefit.forks import Lock, check_polars_threads

MOST_PARQUET_CELLS = 2_000_000_000


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    skip_rows: Sequence[int] = (),
    totals: bool | None = None,
    names: Mapping[int, str] | None = None,
    types: Mapping[str, str] | None = None,
    gaps: Sequence[str] = (),
    zeros: Sequence[str] = (),
    date_order: str | None = None,
    date_format: str | None = None,
    earliest_year: int | None = None,
    case: str | None = None,
) -> pl.DataFrame:
    """A CSV, TSV, Excel or Parquet file, gzipped or not, with each column typed from all of its values.

    What was decided is said in one RatefitWarning; what is ambiguous raises a RatefitError that names the option
    which settles it. `ReadOptions` describes the options.
    """
    given = {name: value for name, value in locals().items() if name != "path" and value is not None}
    return open_table(path, ReadOptions(**given)).frame()


def open_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """A snapshot of the file. An ambiguous column raises its error only when it is asked for."""
    return _open(path, options).table


def open_lazily(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """As `open_table`, for whoever wants few columns. The warning may wait for a column that it speaks of."""
    return _open(path, options, lazily=True).table


def open_original(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Original:
    """As `open_table`, with the cells as they are written too."""
    return _open(path, options, as_text=True)


def _open(
    path: str | os.PathLike[str], options: ReadOptions | None, *, as_text: bool = False, lazily: bool = False
) -> Original:
    if not isinstance(path, str | os.PathLike):
        raise RatefitError(f"The path is a {type(path).__name__}. Give the name of a file.")
    file, options = as_path(path), options or ReadOptions()
    notes: list[str] = []
    check_polars_threads()
    with naming(file):
        grid = _in_place(file, options, notes, as_text, lazily) or _in_memory(file, options, notes, as_text, lazily)
    if isinstance(grid, Table):
        return Original(grid)
    typed, height = _typed(grid, file, options, notes)
    outcomes = typed.outcomes
    table = Table(list(outcomes), height, lambda names: _values(outcomes, names, file), file.absolute())
    doubtful = frozenset(name for name, outcome in outcomes.items() if isinstance(outcome, str))
    return Original(table, typed.cells, doubtful, grid.separator, typed.decimal if grid.separator else ".")


def _typed(grid: Grid, file: Path, options: ReadOptions, notes: list[str]) -> tuple[Typed, int]:
    """Every column and the number of rows, with the one warning."""
    with naming(file):
        grid = data_rows(grid, options, notes)
        typed = typed_columns(grid, options, notes)
    if notes:
        warn(f"{file.name}: {' '.join(notes)}")
    return typed, grid.cells.height


def _in_place(file: Path, options: ReadOptions, notes: list[str], as_text: bool, lazily: bool) -> Grid | Table | None:
    """A large text file, with no copy of it in memory."""
    start = start_of_large_file(file, is_kept=lazily) if options.sheet is None and options.encoding is None else None
    said: list[str] = []
    if not start or start.startswith((GZIP, PARQUET, ZIP, OLD_EXCEL)):
        return None
    stamp = Stamp.of(file.absolute())
    if (outline := outline_in_place(start, options, said)) is None:
        return None
    if lazily and not said and (wanted := WantedColumns.of(stamp.path, outline, options)):
        return _lazy_table(wanted, file, stamp)
    if (cells := outline.parse(stamp.path, options, [] if as_text else outline.first_rows)) is None:
        return None
    notes.extend(said)
    return outline.grid(cells)


def _in_memory(file: Path, options: ReadOptions, notes: list[str], as_text: bool, lazily: bool) -> Grid | Table:
    data = file_bytes(file)
    if data.startswith((ZIP, OLD_EXCEL)):
        return read_workbook(data, options, notes)
    if options.sheet is not None:
        raise RatefitError(f"It is not a workbook, so it has no sheet {options.sheet!r}. Leave out sheet=.")
    if data.startswith(PARQUET) and b"\0" in data[:1000]:
        return _parquet_table(data, options, file)
    outline = outline_of(data, options, notes)
    if lazily and not notes and (wanted := WantedColumns.of(outline.text, outline, options)):
        return _lazy_table(wanted, file, None)
    return read_delimited(outline, options, as_text)


def _lazy_table(wanted: WantedColumns, file: Path, stamp: Stamp | None) -> Table:
    """`stamp` is that of a file which is read where it lies."""
    options, lock = wanted.options, Lock()
    opener = copy_context()  # the warning goes to whoever opened the file, and not to whoever first wants a column
    outcomes: dict[str, Outcome] = {}

    def whole() -> dict[str, Outcome]:
        with naming(file):
            grid = wanted.grid()
        return opener.run(_typed, grid, file, options, [])[0].outcomes

    def load(names: list[str]) -> list[pl.Series]:
        with lock:
            if new := [name for name in names if name not in outcomes]:
                check_polars_threads()
                with stamp.watched() if stamp else nullcontext():
                    found = wanted.outcomes(new, whole)
                outcomes.update(found)
        return _values(outcomes, names, file)

    return Table(wanted.outline.header.names, wanted.height, load, file.absolute())


def check_doubts(outcomes: Iterable[object], file: Path) -> None:
    if doubts := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        more = [f"{len(doubts) - 3:,} more columns are in doubt."] * (len(doubts) > 3)
        raise RatefitError(f"Cannot read {file}. " + "\n".join(doubts[:3] + more))


def _values(outcomes: dict[str, Outcome], names: list[str], file: Path) -> list[pl.Series]:
    asked = [outcomes[name] for name in names]
    check_doubts(asked, file)
    return [outcome for outcome in asked if isinstance(outcome, pl.Series)]


def _parquet_table(data: bytes, options: ReadOptions, file: Path) -> Table:
    """Parquet states its own types, so a column is taken as it is, and unpacked only when it is asked for."""
    if options.header_row is not None or options.skip_rows or options.totals or options.names:
        raise RatefitError("header_row=, skip_rows=, totals= and names= do not apply to Parquet. Leave them out.")
    scan = pl.scan_parquet(io.BytesIO(data))
    schema, height = scan.collect_schema(), scan.select(pl.len()).collect().item()

    def unpack(names: list[str]) -> pl.DataFrame:
        if height * len(names) > MOST_PARQUET_CELLS:
            raise RatefitError(f"It has more than {MOST_PARQUET_CELLS:,} cells, which is the limit. Split it.")
        frame = scan.select(pl.nth([schema.names().index(name) for name in names])).collect()
        check_height(frame, height)
        return frame

    has_words = options.gaps or options.case
    retyped = [name for name, dtype in schema.items() if name in options.types or (has_words and dtype == pl.String)]
    outcomes: dict[str, Outcome] = {}
    if retyped or options.types:
        Table(schema.names(), height, unpack).require(options.types)
        by_hand = replace(options, types=dict.fromkeys(retyped, "text") | dict(options.types))
        outcomes = typed_columns(Grid(retyped, unpack(retyped), range(1, height + 1)), by_hand, []).outcomes

    def load(names: list[str]) -> list[pl.Series]:
        with naming(file):
            stored = unpack([name for name in names if name not in outcomes]).to_dict()
        return _values(outcomes | stored, names, file)

    return Table(schema.names(), height, load, file.absolute())


@contextmanager
def naming(file: Path) -> Iterator[None]:
    try:
        yield
    except RatefitError as error:
        raise RatefitError(f"Cannot read {file}. {error}") from error.__cause__
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise RatefitError(f"Cannot read {file}. It seems damaged or cut short ({reason}). Get a new copy.") from error
