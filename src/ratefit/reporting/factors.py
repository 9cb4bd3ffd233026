"""A model, factor by factor: observed against fitted, and the relativities."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from ratefit import evaluate, inference, plot
from ratefit.arrays import Floats
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import cautions_held, counted
from ratefit.evaluate.by_factor import exposure_name, variable_of
from ratefit.formula.columns import named_node
from ratefit.formula.syntax import Node
from ratefit.formula.terms import label, penalty_of
from ratefit.formula.values import Numbers
from ratefit.inference.effects import RATIOS
from ratefit.model.model import Model
from ratefit.reporting import cells, charts
from ratefit.reporting.document import FEWEST_ROWS, Document

MOST_DRAWN = 25
MOST_LISTED = 2_500
_BANDS = 12
_CURVE_ROWS = 9
_KEEP_THE_NAME = ("band", "factor", "cut", "relevel", "group_levels")


@dataclass(frozen=True)
class Predictor:
    """`by` is the column or expression, and `name` what the page calls it."""

    name: str
    by: str
    ordered: bool


def predictors(model: Model) -> list[Predictor]:
    """All the curves and slopes in one column count as one predictor."""
    coding, found = model.predictor.coding, {}
    for node in coding.terms.variables:
        is_factor = bool(coding.variables[node].levels)
        by = node.columns[0] if len(node.columns) == 1 and not is_factor else node.text
        ordered = not is_factor or node.calls("band") or node.calls("cut")
        found[by] = Predictor(factor_name(model, node) if is_factor else by, by, ordered)
    return list(found.values())


def factor_name(model: Model, node: Node) -> str:
    coding = model.predictor.coding
    alone = sum(other.columns == node.columns for other in coding.terms.variables) == 1
    plain = node.kind == "name" or penalty_of((node,)) or any(map(node.calls, _KEEP_THE_NAME))
    return node.columns[0] if len(node.columns) == 1 and alone and plain else coding.shortened(node.text)


def segment_name(table: Table, by: str) -> str:
    node = named_node(table, by)
    return f"band of {node.columns[0]}" if node.calls("band") else by


def response_name(model: Model) -> str:
    response = model.predictor.coding.terms.response
    return "the response" if response is None else response.text


def rate_name(model: Model) -> str:
    unit = exposure_name(model)
    return f"{response_name(model)} / {unit}" if unit else f"Mean of {response_name(model)}"


def unit_name(model: Model) -> str:
    parts = filter(None, (exposure_name(model), model.options.weights))
    return " × ".join(parts) or ("Trials" if model.formula.startswith("cbind(") else "Rows")


def largest(table: pl.DataFrame, most: int, size: str = "exposure") -> pl.DataFrame:
    """In their own order."""
    return table.filter(pl.col(size).fill_null(0).rank("ordinal", descending=True) <= most)


def withheld(count: int, noun: str = "level") -> str:
    return f"Not shown: {counted(count, noun)} of fewer than {FEWEST_ROWS} rows." if count else ""


def drawn_of(count: int) -> str:
    return f"The {MOST_DRAWN} largest levels only." if count > MOST_DRAWN else ""


def observed(model: Model, predictor: Predictor, test: Source | None = None) -> pl.DataFrame:
    bands = int(np.clip(model.nobs // (2 * FEWEST_ROWS), 2, _BANDS))
    # Any warning is about predicting the held-out rows, and their own section gives it once.
    with cautions_held():
        table = evaluate.observed_fitted(model, predictor.by, test, bands=bands)
    return table.rename({table.columns[0]: "level"})


def draw_observed(page: Document, model: Model, predictor: Predictor, table: pl.DataFrame, title: str) -> None:
    shown = table.filter(pl.col("n") >= page.fewest_rows)
    notes = f"{drawn_of(shown.height)} {withheld(table.height - shown.height)}"
    if shown.is_empty():
        page.say(f"{predictor.name} has no figure. {notes.strip()}", "small")
        return
    names = predictor.name, rate_name(model), unit_name(model)
    page.figure(
        title, lambda: charts.observed_fitted(largest(shown, MOST_DRAWN), *names, ordered=predictor.ordered), notes
    )


def _legend(test: Source | None) -> str:
    rows = (
        "the rows fitted, where a factor's own levels usually match"
        if test is None
        else "the held-out rows, which took no part in the fit"
    )
    return (
        f"Blue dots are what was observed and orange marks what the model gives, on {rows}. Grey bars show how much "
        "data each level has. Look for runs of dots on one side where the bars are tall."
    )


def write_observed(page: Document, model: Model, test: Source | None) -> None:
    """For a tariff, whose plan shows the relativities."""
    if not (model.any_fit or test) or not model.terms:
        return
    page.section("Observed against fitted")
    page.say(_legend(test))
    for predictor in predictors(model):
        with page.attempt(f"The comparison by {predictor.name}"):
            draw_observed(page, model, predictor, observed(model, predictor, test), f"By {predictor.name}")


def write_factors(page: Document, model: Model, test: Source | None) -> None:
    if not model.terms:
        return
    page.section("Factor by factor")
    page.say(_legend(test) if model.any_fit or test else "")
    kind = f"The {RATIOS[model.link]} is a ratio to" if model.link in RATIOS else "The effect is a difference from"
    page.say(
        f"{kind} the base, with the other factors held fixed. Strokes and shading are 95% intervals, where known."
        + " The tables are of the rows fitted." * bool(model.any_fit and test)
    )
    for predictor in predictors(model):
        page.heading(predictor.name)
        with page.attempt(f"The exhibit of {predictor.name}"):
            _factor(page, model, predictor, test)
    _interactions(page, model)


def _interactions(page: Document, model: Model) -> None:
    """Those of a factor with a factor or a number, where the levels are few."""
    coding = model.predictor.coding
    for term in (term for term in coding.terms.terms if len(term) > 1):
        name, sizes = coding.shortened(label(term)), [len(coding.variables[node].levels) for node in term]
        page.heading(name)
        if len(term) == 2 and 0 < max(sizes) <= MOST_DRAWN:
            caption = "The two factors together, with their own effects."
            page.figure(f"Interaction {name}", partial(plot.relativities, model, label(term)), caption)
        else:
            page.say("This interaction is too large or too intricate for one figure. See its coefficients.")


def _round_points(model: Model, predictor: Predictor) -> Floats | None:
    """Round values where the data is, for a number with many values. Even steps would crowd a skewed one."""
    if model.fit is None or not predictor.ordered or predictor.by not in model.fit.sample.table.names:
        return None
    value = variable_of(model.fit.sample, predictor.by)
    if not isinstance(value, Numbers) or value.kind in ("date", "condition"):
        return None
    points = np.quantile(value.values, np.linspace(0.01, 0.99, 99), method="nearest")
    if ((points % 1 == 0).all() and np.ptp(points) <= 100) or not np.ptp(points):
        return None
    digits = 2 + max(round(np.log10(np.abs(points).max() / np.ptp(points))), 0)
    rounded = np.unique([float(f"{point:.{digits}g}") for point in points])
    rounded = rounded[(rounded >= value.range[0]) & (rounded <= value.range[1])]
    return rounded if len(rounded) >= _CURVE_ROWS else None


def _factor(page: Document, model: Model, predictor: Predictor, test: Source | None) -> None:
    seen = observed(model, predictor) if model.any_fit else None
    if (drawn := observed(model, predictor, test) if test else seen) is not None:
        draw_observed(page, model, predictor, drawn, f"Observed and fitted by {predictor.name}")
    table = inference.relativities(model, predictor.by, at=_round_points(model, predictor))
    if table.columns[2] != "lower":
        page.say(f"It has an effect for each level of {table.columns[1]}, which their interaction shows below.")
        return
    table = table.rename({table.columns[0]: "level", table.columns[1]: "value"})
    held, count = table["held"][0], table.height
    if seen is not None and not charts.is_curve(table):
        seen = seen.select(pl.col("level").cast(pl.String), "n", "observed", "fitted")
        table = table.with_columns(pl.col("level").cast(pl.String)).join(seen, "level", "left", maintain_order="left")
        table = table.filter(pl.col("n").is_null() | (pl.col("n") >= page.fewest_rows))
    if table.is_empty():
        return
    link_scale = response_name(model) if model.link == "identity" else "the link scale"
    scale = RATIOS[model.link].capitalize() if model.link in RATIOS else f"Effect on {link_scale}"
    note = f"It interacts with other factors, and is shown at {held}." if held else ""
    draw_relativities(page, table, predictor.name, scale, unit_name(model), model.link in RATIOS, note)

    def columns(rows: pl.DataFrame) -> list[cells.Column]:
        shown = cells.ratios if model.link in RATIOS else cells.amounts
        rates = [cells.amounts(name.capitalize(), rows[name]) for name in ("observed", "fitted") if name in rows]
        if rates and rates[0].cells == rates[1].cells:
            rates = [cells.Column("Observed and fitted", rates[0].cells)]
        together = shown("", [*rows["value"], *rows["lower"], *rows["upper"]]).cells
        value, lower, upper = (cells.Column(scale, together[k * len(rows) : (k + 1) * len(rows)]) for k in range(3))
        return [
            cells.levels(predictor.name, rows["level"]),
            *([] if charts.is_curve(rows) else [cells.amounts(unit_name(model), rows["exposure"])]),
            *rates,
            value,
            *cells.with_notes(cells.intervals(lower, upper), rows["note"]),
        ]

    if charts.is_curve(table):
        page.table("", columns(some_points(table)))
    else:
        list_levels(page, columns(largest(table, MOST_DRAWN)), columns(largest(table, MOST_LISTED)), count)


def draw_relativities(
    page: Document, table: pl.DataFrame, name: str, scale: str, unit: str, multiplies: bool, note: str = ""
) -> None:
    table = table.with_columns(value=pl.when(pl.col("note").ne_missing("no finite estimate")).then("value"))
    if not charts.is_curve(table):
        table, note = largest(table, MOST_DRAWN), f"{note} {drawn_of(table.height)}"
    page.figure(f"{scale} by {name}", lambda: charts.relativities(table, name, scale, unit, float(multiplies)), note)


def list_levels(
    page: Document, first: list[cells.Column], rest: list[cells.Column], count: int, note: str = ""
) -> None:
    """The largest of `count` levels in the open, and the long list folded."""
    shown, listed = len(first[0].cells), len(rest[0].cells)
    note = f"{note} {withheld(count - listed) * (listed < MOST_LISTED)}".strip()
    page.table(f"The {shown} largest of {count:,} levels" if listed > shown else "", first, note)
    if listed > shown:
        page.table("All levels" if listed == count else "More levels", rest, folded=True)


def some_points(curve: pl.DataFrame) -> pl.DataFrame:
    """The base, and points spread over the exposure."""
    weights = curve["exposure"].fill_null(1).to_numpy()
    places = np.searchsorted(weights.cumsum(), np.linspace(0.01, 0.99, _CURVE_ROWS) * weights.sum())
    return curve.filter(pl.int_range(pl.len()).is_in(places.tolist()) | pl.col("note").eq_missing("base"))
