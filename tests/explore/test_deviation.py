import numpy as np
import pytest

import ratefit as rf
from ratefit.explore import deviations
from ratefit.model.given import given


def test_on_the_fitted_rows_they_are_the_residuals(claims):
    model = rf.lm("log(count) ~ a", claims, where="count > 0")
    np.testing.assert_allclose(deviations(model)["deviation"], model.residuals("response"))


def test_new_rows_use_what_the_response_learnt(claims):
    model = rf.lm("scale(loss) ~ a", claims)
    np.testing.assert_allclose(deviations(model, claims.head(3))["deviation"], model.residuals()[:3])


@pytest.mark.parametrize(
    ("formula", "message"),
    [("~ a", "names no response"), ("lost ~ a", "Did you mean 'loss'"), ("log(count) ~ a", "is infinite in")],
)
def test_a_response_that_cannot_be_observed_is_refused(claims, formula, message):
    with pytest.raises(rf.RatefitError, match=message):
        deviations(given(formula, {"(Intercept)": 0, "a": 1}, family="gaussian"), claims)
