"""Each way of storing columns, against a model matrix that is written out by hand."""

from functools import reduce

import numpy as np
import pytest

from ratefit.data.frames import as_table
from ratefit.design.clusters import cluster_products
from ratefit.design.layout import Change
from ratefit.model.options import Options
from ratefit.model.sample import make_sample, model_terms

ROWS = 15_001
rng = np.random.default_rng(3)
DATA = {name: rng.integers(count, size=ROWS) for name, count in {"a": 5, "b": 3, "c": 14, "p": 120, "q": 300}.items()}
DATA |= {"age": rng.integers(1, 9, ROWS) * 1.0, "x": rng.normal(50, 1, ROWS), "z": rng.normal(size=ROWS)}
DATA |= {"y": rng.normal(size=ROWS)}
one, x, z = np.ones((ROWS, 1)), DATA["x"][:, None], DATA["z"][:, None]
powers = DATA["age"][:, None] ** [1, 2]


def dummies(name, first=1):
    return DATA[name][:, None] == np.arange(first, DATA[name].max() + 1)


def crossed(*blocks):
    return reduce(lambda left, right: (right[:, :, None] * left[:, None]).reshape(ROWS, -1), blocks)


a, b, c, p, q = map(dummies, "abcpq")
AGE = "poly(age, 2, raw = TRUE)"
# The right side, its columns, and what shows that the storage under test was used.
CASES = {
    "joint codes": (
        "factor(a) + factor(b) + factor(c)",
        lambda: [one, a, b, c],
        lambda design: len(design.codes) == 2 and not len(design.dense),
    ),
    "scaled slots": (
        "factor(c) * x + factor(c):z",
        lambda: [one, c, x, crossed(c, x), crossed(dummies("c", 0), z)],
        lambda design: len(design.scales) == 2 and len(design.dense) == 1,
    ),
    "coded curve": (
        f"factor(b) * {AGE}",
        lambda: [one, b, powers, crossed(b, powers)],
        lambda design: not len(design.dense) and not len(design.scales),
    ),
    "wide factor": (
        "x + factor(p) + factor(a) * factor(b)",
        lambda: [one, x, p, a, b, crossed(a, b)],
        lambda design: len(design.layout.wide) == 119,
    ),
    "wide factor, no intercept": (
        "0 + factor(p) + z",
        lambda: [dummies("p", 0), z],
        lambda design: len(design.layout.wide) == 120,
    ),
    "sparse table": (
        "factor(q) + factor(p)",
        lambda: [one, q, p],
        lambda design: not isinstance(design.layout.slots[0].table, np.ndarray),
    ),
    "many dense columns": (
        "factor(c) + x * z + I(z^2) + I(z^3)",
        lambda: [one, c, x, z, z**2, z**3, x * z],
        lambda design: len(design.dense) == 5 and design.layout.slots,
    ),
    "whole": ("x + z", lambda: [one, x, z], lambda design: not design.layout.slots),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """A problem, and its matrix in the working basis."""
    terms, columns, is_used = CASES[request.param]
    table, options = as_table(DATA), Options("lm")
    problem = make_sample(model_terms(f"y ~ {terms}", table, options), table, options).problem(options.make_family())
    assert is_used(problem.design)
    return problem, np.hstack(columns()) - problem.design.layout.centres


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-11 * np.abs(expected).max())


def test_times_a_vector_and_a_matrix(case):
    problem, matrix = case
    coefficients = np.random.default_rng(1).normal(size=(matrix.shape[1], 3))
    assert_close(problem.design.times(coefficients), matrix @ coefficients)
    assert_close(problem.design.times(coefficients[:, 0]), matrix @ coefficients[:, 0])


def test_transposed(case):
    problem, matrix = case
    assert_close(problem.transposed(problem.y), matrix.T @ problem.y)


@pytest.mark.parametrize("weights", [np.abs(DATA["y"]), DATA["y"]], ids=["positive", "signed"])
def test_gram(case, weights):
    problem, matrix = case
    assert_close(problem.gram(weights).dense(), matrix.T @ (matrix * weights[:, None]))


def test_squared_norms(case):
    problem, matrix = case
    root, diagonal = np.random.default_rng(2).normal(size=(matrix.shape[1], 4)), np.zeros(matrix.shape[1])
    diagonal[problem.design.layout.wide] = 0.5
    assert_close(problem.design.squared_norms(root, diagonal), ((matrix @ root) ** 2).sum(1) + matrix**2 @ diagonal)


def test_cluster_products(case):
    problem, matrix = case
    clusters = np.random.default_rng(4).integers(40, size=ROWS)
    sums = (np.equal.outer(np.arange(40), clusters) * problem.y) @ matrix
    assert_close(cluster_products(problem.design, problem.y, clusters), sums.T @ sums)


def test_a_change_of_basis_keeps_the_linear_predictor(case):
    problem, matrix = case
    vector, beta = np.random.default_rng(5).uniform(1, 2, (2, matrix.shape[1]))
    design = problem.design.rebased(Change(np.array([len(beta) - 1]), vector[:, None]))
    assert_close(design.times(design.layout.to_working(beta)), (matrix + design.layout.centres) @ beta)
    assert_close(design.layout.to_model(design.layout.to_working(beta)), beta)
