"""What the residuals say of a model: its assumptions, influence, collinearity, missed interactions and consistency."""

from functools import partial

import numpy as np
import polars as pl

from ratefit import inference, plot
from ratefit.actuarial.pricing import consistency
from ratefit.errors import cautions_held, counted
from ratefit.evaluate import binned_residuals
from ratefit.explore.explanation.checks import Finding
from ratefit.explore.explanation.findings import Findings
from ratefit.formula.terms import Term, label
from ratefit.model.model import Model
from ratefit.reporting import cells
from ratefit.reporting.document import SIGNIFICANT, Document
from ratefit.reporting.factors import MOST_DRAWN
from ratefit.reporting.specification import is_testable, plain

_BINS = 30
_COOKS, _RESIDUAL, _INFLATION, _DISPERSION = 0.5, 3, 5, 1.2
_MOST_SEARCHED = 20  # main effects, whose pairs are tested
_MOST_FOR_INFLATION = 1_000  # coefficients
_DOUBTS = {
    "Linearity": "The residuals bend with the fitted values, so the model runs high in some ranges and low in others.",
    "Variance": "The data's spread is not what the model assumes, so its intervals and p-values can mislead.",
    "Independence": "Neighbouring rows' errors are related. If the order is of time or place, intervals can mislead.",
    "Normality": "The errors are not normal, which matters most for the range of a single prediction.",
}


def write_checks(page: Document, model: Model, findings: Findings | None, *, lives: bool = False) -> None:
    """Rows that are single `lives` have no residuals worth judging, since a claim cuts a row's own exposure short."""
    if model.any_fit is None:
        return
    page.section("Checks of the fit")
    if lives:
        page.say("The residuals of single lives say little. Judge the spread by the ratios and the graduation tests.")
    else:
        with page.attempt("The residuals"):
            _residuals(page, model)
    if findings is not None:
        _assumptions(page, model, [c for c in findings.checks if not (lives and c.assumption == "Variance")])
    if not is_testable(model, shrunk=True):
        untested = (
            "The assumptions, influence, collinearity and missed interactions were not tested: the tests do not hold "
            "for such a fit."
        )
        page.say(untested)
        page.flag(untested)
        return
    for title, check, applies in (
        ("Influence", _influence, True),
        ("Collinearity", _collinearity, is_testable(model) and len(model.terms) > 1),
        ("Interactions left out", _interactions, _has_open_pairs(model.predictor.coding.terms.terms)),
    ):
        if applies:
            page.heading(title)
            with page.attempt(f"The check of {title.lower()}"):
                check(page, model)


def _residuals(page: Document, model: Model) -> None:
    bins = min(_BINS, model.nobs // 10)
    # Ties can leave a bin with few rows. Among many rows, that is not worth a second sort.
    while bins > 1 and model.nobs < 50_000 and min(binned_residuals(model, bins=bins)["n"]) < page.fewest_rows:
        bins //= 2
    if bins > 1:
        caption = "Each dot is the mean error of a group of rows. About 95% should lie in the grey band, in no pattern."
        page.figure("Residuals by fitted value", lambda: plot.binned_residuals(model, bins=bins), caption)
    quantile = model.options.method == "glm" and not model.family.startswith("quasi")
    kind, caption = (
        ("quantile", "If the family is right, these follow the bell curve.") if quantile else ("deviance", "")
    )
    if model.fit is None:
        page.needs_memory("the distribution of single residuals")
        return
    if bins > 1 or page.show_rows:
        page.figure(
            "Distribution of residuals",
            lambda: plot.residual_histogram(model, type=kind, seed=page.seed),
            caption or "The curve is the normal distribution with the same mean and spread.",
        )
    else:
        page.say("There are too few rows to draw the residuals without showing single rows.")
    if page.show_rows and is_testable(model):
        page.figure("Residuals row by row", lambda: plot.diagnostics(model), "Numbers are rows, counted from 0.")


def _assumptions(page: Document, model: Model, checks: list[Finding]) -> None:
    page.heading("Assumptions and dispersion")
    checks = [check for check in checks if check.verdict != "not assumed"]
    doubted = [check.assumption for check in checks if check.verdict == "doubtful"]
    page.table(
        "",
        [
            cells.words("Assumption", (check.assumption for check in checks)),
            cells.words("Verdict", (check.verdict.replace(" ", "\N{NO-BREAK SPACE}") for check in checks)),
            cells.words("Evidence", (check.plain for check in checks)),
        ],
        "With many rows, a departure can be clear and yet too small to matter." * bool(doubted),
    )
    for assumption in doubted:
        page.flag(_DOUBTS[assumption])
    for check in checks:
        if check.failed:
            page.flag(f"The check of {check.assumption.lower()} could not be made.")
    untested = any(check.assumption == "Variance" and check.verdict == "not checked" for check in checks)
    if untested and is_testable(model, shrunk=True) and not model.predictor.family.estimates_dispersion:
        with cautions_held():  # the table says that it is no test
            dispersion = inference.dispersion_test(model).dispersion if model.df_residual >= 1 else np.nan
        if dispersion > _DISPERSION:
            page.flag(
                f"The counts vary {dispersion:.2f} times as much as the model assumes. They are too sparse to test "
                "that, but the intervals may be too narrow."
            )


def _influence(page: Document, model: Model) -> None:
    if model.fit is None:
        page.needs_memory("the search for outlying and influential rows")
        return
    rows = inference.outliers(model, residual=_RESIDUAL, cooks_distance=_COOKS)
    far, pulling, alone = (
        rows.filter(condition).height
        for condition in (
            pl.col("student_residual").fill_nan(0).abs() > _RESIDUAL,
            pl.col("cooks_distance").fill_nan(0) > _COOKS,
            pl.col("leverage") == 1,
        )
    )
    page.facts(
        [
            (f"Rows far from their fit (studentised residual over {_RESIDUAL})", f"{far:,}"),
            (f"Rows that move the fit (Cook's distance over {_COOKS})", f"{pulling:,}"),
            ("Rows that fix a coefficient alone (leverage 1)", f"{alone:,}"),
        ]
    )
    if far:
        skewed = " Rare events and skewed amounts give more." * (model.family != "gaussian")
        page.say(f"Normal errors would put about 3 rows in 1,000 that far out.{skewed}", "small")
    if pulling or alone:
        page.flag(f"Estimates depend heavily on {counted(pulling + alone)}. Check that the data there is right.")
    if page.show_rows:
        rows = rows.head(10)
        names = {"actual": "Actual", "fitted": "Fitted", "student_residual": "Studentised residual"}
        names |= {"leverage": "Leverage", "cooks_distance": "Cook's distance"}
        columns = [cells.amounts(heading, rows[name]) for name, heading in names.items()]
        page.table("The most influential of those rows", [cells.words("Row, from 0", rows["row"]), *columns])


def _collinearity(page: Document, model: Model) -> None:
    if len(model.coef) > _MOST_FOR_INFLATION:
        page.say(f"Not measured, as the model has over {_MOST_FOR_INFLATION:,} coefficients.")
        return
    table = inference.vif(model).with_columns(each=pl.col("gvif") ** (1 / pl.col("df")))
    terms = model.predictor.coding.terms.terms
    crossed = [label(term) for term in terms if any({*term} < {*other} for other in terms)]
    table = table.filter(~pl.col("term").is_in(crossed)).sort("each", descending=True, maintain_order=True)
    names, high = plain(model, table["term"]), table.filter(pl.col("each") > _INFLATION).height
    page.say(
        "Variance inflation says how far a term's overlap with the others blurs its estimates: 1 is no overlap, and "
        f"over {_INFLATION} is high. The largest, for each coefficient, is {table['each'][0]:,.2f}, for {names[0]}."
        + " Terms within an interaction overlap with it by design, and are left aside."
        * bool(crossed)
    )
    if high:
        page.table("", [cells.words("Term", names), cells.ratios("Variance inflation", table["each"], 2)])
        page.flag(f"The effects of {cells.joined(names[:high])} overlap with other terms, and are hard to tell apart.")


def _has_open_pairs(terms: tuple[Term, ...]) -> bool:
    mains = sum(len(term) == 1 for term in terms)
    return mains * (mains - 1) // 2 > sum(len(term) == 2 for term in terms)


def _interactions(page: Document, model: Model) -> None:
    blocks = model.predictor.coding.blocks
    if len(blocks) > _MOST_SEARCHED + 1 or max(len(block.columns) for block in blocks) > 4 * MOST_DRAWN:
        page.say("Not searched for, as the model has too many terms or levels.")
        return
    table = inference.interactions(model)
    clear = table.filter(pl.col("p_adjusted") < SIGNIFICANT)
    page.say(
        f"{counted(table.height, 'pair')} of terms could be tested for an effect of one that depends on the other. "
        f"Allowing for the number of tests, there is evidence for {clear.height or 'none'}."
    )
    if clear.height:
        names = plain(model, clear["term"][:5])
        columns = [cells.words("Pair", names), cells.amounts("Coefficients", clear["df"][:5])]
        columns += [cells.ratios("Score statistic", clear["statistic"][:5], 1)]
        page.table("The strongest", [*columns, cells.p_values(clear["p_adjusted"][:5], "Adjusted p-value")])
        page.flag(
            f"There is evidence for {counted(clear.height, 'interaction')} that the model lacks"
            f"{', above all' if clear.height > 1 else ':'} {names[0]}."
        )


def write_consistency(page: Document, model: Model, by: str | None) -> None:
    if by is None or not model.terms:
        return
    page.section(f"Consistency across {by}")
    if model.fit is None and model.any_fit is not None:
        page.needs_memory("the test of consistency")
        return
    with page.attempt("The test of consistency"):
        result = consistency(model, by, seed=page.seed)
        tests = result.tests.sort("p_value", nulls_last=True, maintain_order=True)
        page.say(
            f"Each factor in turn was allowed a different effect for each value of {by}. A p-value under 0.05 says "
            "that the effect changes, though one factor in twenty does so by chance."
        )
        columns = [cells.words("Factor", tests["term"]), cells.amounts("Extra coefficients", tests["df"])]
        page.table("", [*columns, cells.ratios("Statistic", tests["statistic"], 2), cells.p_values(tests["p_value"])])
        if changing := tests.filter(pl.col("p_value") < SIGNIFICANT)["term"].to_list():
            page.flag(f"The effect of {cells.joined(changing)} differs across {by}, and may not hold in future.")
        else:
            page.found(f"No factor's effect differs clearly across {by}.")
        for term in tests["term"][:2]:
            table = result.tables[term]
            if table.dtypes[0] != pl.String or table.height <= MOST_DRAWN * table["period"].n_unique():
                page.figure(f"{term} across {by}", partial(plot.consistency, result, term))
