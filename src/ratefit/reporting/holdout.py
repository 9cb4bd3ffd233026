"""How predictions fare on rows that took no part in the fit."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit import evaluate, plot
from ratefit.arrays import Floats, Ints
from ratefit.data.table import Table
from ratefit.errors import counted, warn
from ratefit.evaluate.by_factor import _held_out, exposure_name
from ratefit.formula.columns import subset
from ratefit.formula.scope import Scope
from ratefit.formula.values import Factor
from ratefit.model.model import Model
from ratefit.reporting import cells
from ratefit.reporting.cells import fixed, number, percent
from ratefit.reporting.document import Document
from ratefit.reporting.factors import response_name

_BANDS = 10
_MATERIAL = 0.02


@dataclass(frozen=True)
class Scored:
    """Each row's totals, and its place among the held-out `rows`. `events` are outcomes of 0 and 1."""

    actual: Floats
    predicted: Floats
    exposure: Floats
    rows: Ints
    events: bool = False


def priceable(models: list[Model], test: Table) -> tuple[Table, Ints]:
    """The rows at levels that the models know, and their places. The rest are counted in a warning."""
    keep, names = np.ones(test.height, bool), []
    for coding in (model.predictor.coding for model in models):
        scope = Scope(test, coding.learnt)
        for node in coding.terms.variables:
            known = set(coding.variables[node].levels)
            if known and not node.calls("cred") and isinstance(value := scope.column(node), Factor):
                seen = np.array([*(level in known for level in value.levels), True])[value.codes]
                keep &= seen
                names += [] if seen.all() else [coding.shortened(node.text)]
    if not names:
        return test, np.flatnonzero(keep)
    warn(f"Left out {counted((~keep).sum())} at levels of {cells.joined(dict.fromkeys(names))} that were never fitted.")
    return subset(test, keep), np.flatnonzero(keep)


def score(model: Model, test: Table) -> Scored:
    table, places = priceable([model], test)
    sample, means = _held_out(model, table)
    response = sample.response
    weights = np.ones(sample.size) if response.total_weights is None else response.total_weights
    exposure = weights
    if response.scale is None and exposure_name(model):  # an amount's exposure is already among its weights
        exposure = weights * (np.exp(response.offset) if response.exposure is None else response.exposure)  # type: ignore[arg-type]
    events = model.predictor.family.is_binomial and np.ptp(weights) == 0 and np.isin(response.y, (0, 1)).all()
    rows = places if sample.rows is None else places[sample.rows]
    return Scored(weights * response.y, weights * means, exposure, rows, bool(events))


def write_holdout(page: Document, model: Model, test: Table | None, *, headline: bool) -> Scored | None:
    if test is None:
        return None
    page.section("On held-out rows")
    with page.attempt("The test on held-out rows"):
        scored = score(model, test)
        if model.fit and len(own := model.fit.means.mu) == len(scored.rows):
            weights = model.fit.sample.response.total_weights
            if np.allclose(own if weights is None else own * weights, scored.predicted, atol=0) and np.ptp(own):
                page.flag("The held-out rows seem to be the very rows fitted. If so, they are no independent test.")
        if model.options.method in ("rq", "rlm"):
            page.say("This kind of model does not aim at the mean, so the totals are not expected to agree.")
        write_scores(
            page, scored, response_name(model), headline=headline, mean=model.options.method not in ("rq", "rlm")
        )
        return scored
    return None


def gini_of(scored: Scored) -> float | None:
    """None where the outcomes are not amounts or counts, and so have no shares."""
    if scored.actual.min() < 0 or not scored.actual.any():
        return None
    return evaluate.gini(scored.actual, scored.predicted, exposure=scored.exposure)


def write_scores(page: Document, scored: Scored, name: str, *, headline: bool, mean: bool = True) -> None:
    actual, predicted, exposure = scored.actual, scored.predicted, scored.exposure
    if len(actual) < 2 * page.fewest_rows:
        page.say(f"With only {counted(len(actual))} held out, a result would show single rows.", "caution")
        page.flag(f"Only {counted(len(actual))} could be tested, which is too few.")
        return
    bands = max(min(_BANDS, len(actual) // 10), 2)
    while (
        min((table := evaluate.calibration(actual, predicted, exposure=exposure, bands=bands))["n"]) < page.fewest_rows
    ):
        bands -= 1
    totals = table.select(pl.col("actual", "predicted").sum()).row(0)
    ratio, gini = totals[0] / totals[1] if min(totals) > 0 else None, gini_of(scored)
    curve = evaluate.roc(actual > 0, predicted) if scored.events else None
    page.facts(
        [
            ("Rows tested", fixed(len(actual))),
            ("Actual / predicted", percent(ratio)),
            (f"Actual {name}", number(totals[0])),
            (f"Predicted {name}", number(totals[1])),
            ("Gini index", fixed(gini, 3)),
            ("Area under the ROC curve", curve and fixed(curve.auc, 3)),
        ]
    )
    if gini is not None:
        page.say("The Gini index measures how well the predictions rank the rows: 0 is no better than chance.", "small")
    if headline and gini is not None:
        page.headlines += [("Held-out actual / predicted", percent(ratio))]
        page.headlines += [("Held-out AUC", fixed(curve.auc, 3)) if curve else ("Held-out Gini index", fixed(gini, 3))]
    _exhibits(page, scored, table)
    _verdict(page, table, ratio, gini, name)
    if mean:
        _concerns(page, scored, table)


def _exhibits(page: Document, scored: Scored, table: pl.DataFrame) -> None:
    exposure = None if (scored.exposure == 1).all() else table["exposure"]
    page.figure(
        "Lift",
        lambda: (
            plot.lift(scored.actual, scored.predicted, bands=table.height)
            if exposure is None
            else plot.lift(scored.actual, scored.predicted, exposure=scored.exposure, bands=table.height)
        ),
        "Rows are put in bands by their prediction. The actual line should climb with the predicted one.",
    )
    if scored.events:
        caption = "The further the curve lies above the diagonal, the better events are told from the rest."
        page.figure("ROC curve", lambda: plot.roc(scored.actual > 0, scored.predicted), caption)
    elif table["lower"].is_not_null().any():
        page.figure("Calibration", lambda: plot.calibration(table), "Each band's 95% interval should reach the line.")
    positive = table["lower"].is_not_null().any()
    page.table(
        "By band of prediction",
        [
            cells.words("Band", table["band"]),
            cells.amounts("Rows", table["n"]),
            *([] if exposure is None else [cells.amounts("Exposure", exposure)]),
            cells.amounts("Actual rate", table["actual_rate"]),
            cells.amounts("Predicted rate", table["predicted_rate"]),
            *([cells.percents("Actual / predicted", table["ratio"])] if positive else []),
            cells.intervals(cells.percents("", table["lower"]), cells.percents("", table["upper"])),
        ],
    )


def _verdict(page: Document, table: pl.DataFrame, ratio: float | None, gini: float | None, name: str) -> None:
    low, high = table["actual_rate"][0], table["actual_rate"][-1]
    level = f" came to {percent(ratio)} of the prediction. It" if ratio else ""
    spread = (
        f"{fixed(high / low, 1 if high > 2 * low else 2)} times as high in the highest band of predictions as in the lowest"
        if low > 0
        else ""
    )
    spread = spread or f"{number(high)} in the highest band of predictions and {number(low)} in the lowest"
    if table.height > 1:
        page.found(f"On {counted(table['n'].sum(), 'held-out row')}, actual {name}{level} was {spread}.")
    if table.height > 1 and (high <= low or (gini is not None and gini <= 0)):
        page.flag("The predictions do not rank the held-out rows: higher ones do not go with higher outcomes.")


def _concerns(page: Document, scored: Scored, table: pl.DataFrame) -> None:
    whole = evaluate.calibration(scored.actual, scored.predicted, exposure=scored.exposure, bands=1)
    misses = (pl.col("lower") > 1) | (pl.col("upper") < 1)
    if whole.filter(misses, (pl.col("ratio") - 1).abs() > _MATERIAL).height:
        page.flag(f"The held-out total is {percent(whole['ratio'][0])} of the prediction, more than chance explains.")
    elif (count := table.filter(misses).height) > 1:
        page.flag(f"In {count} of {table.height} bands of held-out rows, the prediction misses by more than chance.")
