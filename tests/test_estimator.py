import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, PoissonRegressor, TweedieRegressor
from sklearn.metrics import d2_log_loss_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import ratefit as rf

pytestmark = pytest.mark.filterwarnings("ignore:Extrapolating")
EXACT = {"alpha": 0, "solver": "newton-cholesky", "tol": 1e-12}
rng = np.random.default_rng(1)
X, YEARS, WEIGHTS = rng.normal(size=(900, 2)), rng.uniform(0.2, 2, 900), rng.integers(0, 4, 900)
AREA = rng.choice(list("ABC"), 900)
CLAIMS = rng.poisson(YEARS * np.exp(0.4 * X[:, 0] + 0.6 * (AREA == "B")))
POLICIES = pl.DataFrame({"age": X[:, 0], "value": X[:, 1], "area": AREA, "years": YEARS})


def frequency(formula="~ ."):
    return rf.GLMRegressor(formula, family="poisson", exposure="years")


@pytest.mark.parametrize("power", [0, 1, 1.5, 2])
def test_fits_and_scores_are_scikit_learns(power):
    y = CLAIMS + 1
    family = {0: "gaussian", 1: "poisson", 1.5: "tweedie", 2: "gamma"}[power]
    ours = rf.GLMRegressor(family=family, power=1.5 if family == "tweedie" else None)
    theirs = TweedieRegressor(power=power, **EXACT)
    for estimator in ours, theirs:
        estimator.fit(X[:600], y[:600], sample_weight=WEIGHTS[:600])
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-7)
    held = X[600:], y[600:], WEIGHTS[600:]
    assert ours.score(*held) == pytest.approx(theirs.score(*held), rel=1e-6)


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_exposure_is_a_weighted_fit_of_the_rate(family):
    power = {"tweedie": 1.5}.get(family)
    ours = rf.GLMRegressor("age + value", family=family, power=power, exposure="years").fit(POLICIES, CLAIMS, WEIGHTS)
    rates = X, CLAIMS / YEARS, YEARS * WEIGHTS
    theirs = TweedieRegressor(power=power or 1, **EXACT).fit(*rates)
    assert_allclose(ours.predict(POLICIES), YEARS * theirs.predict(X), rtol=1e-7)
    assert ours.score(POLICIES, CLAIMS, WEIGHTS) == pytest.approx(theirs.score(*rates), rel=1e-6)


def test_every_kind_of_table_cross_validates_alike():
    want = cross_val_score(frequency(), POLICIES, pl.Series(CLAIMS), cv=3, error_score="raise")
    by_place = rf.GLMRegressor(family="poisson", exposure="x3")
    cells = POLICIES.to_pandas().to_numpy()
    pairs = [
        (frequency(), POLICIES.to_pandas()),
        *((by_place, x) for x in (cells, cells.tolist(), pd.DataFrame(cells))),
    ]
    for estimator, table in pairs:
        assert_allclose(cross_val_score(estimator, table, CLAIMS, cv=3, error_score="raise"), want)


def test_a_search_finds_the_true_formula():
    grid = {"formula": ["~ 1", "~ age", "~ age + area"]}
    search = GridSearchCV(frequency(), grid, cv=KFold(3), error_score="raise")
    search.fit(POLICIES.to_pandas(), CLAIMS, sample_weight=WEIGHTS)
    best = search.best_estimator_
    direct = rf.glm(
        "y ~ age + area", POLICIES.with_columns(y=CLAIMS, w=WEIGHTS), family="poisson", exposure="years", weights="w"
    )
    assert best.model_.coef == pytest.approx(direct.coef)
    assert list(best.feature_names_in_) == POLICIES.columns
    assert_allclose(pickle.loads(pickle.dumps(best)).predict(POLICIES[:, ::-1]), direct.predict(POLICIES))
    with pytest.raises(NotFittedError):
        clone(best).predict(POLICIES)


def test_a_pipeline_may_hand_over_a_sparse_matrix():
    steps = (OneHotEncoder(drop="first"), ["area"]), (StandardScaler(), ["age"])
    predictions = [
        make_pipeline(make_column_transformer(*steps, sparse_threshold=1), last).fit(POLICIES, CLAIMS).predict(POLICIES)
        for last in (rf.GLMRegressor(family="poisson"), PoissonRegressor(**EXACT))
    ]
    assert_allclose(*predictions, rtol=1e-7)


def test_the_response_is_never_a_predictor_and_never_hides_one():
    table = POLICIES.with_columns(claims=CLAIMS, y=pl.col("age") ** 2)
    assert frequency().fit(table, table["claims"]).model_.terms == ["age", "value", "area", "y"]
    assert frequency("claims ~ .").fit(table, CLAIMS).model_.terms == ["age", "value", "area", "y"]
    assert "age" in frequency().fit(POLICIES, pl.Series("age", CLAIMS)).model_.terms


def test_the_classifier_is_logistic_regression():
    labels = np.where(CLAIMS > 0, "some", "none")
    ours, theirs = rf.GLMClassifier().fit(X, labels), LogisticRegression(tol=1e-10)
    theirs.set_params(**({"alpha": 0} if "alpha" in theirs.get_params() else {"C": 1e12})).fit(X, labels)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-6)
    assert (ours.predict(X) == theirs.predict(X)).all()
    assert ours.score(X, labels) == pytest.approx(d2_log_loss_score(labels, ours.predict_proba(X)))
    aucs = [cross_val_score(e, X, labels, cv=3, scoring="roc_auc", error_score="raise") for e in (ours, theirs)]
    assert_allclose(*aucs, rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: frequency("log(y) ~ age").fit(POLICIES, CLAIMS), "The response is y"),
        (lambda: frequency().fit(POLICIES, CLAIMS[1:]), "900 rows, but y has 899"),
        (lambda: frequency().fit(POLICIES, None), "y is None"),
        (lambda: frequency().fit(POLICIES.with_columns(pl.col("age").shift()), CLAIMS), "gaps .* age: 1"),
        (lambda: frequency().fit(POLICIES, CLAIMS).score(POLICIES.shift(), CLAIMS), "gaps"),
        (lambda: frequency().fit(POLICIES, CLAIMS).score(POLICIES, 0 * CLAIMS), "no deviance to explain"),
        (lambda: frequency().fit(POLICIES, CLAIMS).predict(X), "2 features, but GLMRegressor is expecting 4"),
        (lambda: rf.GLMRegressor(penalty="l1").fit(X, CLAIMS), "must be an ElasticNet"),
        (lambda: rf.GLMClassifier().fit(X, CLAIMS), "Only binary"),
        (lambda: rf.GLMClassifier().fit(X, YEARS), "y is continuous"),
        (lambda: rf.GLMRegressor().fit(X[:, :0], CLAIMS), "X has 0 feature"),
        (lambda: rf.GLMRegressor().fit(X + 1j, CLAIMS), "Convert it to numbers"),
        (lambda: rf.GLMClassifier().fit(X, CLAIMS > 0, 1.0 * (CLAIMS > 0)), "in every row fitted"),
        (lambda: frequency().fit(rf.scan(POLICIES), CLAIMS), "^GLMRegressor needs all the rows in memory"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rf.RatefitError, match=message):
        call()


TOO_WIDE = "With more columns than rows, a new row's prediction is not determined, so it is refused."
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": TOO_WIDE,
    "check_sample_weight_equivalence_on_sparse_data": TOO_WIDE,
    "check_complex_data": "Complex numbers are refused, in other words than scikit-learn's.",
    "check_classifiers_one_label_sample_weights": "One class is refused, in other words than scikit-learn's.",
    "check_supervised_y_2d": "A y of one column can mean only one thing, so it is taken with no warning.",
}


@pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
@pytest.mark.parametrize("estimator", [rf.GLMRegressor, rf.GLMClassifier])
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator(), expected_failed_checks=EXPECTED_FAILURES, on_skip=None, on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 40


def test_without_scikit_learn_only_making_an_estimator_fails():
    code = (
        "import sys; sys.modules['sklearn'] = None; import ratefit; dir(ratefit); from ratefit import *; GLMRegressor()"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: GLMRegressor needs scikit-learn" in result.stderr
