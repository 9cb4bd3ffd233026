"""`rating_plan`: from one or two multiplicative models to a base rate and tables."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.components import Component, components
from ratefit.actuarial.pricing.exhibits import Cells, Priced, exhibit
from ratefit.actuarial.pricing.inputs import plan_inputs
from ratefit.actuarial.pricing.loadings import Loadings, combined, table_keys
from ratefit.actuarial.pricing.plan import RatingPlan
from ratefit.actuarial.pricing.portfolio import Experience, Policies, Portfolio, total_over
from ratefit.actuarial.pricing.reconciliation import Reconciliation, reconcile
from ratefit.actuarial.pricing.scheme import Scheme, make_scheme
from ratefit.actuarial.pricing.selection import Selected, Selection, by_table, read_selections, refitted
from ratefit.actuarial.pricing.tables import LAYERS, RatingTable, is_flagged, layer_sum
from ratefit.arrays import Floats
from ratefit.data.columns import as_names, complete_column
from ratefit.data.frames import Data
from ratefit.data.inputs import input_paths
from ratefit.data.partitioned import check_unchanged, outline
from ratefit.data.sources import as_source
from ratefit.errors import RatefitError, check_share, counted, listed, suggestion, warn
from ratefit.model.model import Model
from ratefit.partitions.parts import Parts


def rating_plan(
    model: Model,
    severity: Model | None = None,
    *,
    base: Mapping[str, Any] | None = None,
    hold: Mapping[str, Any] | None = None,
    selected: Selected | None = None,
    balance: bool = False,
    excess: str | float | None = None,
    trend: float | None = None,
    trend_years: float | None = None,
    level: float = 0.95,
    exposure: str | Sequence[str] | None = None,
    data: Data = None,
) -> RatingPlan:
    """A base rate and tables of relativities, from one log-link model or from frequency and then severity.

    Args:
        base: Base levels or values by variable. By default each is the one with most exposure.
        hold: Values for control variables by column, as in {"year": 2023}. They go into the base rate.
        selected: Relativities that override the indicated ones, as in {"area": {"E": 1.5}}. The rest are refitted
            around them, and the base rate is rebalanced to the same total.
        balance: Whether to scale the base rate by actual over modelled losses.
        excess: The losses above a cap, to spread over all policies: a column of the policies, or their total.
        trend: Yearly growth in the cost of claims, such as 0.04, which is compounded over `trend_years`.
        level: That of the intervals.
        exposure: The x of any offset(log(x)) that stands for exposure; [] if none does.
        data: Policies that give the exposure by level, in place of those that the first model was fitted to.
    """
    check_share("level", level)
    named = None if exposure is None else as_names("exposure", exposure)
    parts = components(model, severity, named, "rating_plan()")
    held, growth = _held(hold, parts), _trend(trend, trend_years)
    portfolio = parts[0].portfolio if data is None else parts[0].exposed(as_source(data))
    scheme = make_scheme(parts, portfolio, held, _by_name("base", base))
    indicated = [Loadings(part, scheme) for part in parts]
    selections = read_selections({} if selected is None else selected, scheme, table_keys(indicated))
    before = _tables(indicated)
    _check_held(held, float(before[0].log[0, 0]))
    after = _tables(refitted(indicated, selections), selections) if selections else before
    for each in indicated:
        each.warn_of_extrapolation()

    reconciliation = reconcile(parts, _modelled(parts, portfolio, held, scheme, before))
    steps = {"indicated": float(np.exp(before[0].log[0, 0]))}
    if selections:
        steps["selections"] = float(np.exp(after[0].log - before[0].log)[0, 0]) * _total(scheme, before)
        steps["selections"] /= _total(scheme, after)
    steps |= _loadings(reconciliation, portfolio, balance, excess) | growth

    priced = _priced(scheme, before, after)
    tables = []
    for table in after:
        cells = Cells(scheme, table.axes, list(by_table(selections, table.axes)))
        shown = exhibit(cells, table, indicated, level, priced)
        tables.append(replace(table, exhibit=shown, log=table.log if table.axes else np.zeros((1, 1))))
    cautions = (*reconciliation.cautions(), *_cautions(scheme, tables, priced))
    inputs = plan_inputs(scheme, outline(portfolio.source) if portfolio else None, held)
    sources = [each.source for each in (portfolio, *(part.portfolio for part in parts)) if each]
    for source in sources:
        check_unchanged(source)
    for caution in cautions:
        warn(caution)
    return RatingPlan(
        steps,
        tuple(tables),
        inputs,
        held,
        {part.role: part.predictor.coding.terms.text for part in parts},
        reconciliation,
        level,
        cautions,
        tuple(dict.fromkeys(file for source in sources for file in input_paths(source))),
    )


def _by_name(option: str, value: Mapping[str, Any] | None) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise RatefitError(f'{option}= takes a value for each variable, as in {{"year": 2023}}.')
    found = {name: item.item() if isinstance(item, np.generic) else item for name, item in (value or {}).items()}
    for name, item in found.items():
        if not isinstance(item, str | int | float | datetime.date) or item != item:
            raise RatefitError(f"{option}: {name} needs one level, number or date, not {item!r}.")
    return found


def _held(hold: Mapping[str, Any] | None, parts: Sequence[Component]) -> dict[str, Any]:
    held = _by_name("hold", hold)
    columns = {name: None for part in parts for term in part.terms for each in term for name in each.columns}
    for name in held:
        if name not in columns:
            raise RatefitError(f"hold: no model uses a column {name!r}. {suggestion(name, columns)}")
    return held


def _check_held(held: Mapping[str, Any], log_base_rate: float) -> None:
    if held and abs(log_base_rate) > np.log(1e150):
        raise RatefitError(
            f"hold: the base rate is all but zero or infinite at this {listed(held)}. Give a value nearer to the data."
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def _trend(trend: float | None, years: float | None) -> dict[str, float]:
    if trend is None and years is None:
        return {}
    if trend is None or not _is_number(trend) or not -1 < trend < 1:
        raise RatefitError(f"trend={trend!r} must be a yearly rate between -1 and 1, such as 0.04 for 4%.")
    if years is None or not _is_number(years) or abs(years) > 100:
        raise RatefitError(
            "trend= needs trend_years=, the years from the experience to the period priced, such as 2.5."
        )
    return {"trend": float((1 + trend) ** years)}


def _tables(loadings: Sequence[Loadings], selections: Sequence[Selection] = ()) -> list[RatingTable]:
    """A selected cell has a value, whatever the models know of it."""
    tables = []
    for key in table_keys(loadings):
        log, aliased, unbounded = (combined(loadings, key, layer) for layer in LAYERS)
        for each in by_table(selections, key):
            if each.only_factors:
                cell = each.row.nonzero()[1]
                log[cell], aliased[cell], unbounded[cell] = np.log(each.relativity), 0, 0
        tables.append(RatingTable(key, log, aliased, unbounded, pl.DataFrame()))
    return tables


def _total(scheme: Scheme, tables: Sequence[RatingTable]) -> float:
    assert scheme.policies is not None

    def own(part: Policies) -> float:
        return float(np.exp(layer_sum(tables, "log", part.values, len(part.exposure))) @ part.exposure)

    return float(total_over(scheme.policies, own))


def _priced(scheme: Scheme, before: Sequence[RatingTable], after: Sequence[RatingTable]) -> Parts[Priced] | None:
    def priced(part: Policies, tables: Sequence[RatingTable]) -> Floats:
        return part.exposure * ~is_flagged(layer_sum(tables, "aliased", part.values, len(part.exposure)))

    if scheme.policies is None:
        return None
    return scheme.policies.map(lambda part: (part, priced(part, before), priced(part, after)))


def _modelled(
    parts: Sequence[Component],
    portfolio: Portfolio | None,
    held: dict[str, Any],
    scheme: Scheme,
    tables: list[RatingTable],
) -> float | None:
    """Losses on the policies as they were, provided that those are the ones fitted."""
    fitted = parts[0].portfolio
    if portfolio is None or fitted is None or not np.isclose(portfolio.totals[0], fitted.totals[0], 1e-9, 0):
        return None
    absent = {name: value for name, value in held.items() if name not in portfolio.source.names}
    if absent != held:
        scheme = make_scheme(parts, portfolio, absent, {})
        tables = _tables([Loadings(part, scheme) for part in parts])
    return None if scheme.gaps else _total(scheme, tables)


def _loadings(
    totals: Reconciliation, portfolio: Portfolio | None, balance: bool, excess: str | float | None
) -> dict[str, float]:
    if not isinstance(balance, bool):
        raise RatefitError(f"balance={balance!r} must be True or False.")
    if not balance and excess is None:
        return {}
    if portfolio is None or not totals.modelled or not totals.actual:
        raise RatefitError(
            "balance= and excess= need the modelled and actual losses. Use models that hold their fitted data, with "
            "no gap in any rating variable of the policies fitted."
        )
    steps = {"balance": totals.actual / totals.modelled} if balance else {}
    if excess is not None:
        total: Any = _column_total(portfolio, excess) if isinstance(excess, str) else excess
        if not _is_number(total) or total < 0:
            raise RatefitError(f"excess={excess!r} must be a column of amounts above the cap, or their total.")
        steps["excess"] = 1 + float(total) / (totals.actual if balance else totals.modelled)
    return steps


def _column_total(portfolio: Portfolio, name: str) -> float | None:
    def own(part: Experience) -> float:
        return float(complete_column(part.table, name).cast(pl.Float64).sum())

    return portfolio.read([name]).total(own) if outline(portfolio.source)[name].dtype.is_numeric() else None


def _cautions(scheme: Scheme, tables: Sequence[RatingTable], priced: Parts[Priced] | None) -> list[str]:
    cautions = []
    if lacking := [cell for table in tables for cell in table.without_estimate()]:
        cautions.append(
            f"No finite estimate for {listed(lacking)}. The plan cannot be exported until each is grouped with "
            "group_levels() or given a value with selected=."
        )
    elif priced is not None and (open_rows := priced.total(lambda p: int((p[2] != p[0].exposure).sum()))):
        cautions.append(
            f"The plan has no price for {counted(open_rows)} of the policies: a model saw no such combination of "
            "values. Drop or merge the aliased terms."
        )
    if scheme.gaps:
        cautions.append(
            f"A rating variable has a gap in {counted(scheme.gaps)} of the policies. They are left out of the exposure "
            "shown, and losses are not reconciled."
        )
    return cautions
