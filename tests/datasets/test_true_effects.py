import numpy as np
import pytest
from scipy.special import chdtrc

import ratefit as rf
from ratefit.datasets import DISABILITY_INCIDENCE, MOTOR_FREQUENCY, MOTOR_SEVERITY, disability, motor


@pytest.mark.parametrize(
    ("truth", "simulate", "options"),
    [
        (MOTOR_FREQUENCY, motor, {"family": "poisson", "exposure": "exposure"}),
        (MOTOR_SEVERITY, motor, {"family": "gamma", "exposure": "claims"}),
        (DISABILITY_INCIDENCE, disability, {"family": "binomial", "link": "cloglog", "exposure": "exposure"}),
    ],
    ids=["frequency", "severity", "incidence"],
)
def test_a_fit_recovers_the_true_effects(truth, simulate, options):
    m = rf.glm(truth.formula, simulate(150_000), **options)
    assert list(m.coef) == truth.relativities["term"].to_list()
    effects, estimates = np.log(truth.relativities["relativity"].to_numpy()), np.array(list(m.coef.values()))

    def p_value(misses):
        return chdtrc(len(misses), misses @ np.linalg.solve(m.vcov(), misses))

    assert p_value(estimates - effects) > 0.01
    # The test has the power to see every relativity 10% too strong.
    assert p_value(estimates - 1.1 * effects) < 1e-6
