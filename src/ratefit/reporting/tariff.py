"""A rating plan: its base rate and tables, its test on held-out policies, and who moves."""

from functools import partial

import numpy as np
import polars as pl

from ratefit import plot
from ratefit.actuarial.pricing import RatingPlan, dislocation
from ratefit.data.frames import as_table
from ratefit.data.partitioned import outline
from ratefit.data.sources import Source
from ratefit.errors import RatefitError, counted, listed
from ratefit.evaluate.by_factor import exposure_name
from ratefit.evaluate.compared import Compared, compared
from ratefit.evaluate.inputs import Totals
from ratefit.evaluate.outcomes import totals_of
from ratefit.formula.columns import column, named_node, subset
from ratefit.formula.findings import tallied
from ratefit.formula.scope import Scope
from ratefit.formula.streamed import parts_of
from ratefit.formula.values import Numbers
from ratefit.model.model import Model
from ratefit.model.partitioned_prediction import without_rows
from ratefit.reporting import cells, charts, factors, holdout
from ratefit.reporting.cells import fixed, number, percent
from ratefit.reporting.document import Document
from ratefit.reporting.factors import MOST_DRAWN, MOST_LISTED, largest
from ratefit.reporting.models import write_model
from ratefit.reporting.subjects import Tariff

_STEPS = {
    "indicated": "The models' rate with every factor at its base",
    "selections": "Keeps the total premium as indicated, after the selected relativities",
    "balance": "Brings modelled losses to the actual losses",
    "excess": "Spreads the losses above the cap over all policies",
    "trend": "Carries costs forward to the period priced",
}
_MATERIAL, _LARGE_MOVE = 0.02, 0.25


def write_tariff(page: Document, tariff: Tariff, test: Source | None, periods: str | None) -> None:
    page.chapter("The rating plan")
    _base_rate(page, tariff.plan, "losses" if tariff.severity else factors.response_name(tariff.frequency))
    if tariff.plan.tables:
        page.section("Relativities")
        spans = any((table["lower"] < table["upper"]).any() for table in tariff.plan.tables.values())
        page.say(
            "A policy's premium is the base rate times one relativity from each table. Each is 1 at its base, with the "
            "other factors held fixed." + " Strokes and shading are the intervals of what the models indicate." * spans
        )
    for name, table in tariff.plan.tables.items():
        with page.attempt(f"The table of {name}"):
            _table(page, tariff, name, table)
    if test is not None and tariff.severity is not None:
        page.section("The plan on held-out policies")
        with page.attempt("The test of the plan on held-out rows"):
            _held_out(page, tariff, test)
    if tariff.current is not None:
        page.chapter("Dislocation")
        with page.attempt("The dislocation"):
            _dislocation(page, tariff, tariff.current)
    models = {"Frequency": tariff.frequency, "Severity": tariff.severity}
    for name, model in models.items() if tariff.severity else [("", tariff.frequency)]:
        assert model is not None
        page.chapter(f"The {name.lower()} model" if name else "The model", about=name)
        write_model(page, model, test, periods, in_plan=True)


def _base_rate(page: Document, plan: RatingPlan, outcome: str) -> None:
    page.section("Base rate")
    steps, totals = plan.steps, plan.reconciliation
    page.table(
        "",
        [
            cells.words("Step", [*(step.capitalize() for step in steps), "Base rate"]),
            cells.words("What it is", [*map(_STEPS.get, steps), None]),
            cells.ratios("Factor", [None, *list(steps.values())[1:], None], 4),
            cells.amounts("Rate per unit of exposure", [*np.cumprod(list(steps.values())), plan.base_rate], 5),
        ],
        f"Held fixed in pricing: {listed(f'{name} = {value}' for name, value in plan.held.items())}." * bool(plan.held),
        total=True,
    )
    page.headlines.append(("Base rate", number(plan.base_rate, 5)))
    page.found(
        f"The base rate is {number(plan.base_rate, 5)} per unit of exposure"
        + f", and is multiplied by relativities for {cells.joined(plan.tables, 12)}" * bool(plan.tables)
        + "."
    )
    if totals.ratio is not None:
        page.heading("Reconciliation on the policies fitted" + ", before those adjustments" * (len(steps) > 1))
        page.facts(
            [
                (f"Actual {outcome}", number(totals.actual)),
                (f"Modelled {outcome}", number(totals.modelled)),
                ("Exposure", number(totals.exposure)),
                ("Modelled / actual", percent(totals.ratio)),
                ("Claims in the frequency model", number(totals.frequency_claims)),
                ("Claims in the severity model", number(totals.severity_claims)),
            ]
        )
        page.headlines.append((f"Modelled / actual {outcome}", percent(totals.ratio)))
        if abs(totals.ratio - 1) > _MATERIAL and "balance" not in steps:
            page.flag(f"The modelled total is {percent(totals.ratio)} of the actual, and the plan is not balanced.")
    for caution in plan.cautions:
        page.flag(caution)


def _thin_levels(page: Document, tariff: Tariff, name: str) -> list[str]:
    model = tariff.frequency
    for predictor in factors.predictors(model) if model.any_fit and not page.show_rows else []:
        if predictor.name == name:
            return factors.observed(model, predictor).filter(pl.col("n") < page.fewest_rows)["level"].to_list()
    return []


def _table(page: Document, tariff: Tariff, name: str, table: pl.DataFrame) -> None:
    keys, count = table.columns[: table.columns.index("relativity")], table.height
    curve = len(keys) == 1 and charts.is_curve(table)
    if lacking := table["relativity"].null_count():
        page.flag(
            f"The table of {name} has no relativity in {lacking:,} of its {count:,} rows, which cannot be priced."
        )
    if chosen := table["selected"].count():
        page.flag(f"The table of {name} has {counted(chosen, 'value')} selected by judgement.")
    if len(keys) == 1 and not curve:
        table = table.filter(~pl.col(keys[0]).cast(pl.String).is_in(_thin_levels(page, tariff, name)))
    if len(keys) == 1 and table.height:
        drawn = table.select(pl.first().alias("level"), "lower", "upper", "exposure", "note", value="relativity")
        factors.draw_relativities(page, drawn, name, "Relativity", "Exposure", multiplies=True)
    else:
        page.heading(name)
    sources = [part for part in ("frequency", "severity") if tariff.severity and (table[part] != 1).any()]
    parts = sources * (len(sources) > 1) + ["indicated"] * ("selections" in tariff.plan.steps) + ["relativity"]
    note = f"From the {sources[0]} model alone." if len(sources) == 1 else ""
    base = (pl.col("relativity") == 1) & (pl.col("lower") == pl.col("upper")).fill_null(True) & (len(keys) == 1)
    remark = pl.when(pl.col("selected").is_not_null()).then(pl.lit("selected")).when(base).then(pl.lit("base"))
    table = table.with_columns(note=remark.otherwise("note"))

    def columns(rows: pl.DataFrame) -> list[cells.Column]:
        spans = cells.intervals(cells.ratios("", rows["lower"]), cells.ratios("", rows["upper"]), tariff.plan.level)
        return [
            *(cells.levels(key if len(keys) > 1 else "Value" if curve else "Level", rows[key]) for key in keys),
            *([] if curve else [cells.amounts("Exposure", rows["exposure"])]),
            *(cells.ratios(part.capitalize(), rows[part]) for part in parts),
            *cells.with_notes(spans, rows["note"]),
        ]

    if curve:
        page.table("", columns(factors.some_points(table)), f"Points on the curve, which prices every value. {note}")
    else:
        first, rest = (columns(largest(table, most)) for most in (MOST_DRAWN, MOST_LISTED))
        factors.list_levels(page, first, rest, count, note)


def _held_out(page: Document, tariff: Tariff, test: Source) -> None:
    """Frequency times severity against the losses, which must be a total on each policy's row."""
    frequency, severity = tariff.frequency, tariff.severity
    assert severity is not None
    if severity.options.exposure is None or _least(test, severity.options.exposure) != 0:
        page.say("The models are tested one by one, below. A joint test needs each policy's total losses on its row.")
        return
    if frequency.options.weights or frequency.options.repeats:
        counts = factors.response_name(frequency)
        raise RatefitError(f"The model of {counts} is weighted, so its rows are not single policies.")
    terms, costs = severity.predictor.coding.terms, without_rows(severity)
    columns = Scope(outline(test)).names([*filter(None, [terms.response]), *terms.variables, *terms.offsets])
    columns += _columns(test, severity.options.exposure)
    claims = compared(frequency, holdout.priceable([frequency, severity], test).left, "report()", columns)
    parts = claims.map(lambda part: tallied(lambda: _losses(costs, part))).kept()
    gaps, tally = parts.total(lambda own: (own[0][1], own[1]))
    tally.give()
    page.say("The prediction is frequency times severity, before any selection, loading or trend.")
    if gaps:
        page.flag(f"The test of the plan leaves out {gaps:,} held-out policies with a gap.")
    scored = holdout.Scored(parts.map(lambda own: own[0][0]))
    holdout.write_scores(page, scored, factors.response_name(severity), headline=True)


def _columns(test: Source, text: str) -> list[str]:
    return Scope(outline(test)).names([named_node(outline(test), text)])


def _least(test: Source, text: str) -> float | None:
    lows = parts_of(test, _columns(test, text)).each(lambda part: column(part, text).min())
    return min((low for low in lows if isinstance(low, int | float)), default=None)


def _losses(severity: Model, claims: Compared) -> tuple[Totals, int]:
    """Each policy's actual and predicted losses, and how many policies are left out for a gap."""
    sample, counts, coding = claims[0], totals_of(claims), severity.predictor.coding
    if not sample.size:
        return counts, 0
    policies = sample.table
    if sample.rows is not None:
        policies = subset(policies, np.isin(np.arange(policies.height), sample.rows, kind="table"))
    assert coding.terms.response is not None
    cost = np.exp(severity.predict(policies, type="link"))
    losses = Scope(policies, coding.learnt, frozen=True).column(coding.terms.response)
    # Anything else is a column of nothing but gaps, which has no real type.
    actual = losses.values if isinstance(losses, Numbers) else np.full(sample.size, np.nan)
    actual = np.where(counts["actual"] == 0, np.nan_to_num(actual), actual).astype(float)
    known = np.isfinite(actual + cost)
    totals = {"actual": actual, "predicted": counts["predicted"] * cost, "exposure": counts["exposure"]}
    return {name: values[known] for name, values in totals.items()}, int((~known).sum())


def _dislocation(page: Document, tariff: Tariff, current: RatingPlan | str) -> None:
    model = tariff.frequency
    if tariff.policies is None and model.fit is None and model.any_fit is not None:
        page.needs_memory("the dislocation")
        return
    policies = (
        model.require_fit_in_memory("Dislocation").sample.table
        if tariff.policies is None
        else as_table(tariff.policies)
    )
    old = column(policies, current) if isinstance(current, str) else current.predict(policies)
    rates = pl.DataFrame({"current premium": old, "new premium": tariff.plan.predict(policies)})
    unit = exposure_name(model)
    rates = rates.with_columns(exposure=column(policies, unit) if unit else 1.0).fill_nan(None)
    compare = partial(dislocation, "current premium", "new premium", exposure="exposure")
    moves = compare(rates)
    whole, bands = moves.overall.row(0, named=True), moves.bands
    change = percent(whole["change"], "+")
    page.say(f"The new plan against the current one, on {whole['policies']:,} policies.")
    page.facts([("Current premium", number(whole["old"])), ("New premium", number(whole["new"])), ("Change", change)])
    page.headlines.append(("Change in premium", change))
    page.found(
        f"Against the current plan, total premium changes by {change}: it rises for {percent(whole['share_up'])} of "
        f"the exposure and falls for {percent(whole['share_down'])}."
    )
    if share := bands.filter((pl.col("lower") >= _LARGE_MOVE) | (pl.col("upper") <= -_LARGE_MOVE))["share"].sum():
        size = percent(float(share)) if share >= 0.001 else "under 0.1%"
        page.flag(f"The premium moves by more than {_LARGE_MOVE:.0%} for {size} of the exposure.")
    page.figure("Exposure by size of change", lambda: plot.dislocation(moves))
    columns = [cells.words("Change", bands["band"]), cells.amounts("Policies", bands["policies"])]
    page.table("", [*columns, cells.percents("Share of exposure", bands["share"])])
    for by in tariff.segments:
        name = factors.segment_name(policies, by)
        page.heading(f"By {name}")
        table = compare(rates.with_columns(level=column(policies, by)), by="level").segments
        assert table is not None
        shown = table.filter(pl.col("policies") >= page.fewest_rows)
        first, rest = (_segments(largest(shown, most)) for most in (MOST_DRAWN, MOST_LISTED))
        factors.list_levels(page, first, rest, table.height)


def _segments(rows: pl.DataFrame) -> list[cells.Column]:
    return [
        cells.levels("Level", rows.to_series()),
        cells.Column("Policies", [fixed(count) for count in rows["policies"]]),
        cells.amounts("Current premium", rows["old"]),
        cells.amounts("New premium", rows["new"]),
        cells.percents("Change", rows["change"], "+"),
        cells.percents("Exposure that rises", rows["share_up"]),
    ]
