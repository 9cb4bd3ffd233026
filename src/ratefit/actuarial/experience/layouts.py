"""The rates of a long or wide table of columns, one to a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from ratefit.actuarial.experience.columns import AGE_COLUMNS, OLDEST, numbers, refuse, whole_numbers
from ratefit.data.columns import as_names
from ratefit.data.table import Table
from ratefit.errors import RatefitError, listed
from ratefit.explore.variables import group_key

# A column; the columns of policy years 1, 2, ...; or a column for each level of a key.
Values: TypeAlias = str | Sequence[str] | Mapping[Any, str]


@dataclass(frozen=True)
class Layout:
    """Which columns hold what. `survivors` says that the values are lx."""

    values: Values | None
    survivors: bool
    age: str | None
    issue_age: str | None
    policy_year: str | None
    ultimate: str | None

    def completed(self, table: Table) -> "Layout":
        """With the columns that go by their usual names, in any case."""
        layout = self
        if self.values is None:
            name = next(iter(_named(table, "qx", "lx")), None)
            if name is None:
                raise RatefitError(f"Name the column of rates with qx= or lx=. There are {_names(table)}.")
            layout = replace(layout, values=name, survivors=name.lower() == "lx")
        if self.policy_year is None:
            years = (name for name in _named(table, "policy_year") if table[name].null_count() < table.height)
            layout = replace(layout, policy_year=next(years, None))
        if self.age is None:
            found = [name for name in _named(table, *AGE_COLUMNS.values(), "age") if name != self.issue_age]
            if len(found) > 1:
                raise RatefitError(f"Choose between the columns {listed(map(repr, found))} with age=.")
            select = layout.policy_year or layout.ultimate or not isinstance(layout.values, str | Mapping)
            if found and found[0].lower() == "age" and select and self.issue_age is None:
                raise RatefitError(
                    f"In a select table, {found[0]!r} may be the age at issue or the attained age. Give it as "
                    "issue_age= for the first, or as age= for the second."
                )
            layout = replace(layout, age=next(iter(found), None))
        return layout


def _named(table: Table, *usual: str) -> list[str]:
    return [name for wanted in usual for name in table.names if name.lower() == wanted]


def _names(table: Table) -> str:
    return f"the columns {listed(map(repr, table.names), 12)}"


def by_level(choices: Mapping[Any, Any], keys: Sequence[str], option: str) -> list[tuple[dict[str, Any], Any]]:
    """Each of a dict's values, with the levels of the last keys that it stands for."""
    levels = [level if isinstance(level, tuple) else (level,) for level in choices]
    if len({tuple(isinstance(part, str) for part in level) for level in levels}) != 1 or len(levels[0]) > len(keys):
        raise RatefitError(
            f"{option} is a dict, so keys= must end with the name of what its keys are, as in "
            '{"M": ..., "F": ...} with keys="sex". Its keys must all be of one kind.'
        )
    return [(dict(zip(keys[-len(level) :], level)), value) for level, value in zip(levels, choices.values())]


def with_levels(cells: pl.DataFrame, levels: Mapping[str, Any]) -> pl.DataFrame:
    return cells.with_columns(
        pl.Series(name, [level]).new_from_index(0, cells.height) for name, level in levels.items()
    )


def key_columns(table: Table, keys: Sequence[str]) -> pl.DataFrame:
    """The keys, and the number of each `row`."""
    columns = [group_key(table, key) for key in keys]
    for column in columns:
        refuse(column.is_null().to_numpy(), f"{column.name!r} has a gap", "Fill in each row's key.")
    return pl.DataFrame([*columns, pl.int_range(1, table.height + 1, eager=True).alias("row")])


def table_cells(table: Table, layout: Layout, keys: Sequence[str]) -> pl.DataFrame:
    """The keys, `row`, attained `age`, `policy_year` and `value` of each cell that is not empty."""
    if isinstance(layout.values, Mapping):
        if layout.ultimate is not None or not all(isinstance(name, str) for name in layout.values.values()):
            raise RatefitError(
                "A dict names one column for each level. For wide select tables, give a dict of sources."
            )
        parts = [
            with_levels(table_cells(table, replace(layout, values=values), keys[: -len(levels)]), levels)
            for levels, values in by_level(layout.values, keys, "lx=" if layout.survivors else "qx=")
        ]
        return pl.concat(parts)
    if layout.age is None and layout.issue_age is None and layout.policy_year is None:
        raise RatefitError(f"Name the column of ages with age= or issue_age=. There are {_names(table)}.")
    rows = key_columns(table, keys)
    names = as_names("qx", layout.values)
    if not names:
        raise RatefitError("qx= or lx= must name at least one column.")
    if isinstance(layout.values, str) and layout.ultimate is None:
        parts = [_long(table, layout, names[0])]
    else:
        parts = _wide(table, layout, names)
    return pl.concat(rows.hstack(part) for part in parts).drop_nulls("value")


def _whole(table: Table, name: str | None) -> pl.Series:
    if name is None:
        return pl.repeat(None, table.height, dtype=pl.Int64, eager=True)
    values = pl.Series(whole_numbers(table, name, 0, OLDEST, gaps=True))
    return values.set(values < 0, None)


def _part(table: Table, name: str, age: pl.Series, policy_year: pl.Series | int | None, aged: bool) -> pl.DataFrame:
    values = pl.Series(numbers(table, name, gaps=True), nan_to_null=True)
    part = pl.DataFrame({"age": age, "value": values}).with_columns(policy_year=pl.lit(policy_year).cast(pl.Int64))
    placed = part["age" if aged else "policy_year"].is_not_null()
    refuse((values.is_not_null() & ~placed).to_numpy(), f"{name!r} has no {'age' if aged else 'policy year'}")
    return part


def _long(table: Table, layout: Layout, name: str) -> pl.DataFrame:
    if layout.issue_age is not None and layout.policy_year is None:
        raise RatefitError("issue_age= needs policy_year=, or qx= as a list with a column for each policy year.")
    age, issue_age, year = (_whole(table, column) for column in (layout.age, layout.issue_age, layout.policy_year))
    if year.min() == 0:
        year += 1
    attained = issue_age + year - 1
    way_out = "The first policy year is spent at the issue age."
    refuse((attained != age).fill_null(False).to_numpy(), f"{layout.age!r} is not the attained age", way_out)
    return _part(table, name, attained.fill_null(age), year, layout.age is not None or layout.issue_age is not None)


def _wide(table: Table, layout: Layout, names: list[str]) -> list[pl.DataFrame]:
    """A row follows one issue age through the years or, if there is no `issue_age`, holds one attained age."""
    if layout.policy_year is not None or (layout.age is None and layout.issue_age is None):
        raise RatefitError("A list of columns, one for each policy year, goes with issue_age= or age= alone.")
    age, issue_age = _whole(table, layout.age), _whole(table, layout.issue_age)
    parts = [
        _part(table, name, age if layout.issue_age is None else issue_age + year - 1, year, True)
        for year, name in enumerate(names, 1)
    ]
    if layout.ultimate is not None:
        parts.append(_part(table, layout.ultimate, issue_age + len(names) if layout.age is None else age, None, True))
    return parts
