"""Standard tables and improvement scales, from files or frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ratefit.actuarial.experience.clocks import FIRST_YEAR, LAST_YEAR
from ratefit.actuarial.experience.columns import AGE_COLUMNS, AGE_SHIFTS, OLDEST, numbers, whole_numbers
from ratefit.actuarial.experience.improvement import ImprovementScale
from ratefit.actuarial.experience.layouts import Layout, Values, key_columns, table_cells
from ratefit.actuarial.experience.lookup import check_distinct, refuse_cells
from ratefit.actuarial.experience.sources import RESERVED, Source, as_sources, joined
from ratefit.actuarial.experience.table import RateTable
from ratefit.actuarial.experience.xtbml import is_xml, read_xtbml
from ratefit.data.columns import as_names
from ratefit.data.frames import Data
from ratefit.data.table import Table
from ratefit.errors import RatefitError, check_choice, listed
from ratefit.explore.samples import check_number
from ratefit.explore.variables import Names

_TELL_APART = "Name what tells them apart, such as sex with keys= or a duration with policy_year=, or give where=."


def read_table(
    source: Data,
    *,
    age_basis: str | None = None,
    keys: Names | None = None,
    qx: Values | None = None,
    lx: Values | None = None,
    age: str | None = None,
    issue_age: str | None = None,
    policy_year: str | None = None,
    ultimate: str | None = None,
    per: float = 1,
    where: str | None = None,
    sheet: str | int | Mapping[Any, str | int] | None = None,
    part: int | None = None,
) -> RateTable:
    """A standard table from XTbML, CSV, Excel, Parquet or a frame, or from a dict of them by level of `keys`.

    age_basis: "last", "nearest", "next" or "exact". Needed unless the file states it.
    keys: what the rates vary by besides age and policy year, such as sex.
    qx, lx: a column; a list of them, one for each select year; or a dict of them by level of the last key.
    age, issue_age, policy_year: columns. `age` is the attained age; ultimate rows have no policy year.
    ultimate: the column that follows a list of select years.
    per: 1000 for rates per mille.
    where, sheet, part: the rows, the sheet (or a dict of sheets by level) and the part of an XTbML file.
    """
    if qx is not None and lx is not None:
        raise RatefitError("Give qx= or lx=, not both.")
    if age_basis is not None:
        check_choice("age_basis", age_basis, AGE_SHIFTS)
    _check_per(per)
    layout = Layout(qx if lx is None else lx, lx is not None, age, issue_age, policy_year, ultimate)
    names = as_names("keys", keys)
    sources, parts, bases = as_sources(source, names, sheet, part, where), [], set()
    for one in sources:
        with one.named():
            rates, stated = _rates(one, layout, per)
            parts.append(rates)
            bases.add(_basis(stated, age_basis) if rates["age"].is_not_null().all() else None)
    if len(bases) > 1:
        raise RatefitError(
            f"The tables are on different age bases: {listed(sorted(map(str, bases)))}. Read them apart."
        )
    rates = joined(sources, parts)
    names += [name for name in rates.columns if name not in (*names, *RESERVED)]
    rates = rates[[*names, "age", "policy_year", "qx"]].sort(*names, "policy_year", "age", nulls_last=True)
    return RateTable(rates, tuple(names), bases.pop(), tuple(s.path for s in sources if s.path is not None))


def _check_per(per: float) -> None:
    check_number("per", per)
    if per < 1:
        raise RatefitError(f"per={per!r} must be 1 or more: 100 for per cent, or 1000 for per mille.")


def _rates(source: Source, layout: Layout, per: float) -> tuple[pl.DataFrame, str | None]:
    """One source's rates, and the age basis that it states."""
    if source.path is not None and is_xml(source.path):
        source.check_no_columns(layout.values, layout.age, layout.issue_age, layout.policy_year, layout.ultimate)
        file = read_xtbml(source.path, source.part)
        cells, stated = file.rate_cells(), file.age_basis
        survivors = file.content == "Life Table" and bool((cells["value"] > 1).any())
    else:
        table = source.table("read_table()")
        layout = layout.completed(table)
        cells, survivors = table_cells(table, layout, source.keys), layout.survivors
        stated = next((basis for basis, name in AGE_COLUMNS.items() if name == str(layout.age).lower()), None)
    check_distinct(cells.drop("value"), _TELL_APART)
    cells = cells.drop("row")
    place = cells.drop("value").to_dict()
    refuse_cells((cells["value"] < 0).to_numpy(), place, "The value is negative at", "Correct it.")
    rates = _from_survivors(cells) if survivors else cells.with_columns(qx=pl.col("value") / per).drop("value")
    way_out = "Give per=1000 for rates per mille, or lx= for numbers of survivors."
    refuse_cells((rates["qx"] > 1).to_numpy(), place, "The rate is above 1 at", way_out)
    if not rates.height:
        raise RatefitError("The table has no rates. Check its columns and any where=; lx needs ages in a row.")
    return rates, stated


def _from_survivors(cells: pl.DataFrame) -> pl.DataFrame:
    """q = 1 - l(a year on) / l. The last select year leads into the ultimate column."""
    place = [name for name in cells.columns if name != "value"]
    keys = [name for name in place if name not in ("age", "policy_year")]
    year = pl.col("policy_year")
    longest = year.max().over(keys) if keys else year.max()
    later = cells.with_columns(pl.col("age") + 1, policy_year=pl.when(year < longest).then(year + 1))
    after = later[place].join(cells, place, "left", nulls_equal=True, maintain_order="left")["value"]
    rising = (after > cells["value"]).fill_null(False).to_numpy()
    refuse_cells(rising, cells[place].to_dict(), "lx rises after", "If the values are rates, name them with qx=.")
    rates = cells.with_columns(qx=(pl.col("value") - after) / pl.col("value"))
    return rates.filter(pl.col("value") > 0).drop_nulls("qx").drop("value")


def _basis(stated: str | None, given: str | None) -> str:
    if stated is not None and given is not None and AGE_SHIFTS[stated] != AGE_SHIFTS[given]:
        raise RatefitError(
            f"It states the age basis {stated!r}, not {given!r}. Leave age_basis= out, and convert the table with "
            f".on_basis({given!r})."
        )
    if (basis := given or stated) is None:
        raise RatefitError(
            'The table does not state its age basis. Give age_basis=: "last", "nearest" or "next" birthday, or '
            '"exact" where qx is the chance of dying between exact ages x and x + 1, as in a population\'s table.'
        )
    return basis


def read_improvement(
    source: Data,
    *,
    keys: Names | None = None,
    rate: str | Sequence[str] | None = None,
    age: str | None = None,
    year: str | None = None,
    per: float = 1,
    where: str | None = None,
    sheet: str | int | Mapping[Any, str | int] | None = None,
    part: int | None = None,
) -> ImprovementScale:
    """Annual rates of improvement by age, or by age and calendar year, from the sources that `read_table` takes.

    `rate`, `age` and `year` are columns, by default of those names. `rate` may list columns headed by their years.
    """
    _check_per(per)
    names = as_names("keys", keys)
    sources, parts = as_sources(source, names, sheet, part, where), []
    for one in sources:
        with one.named():
            if one.path is not None and is_xml(one.path):
                one.check_no_columns(rate, age, year)
                cells = read_xtbml(one.path, part).improvement_cells()
            else:
                cells = _improvement_cells(
                    one.table("read_improvement()"), one.keys, rate or "rate", age or "age", year
                )
            check_distinct(cells.drop("value"), _TELL_APART)
            parts.append(cells.with_columns(rate=pl.col("value") / per))
    return ImprovementScale(joined(sources, parts)[[*names, "age", "year", "rate"]], tuple(names))


def _improvement_cells(table: Table, keys: list[str], rate: Names, age: str, year: str | None) -> pl.DataFrame:
    rows = key_columns(table, keys).with_columns(age=whole_numbers(table, age, 0, OLDEST))
    years: dict[str, Any]
    if isinstance(rate, str):
        year = year or ("year" if "year" in table.names else None)
        years = {rate: None if year is None else pl.Series(whole_numbers(table, year, FIRST_YEAR, LAST_YEAR))}
    else:
        headings = {name: name.removesuffix("+") for name in as_names("rate", rate)}
        if not all(text.isdecimal() and FIRST_YEAR <= int(text) <= LAST_YEAR for text in headings.values()):
            raise RatefitError("Where rate= is a list, each column must be headed by its year, such as '2024'.")
        years = {name: int(text) for name, text in headings.items()}
    return pl.concat(
        rows.with_columns(year=pl.lit(value).cast(pl.Int64), value=numbers(table, name))
        for name, value in years.items()
    )
