"""The chapter on one model, and the comparison of several."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ratefit import inference, plot
from ratefit.data.sources import Source
from ratefit.errors import RatefitError
from ratefit.explore.explanation.axes import axes_of
from ratefit.explore.explanation.findings import Findings, findings_of
from ratefit.model.model import Model
from ratefit.model.tables import is_least_squares
from ratefit.partitions.parts import Whole
from ratefit.plot import canvas
from ratefit.plot.words import distinct_labels
from ratefit.reporting import cells, checks, factors, holdout, specification
from ratefit.reporting.document import Document
from ratefit.reporting.holdout import Scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def explained(page: Document, model: Model) -> Findings | None:
    with page.attempt("The explanation, with its tests of the assumptions,"):
        return findings_of(model, axes_of(model, {}), {}, 0.95)
    return None


def write_model(
    page: Document, model: Model, test: Source | None, periods: str | None, *, in_plan: bool = False
) -> Scored | None:
    """A rating plan shows the relativities of its models itself, on its own bases."""
    findings = explained(page, model)
    specification.write_form(page, model, findings, effects=not in_plan)
    specification.write_selection(page, model)
    specification.write_penalties(page, model)
    specification.write_terms(page, model)
    (factors.write_observed if in_plan else factors.write_factors)(page, model, holdout.ample(model, test))
    checks.write_checks(page, model, findings)
    scored = holdout.write_holdout(page, model, test, headline=not page.about)
    checks.write_consistency(page, model, periods)
    specification.write_coefficients(page, model)
    return scored


def write_models(page: Document, models: Mapping[str, Model], test: Source | None, periods: str | None) -> None:
    several, scores = len(models) > 1, {}
    for name, model in models.items():
        page.chapter(_title(name, several), about=name if several else "")
        if not several:
            page.headlines += [("Rows fitted", cells.fixed(model.nobs))] * bool(model.nobs)
            page.headlines.append(("Coefficients", cells.fixed(len(model.coef))))
            if is_least_squares(model):
                page.headlines.append(("Variance explained", cells.percent(model.r_squared)))
        scores[name] = write_model(page, model, test, periods)
    if several:
        page.chapter("The models compared")
        page.headlines.append(("Models compared", str(len(models))))
        with page.attempt("The comparison of the models"):
            _compare(page, models, scores)


def _title(name: str, several: bool) -> str:
    if not several and name.lower() in ("model", "the model"):
        return "The model"
    return name if name.startswith("Model ") else f"The model “{name}”"


def _compare(page: Document, models: Mapping[str, Model], scores: Mapping[str, Scored | None]) -> None:
    names, each = list(models), list(models.values())
    shown = [s if s and s.count >= 2 * page.fewest_rows else None for s in scores.values()]
    ginis = [holdout.gini_of(s) if s else None for s in shown]
    errors = [holdout.typical_error(s) if s and not s.additive else None for s in shown]
    columns = [
        cells.words("Model", names),
        cells.words("Kind", map(specification.kind_of, each)),
        cells.amounts("Rows", (model.nobs or None for model in each)),
        cells.amounts("Coefficients", (model.edf for model in each), 3),
        cells.ratios("Held-out Gini", ginis),
        cells.amounts("Held-out typical error", errors),
    ]
    try:
        table = inference.anova(*each)
    except RatefitError as refusal:
        page.table("", columns, f"Their likelihoods are not compared. {refusal}")
    else:
        columns += [cells.ratios(name.upper(), table[name], 1) for name in ("aic", "bic")]
        note = (
            "A lower AIC or BIC is better. A p-value tests a model against the one above, if either contains the other."
        )
        page.table("", [*columns, cells.p_values(table["p_value"])], note)
        if (aic := table["aic"].fill_nan(None)).null_count() == 0:
            first, second = aic.arg_sort()[:2]
            lead = cells.fixed(aic[second] - aic[first], 1)
            page.found(f"By AIC, the best fit for its size is {names[first]}, ahead of {names[second]} by {lead}.")
            page.headlines.append(("Lowest AIC", names[first]))
    ranked = sorted((-gini, name) for gini, name in zip(ginis, names) if gini is not None)
    if len(ranked) > 1:
        _double_lift(page, {name: scored for _, name in ranked[:2] if (scored := scores[name])})
    page.findings.sort(key=lambda finding: bool(finding.about))


def _double_lift(page: Document, scores: Mapping[str, Scored]) -> None:
    (name, best), (other, second) = scores.items()
    if not isinstance(best.parts, Whole):
        page.say("The double lift of the two best models is left out, as the held-out rows are in partitions.", "small")
        return
    own, others = best.in_memory, second.in_memory
    if not np.array_equal(best.rows, second.rows) or not np.array_equal(own["actual"], others["actual"]):
        return
    page.headlines.append(("Best held-out ranking", name))
    page.found(f"{name} ranks the held-out rows best, with a Gini index of {cells.fixed(holdout.gini_of(best), 3)}.")

    def draw() -> "Figure":
        figure = plot.double_lift(
            own["actual"], own["predicted"], others["predicted"], exposure=own["exposure"] if best.exposed else None
        )
        ax, names = figure.axes[0], distinct_labels([name, other], 18)
        canvas.legend(ax, list(zip(ax.lines, ["Actual", *names])), "above")
        canvas.label(ax, f"Band of {' / '.join(names)}, lowest first")
        return figure

    if min(own["predicted"].min(), others["predicted"].min()) > 0 and len(best.rows) >= 200:
        caption = "The models disagree most in the bands at each end, where the better stays nearer to the actual line."
        page.figure("Double lift on held-out rows", draw, caption)
