"""How predictions fare on rows that took no part in the fit."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ratefit import evaluate, plot
from ratefit.arrays import Ints
from ratefit.caching import cached_property
from ratefit.data.partitioned import outline
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import RatefitError, cautions_held, counted, warn
from ratefit.evaluate.bands import calibration_table
from ratefit.evaluate.compared import Compared, compared
from ratefit.evaluate.concentration import gini_index, lorenz_curve
from ratefit.evaluate.inputs import Totals
from ratefit.evaluate.outcomes import totals_of
from ratefit.evaluate.unseen import Known, Sifted, sifted
from ratefit.formula.columns import subset
from ratefit.model.model import Model
from ratefit.partitions.parts import Parts, Whole
from ratefit.plot.ranking import draw_lift
from ratefit.reporting import cells
from ratefit.reporting.cells import fixed, number, percent
from ratefit.reporting.document import Document
from ratefit.reporting.factors import response_name

_BANDS = 10
_AMPLE = 1_000  # rows
_MATERIAL = 0.02


@dataclass(frozen=True)
class Scored:
    """Each row's totals, and in memory its place among the held-out `rows`. `events` are outcomes of 0 and 1.

    Outcomes that are not `additive`, such as logarithms, have no meaningful total, share or ratio.
    """

    parts: Parts[Totals]
    rows: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    events: bool = False
    additive: bool = True

    @property
    def in_memory(self) -> Totals:
        assert isinstance(self.parts, Whole)
        return self.parts.value

    @cached_property
    def count(self) -> int:
        return self.parts.total(lambda own: len(own["actual"]))

    @cached_property
    def exposed(self) -> bool:
        return any(self.parts.each(lambda own: (own["exposure"] != 1).any()))


def priceable(models: list[Model], test: Source) -> Sifted:
    """The rows at levels that the models know. The rest are counted in a warning."""
    codings = [model.predictor.coding for model in models]
    found = sifted(test, [Known(coding) for coding in codings])
    if found.lost:
        names = cells.joined(dict.fromkeys(codings[place].shortened(node.text) for place, node in found.lost))
        warn(f"Left out {counted(sum(found.lost.values()))} at levels of {names} that were never fitted.")
    return found


def score(model: Model, test: Source) -> Scored:
    found = priceable([model], test)
    rows: Ints = np.arange(outline(test).height) if found.kept is None else np.flatnonzero(found.kept)
    parts = compared(model, found.left, "report()")
    if isinstance(parts, Whole) and parts.value[0].rows is not None:
        rows = rows[parts.value[0].rows]

    def survey(part: Compared) -> tuple[float, float, bool, bool, bool, float]:
        y, weights = part[0].response.y, part[0].response.total_weights
        low, high = (1, 1) if weights is None else (weights.min(initial=np.inf), weights.max(initial=0))
        return low, high, bool(np.isin(y, (0, 1)).all()), bool((y >= 0).all()), bool(y.any()), part[1].sum()

    lows, highs, binary, positive, some, means = zip(*parts.each(survey))
    events = model.predictor.family.is_binomial and min(lows) == max(highs) and all(binary)
    transformed = model.family == "gaussian" and response_name(model).strip("`") not in outline(test).names
    additive = not transformed and all(positive) and any(some) and sum(means) > 0
    return Scored(parts.map(totals_of).kept(), rows, bool(events), bool(additive))


def _moments(parts: Parts[Totals]) -> tuple[float, ...]:
    return parts.total(lambda own: (len(own["predicted"]), own["predicted"].sum(), (own["predicted"] ** 2).sum()))


def ample(model: Model, test: Source | None) -> Source | None:
    """The held-out rows that can be scored, if they are enough to compare level by level."""
    if test is None or (isinstance(test, Table) and test.height < _AMPLE):
        return None
    # `write_holdout` meets the same warnings and faults, and reports them.
    with cautions_held(), suppress(RatefitError):
        if not isinstance(test, Table):
            return priceable([model], test).left if score(model, test).count >= _AMPLE else None
        rows = score(model, test).rows
        return subset(test, np.isin(np.arange(test.height), rows, kind="table")) if len(rows) >= _AMPLE else None
    return None


def write_holdout(page: Document, model: Model, test: Source | None, *, headline: bool) -> Scored | None:
    if test is None:
        return None
    page.section("On held-out rows")
    with page.attempt("The test on held-out rows"):
        scored = score(model, test)
        if model.any_fit and model.terms and model.any_fit.sample.size == scored.count:
            own = compared(model, None, "report()").map(totals_of)
            if np.allclose(_moments(own), _moments(scored.parts), rtol=1e-9, atol=0):
                page.flag("The held-out rows seem to be the very rows fitted. If so, they are no independent test.")
        mean = model.options.method not in ("rq", "rlm")
        if not mean:
            page.say("This kind of model does not aim at the mean, so the totals are not expected to agree.")
        write_scores(page, scored, response_name(model), headline=headline, mean=mean)
        return scored
    return None


def gini_of(scored: Scored) -> float | None:
    return gini_index(*lorenz_curve(scored.parts, "predicted")) if scored.additive else None


def typical_error(scored: Scored) -> float:
    squares, exposure = scored.parts.total(
        lambda own: (((own["actual"] - own["predicted"]) ** 2 / own["exposure"]).sum(), own["exposure"].sum())
    )
    return float(np.sqrt(squares / exposure))


def write_scores(page: Document, scored: Scored, name: str, *, headline: bool, mean: bool = True) -> None:
    count = scored.count
    if count < 2 * page.fewest_rows:
        page.say(f"With only {counted(count)} held out, a result would show single rows.", "caution")
        page.flag(f"Only {counted(count)} could be tested, which is too few.")
        return
    for bands in range(max(min(_BANDS, count // 10), 2), 0, -1):
        table = calibration_table(scored.parts, bands=bands)
        if min(table["n"]) >= page.fewest_rows:
            break
    headlines = (_totals if scored.additive else _means)(page, scored, table, name)
    page.headlines += headlines * headline
    _exhibits(page, scored, table)
    if table.height > 1 and table["actual_rate"][-1] <= table["actual_rate"][0]:
        page.flag(
            "The predictions do not rank the held-out rows: the top band's outcome is no higher than the bottom's."
        )
    if mean and scored.additive:
        _concerns(page, scored, table)


def _totals(page: Document, scored: Scored, table: pl.DataFrame, name: str) -> list[tuple[str, str]]:
    actual, predicted = table.select(pl.col("actual", "predicted").sum()).row(0)
    ratio, gini, rows = percent(actual / predicted), fixed(gini_of(scored), 3), scored.count
    own = scored.in_memory if scored.events and isinstance(scored.parts, Whole) else None
    area = fixed(evaluate.roc(own["actual"] > 0, own["predicted"]).auc, 3) if own else None
    totals = [(f"Actual {name}", number(actual)), (f"Predicted {name}", number(predicted))]
    ranking = [("Gini index", gini), ("Area under the ROC curve (AUC)", area)]
    page.facts([*totals, ("Rows tested", fixed(rows)), ("Actual / predicted", ratio), *ranking])
    chance = "a Gini index of 0" + ", or an AUC of 0.5," * bool(area)
    page.say(f"The better the predictions rank the rows, the higher the index; {chance} is mere chance.", "small")
    low, high = table["actual_rate"][0], table["actual_rate"][-1]
    spread = ""
    if table.height > 1 and low > 0:
        times = number(high / low, 2 if high > 2 * low else 3)
        spread = f" The band predicted highest, of {table.height}, had {times} times the actual rate of the lowest."
    page.found(f"On {counted(rows, 'held-out row')}, actual {name} came to {ratio} of the prediction.{spread}")
    return [("Held-out actual / predicted", ratio), ("Held-out AUC", area) if area else ("Held-out Gini index", gini)]


def _means(page: Document, scored: Scored, table: pl.DataFrame, name: str) -> list[tuple[str, str]]:
    actual, predicted = (
        number(float(table[side].sum()) / float(table["exposure"].sum())) for side in ("actual", "predicted")
    )
    error, rows = number(typical_error(scored)), scored.count
    means = [("Mean actual", actual), ("Mean predicted", predicted)]
    page.facts([*means, ("Rows tested", fixed(rows)), ("Typical error (root mean square)", error)])
    page.found(
        f"On {counted(rows, 'held-out row')}, {name} averaged {actual} against a prediction of {predicted}. A single "
        f"prediction typically missed by {error}."
    )
    return [("Held-out typical error", error)]


def _exhibits(page: Document, scored: Scored, table: pl.DataFrame) -> None:
    page.figure(
        "Lift",
        lambda: draw_lift(table, scored.exposed),
        "Rows are put in bands by their prediction. The actual line should climb with the predicted one.",
    )
    if scored.events and not isinstance(scored.parts, Whole):
        page.needs_memory("the ROC curve")
    elif scored.events:
        own = scored.in_memory
        caption = "The further the curve lies above the diagonal, the better events are told from the rest."
        page.figure("ROC curve", lambda: plot.roc(own["actual"] > 0, own["predicted"]), caption)
    elif scored.additive:
        caption = "Actual over predicted in the same bands. Each stroke, a 95% interval, should reach the dashed line."
        page.figure("Calibration", lambda: plot.calibration(table), caption)
    rate = "mean" if not scored.exposed else "rate"
    columns = [cells.words("Band", table["band"]), cells.amounts("Rows", table["n"])]
    columns += [] if not scored.exposed else [cells.amounts("Exposure", table["exposure"])]
    columns += [cells.amounts(f"{side.capitalize()} {rate}", table[f"{side}_rate"]) for side in ("actual", "predicted")]
    if scored.additive:
        columns.append(cells.percents("Actual / predicted", table["ratio"]))
        columns.append(cells.intervals(cells.percents("", table["lower"]), cells.percents("", table["upper"])))
    page.table("By band of prediction", columns)


def _concerns(page: Document, scored: Scored, table: pl.DataFrame) -> None:
    whole = calibration_table(scored.parts, bands=1)
    misses = (pl.col("lower") > 1) | (pl.col("upper") < 1)
    if whole.filter(misses, (pl.col("ratio") - 1).abs() > _MATERIAL).height:
        page.flag(f"The held-out total is {percent(whole['ratio'][0])} of the prediction, more than chance explains.")
    elif (count := table.filter(misses).height) > 1:
        page.flag(f"In {count} of {table.height} bands of held-out rows, the prediction misses by more than chance.")
