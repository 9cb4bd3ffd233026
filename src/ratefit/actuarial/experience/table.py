"""A standard table: annual probabilities by age, policy year and keys such as sex."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ratefit.actuarial.experience.columns import AGE_COLUMNS, AGE_SHIFTS
from ratefit.actuarial.experience.lookup import cell_codes, filled, key_codes, look_up
from ratefit.arrays import Floats, Ints
from ratefit.data.writing import replacing
from ratefit.errors import RatefitError, check_choice


@dataclass(frozen=True, eq=False, repr=False)
class RateTable:
    """A standard table of rates, from `read_table`.

    `rates` has the `keys`, then the attained `age`, `policy_year` and `qx`.

    `policy_year` counts from 1 and is null for an aggregate or ultimate rate. A table by policy year alone, such as
    one of lapses, has null ages and no `age_basis`. `sources` are the files that it came from.
    """

    rates: pl.DataFrame
    keys: tuple[str, ...]
    age_basis: str | None
    sources: tuple[Path, ...] = ()

    @property
    def select_period(self) -> int:
        """The last policy year that has rates of its own; 0 for an aggregate table."""
        return int(filled(self.rates["policy_year"]).max(initial=0))

    def __repr__(self) -> str:
        return f"<ratefit table: {table_contents(self, f'({self.age_basis})')}>"

    def on_basis(self, age_basis: str) -> "RateTable":
        """The table half a year older or younger, with deaths spread evenly over each year of age.

        Half a year on from q(x), the rate is (q(x) + (1 - q(x)) q(x + 1)) / (2 - q(x)), where q(x + 1) is of the
        same policy year. An age at the table's edge, which lacks a neighbour, is dropped.
        """
        check_choice("age_basis", age_basis, AGE_SHIFTS)
        if self.age_basis is None:
            raise RatefitError("The table is by policy year alone, so it has no age basis to change.")
        years_on, half = divmod(AGE_SHIFTS[age_basis] - AGE_SHIFTS[self.age_basis], 1)
        rates, age, qx = self.rates, pl.col("age"), pl.col("qx")
        if half:
            older = rates.with_columns(age - 1).rename({"qx": "next qx"})
            rates = rates.join(older, [*self.keys, "age", "policy_year"], nulls_equal=True, maintain_order="left")
            rates = rates.with_columns((qx + (1 - qx) * pl.col("next qx")) / (2 - qx)).drop("next qx")
        rates = rates.with_columns(age - int(years_on)).filter(age >= pl.col("policy_year").fill_null(1) - 1)
        if not rates.height:
            raise RatefitError("The table has no two ages in a row, which a change of basis needs.")
        return replace(self, rates=rates, age_basis=age_basis)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the rates as .csv, .xlsx or .parquet. The name of the age's column keeps the basis for `read_table`."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".csv", ".xlsx", ".parquet"):
            raise RatefitError(f"Cannot write {path}: its name must end in .csv, .xlsx or .parquet.")
        rates = self.rates if self.select_period else self.rates.drop("policy_year")
        rates = rates.drop("age") if self.age_basis is None else rates.rename({"age": AGE_COLUMNS[self.age_basis]})
        with replacing(path, self.sources) as draft:
            if suffix == ".csv":
                rates.write_csv(draft)
            elif suffix == ".parquet":
                rates.write_parquet(draft)
            else:
                _write_workbook(rates, draft)


def table_contents(table: RateTable, basis_words: str) -> str:
    """Its size and keys. `basis_words` follow the range of ages."""
    ages = filled(table.rates["age"])
    parts = [f"{table.rates.height:,} rates"]
    parts += [f"ages {ages.min()} to {ages.max()} {basis_words}"] * (table.age_basis is not None)
    parts += [f"policy years 1 to {table.select_period}"] * (table.select_period > 0)
    parts += [f"by {', '.join(table.keys)}"] * bool(table.keys)
    return "; ".join(parts)


def find_rates(table: RateTable, keys: dict[str, pl.Series], ages: Ints, policy_years: Ints) -> Floats:
    """Each row's rate, select while its keys have select rates; NaN if there is none. -1 is for no value."""
    ours, theirs = key_codes(table.rates, keys, "The table")
    years = filled(table.rates["policy_year"])
    own, wanted = [filled(table.rates["age"])], [ages]
    if years.max() > 0:
        keys_known, places = np.unique(ours, return_inverse=True)
        longest = np.full(len(keys_known), -1)
        np.maximum.at(longest, places, years)
        own.append(years)
        wanted.append(np.where(policy_years <= look_up(keys_known, longest.astype(float), theirs), policy_years, -1))
    radix = max(int(values.max()) for values in own + wanted) + 2
    return look_up(cell_codes(ours, own, radix), table.rates["qx"].to_numpy(), cell_codes(theirs, wanted, radix))


def _write_workbook(rates: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped, unused-ignore]

    with Workbook(str(path)) as book:
        sheet = book.add_worksheet("rates")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # never a formula or a link
        for number, row in enumerate([rates.columns, *rates.iter_rows()]):
            sheet.write_row(number, 0, row)


def check_table(table: object) -> None:
    if not isinstance(table, RateTable):
        raise RatefitError(f"The table is a {type(table).__name__}. Pass it through rf.read_table first.")
