"""What must change no prediction, for every family, on random data and formulas."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import ratefit as rf
from ratefit import threads
from ratefit.design import build
from ratefit.families.family import FAMILIES
from ratefit.solver import problem, start

pytestmark = pytest.mark.parametrize("family", ["lm", *FAMILIES])
seeded = settings(max_examples=4, derandomize=True, deadline=None, database=None, phases=[Phase.generate])

LINKS = {
    "gaussian": ["log", "identity", "inverse"],
    "binomial": ["cloglog", "logit", "probit"],
    "quasibinomial": ["cloglog", "logit", "probit"],
    "gamma": ["log", "inverse", "identity"],
    "inverse_gaussian": ["log", "1/mu^2"],
}
TERMS = ["area * value", "area * fuel", "poly(age, 2)", "ns(age, 3)", "bs(value, 4)", "log(value)", "fuel:age"]
# Knots at quantiles move when rows are grouped, and that is another model.
CELL_TERMS = ["area * age", "area * fuel", "poly(age, 2)", "ns(age, knots = 45)", "cut(age, c(0, 35, 99))"]
AMOUNTS = ("lm", "gaussian", "gamma", "inverse_gaussian", "tweedie")


@dataclass(frozen=True)
class Study:
    formula: str
    data: pl.DataFrame
    options: dict

    def fit(self, **more):
        return (rf.glm if "family" in self.options else rf.lm)(self.formula, self.data, **self.options | more)

    def predictions(self):
        return self.fit().predict(self.data)


def _response(rng, family, rate, years):
    if family in ("binomial", "quasibinomial"):
        return rng.binomial(1, 0.25 * rate * years)
    if family == "tweedie":
        return rng.gamma(2 * rng.poisson(4 * rate * years), 50)
    if family in AMOUNTS:
        return rng.gamma(10, 30 * rate * years)
    return rng.poisson(6 * rate * years * rng.gamma(2, 0.5, len(rate)))


def draw_study(draws, family, terms=TERMS, rows=500):
    """Hypothesis starts from its simplest example, so the seed also takes in the family."""
    rng = np.random.RandomState([draws.draw(st.integers(0, 2**32 - 1)), *family.encode()])
    options = {} if family == "lm" else {"family": family}
    if family != "lm":
        options["link"] = draws.draw(st.sampled_from(LINKS.get(family, ["log", "sqrt"])))
        if (family in AMOUNTS or options["link"] in ("log", "cloglog")) and not draws.draw(st.booleans()):
            options["exposure"] = "years"
    if family == "tweedie":
        options["power"] = draws.draw(st.floats(1.1, 1.9))
    if draws.draw(st.booleans()):
        options["weights"] = "weight"
    area, age, years = rng.randint(3, size=rows), 10 * rng.randint(2, 8, rows), rng.uniform(0.5, 1.5, rows)
    data = pl.DataFrame({
        "area": np.array(list("ABC"))[area],
        "fuel": rng.choice(["diesel", "petrol"], rows),
        "age": age,
        "value": rng.uniform(5_000, 30_000, rows),
        "years": years,
        "weight": rng.randint(1, 4, rows),
        "y": _response(rng, family, np.exp(0.2 * area - 0.003 * age), years if "exposure" in options else 1),
    })  # fmt: skip
    chosen = draws.draw(st.lists(st.sampled_from(terms), min_size=1, max_size=3, unique=True))
    return Study(f"y ~ {' + '.join(['area', 'fuel', *chosen])}", data, options)


def assert_close(found, expected):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found, expected, rtol=1e-7)


@seeded
@given(draws=st.data(), key=st.sampled_from(["value", "area", "y"]))
def test_row_order(family, draws, key):
    study = draw_study(draws, family)
    assert_close(replace(study, data=study.data.sort(key)).fit().predict(study.data), study.predictions())


@seeded
@given(draws=st.data(), count=st.integers(2, 5))
def test_thread_count(family, draws, count):
    study = draw_study(draws, family, rows=2400)
    with pytest.MonkeyPatch.context() as patch:
        # These few rows are made to take the path of a large fit: coded, sampled and in four shares.
        patch.setattr(build, "_SMALL_MATRIX", 0)
        patch.setattr(start, "_SAMPLE_FROM_ROWS", 0)
        patch.setattr(problem, "_SHARE_ROWS", 600)
        patch.setattr(threads, "ROWS_WORTH_THREADS", 0)
        patch.setenv("RATEFIT_THREADS", "1")
        expected = study.predictions()
        patch.setenv("RATEFIT_THREADS", str(count))
        np.testing.assert_array_equal(study.predictions(), expected)
    assert_close(expected, study.predictions())


@seeded
@given(draws=st.data(), units=st.tuples(*[st.sampled_from([1e-9, 1 / 12, 365.25, 1e9])] * 3))
def test_units(family, draws, units):
    study, (money, time, size) = draw_study(draws, family), units
    money = money if family in AMOUNTS else 1
    converted = study.data.with_columns(pl.col("y") * money, pl.col("years") * time, pl.col("age", "value") * size)
    assert_close(replace(study, data=converted).predictions() / money, study.predictions())


@seeded
@given(draws=st.data())
def test_grouping_into_cells(family, draws):
    """Identical rows become one with repeats=, and like rows become their mean, with their number as its weight."""
    study = draw_study(draws, family, CELL_TERMS)
    rows = study.data.with_columns(years=pl.col("years").round(), y=pl.col("y").ceil())
    study = replace(study, data=rows.drop("value"))
    whole = study.fit()
    expected, keys = whole.predict(rows), ["area", "fuel", "age", "years", "weight"]
    counted = rf.group(rows, [*keys, "y"], [])
    assert_close(replace(study, data=counted).fit(repeats="n").predict(rows), expected)

    cells = rf.group(rows, keys, "y").with_columns(pl.col("y") / pl.col("n"))
    known = {"theta": whole.theta} if family == "negative_binomial" else {}  # the means of cells cannot tell it
    weights = "n * weight" if "weights" in study.options else "n"
    assert_close(replace(study, data=cells).fit(weights=weights, **known).predict(rows), expected)


@seeded
@given(draws=st.data(), base=st.sampled_from([{"area": "C", "fuel": "petrol"}, {"area": "B"}, "largest"]))
def test_base_level(family, draws, base):
    study = draw_study(draws, family)
    m = study.fit(base=base)
    assert base == "largest" or "areaA" in m.coef
    assert_close(m.predict(study.data), study.predictions())


@seeded
@given(draws=st.data())
def test_saving_and_loading(family, draws):
    study = draw_study(draws, family)
    m = study.fit()
    with tempfile.TemporaryDirectory() as folder:
        m.save(path := Path(folder, "model.json"))
        assert rf.load(path).predict_interval(study.data).equals(m.predict_interval(study.data))
