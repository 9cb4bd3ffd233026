"""An experience study: actual against expected, the regression against the table, and the graduation tests."""

import polars as pl

from ratefit import plot
from ratefit.actuarial.experience import actual_vs_expected, graduation_tests
from ratefit.actuarial.experience.table import table_contents
from ratefit.data.frames import as_table
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.errors import counted
from ratefit.explore.variables import group_key
from ratefit.formula.columns import column
from ratefit.model.model import Model
from ratefit.reporting import cells, checks, factors, holdout, specification
from ratefit.reporting.cells import number, percent
from ratefit.reporting.document import SIGNIFICANT, Document
from ratefit.reporting.factors import MOST_DRAWN, MOST_LISTED, largest
from ratefit.reporting.models import explained
from ratefit.reporting.subjects import Experience

_MOST_AGES = 120
_TESTS = {
    "chi_square": ("Chi-square", "poor fit overall"),
    "standardised_deviations": ("Standardised deviations", "deviations of the wrong spread"),
    "signs": ("Signs", "too many ages on one side"),
    "runs": ("Runs", "stretches of ages on one side"),
    "cumulative_deviations": ("Cumulative deviations", "bias in total"),
    "serial_correlation": ("Serial correlation", "neighbouring ages that err together"),
}


def write_experience(page: Document, study: Experience, test: Source | None, periods: str | None) -> None:
    data = as_table(study.data)
    page.chapter("Actual against expected")
    _overall(page, study, data)
    for by in dict.fromkeys([*study.by, *filter(None, [study.age])]):
        name = factors.segment_name(data, by)
        page.section(f"By {name}")
        with page.attempt(f"The comparison by {name}"):
            _by_level(page, study, data, by, name)
    if (model := study.model) is not None:
        page.chapter("Regression against the table", about="Regression")
        page.say("The model multiplies the table's expected claims, so its relativities are adjustments to the table.")
        findings = explained(page, model)
        specification.write_form(page, model, findings, effects=True)
        specification.write_selection(page, model)
        specification.write_penalties(page, model)
        specification.write_terms(page, model)
        specification.write_coefficients(page, model)
        checks.write_checks(page, model, findings, lives=bool((column(data, study.actual) <= 1).all()))
        holdout.write_holdout(page, model, test, headline=False)
        checks.write_consistency(page, model, periods)
    if study.age is not None:
        page.chapter("Graduation tests")
        _graduation(page, study, data, study.age)


def _overall(page: Document, study: Experience, data: Table) -> None:
    page.section("In total")
    name = study.table_name or "the table"
    page.say(
        f"A ratio of 100% means that claims were as {name} expects. Credibility is full at 1,082 claims, which put "
        "the ratio within 5% of the truth nine times in ten."
    )
    if (table := study.table) is not None:
        basis_words = "(exact)" if table.age_basis == "exact" else f"at the {table.age_basis} birthday"
        page.say(f"The table has {table_contents(table, basis_words)}.")
    bases = {"By number": None} | ({f"By {study.amount}": study.amount} if study.amount else {})
    totals = pl.concat(
        actual_vs_expected(data, study.actual, study.expected, amount=amount, cluster=study.cluster)
        for amount in bases.values()
    )
    page.table("", [cells.words("Basis", bases), *_columns(totals)])
    whole = totals.row(0, named=True)
    page.headlines += [("Actual claims", number(whole["actual"])), ("Expected claims", number(whole["expected"]))]
    page.headlines += [("Actual / expected", percent(whole["ratio"])), ("Credibility", percent(whole["credibility"]))]
    for basis, row in zip(bases, totals.iter_rows(named=True)):
        span = f"{percent(row['lower'])} to {percent(row['upper'])}"
        page.found(f"{basis}, claims were {percent(row['ratio'])} of what {name} expects (95% interval {span}).")
    if whole["ratio"] is not None and not whole["lower"] <= 1 <= whole["upper"]:
        side = "fewer" if whole["ratio"] < 1 else "more"
        page.flag(f"There were clearly {side} claims than {name} expects, so it needs adjusting for this portfolio.")
    if whole["credibility"] < 1:
        page.flag(
            f"With {counted(whole['actual'], 'claim')}, the study is only {percent(whole['credibility'])} credible."
        )


def _columns(table: pl.DataFrame) -> list[cells.Column]:
    return [
        cells.amounts("Actual", table["actual"]),
        cells.amounts("Expected", table["expected"]),
        cells.percents("Ratio", table["ratio"]),
        cells.intervals(cells.percents("", table["lower"]), cells.percents("", table["upper"])),
        cells.percents("Credibility", table["credibility"]),
    ]


def _ratios(page: Document, study: Experience, data: Table, by: str) -> tuple[pl.DataFrame, pl.DataFrame | None, int]:
    """The levels that may be shown, by number and by amount, and how many levels there are."""
    columns = {
        "level": group_key(data, by),
        "actual": column(data, study.actual),
        "expected": column(data, study.expected),
    }
    columns |= {role: column(data, text) for role, text in (("size", study.amount), ("life", study.cluster)) if text}
    rows, life = pl.DataFrame(columns), "life" if study.cluster else None
    # A row may be a cell of many lives, but one that expects less than a claim may be a single life.
    members = pl.col("life").n_unique() if life else pl.len()
    enough = (members >= page.fewest_rows) | (pl.col("expected").max() >= 1)
    shown = rows.group_by("level").agg(enough=enough).filter("enough")
    counts = actual_vs_expected(rows, "actual", "expected", "level", cluster=life)
    kept = counts["level"].is_in(shown["level"].implode(), nulls_equal=True)
    if study.amount is None:
        return counts.filter(kept), None, counts.height
    # The amount of a level's few claims is nearly that of each.
    amounts = actual_vs_expected(rows, "actual", "expected", "level", amount="size", cluster=life)
    amounts = amounts.filter(kept & ~counts["actual"].is_between(0, page.fewest_rows, closed="none"))
    return counts.filter(kept), amounts, counts.height


def _draw(page: Document, table: pl.DataFrame, name: str, title: str, note: str = "") -> None:
    most = _MOST_AGES if table["level"].dtype.is_numeric() else MOST_DRAWN
    drawn = largest(table, most, "expected").rename({"level": name if name not in table.columns else f"{name} "})
    caption = "Strokes are 95% intervals." + " The largest levels only." * (table.height > most) + note
    page.figure(title, lambda: plot.actual_vs_expected(drawn), caption)


def _by_level(page: Document, study: Experience, data: Table, by: str, name: str) -> None:
    table, amounts, count = _ratios(page, study, data, by)
    if table.is_empty():
        page.say(factors.withheld(count))
        return
    _draw(page, table, name, f"Actual / expected by {name}")
    if amounts is not None and amounts.height:
        note = f" Levels with 1 to {page.fewest_rows - 1} claims are not shown." * (amounts.height < table.height)
        _draw(page, amounts, name, f"The same, weighted by {study.amount}", note)
        weighted = amounts.select("level", weighted="ratio")
        table = table.join(weighted, "level", "left", nulls_equal=True, maintain_order="left")

    def listing(most: int) -> list[cells.Column]:
        part = largest(table, most, "expected")
        by_amount = [cells.percents(f"Ratio by {study.amount}", part["weighted"])] if "weighted" in part else []
        return [cells.levels("Level", part["level"]), *_columns(part), *by_amount]

    if by == study.age and table.height > MOST_DRAWN:
        page.long_table("Age by age", listing(MOST_LISTED), factors.withheld(count - table.height))
        return
    factors.list_levels(page, listing(MOST_DRAWN), listing(MOST_LISTED), count)
    credible = table.filter(pl.col("actual") >= 10).sort("ratio", maintain_order=True)
    if credible.height > 1:
        ends = credible[[0, -1]]
        low, high = (f"{percent(r)} ({n})" for r, n in zip(ends["ratio"], cells.levels("", ends["level"]).cells))
        among = ", among levels with ten claims or more" * (credible.height < count)
        page.found(f"By {name}, the ratio runs from {low} to {high}{among}.")


def _graduation(page: Document, study: Experience, data: Table, age: str) -> None:
    page.say(
        f"Claims are totalled by {age}, and neighbours merged until each cell expects five. A p-value under 0.05 is "
        "evidence of the fault that the test looks for."
    )
    columns = [
        cells.words(heading, (test[k] for test in _TESTS.values())) for k, heading in enumerate(("Test", "Looks for"))
    ]
    for name, model in ({"table": None} | ({"regression": study.model} if study.model else {})).items():
        with page.attempt(f"The graduation tests of the {name}"):
            tests = _tested(study, data, age, model)
            statistics = [
                cells.fixed(value, 0 if test in ("signs", "runs") else 2)
                for test, value in tests["test", "statistic"].rows()
            ]
            columns.append(cells.Column(f"{name.capitalize()}: statistic", statistics))
            columns.append(cells.p_values(tests["p_value"]))
            if failed := [_TESTS[test][1] for test in tests.filter(pl.col("p_value") < SIGNIFICANT)["test"]]:
                page.flag(f"The {name} fails {len(failed)} of the 6 graduation tests, showing {cells.joined(failed)}.")
            else:
                page.found(f"The {name} passes all 6 graduation tests along {age}.")
    if len(columns) > 2:
        note = "The regression was fitted to these claims, so its cumulative deviation is near zero by design."
        page.table("", columns, note if study.model else "")


def _tested(study: Experience, data: Table, age: str, model: Model | None) -> pl.DataFrame:
    if model is None:
        return graduation_tests(data, study.actual, study.expected, age, parameters=0).tidy()
    columns = {"age": column(data, age), "actual": column(data, study.actual), "fitted": model.predict(data)}
    columns |= {name: data[name] for name in data.names if name == "initial_exposure"}
    rows = pl.DataFrame(columns).filter(pl.col("fitted").is_not_nan())
    # Only the level and the terms in age spend degrees of freedom on totals by age.
    blocks = model.predictor.coding.blocks
    spent = sum(len(b.columns) for b in blocks if all(node.columns == [age] for node in b.term))
    return graduation_tests(rows, "actual", "fitted", "age", parameters=min(spent, model.edf)).tidy()
