"""Diagnostics and refits, beside the faster of R and statsmodels. Each starts from a fitted model."""

import sys
import warnings

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import best_of, compare, r_seconds
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import KFold, cross_val_score

import ratefit as rf

TERMS = ["area", "fuel", "region", "driver_age", "vehicle_age", "vehicle_value"]
FORMULA = "claims ~ " + " + ".join(TERMS)
R_FIT = f"library(sandwich); library(boot); m <- glm({FORMULA} + offset(log(exposure)), poisson, d)"
R_CALLS = {
    "drop1": "drop1(m, test = 'Chisq')",
    "influence": "i <- influence(m, do.coef = FALSE); rstandard(m, i); rstudent(m, i); cooks.distance(m, i)",
    "prediction with intervals": "p <- predict(m, d, se.fit = TRUE); exp(p$fit + outer(p$se.fit, c(-1.96, 1.96)))",
    "clustered covariance": "vcovCL(m, cluster = d$policy_id)",
    "cross-validation": "cv.glm(d, m, K = 5)",
}


def our_calls(policies):
    m = rf.glm(FORMULA, policies, family="poisson", exposure="exposure")
    return {
        "drop1": lambda: rf.drop1(m),
        "influence": lambda: rf.influence(m),
        "prediction with intervals": lambda: m.predict_interval(policies),
        "clustered covariance": lambda: m.vcov(cluster="policy_id"),
        "cross-validation": lambda: rf.cross_validate(m, folds=5),
    }


def python_calls(frame):
    m = smf.glm(FORMULA, frame, family=sm.families.Poisson(), exposure=frame["exposure"]).fit()
    x, y, exposure = m.model.exog, m.model.endog, frame["exposure"].to_numpy()
    clusters = frame["policy_id"].factorize()[0]

    def drop1():
        for term in TERMS:
            kept = np.array([not name.startswith(term) for name in m.model.exog_names])
            sm.GLM(y, x[:, kept], sm.families.Poisson(), exposure=exposure).fit(m.params[kept].to_numpy())

    def influence():
        found = m.get_influence()
        return found.hat_matrix_diag, found.resid_studentized, found.cooks_distance

    def cross_validation():
        regressor = PoissonRegressor(alpha=0, solver="newton-cholesky")
        return cross_val_score(regressor, x[:, 1:], y / exposure, cv=KFold(5), params={"sample_weight": exposure})

    return {
        "drop1": drop1,
        "influence": influence,
        "prediction with intervals": lambda: m.get_prediction(frame, exposure=exposure).summary_frame(),
        "clustered covariance": lambda: sm.stats.sandwich_covariance.cov_cluster(m, clusters),
        "cross-validation": cross_validation,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for rows in map(int, sys.argv[1:] or (1_000, 1_000_000)):
        policies = rf.datasets.motor(rows, seed=5)
        frame = policies.to_pandas()
        ours, from_pandas, theirs = our_calls(policies), our_calls(frame), python_calls(frame)
        for name, call in R_CALLS.items():
            peers = {"R": r_seconds(policies, R_FIT, call), "Python": best_of(theirs[name])}
            compare(f"{name}, {rows:,} rows", best_of(ours[name]), peers, 2)
            compare("  from pandas", best_of(from_pandas[name]), peers, 2)
