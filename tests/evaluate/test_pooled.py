import numpy as np
import pytest
from numpy.testing import assert_allclose

import ratefit as rf
from ratefit.evaluate.binned import binned_residuals
from ratefit.evaluate.pooled_measures import pooled_roc


def test_scores_just_above_a_heavy_tie_keep_their_rank():
    rng = np.random.default_rng(1)
    kind = rng.choice(3, 120_000, p=[0.95, 0.003, 0.047])
    score = np.choose(kind, [0, rng.random(len(kind)) * 1e-9, rng.random(len(kind))])
    actual = rng.random(len(kind)) < np.choose(kind, [0.001, 0.9, 0.05])
    assert pooled_roc(actual, score).auc == pytest.approx(rf.roc(actual, score).auc, abs=1e-4)


def test_binned_residuals_are_means_of_the_sorted_rows():
    rng = np.random.default_rng(1)
    model = rf.glm("y ~ x", {"x": rng.normal(size=200), "y": rng.poisson(1, 200)}, family="poisson")
    order = model.predict().argsort()
    fitted, residual = (values[order].reshape(5, 40) for values in (model.predict(), model.residuals("response")))
    expected = [fitted.mean(1), residual.mean(1), [40] * 5, 2 * residual.std(1, ddof=1) / 40**0.5]
    assert_allclose(binned_residuals(model, bins=5).to_numpy().T, expected)
