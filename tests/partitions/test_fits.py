"""Memory, files and Dask give the same model."""

import warnings

import numpy as np
import polars as pl
import pytest
from book import assert_same_model, assert_same_table, book, dask_frame, write_folder

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore:Left out:ratefit.RatefitWarning")
TERMS = "area + fuel + ns(age, 3) + log(value)"
FAMILIES = {
    "gaussian": ("size", {"weights": "weight"}),
    "binomial": ("claimed", {"link": "cloglog", "exposure": "exposure"}),
    "quasibinomial": ("claimed", {"link": "probit"}),
    "poisson": ("claims", {"exposure": "exposure", "base": "largest"}),
    "quasipoisson": ("claims", {"repeats": "weight"}),
    "negative_binomial": ("claims", {"exposure": "exposure"}),
    "gamma": ("cost", {"exposure": "claims", "where": "claims > 0"}),
    "inverse_gaussian": ("size", {}),
    "tweedie": ("cost", {"exposure": "exposure", "power": 1.4}),
}


def both(convert, formula, frame=None, **options):
    """The fit in partitions and the fit in memory, which must give the same cautions."""
    frame, fits, cautions = book() if frame is None else frame, [], []
    for data in (convert(frame), frame):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", rf.RatefitWarning)
            fits.append(rf.glm(formula, data, **options) if options else rf.lm(formula, data))
        cautions.append([str(each.message) for each in caught if each.category is rf.RatefitWarning])
    assert cautions[0] == cautions[1]
    return fits


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_in_every_place(partitioned, family):
    response, options = FAMILIES[family]
    assert_same_model(*both(partitioned, f"{response} ~ {TERMS}", family=family, **options))


@pytest.mark.parametrize("family", ["poisson", "quasibinomial", "tweedie", "inverse_gaussian"])
def test_a_fit_that_starts_from_a_sample_of_the_partitions(family):
    response, options = FAMILIES[family]
    formula = f"{response} ~ area + bs(value, 5) + age"
    fits = both(lambda f: rf.scan(f, partition_rows=17_001), formula, book(70_000), family=family, **options)
    assert_same_model(*fits)


@pytest.mark.parametrize(
    "terms",
    [
        "factor(shape) * fuel",
        "0 + area:value + age:value",
        "poly(value, 4) + bs(age, df = 6, Boundary.knots = c(15, 85)) + scale(age, scale = FALSE):fuel",
        "ns(scale(value), 4) + I(value > mean(value)) + I((age - median(age)) / sd(age))",
        'relevel(factor(shape), "10") + addNA(factor(age %/% 20)) + cut(value, 2)',
        'group_levels(area, rest = c("Z", "c")) + factor(fuel, labels = c("d", "p"))',
        'ifelse(age > 50, "old", shape) + band(value, quantile(value, c(0.2, 0.7)))',
        "year + I(year^2) + I(year^3)",
        'area + I(area == "Z") + value + I(2 * value)',
        "factor(policy %% 150) + area",
        "1",
    ],
)
def test_formulas(in_files, terms):
    found, expected = both(in_files, f"claims ~ {terms}", family="poisson", exposure="exposure")
    # The cubic's terms are 1e7 times their sum, so the coefficients themselves hold only nine digits of it.
    rel = 1e-6 if "year" in terms else 1e-9
    assert_same_model(found, expected, rel)
    np.testing.assert_allclose(found.predict(book()), expected.predict(book()), rtol=rel)


def test_estimated_tweedie_power(in_files):
    assert_same_model(*both(in_files, "cost ~ area + value", family="tweedie", exposure="exposure"))


def test_a_condition_learns_from_all_rows_and_the_formula_from_those_chosen(in_files):
    where = 'value < quantile(value, 0.9) & area != "a" & age > 20'
    assert_same_model(*both(in_files, "claims ~ relevel(area, 2) + ns(value, 3)", family="poisson", where=where))


def test_declared_levels_keep_their_order(partitioned):
    frame = book().cast({"area": pl.Enum(["e", "unused", "Z", "D", "c", "B", "a"])})
    found, expected = both(partitioned, "claims ~ area", frame, family="poisson")
    assert list(found.coef)[1] == "areaZ"
    assert_same_model(found, expected)


def test_a_level_with_no_claims(partitioned):
    frame = book().with_columns(claims=pl.col("claims") * (pl.col("area") != "Z"))
    found, expected = both(partitioned, "claims ~ area + value", frame, family="poisson")
    assert found.coef["areaZ"] == -np.inf
    assert_same_model(found, expected)


def test_profiles_beside_a_level_with_no_claims():
    frame = book().with_columns(claims=pl.col("claims") * (pl.col("area") != "Z"))
    fits = both(lambda f: rf.scan(f, partition_rows=3500), "claims ~ area + value", frame, family="poisson")
    assert_same_table(*(rf.confint(model, ["areaZ", "value"]) for model in fits), 1e-6)


def test_least_squares_summary_smearing_and_saving(in_files, tmp_path):
    found, expected = both(in_files, "sqrt(size) ~ area + value")
    assert str(found.summary()) == str(expected.summary())
    found.save(tmp_path / "model.json")
    original = rf.load(tmp_path / "model.json").predict(book(), type="original")
    np.testing.assert_allclose(original, expected.predict(book(), type="original"), rtol=1e-9)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("s(value) + s(age, monotone = 'increasing') + cred(factor(shape))", {"family": "poisson"}),
        ("s(value, k = 5) + area", {"family": "negative_binomial"}),
        ("fuse(shape) + fuse(area)", {"family": "poisson"}),
        ("area + value + fuel", {"family": "poisson", "penalty": rf.ElasticNet(folds=3)}),
    ],
)
def test_penalised_fits(terms, options):
    found, expected = both(lambda f: rf.scan(f, partition_rows=3500), f"claims ~ {terms}", **options)
    assert_same_model(found, expected, 1e-7)
    assert_same_table(found.penalised.terms, expected.penalised.terms, 1e-6)


def test_penalised_fits_on_a_cluster(client, tmp_path):
    def convert(frame):
        return rf.scan(write_folder(frame, tmp_path), scheduler=client, partition_rows=7000)

    found, expected = both(convert, "claims ~ s(value, k = 5) + cred(area)", family="poisson")
    assert_same_model(found, expected, 1e-7)
    assert_same_table(found.penalised.credibility, expected.penalised.credibility, 1e-7)
    assert_same_model(*both(convert, "claims ~ area + value", family="poisson", penalty=rf.ElasticNet(0.01)))


def test_what_passes_the_budget_is_not_collected(tmp_path, monkeypatch):
    folder, expected = write_folder(book(), tmp_path / "book"), rf.lm("size ~ area", book())
    book().write_parquet(tmp_path / "book.parquet")
    sources = [folder, str(folder / "part-*.parquet"), tmp_path / "book.parquet", book().lazy()]
    for source in sources:
        np.testing.assert_allclose(rf.lm("size ~ area", source).residuals(), expected.residuals())
    monkeypatch.setenv("RATEFIT_MEMORY", "100KB")
    for source in [*sources, dask_frame(book())]:
        assert_same_model(model := rf.lm("size ~ area", source), expected)
        with pytest.raises(rf.RatefitError, match="those rows are in partitions"):
            model.residuals()
        with pytest.raises(rf.RatefitError, match=r"rq\(\) needs all the rows in memory"):
            rf.rq("size ~ area", source)


def test_an_error_names_the_partition(partitioned):
    frame = book().with_columns(claims=pl.when(pl.int_range(pl.len()) == 3000).then(-1).otherwise("claims"))
    with pytest.raises(rf.RatefitError, match=r"In .*(part-5.parquet|rows 1,701|partition 5).*claims is negative"):
        rf.glm("claims ~ area", partitioned(frame), family="poisson")
