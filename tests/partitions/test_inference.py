"""Tests, selection and intervals from partitions are those from memory."""

import numpy as np
import pytest
from book import assert_same_model, assert_same_table, book

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")


def fits(data, formula="claims ~ area + fuel + value", family="quasipoisson"):
    return [rf.glm(formula, each, family=family, exposure="exposure") for each in (data, book())]


def test_in_every_place(partitioned):
    found, expected = fits(partitioned(book()), "claims ~ fuel + value")
    assert_same_table(rf.anova(found), rf.anova(expected), 1e-7)
    assert_same_table(rf.confint(found, "value"), rf.confint(expected, "value"))
    np.testing.assert_allclose(found.vcov("HC3"), expected.vcov("HC3"), rtol=1e-9)
    assert_same_model(rf.step(found), rf.step(expected), 1e-7)
    for test in (rf.lr_test, rf.score_test):
        for hypothesis in (lambda m: m.update(". ~ . - fuel"), lambda m: "(Intercept) = 0"):
            statistics = [test(m, hypothesis(m)).statistic for m in (found, expected)]
            assert statistics[0] == pytest.approx(statistics[1], rel=1e-7)
    assert rf.dispersion_test(found).statistic == pytest.approx(rf.dispersion_test(expected).statistic, rel=1e-9)


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_single_terms_and_steps(family):
    frame = book(24_000)
    options = {"family": family, "exposure": "exposure", "power": 1.5 if family == "tweedie" else None}
    found, expected = (
        rf.glm("claims ~ area + fuel", data, **options) for data in (rf.scan(frame, partition_rows=11_000), frame)
    )
    scope = "~ . + factor(shape) + poly(age, 2) + value + area:fuel"
    # These are differences of deviances, each of which is found to a part in 1e10.
    assert_same_table(rf.drop1(found), rf.drop1(expected), 1e-6)
    assert_same_table(rf.add1(found, scope), rf.add1(expected, scope), 1e-6)
    chosen = [rf.step(model, scope) for model in (found, expected)]
    assert_same_table(*(model.steps for model in chosen), 1e-6)
    assert_same_model(*chosen, 1e-7)
    # A term that was tried and left out still takes its rows with gaps out of later fits.
    assert rf.step(found, "~ . + sin(age)").update(". ~ area").nobs == frame["age"].count()


def test_models_are_compared_only_on_the_same_rows(in_files):
    data = in_files(book())
    (large, in_memory), (other, other_in_memory) = fits(data), fits(data, "claims ~ shape")
    assert_same_table(rf.anova(other, large), rf.anova(other_in_memory, in_memory))
    with pytest.raises(rf.RatefitError, match="different rows"):
        rf.anova(large, large.update(". ~ . + age"))
    with pytest.raises(rf.RatefitError, match="different responses"):
        rf.anova(large, large.update("cost ~ ."))
    with pytest.raises(rf.RatefitError, match="different places"):
        rf.anova(large, in_memory)
