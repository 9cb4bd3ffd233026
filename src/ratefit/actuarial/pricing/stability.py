"""Consistency: whether each effect holds across years, or across random halves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.pricing.components import Component, components, probes
from ratefit.actuarial.pricing.exhibits import Cells
from ratefit.actuarial.pricing.loadings import Key, Loadings, table_keys
from ratefit.actuarial.pricing.names import find_table
from ratefit.actuarial.pricing.portfolio import Experience
from ratefit.actuarial.pricing.scheme import Scheme, make_scheme
from ratefit.actuarial.pricing.tables import table_name
from ratefit.data.columns import Columns, as_names
from ratefit.data.splitting import fold_numbers
from ratefit.errors import RatefitError, check_share, counted
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.columns import column, named_node
from ratefit.formula.syntax import column_node
from ratefit.formula.terms import Term
from ratefit.formula.values import Factor, as_factor, from_series
from ratefit.inference.single_terms import deviance_test
from ratefit.model.fit import Fit
from ratefit.model.model import Model
from ratefit.model.predictor import Predictor
from ratefit.partitions.parts import Whole
from ratefit.solver.inverse import Inverse
from ratefit.solver.solve import solve

MAX_PERIODS = 50
_PERIOD = column_node("(period)")
_COLUMNS = ("period", "relativity", "lower", "upper", "exposure")
_TEST_COLUMNS: dict[str, Any] = {"term": pl.String, "df": pl.Int64, "deviance": pl.Float64}
_TEST_COLUMNS |= {"statistic": pl.Float64, "p_value": pl.Float64}


@dataclass(frozen=True, eq=False, repr=False)
class Consistency:
    """`tests` has a row for each term; a small `p_value` says that its effect differs between periods.

    `tables` has each term's relativities in each period, all on the same base. `by` says what the periods are.
    """

    by: str
    tests: pl.DataFrame
    tables: dict[str, pl.DataFrame]

    def __repr__(self) -> str:
        return f"Consistency across {self.by}\n{self.tests}"


def consistency(
    model: Model,
    by: str | None = None,
    *,
    terms: Columns = None,
    group: Columns = None,
    seed: int = 1,
    level: float = 0.95,
) -> Consistency:
    """Let each term in turn differ between periods, each of which has its own base rate, and test the gain.

    Args:
        by: A column or expression that gives the periods, such as "year". By default, two random halves.
        terms: The tables to look at, named as in a rating plan. By default, all that do not depend on `by`.
        group: Columns whose rows go to the same half, such as the policy's number.
    """
    check_share("level", level)
    (part,) = components(model, None, [], "consistency()")
    fit, portfolio = model.require_fit_in_memory("consistency()", likelihood=True), part.portfolio
    whole = portfolio and portfolio.read([])
    assert isinstance(whole, Whole)
    experience = whole.value
    periods = _periods(experience, by, group, seed)
    scheme = make_scheme([part], portfolio, {}, {})
    keys = [key for key in table_keys([Loadings(part, scheme)]) if _terms_within(part, scheme, key, whole=True)]
    if terms is None:
        timed = set() if by is None else set(named_node(experience.table, by).columns)
        keys = [key for key in keys if not any(timed & set(e.columns) for axis in key for e in axis.expressions)]
    else:
        keys = [scheme.ordered(find_table("terms", name, keys)) for name in as_names("terms", terms)]
    if not keys:
        raise RatefitError(f"{model.formula!r} has no term to compare across {by or 'halves'}.")

    common, tests, tables = _crossed(fit, periods, []), [], {}
    for key in keys:
        margins = _terms_within(part, scheme, key, whole=False)
        same = _crossed(fit, periods, margins) if margins else common
        apart = _crossed(fit, periods, [*margins, *_terms_within(part, scheme, key, whole=True)])
        fall, df = max(same.deviance - apart.deviance, 0.0), apart.rank - same.rank
        test = deviance_test(fall, df, apart.dispersion, _df_test(apart))
        tests.append((table_name(key), df, fall, test.statistic, test.p_value))
        crossed = _as_component(part, apart)
        tables[table_name(key)] = _by_period(crossed, scheme, key, periods, level)
    frame = pl.DataFrame(tests, _TEST_COLUMNS, orient="row").fill_nan(None)
    return Consistency(by or "random halves", frame, tables)


def _df_test(fit: Fit) -> float:
    return fit.sample.nobs - fit.rank if fit.family.estimates_dispersion else np.inf


def _periods(experience: Experience, by: str | None, group: Columns, seed: int) -> Factor:
    if by is None:
        return Factor(fold_numbers(experience.table, 2, seed, None, group).astype(np.int8), ("half 1", "half 2"))
    if group is not None:
        raise RatefitError("group= is for random halves. Leave out either it or by=.")
    periods = as_factor(from_series(column(experience.table, by))).without_unused()
    if (gaps := periods.gaps()) is not None:
        raise RatefitError(f"{by!r} has a gap in {counted(gaps.sum())} fitted. Fill them, or use addNA({by}).")
    if not 2 <= len(periods.levels) <= MAX_PERIODS:
        raise RatefitError(
            f"{by!r} has {counted(len(periods.levels), 'value')} in the rows fitted, and from 2 to {MAX_PERIODS} "
            "periods are needed. Use band() to make periods of dates."
        )
    return periods


def _terms_within(part: Component, scheme: Scheme, key: Key, *, whole: bool) -> list[Term]:
    """The model's terms in all of these axes, or else in only some of them."""
    found = []
    for term in part.predictor.coding.terms.terms:
        axes = {scheme.axis_of.get(part.expression(node)) for node in term}
        if axes == set(key) if whole else axes < set(key):
            found.append(term)
    return found


def _crossed(fit: Fit, periods: Factor, varying: Sequence[Term]) -> Fit:
    """With the period as a factor, crossed with the `varying` terms. Theta or the power stays as it was."""
    sample, old = fit.sample, fit.sample.coding
    terms = sorted([*old.terms.terms, (_PERIOD,), *((*term, _PERIOD) for term in varying)], key=len)
    variables = old.variables | {_PERIOD: Variable(periods.levels)}
    coding = Coding(replace(old.terms, terms=tuple(terms)), variables, old.learnt)
    sample = replace(sample, coding=coding, values=sample.values | {_PERIOD: periods}, idle=None)
    return Fit(sample, fit.family, solve(sample.problem(fit.family)))


def _as_component(part: Component, fit: Fit) -> Component:
    layout, inverse, scale = fit.sample.design.layout, fit.solution.inverse, fit.dispersion
    aliasing, separation = probes(fit.solution, layout.extent + np.abs(layout.centres))
    covariance, beta = Inverse(scale * inverse.diagonal, np.sqrt(scale) * inverse.root), fit.solution.beta
    predictor = Predictor(fit.sample.coding, fit.family, None, beta, beta, covariance, aliasing, separation)
    return replace(part, predictor=predictor)


def _by_period(part: Component, scheme: Scheme, key: Key, periods: Factor, level: float) -> pl.DataFrame:
    cells, frames = Cells(scheme, key), []
    assert isinstance(scheme.policies, Whole)
    rows, placed = cells.placer(scheme.policies.value)
    exposure = scheme.policies.value.exposure * placed
    for code, period in enumerate(periods.levels):
        held = {**scheme.held, part.expression(_PERIOD): Factor(np.array([code]), periods.levels)}
        relativity, lower, upper = cells.indicated([Loadings(part, replace(scheme, held=held), key)], level).values()
        values = (relativity, lower, upper, np.bincount(rows, exposure * (periods.codes == code), len(lower)))
        numbers = [pl.Series(name, each, nan_to_null=True) for name, each in zip(_COLUMNS[1:], values)]
        frames.append(pl.DataFrame([*cells.labels(_COLUMNS), pl.Series("period", [period] * len(lower)), *numbers]))
    return pl.concat(frames)
