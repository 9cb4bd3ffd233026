"""How predictions fare on rows that took no part in the fit."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from ratefit import evaluate, plot
from ratefit.arrays import Floats, Ints
from ratefit.data.table import Table
from ratefit.errors import RatefitError, cautions_held, counted, warn
from ratefit.evaluate.by_factor import exposure_name, held_out_rows
from ratefit.formula.columns import subset
from ratefit.formula.scope import Scope
from ratefit.formula.values import Factor
from ratefit.model.model import Model
from ratefit.reporting import cells
from ratefit.reporting.cells import fixed, number, percent
from ratefit.reporting.document import Document
from ratefit.reporting.factors import response_name

_BANDS = 10
_AMPLE = 1_000  # rows
_MATERIAL = 0.02


@dataclass(frozen=True)
class Scored:
    """Each row's totals, and its place among the held-out `rows`. `events` are outcomes of 0 and 1.

    Outcomes that are not `additive`, such as logarithms, have no meaningful total, share or ratio.
    """

    actual: Floats
    predicted: Floats
    exposure: Floats
    rows: Ints
    events: bool = False
    additive: bool = True

    @property
    def stated_exposure(self) -> Floats | None:
        return None if (self.exposure == 1).all() else self.exposure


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
    sample, means = held_out_rows(model, table)
    response = sample.response
    weights = np.ones(sample.size) if response.total_weights is None else response.total_weights
    exposure = weights
    if response.scale is None and exposure_name(model):  # an amount's exposure is already among its weights
        exposure = weights * (np.exp(response.offset) if response.exposure is None else response.exposure)  # type: ignore[arg-type]
    events = model.predictor.family.is_binomial and np.ptp(weights) == 0 and np.isin(response.y, (0, 1)).all()
    rows = places if sample.rows is None else places[sample.rows]
    transformed = model.family == "gaussian" and response_name(model).strip("`") not in table.names
    additive = not transformed and response.y.min() >= 0 and response.y.any() and means.sum() > 0
    return Scored(weights * response.y, weights * means, exposure, rows, bool(events), bool(additive))


def ample(model: Model, test: Table | None) -> Table | None:
    """The held-out rows that can be scored, if they are enough to compare level by level."""
    if test is None or test.height < _AMPLE:
        return None
    # `write_holdout` meets the same warnings and faults, and reports them.
    with cautions_held(), suppress(RatefitError):
        rows = score(model, test).rows
        return subset(test, np.isin(np.arange(test.height), rows, kind="table")) if len(rows) >= _AMPLE else None
    return None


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
    return evaluate.gini(scored.actual, scored.predicted, exposure=scored.exposure) if scored.additive else None


def typical_error(scored: Scored) -> float:
    squares = ((scored.actual - scored.predicted) / scored.exposure) ** 2
    return float(np.sqrt(np.average(squares, weights=scored.exposure)))


def write_scores(page: Document, scored: Scored, name: str, *, headline: bool, mean: bool = True) -> None:
    count = len(scored.actual)
    if count < 2 * page.fewest_rows:
        page.say(f"With only {counted(count)} held out, a result would show single rows.", "caution")
        page.flag(f"Only {counted(count)} could be tested, which is too few.")
        return
    for bands in range(max(min(_BANDS, count // 10), 2), 0, -1):
        table = evaluate.calibration(scored.actual, scored.predicted, exposure=scored.exposure, bands=bands)
        if min(table["n"]) >= page.fewest_rows:
            break
    headlines = (_totals if scored.additive else _means)(page, scored, table, name)
    page.headlines += headlines * headline
    _exhibits(page, scored, table, bands)
    if table.height > 1 and table["actual_rate"][-1] <= table["actual_rate"][0]:
        page.flag(
            "The predictions do not rank the held-out rows: the top band's outcome is no higher than the bottom's."
        )
    if mean and scored.additive:
        _concerns(page, scored, table)


def _totals(page: Document, scored: Scored, table: pl.DataFrame, name: str) -> list[tuple[str, str]]:
    actual, predicted = table.select(pl.col("actual", "predicted").sum()).row(0)
    ratio, gini, rows = percent(actual / predicted), fixed(gini_of(scored), 3), len(scored.actual)
    area = fixed(evaluate.roc(scored.actual > 0, scored.predicted).auc, 3) if scored.events else None
    totals = [(f"Actual {name}", number(actual)), (f"Predicted {name}", number(predicted))]
    ranking = [("Gini index", gini), ("Area under the ROC curve (AUC)", area)]
    page.facts([*totals, ("Rows tested", fixed(rows)), ("Actual / predicted", ratio), *ranking])
    chance = "a Gini index of 0" + ", or an AUC of 0.5," * scored.events
    page.say(f"The better the predictions rank the rows, the higher the index; {chance} is mere chance.", "small")
    low, high = table["actual_rate"][0], table["actual_rate"][-1]
    spread = ""
    if table.height > 1 and low > 0:
        times = number(high / low, 2 if high > 2 * low else 3)
        spread = f" The band predicted highest, of {table.height}, had {times} times the actual rate of the lowest."
    page.found(f"On {counted(rows, 'held-out row')}, actual {name} came to {ratio} of the prediction.{spread}")
    return [("Held-out actual / predicted", ratio), ("Held-out AUC", area) if area else ("Held-out Gini index", gini)]


def _means(page: Document, scored: Scored, table: pl.DataFrame, name: str) -> list[tuple[str, str]]:
    actual, predicted = (number(float(table[side].sum()) / scored.exposure.sum()) for side in ("actual", "predicted"))
    error, rows = number(typical_error(scored)), len(scored.actual)
    means = [("Mean actual", actual), ("Mean predicted", predicted)]
    page.facts([*means, ("Rows tested", fixed(rows)), ("Typical error (root mean square)", error)])
    page.found(
        f"On {counted(rows, 'held-out row')}, {name} averaged {actual} against a prediction of {predicted}. A single "
        f"prediction typically missed by {error}."
    )
    return [("Held-out typical error", error)]


def _exhibits(page: Document, scored: Scored, table: pl.DataFrame, bands: int) -> None:
    exposure = scored.stated_exposure
    page.figure(
        "Lift",
        lambda: plot.lift(scored.actual, scored.predicted, exposure=exposure, bands=bands),
        "Rows are put in bands by their prediction. The actual line should climb with the predicted one.",
    )
    if scored.events:
        caption = "The further the curve lies above the diagonal, the better events are told from the rest."
        page.figure("ROC curve", lambda: plot.roc(scored.actual > 0, scored.predicted), caption)
    elif scored.additive:
        caption = "Actual over predicted in the same bands. Each stroke, a 95% interval, should reach the dashed line."
        page.figure("Calibration", lambda: plot.calibration(table), caption)
    rate = "mean" if exposure is None else "rate"
    columns = [cells.words("Band", table["band"]), cells.amounts("Rows", table["n"])]
    columns += [] if exposure is None else [cells.amounts("Exposure", table["exposure"])]
    columns += [cells.amounts(f"{side.capitalize()} {rate}", table[f"{side}_rate"]) for side in ("actual", "predicted")]
    if scored.additive:
        columns.append(cells.percents("Actual / predicted", table["ratio"]))
        columns.append(cells.intervals(cells.percents("", table["lower"]), cells.percents("", table["upper"])))
    page.table("By band of prediction", columns)


def _concerns(page: Document, scored: Scored, table: pl.DataFrame) -> None:
    whole = evaluate.calibration(scored.actual, scored.predicted, exposure=scored.exposure, bands=1)
    misses = (pl.col("lower") > 1) | (pl.col("upper") < 1)
    if whole.filter(misses, (pl.col("ratio") - 1).abs() > _MATERIAL).height:
        page.flag(f"The held-out total is {percent(whole['ratio'][0])} of the prediction, more than chance explains.")
    elif (count := table.filter(misses).height) > 1:
        page.flag(f"In {count} of {table.height} bands of held-out rows, the prediction misses by more than chance.")
