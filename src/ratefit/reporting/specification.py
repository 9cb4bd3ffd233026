"""What a model is: its form, its terms and coefficients, and how they were chosen."""

import re
from collections import Counter

import numpy as np
import polars as pl

from ratefit import inference, plot
from ratefit.errors import counted, listed
from ratefit.explore.explanation.findings import Findings
from ratefit.formula.levels import UNSEEN
from ratefit.inference.effects import RATIOS
from ratefit.model.model import Model
from ratefit.model.tables import is_least_squares
from ratefit.reporting import cells
from ratefit.reporting.cells import fixed, number
from ratefit.reporting.document import SIGNIFICANT, Document
from ratefit.reporting.factors import MOST_DRAWN, factor_name, response_name

_MOST_TERMS_TESTED = 60
_METHODS = {"lm": "Least squares", "rlm": "Robust regression", "rq": "Quantile regression"}


def kind_of(model: Model) -> str:
    family = model.family.replace("_", " ").capitalize()
    kind = _METHODS.get(model.options.method, f"{family} model, {model.link} link")
    return kind + ", penalised" * bool(model.penalised) + ", stated and not fitted" * (model.options.method == "given")


def is_testable(model: Model, *, shrunk: bool = False) -> bool:
    """Whether tests that rest on the likelihood apply. `shrunk` allows s() and cred()."""
    unpenalised = model.penalised is None or (shrunk and not model.penalised.selects)
    return model.any_fit is not None and model.options.method in ("lm", "glm") and unpenalised


def short(model: Model, names: pl.Series) -> list[str]:
    return [model.predictor.coding.shortened(name) for name in names]


def plain(model: Model, labels: pl.Series) -> list[str]:
    """Terms by their columns, as in "age × area", where that leaves no doubt which is meant."""
    terms = model.predictor.coding.terms
    names = {node.text: " and ".join(node.columns) or node.text for node in terms.variables}
    uses = Counter(names.values())
    longest_first = sorted((text for text, name in names.items() if uses[name] == 1), key=len, reverse=True)
    term = re.compile(f"(^|:)({'|'.join(map(re.escape, longest_first))})(?=:|$)")
    renamed = (term.sub(lambda found: " × " * bool(found[1]) + names.get(found[2], ""), label) for label in labels)
    return [model.predictor.coding.shortened(name) for name in renamed]


def write_form(page: Document, model: Model, findings: Findings | None, *, effects: bool) -> None:
    page.section("Specification")
    page.say(model.penalised.formula if model.penalised else model.formula, "code")
    options, squares = model.options, is_least_squares(model)
    known = model.predictor.family.estimates_dispersion and not squares
    page.facts(
        [
            ("Kind", kind_of(model)),
            ("Column of exposure", options.exposure),
            ("Weights", options.weights),
            ("Quantile", number(options.tau)),
            ("Weight function", options.psi),
            ("Coefficients", fixed(len(model.coef))),
            ("Effective coefficients", fixed(model.edf, 1) if model.penalised else None),
            ("Variance explained (R²)", cells.percent(model.r_squared) if squares else None),
            ("Residual standard error", number(model.sigma) if squares or options.method == "rlm" else None),
            ("Deviance", None if squares else number(model.deviance, 5)),
            ("Deviance with no factors", None if squares else number(model.null_deviance, 5)),
            ("Dispersion", number(model.dispersion) if known else None),
            ("Theta", number(model.theta)),
            ("Tweedie power", number(model.power)),
            ("AIC", fixed(model.aic, 1)),
            ("BIC", fixed(model.bic, 1)),
        ]
    )
    if np.isfinite(model.deviance) and not squares:
        page.say("Deviance measures misfit; AIC and BIC add a charge for each coefficient. Lower is better.", "small")
    _summarise(page, model)
    if findings and effects:
        _in_words(page, findings)


def _summarise(page: Document, model: Model) -> None:
    columns = dict.fromkeys(name for node in model.predictor.coding.terms.variables for name in node.columns)
    rows = f", fitted to {counted(model.nobs)}" if model.nobs else ""
    share = f" It explains {cells.percent(model.r_squared)} of the variance." if is_least_squares(model) else ""
    page.found(
        f"The model describes {response_name(model)} by {cells.joined(columns, 12) or 'a constant alone'}{rows}.{share}"
    )
    for caution in model.cautions:
        page.flag(caution)
    if model.any_fit is None:
        page.flag("The model came without its data, so its fit and its assumptions were not checked here.")


def _in_words(page: Document, findings: Findings) -> None:
    """With no example of one level picked from very many."""
    sentences = []
    for passage in findings.passages:
        wide = passage.axis.kind == "levels" and len(passage.axis.labels) > MOST_DRAWN
        sentences.append(" ".join(filter(None, [*passage.notes, "" if wide else passage.example])))
    if findings.preface and any(sentences):
        page.heading("In words")
        page.say(findings.preface)
        page.bullets(filter(None, sentences))


def write_terms(page: Document, model: Model) -> None:
    if not is_testable(model) or not model.terms:
        return
    page.section("What each term adds")
    if len(model.terms) > _MOST_TERMS_TESTED:
        page.say(f"Not tested, as the model has over {_MOST_TERMS_TESTED} terms.", "caution")
        return
    with page.attempt("The test of each term"):
        table = inference.drop1(model)
        table = table.with_columns(pl.col("deviance") - pl.col("deviance").first())[1:]
        table = table.sort("deviance", descending=True, maintain_order=True)
        measure = "squared error" if is_least_squares(model) else "deviance"
        page.say(
            f"Each term was dropped in turn and the model refitted. The more the {measure} rises, the more the term "
            "adds. A p-value above 0.05 means that chance could explain it. Terms within an interaction stay in."
        )
        columns = [cells.words("Term", short(model, table["term"])), cells.amounts("Coefficients", table["df"])]
        page.table(
            "", [*columns, cells.amounts(f"Rise in {measure}", table["deviance"]), cells.p_values(table["p_value"])]
        )
        strong = plain(model, table.filter(pl.col("p_value") < SIGNIFICANT)["term"][:3])
        if strong and len(model.terms) > 1:
            page.found(f"The fit owes most to {', then '.join(strong)}.")
        if weak := plain(model, table.filter(pl.col("p_value") >= SIGNIFICANT)["term"]):
            page.flag(f"The data gives no clear support for {cells.joined(weak)}: chance could explain the effect.")


def write_coefficients(page: Document, model: Model) -> None:
    page.section("Coefficients")
    table, blocks = model.tidy(intervals=True), model.predictor.coding.blocks
    wide = [block for block in blocks if len(block.columns) > MOST_DRAWN]
    table = table.filter(~pl.int_range(pl.len()).is_in([place for block in wide for place in block.columns]))
    scale = "the response's own" if model.link == "identity" else f"the {model.link}"
    text = f"Estimates are on {scale} scale. That of a level is its difference from the base level."
    if any(part.variable.width > 1 for block in blocks for part in block.parts):
        text += " Those of a curve mean nothing one by one; see its figure."
    if model.penalised and model.penalised.selects:
        text += " The penalty chose among them, after which no standard error is valid."
    columns = [
        cells.words("Coefficient", _coefficient_names(model, table["term"])),
        cells.estimates("Estimate", table["estimate"]),
        cells.estimates("Standard error", table["std_error"]),
        cells.p_values(table["p_value"]),
    ]
    if model.link in RATIOS:
        with np.errstate(over="ignore"):
            ratio, lower, upper = np.exp(table["estimate", "lower", "upper"].to_numpy().T)
        text += f" exp(estimate) is the {RATIOS[model.link]}."
        text += " The interval is for that." * bool(np.isfinite(lower).any())
        columns.append(cells.estimates("exp(estimate)", ratio, 3))
        columns.append(cells.intervals(cells.estimates("", lower, 3), cells.estimates("", upper, 3)))
    else:
        columns.append(cells.intervals(cells.estimates("", table["lower"]), cells.estimates("", table["upper"])))
    columns.append(cells.words("Note", map(_note, table["estimate"])))
    page.say(text)
    omitted = [f"{model.predictor.coding.shortened(block.label)} ({len(block.columns):,})" for block in wide]
    note = f"Too many to list here, but in the saved model: the coefficients of {listed(omitted)}." if wide else ""
    page.table("", columns, note)


def _coefficient_names(model: Model, names: pl.Series) -> list[str]:
    """A level stands apart from its factor: "area: B" for "areaB"."""
    coding = model.predictor.coding
    levels = {
        node.text + level: f"{factor_name(model, node)}: {level}"
        for node, variable in coding.variables.items()
        for level in variable.levels
    }
    return [levels.get(name) or coding.shortened(name) for name in names]


def _note(estimate: float) -> str:
    return "repeats other terms" if np.isnan(estimate) else "no finite estimate" if np.isinf(estimate) else ""


def write_selection(page: Document, model: Model) -> None:
    if (steps := model.steps) is None:
        return
    page.section("How the terms were chosen")
    page.say(
        "Terms were added or dropped one at a time, for as long as that helped. The choice was made on the rows "
        "fitted, so the intervals and p-values of this model are somewhat too sure of themselves."
    )
    moves = steps.filter(pl.col("action") != "stay")
    last = moves.filter(pl.col("step") == steps["step"].max())
    rejected = last.filter(action="add")

    def columns(rows: pl.DataFrame) -> list[cells.Column]:
        changes = (f"{action.capitalize()} {term}" for action, term in zip(rows["action"], short(model, rows["term"])))
        return [
            cells.words("Step", rows["step"]),
            cells.words("Change", changes),
            cells.amounts("Coefficients", rows["df"]),
            cells.ratios("Criterion", rows["criterion"], 1),
            cells.p_values(rows["p_value"]),
            cells.words("Reason", rows["reason"]),
        ]

    note = "For least squares the criterion omits a constant, so only its changes match those of the AIC or BIC above."
    page.table("Changes made", columns(moves.filter("chosen")), note * is_least_squares(model))
    page.table("Rejected at the last step", columns(rejected)[1:])
    page.table("Every change tried", columns(moves), folded=True)
    dropped = moves.filter("chosen", action="drop")["term"]
    if out := short(
        model, pl.Series([t for t in dict.fromkeys([*rejected["term"], *dropped]) if t not in model.terms])
    ):
        page.found(f"Selection tried and rejected {cells.joined(out)}.")


def write_penalties(page: Document, model: Model) -> None:
    if (record := model.penalised) is None:
        return
    page.section("Penalties")
    page.say(
        "A penalty pulls estimates towards a smooth curve, each other or zero, most where data is thin. "
        "The effective coefficients say how much freedom each term kept."
    )
    terms = record.terms
    page.table(
        "",
        [
            cells.words("Term", short(model, terms["term"])),
            cells.words("Penalty", terms["penalty"]),
            cells.ratios("Effective coefficients", terms["edf"], 1),
            cells.estimates("Strength", terms["strength"]),
            cells.estimates("Spread of the levels' effects", terms["sd"]),
        ],
    )
    if removed := short(model, terms.filter(pl.col("edf") == 0)["term"]):
        page.found(f"The penalty left no effect of {cells.joined(removed)}.")
    if record.path is not None:
        caption = "The strength of the penalty was chosen by the error on rows left out in turn."
        page.figure("Cross-validation", lambda: plot.cross_validation(model), caption)
        page.figure("Coefficients at each strength", lambda: plot.path(model))
    if record.credibility is not None:
        for (term,), rows in record.credibility.filter(pl.col("level") != UNSEEN).group_by("term", maintain_order=True):
            low, middle, high = (cells.percent(rows["credibility"].quantile(share)) for share in (0, 0.5, 1))
            page.say(f"The credibility of the levels of {term} runs from {low} to {high}, with a median of {middle}.")
        page.say(f"A level that the data lacks is priced as {UNSEEN}, with no effect of its own.")
