"""A standard table, times what a regression against it found."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ratefit.actuarial.experience.columns import AGE_COLUMNS, AGE_SHIFTS, EXPOSURE_COLUMNS, numbers
from ratefit.actuarial.experience.expectation import claim_rate, probability
from ratefit.actuarial.experience.lookup import filled
from ratefit.actuarial.experience.table import RateTable, check_table
from ratefit.arrays import Floats
from ratefit.data.frames import as_series
from ratefit.data.inputs import input_paths
from ratefit.data.partitioned import check_unchanged
from ratefit.errors import RatefitError, check_choice, check_count
from ratefit.model.model import Model, check_model
from ratefit.model.sample import Sample

_LEAST_MULTIPLE = 0.25


def adjusted_table(
    table: RateTable,
    model: Model,
    *,
    kind: str | None = None,
    levels: Mapping[str, Any] | None = None,
    ages: tuple[int, int] | None = None,
    select_period: int | None = None,
) -> RateTable:
    """The table times the model's ratio of actual to expected, so that it expects the claims that the model fits.

    model: such as glm("actual ~ sex + age_nearest", cells, family="poisson", exposure="expected").
    kind: of the exposure behind `expected`; needed unless the model's data has the column that `expose` named.
    levels: for each of the model's columns that the table lacks, one value, or a list, which makes it a key.
    ages: the first and last to keep.
    select_period: gives an aggregate table that many select years, for a model with `policy_year`.
    """
    check_table(table)
    _check_against_table(model)
    _check_age(model)
    kind = _kind(model, kind)
    rates = _with_select_years(table, select_period)
    if ages is not None:
        if not isinstance(ages, tuple | list) or len(ages) != 2 or not all(isinstance(age, int) for age in ages):
            raise RatefitError(f"ages={ages!r} must be the first age and the last, such as (60, 95).")
        rates = rates.filter(pl.col("age").is_between(*ages))
        if not rates.height:
            raise RatefitError(f"The table has no rates at ages {ages[0]} to {ages[1]}. Check ages=.")
    keys = list(table.keys)
    for name, values in (levels or {}).items():
        if name in rates.columns:
            raise RatefitError(f"The table already has {name!r}. Leave it out of levels=.")
        keys += [] if np.isscalar(values) else [name]
        column = as_series([values] if np.isscalar(values) else values, name).unique(maintain_order=True)
        if not len(column) or column.has_nulls():
            raise RatefitError(f"levels= must give {name!r} at least one value, and no gap.")
        rates = column.to_frame().join(rates, how="cross", maintain_order="left_right")
    qx = rates["qx"].to_numpy()
    ratios = _ratios(model, rates, table.age_basis)
    _check_multiples(ratios, str(model.options.exposure))
    adjusted = np.where(qx < 1, probability(claim_rate(qx, kind) * ratios, kind), 1)
    rates = rates.with_columns(qx=adjusted)[[*keys, "age", "policy_year", "qx"]]
    studied = input_paths(model.any_fit.sample.source) if model.any_fit is not None else ()
    return replace(table, rates=rates, keys=tuple(keys), sources=(*table.sources, *studied))


def _check_against_table(model: Model) -> None:
    check_model(model, "adjusted_table")
    exposure = model.options.exposure
    counts = model.family in ("poisson", "quasipoisson", "negative_binomial")
    if not counts or model.link != "log" or exposure is None or exposure in EXPOSURE_COLUMNS.values():
        raise RatefitError(
            "The model is not a multiple of the table. Fit the claims with a log link and the expected claims as "
            'exposure, as in rf.glm("actual ~ sex", cells, family="poisson", exposure="expected").'
        )


def _check_multiples(ratios: Floats, exposure: str) -> None:
    """A model of claims per year, taken for a multiple of the table, would apply the rate of claim twice."""
    if "expect" not in exposure.lower() and (typical := np.median(ratios)) < _LEAST_MULTIPLE:
        raise RatefitError(
            f"The model's claims are about {typical:.2g} of {exposure!r}, which looks like time at risk and not "
            'expected claims. Fit with the column from rf.expected as exposure; if this is it, name it "expected".'
        )


def _check_age(model: Model) -> None:
    """The table's `age` is the attained one, but a census often has the age at entry under that name."""
    if model.any_fit is None or not any("age" in node.columns for node in model.predictor.coding.terms.variables):
        return
    sample = model.any_fit.sample
    attained = [name for name in AGE_COLUMNS.values() if name in sample.source.names]
    if not attained:
        return

    def agree(part: Sample) -> list[bool]:
        if not part.table.height:
            return [True] * len(attained)
        age = numbers(part.table, "age", gaps=True)
        return [np.array_equal(age, numbers(part.table, name, gaps=True), equal_nan=True) for name in attained]

    agreement = np.all(sample.parts_with(attained).each(agree), axis=0)
    check_unchanged(sample.source)
    if not agreement.any():
        raise RatefitError(
            f"The model's 'age' is not the attained age, {attained[0]!r}, which the table is by. Fit the model with "
            "that column, or with the age at issue that rf.expose names."
        )


def _kind(model: Model, kind: str | None) -> str:
    names = model.any_fit.sample.source.names if model.any_fit is not None else []
    found = [candidate for candidate, column in EXPOSURE_COLUMNS.items() if column in names]
    if kind is None and len(found) != 1:
        raise RatefitError(
            'State kind=, of the exposure behind the expected claims: for "central" the model multiplies the force, '
            'and for "initial" it multiplies q.'
        )
    kind = kind or found[0]
    check_choice("kind", kind, found or EXPOSURE_COLUMNS)
    return kind


def _with_select_years(table: RateTable, period: int | None) -> pl.DataFrame:
    if period is None:
        return table.rates
    check_count("select_period", period)
    if table.select_period or period > 100:
        raise RatefitError("select_period= is for an aggregate table, and is at most 100. Leave it out.")
    years = [table.rates.with_columns(policy_year=pl.lit(year, pl.Int64)) for year in range(1, period + 1)]
    return pl.concat([*years, table.rates]).filter(pl.col("age") >= pl.col("policy_year").fill_null(1) - 1)


def _ratios(model: Model, rates: pl.DataFrame, age_basis: str | None) -> Floats:
    """An ultimate rate serves every later policy year, so the model must treat those years alike."""
    ultimate = int(filled(rates["policy_year"]).max(initial=0)) + 1
    ratios = _predicted(model, rates, age_basis, ultimate)
    if any(name in model.formula for name in ("policy_year", "issue_age")):
        later = [_predicted(model, rates, age_basis, ultimate + years) for years in (1, 100)]
        if not all(np.allclose(ratios, other, rtol=1e-9, atol=0) for other in later):
            raise RatefitError(
                f"The model changes with the policy year after year {ultimate}, where the table has one ultimate rate. "
                "Cap it, as in pmin(policy_year, 3), and give an aggregate table its select years: select_period=2."
            )
    return ratios


def _predicted(model: Model, rates: pl.DataFrame, age_basis: str | None, ultimate: int) -> Floats:
    year, age = pl.col("policy_year").fill_null(ultimate), pl.col("age")
    columns = {"policy_year": year, str(model.options.exposure): pl.lit(1.0)}
    for basis, name in AGE_COLUMNS.items():
        if age_basis is not None and AGE_SHIFTS[basis] == AGE_SHIFTS[age_basis]:
            columns |= {name: age, f"issue_{name}": age - year + 1}
    try:
        return model.predict(rates.with_columns(**columns))
    except RatefitError as error:
        raise RatefitError(
            "The model cannot be applied to the table's rows. Give the values of columns that the table lacks with "
            f"levels=, and limit the ages with ages=. {error}"
        ) from error
