"""The rating plan: plain data that prices policies, and holds none of them."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.axes import Expression, Values, evaluate, with_held
from ratefit.actuarial.pricing.inputs import Input
from ratefit.actuarial.pricing.names import find_table
from ratefit.actuarial.pricing.reconciliation import Reconciliation
from ratefit.actuarial.pricing.tables import Layer, RatingTable, is_flagged, layer_sum
from ratefit.arrays import Floats, Mask
from ratefit.data.frames import Data, as_table
from ratefit.display import Section, as_html, number
from ratefit.errors import RatefitError, counted, listed, warn
from ratefit.formula.findings import warn_of_extrapolation
from ratefit.formula.variables import beyond_range, conform

_ROWS_SHOWN = 50


def _cell(value: object) -> str:
    return "" if value is None else number(value) if isinstance(value, float) else str(value)


class Exhibits(dict[str, pl.DataFrame]):
    """Tables by name. One can also be asked for by its term, as in "factor(age_group)"."""

    def __init__(self, tables: Sequence[RatingTable]) -> None:
        super().__init__((table.name, table.exhibit.clone()) for table in tables)
        self._axes = {table.name: table.axes for table in tables}

    def __missing__(self, name: str) -> pl.DataFrame:
        found = set(find_table("tables", name, list(self._axes.values())))
        return next(self[own] for own, axes in self._axes.items() if set(axes) == found)


@dataclass(frozen=True, eq=False, repr=False)
class RatingPlan:
    """A tariff, from `rating_plan`. The premium per unit of exposure is the base rate times one entry of each table.

    `steps` multiply to the base rate. `sources` are the files that it was fitted from, which it will not write over.
    """

    steps: dict[str, float]
    rating_tables: tuple[RatingTable, ...]  # the first has no axes, and holds the base rate's probes
    inputs: dict[str, Input]
    held: dict[str, Any]
    formulas: dict[str, str]
    reconciliation: Reconciliation
    level: float
    cautions: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        lines = [
            f"Rating plan with base rate {self.base_rate:,.6g}",
            *(f"  {k}: {v}" for k, v in self.formulas.items()),
        ]
        lines.append("  base rate = " + " × ".join(f"{value:,.6g} ({step})" for step, value in self.steps.items()))
        lines.append(f"  tables: {listed(self.tables, 50) or 'none'}")
        if self.held:
            lines.append(f"  held: {listed((f'{name} = {value}' for name, value in self.held.items()), 50)}")
        if (totals := self.reconciliation).ratio is not None:
            lines.append(f"  modelled {totals.modelled:,.0f}, actual {totals.actual:,.0f}, ratio {totals.ratio:.4f}")
        return "\n".join([*lines, *(f"  caution: {caution}" for caution in self.cautions)])

    def _repr_html_(self) -> str:
        sections: list[Section] = [repr(self)]
        for name, table in self.tables.items():
            shown = table.select(c.name for c in table if c.count()).head(_ROWS_SHOWN)
            more = f", the first {shown.height} of {counted(table.height)}" if shown.height < table.height else ""
            sections += [name + more, [shown.columns, *(list(map(_cell, row)) for row in shown.rows())]]
        return as_html(sections)

    @property
    def base_rate(self) -> float:
        """The premium per unit of exposure with every variable at its base."""
        return math.prod(self.steps.values())

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """For each factor, number and interaction: `relativity` in force, `indicated`, its interval, and exposure."""
        return Exhibits(self.rating_tables[1:])

    @property
    def expressions(self) -> list[Expression]:
        axes = (axis for table in self.rating_tables for axis in table.axes)
        return list(dict.fromkeys(each for axis in axes for each in axis.expressions))

    def predict(self, data: Data) -> Floats:
        """Each row's premium per unit of exposure; NaN where it has a gap, or a level with no finite estimate.

        An unknown level, or a combination that the models never saw, is an error.
        """
        values, complete = evaluate(self.expressions, with_held(as_table(data, "A rating plan's predict()"), self.held))
        values = {each: conform(each.node, each.variable, value) for each, value in values.items()}
        warn_of_extrapolation([beyond_range(each.node, each.variable, value) for each, value in values.items()])
        places = np.flatnonzero(complete)
        log = layer_sum(self.rating_tables, "log", values, len(places))
        aliased, lacking = (self._flagged(probe, values, len(places)) for probe in ("aliased", "unbounded"))
        if len(unknown := places[aliased & ~lacking]):
            names = [table.name for table in self.rating_tables[1:] if is_flagged(table.aliased).any()]
            raise RatefitError(
                f"The plan cannot price {counted(len(unknown))} (the first is row {unknown[0] + 1:,}, counted from 1): "
                f"the fitted data had no such combination of {listed(names) or 'values'}. Merge levels, give the cell "
                "a value with selected=, or filter the rows out."
            )
        if lacking.any():
            warn(
                f"No premium for {counted(lacking.sum())} at a level with no finite estimate. Group it with "
                "group_levels(), or give it a value with selected=."
            )
            log[lacking] = np.nan
        with np.errstate(over="ignore"):  # infinite, as the models' own predictions are
            priced = np.multiply(np.exp(log, out=log), self.base_rate, out=log)
        if len(places) == len(complete):
            return priced
        premiums = np.full(len(complete), np.nan)
        premiums[places] = priced
        return premiums

    def _flagged(self, probe: Layer, values: Values, height: int) -> Mask:
        tables = [table for table in self.rating_tables if getattr(table, probe).any()]
        return is_flagged(layer_sum(tables, probe, values, height)) if tables else np.zeros(height, bool)

    def to_sql(self, table: str | Sequence[str], *, dialect: str = "duckdb", name: str = "premium") -> str:
        """A SELECT of the table's columns and then the premium, which is NULL for an unknown level or a gap.

        `table` is a name, "schema.name", or a list of the parts. `dialect` is duckdb, postgres, tsql, snowflake
        or spark.
        """
        from ratefit.actuarial.pricing.exports.sql import to_sql

        return to_sql(self, table, dialect, name)

    def to_excel(self, path: str | os.PathLike[str], *, policies: Data = None) -> None:
        """Write a workbook of the tables and a calculator of live formulas, filled with the base risk or `policies`."""
        from ratefit.actuarial.pricing.exports.workbook import to_excel

        to_excel(self, path, policies)

    def to_csv(self, path: str | os.PathLike[str], *, verbatim: bool = False) -> None:
        """Write the base rate and every table to one long file, with each number's exact formula.

        Unless `verbatim`, text that a spreadsheet would run as a formula gets an apostrophe in front.
        """
        from ratefit.actuarial.pricing.exports.delimited import to_csv

        to_csv(self, path, verbatim)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON that holds no row of data and no code."""
        from ratefit.actuarial.pricing.saving import save

        save(self, path)
