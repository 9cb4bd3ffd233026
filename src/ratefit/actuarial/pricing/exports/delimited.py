"""A plan as one long CSV file: the base rate, and then each table's rows."""

import os
from typing import TYPE_CHECKING

import polars as pl

from ratefit.actuarial.pricing.axes import FactorAxis
from ratefit.actuarial.pricing.exports.form import Form
from ratefit.actuarial.pricing.exports.premium import Premium
from ratefit.actuarial.pricing.exports.sql import Renderer, checked
from ratefit.actuarial.pricing.files import write
from ratefit.actuarial.pricing.tables import RatingTable
from ratefit.formula.levels import level_label

if TYPE_CHECKING:
    from ratefit.actuarial.pricing.plan import RatingPlan

_BASE_RATE = "(base rate)"


def to_csv(plan: "RatingPlan", path: str | os.PathLike[str], verbatim: bool) -> None:
    premium, render = Premium(plan), Renderer(plan, "duckdb", None)

    def formula(name: str, x: Form) -> pl.DataFrame:
        return pl.DataFrame({"table": [name], "sql": [render(checked(x)).sql("duckdb")]})

    frames = [pl.DataFrame({"table": [_BASE_RATE], "relativity": [plan.base_rate]})]
    for table in plan.rating_tables[1:]:
        frames += [_rows(table), *([formula(table.name, premium.relativities[table.name])] if table.numbers else [])]
    if premium.estimable is not None:
        frames.append(formula("(priced if)", premium.estimable))
    frame = pl.concat(frames, how="diagonal")
    keys = [name for name in frame.columns if name.startswith(("table", "variable_", "level_"))]
    frame = frame.select(*keys, pl.exclude(*keys, "sql"), *(["sql"] if "sql" in frame.columns else []))
    if not verbatim:
        frame = frame.with_columns(_inert(pl.col(name)) for name in keys)
    write(path, frame.write_csv(quote_style="non_numeric").encode(), f'"{_BASE_RATE}"'.encode(), plan.sources)


def _rows(table: RatingTable) -> pl.DataFrame:
    keys = [pl.lit(table.name).alias("table")]
    for k, axis in enumerate(table.axes):
        variable = axis.expression.node.text if isinstance(axis, FactorAxis) else axis.name
        levels = pl.lit(pl.Series(f"level_{k + 1}", list(map(level_label, table.exhibit[:, k]))))
        keys += [pl.lit(variable).alias(f"variable_{k + 1}"), levels]
    return table.exhibit.select(*keys, *table.exhibit.columns[len(table.axes) :])


def _inert(text: pl.Expr) -> pl.Expr:
    """An apostrophe is escaped as well, so that taking one off the front always gives the text back."""
    runs = text.str.contains(r"^(\s*[-+=@]|['\t\r])") & ~text.str.contains(r"^-?[0-9.]+$")
    return pl.when(runs).then("'" + text).otherwise(text).name.keep()
