"""Finding each row's rate in a table, by its keys and by whole numbers such as the age."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ratefit.arrays import Floats, Ints, Mask
from ratefit.data.columns import is_text, places_among
from ratefit.design.chunks import by_chunks
from ratefit.errors import RatefitError, counted, listed
from ratefit.explore.variables import level_labels

# The whole numbers of a key, plus one for a gap, are all below this.
_RADIX = 4096


def key_codes(rates: pl.DataFrame, keys: Mapping[str, pl.Series], owner: str) -> tuple[Ints, Ints]:
    """A number for each combination of keys: those of the table's rows, then those of the data's."""
    ours, theirs = np.zeros(rates.height, np.int64), np.zeros(1, np.int64)
    for name, values in keys.items():
        labels = pl.Series(level_labels(rates[name]), dtype=pl.String)
        levels = pl.Enum(labels.unique(maintain_order=True))
        codes = _as_text(values).cast(levels, strict=False)
        if codes.has_nulls():
            unknown = values.filter(codes.is_null()).unique(maintain_order=True)
            raise RatefitError(
                f"{owner} has no {name} {listed(map(repr, unknown.head(9)), 8)}, which {values.name!r} has in "
                f"{counted(codes.null_count())}. It has {listed(map(repr, levels.categories))}. Recode those rows or "
                "leave them out."
            )
        size = len(levels.categories)
        ours = ours * size + labels.cast(levels).to_physical().to_numpy()
        theirs = theirs * size + codes.to_physical().to_numpy()
    return ours, theirs


def _as_text(values: pl.Series) -> pl.Series:
    if is_text(values.dtype) or values.dtype == pl.Null:
        return values.cast(pl.String)
    distinct = values.unique()
    return values.replace_strict(distinct, level_labels(distinct), return_dtype=pl.String)


def cell_codes(keys: Ints, numbers: Sequence[Ints], radix: int = _RADIX) -> Ints:
    """One number for a combination of keys and whole numbers, where -1 stands for a gap."""
    for values in numbers:
        keys = values + (keys * radix + 1)
    return keys


def filled(values: pl.Series) -> Ints:
    return np.nan_to_num(values.to_numpy(), nan=-1).astype(np.int64)


def look_up(cells: Ints, values: Floats, wanted: Ints) -> Floats:
    """NaN where the table has no such cell."""
    padded = np.append(values, np.nan)
    return by_chunks(lambda rows: padded.take(places_among(cells, wanted[rows])), len(wanted), 1 << 18)


def refuse_cells(bad: Mask, cell: Mapping[str, pl.Series | Ints], fault: str, way_out: str) -> None:
    """Raise an error that names the cells of the bad rows."""
    if bad.any():
        cells = pl.DataFrame(dict(cell)).filter(bad).unique().sort(list(cell))
        first = "; ".join(map(cell_label, cells.head(6).iter_rows(named=True)))
        more = f"; and {cells.height - 6:,} more" if cells.height > 6 else ""
        raise RatefitError(f"{fault} {first}{more} ({counted(bad.sum())}). {way_out}")


def cell_label(cell: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in cell.items() if value is not None)


def check_distinct(cells: pl.DataFrame, way_out: str) -> None:
    """`cells` holds the keys of a table's rates and the `row` that each came from."""
    keys = [name for name in cells.columns if name != "row"]
    twice = cells.filter(cells[keys].is_duplicated())
    if twice.height:
        first = twice.group_by(keys, maintain_order=True).agg("row").row(0, named=True)
        rows = listed(first.pop("row"))
        raise RatefitError(
            f"The table has more than one rate for {cell_label(first)} (rows {rows}, counted from 1); "
            f"{twice.height:,} of its rates share their key. {way_out}"
        )
