"""What a fitted model gives. Its interface is the frame that it was fitted to, or that of the new rows."""

import numpy as np
import polars as pl
from registry import FILES, FRAMES, NO_PEER, fitted, pandas, polars, r, topic, untimed
from timing import prepared

import ratefit as rf

from .models import LINEAR, R_GLM, R_LM, USED, column, descending, glm, lm, scorer, sm, stats, theirs

case = topic("methods", via=FRAMES, tolerance=1e-3)
new_rows = topic("methods", via=FRAMES + FILES, tolerance=1e-3, columns=USED)
STORED = """coef se formula terms family link theta power nobs rank edf df_residual df_test deviance dispersion sigma
    parameters"""
untimed("gives a value that the fit stored, or arithmetic on a few", STORED, "Model.")
untimed("is plumbing for the other methods", "fit fitted require_fit require_fit_in_memory statistic", "Model.")
untimed("is made by the functions that are timed", "Model RatingPlan RateTable")
untimed("is an exception", "RatefitError RatefitWarning")


def by_hand(coefficients, frame):
    """The linear predictor as a polars expression, which is the quickest way to score without a library."""
    eta = coefficients["(Intercept)"] + sum(coefficients[name] * pl.col(name) for name in ("age", "mileage"))
    for name in ("area", "fuel", "region"):
        levels = {key.removeprefix(name): value for key, value in coefficients.items() if key.startswith(name)}
        eta += pl.col(name).replace_strict(levels, default=0.0)
    return frame.select(eta.exp() * pl.col("exposure")).to_series()


@prepared
def coefficients(source):
    return scorer(source).coef


def scoring_peers():
    """Each gives the expected claims of new rows."""
    return (
        polars(lambda d, s: by_hand(coefficients(s), d), sourced=True),
        r("predict(m, d, type = 'response')", R_GLM),
        pandas(lambda d, s: theirs(s).predict(d, exposure=d["exposure"]), "statsmodels", sourced=True),
    )


new_rows("Model.predict, new rows", lambda s: scorer(s).predict(s.data), *scoring_peers(), every_interface=True)
new_rows(
    "score, to a Parquet file",
    lambda s: rf.score(scorer(s), s.data, s.path("scores.parquet")),
    alone="it is Model.predict and polars' own writing",
)
new_rows(
    "Model.predict, smeared",
    lambda s: lm(s.through("polars"), "log(cost) ~ area + mileage").predict(s.data, type="original"),
    r("exp(predict(g, d)) * mean(exp(g$residuals))", "g <- lm(log(cost) ~ area + mileage, d)"),
    also="Model.smearing",
)
new_rows(
    "Model.predict_interval, of the mean",
    lambda s: scorer(s).predict_interval(s.data),
    r("p <- predict(m, d, se.fit = TRUE); exp(p$fit + outer(p$se.fit, c(-1.96, 1.96)))", R_GLM, "result[, 1]"),
    pandas(
        lambda d, s: theirs(s).get_prediction(d, exposure=d["exposure"]).summary_frame()["mean_ci_lower"],
        "statsmodels",
        sourced=True,
    ),
    answer=column("lower"),
)
new_rows(
    "Model.predict_interval, of a new row in lm",
    lambda s: scorer(s, LINEAR).predict_interval(s.data, "prediction"),
    r("predict(l, d, interval = 'prediction')", R_LM, "result[, 2]"),
    answer=column("lower"),
)
new_rows(
    "Model.predict_interval, of a new count", lambda s: scorer(s).predict_interval(s.data, "prediction"), alone=NO_PEER
)
new_rows(
    "Model.contributions",
    lambda s: scorer(s).contributions(s.data),
    r("predict(m, d, type = 'terms')", R_GLM, "result[, 'area'] - result[1, 'area']"),
    answer=lambda table: table["area"] - table["area"][0],
)
new_rows(
    "Model.model_matrix",
    lambda s: scorer(s, "claims ~ area + fuel + mileage").model_matrix(s.data),
    r("model.matrix(~ area + fuel + mileage, d)", answer="colMeans(result)"),
    answer=lambda table: table.mean(),
)
new_rows(
    "deviations",
    lambda s: rf.deviations(scorer(s), s.data),
    polars(lambda d, s: d["claims"] - by_hand(coefficients(s), d), sourced=True),
    r("d$claims - predict(m, d, type = 'response')", R_GLM),
    answer=column("deviation"),
    columns=f"{USED} claims",
)


def deviance_residuals(results):
    return results.family.resid_dev(results.model.endog, results.mu)


def quantile_residuals(results):
    y, mu = results.model.endog, results.mu
    share = stats.poisson.cdf(y, mu) - np.random.default_rng(1).random(len(y)) * stats.poisson.pmf(y, mu)
    return stats.norm.ppf(share)


case(
    "Model.residuals, deviance",
    lambda s: glm(s).residuals(),
    r("residuals(m)", R_GLM),
    fitted(lambda s: deviance_residuals(theirs(s))),
)
case(
    "Model.residuals, quantile",
    lambda s: glm(s).residuals("quantile"),
    r("statmod::qresiduals(m)", R_GLM, "sd(result)"),
    fitted(lambda s: quantile_residuals(theirs(s)), answer=np.std),
    answer=np.std,
    tolerance=0.05,
)
case(
    "Model.augment",
    lambda s: glm(s).augment(),
    r("cbind(d, f = fitted(m), r = residuals(m, 'response'), e = residuals(m))", R_GLM, "result$e"),
    answer=column("deviance_residual"),
)


@prepared
def clusters(source):
    return source["policy"].factorize()[0]


def variances(matrix):
    return descending(np.diag(matrix))


R_VARIANCES = {"setup": f"library(sandwich); {R_GLM}", "answer": "sort(diag(result), TRUE)"}
case("Model.vcov, the model's", lambda s: glm(s).vcov(), r("vcov(m)", **R_VARIANCES), answer=variances)
case("Model.vcov, HC3", lambda s: glm(s).vcov("HC3"), r("vcovHC(m)", **R_VARIANCES), answer=variances)
case(
    "Model.vcov, clustered",
    lambda s: glm(s).vcov(cluster="policy"),
    r("vcovCL(m, cluster = d$policy)", **R_VARIANCES),
    fitted(lambda s: sm.stats.sandwich_covariance.cov_cluster(theirs(s), clusters(s)), answer=variances),
    answer=variances,
    tolerance=0.03,  # statsmodels also corrects for the number of coefficients
)
case(
    "Model.tidy",
    lambda s: glm(s).tidy(),
    r("coef(summary(m))", R_GLM, "sort(result[, 3], TRUE)"),
    fitted(lambda s: (lambda m: (m.tvalues, m.bse, m.pvalues))(theirs(s)), answer=lambda parts: descending(parts[0])),
    answer=lambda table: descending(table["statistic"]),
)
case(
    "Model.glance, glm",
    lambda s: glm(s).glance(),
    r("data.frame(deviance(m), m$null.deviance, AIC(m), BIC(m))", R_GLM),
    fitted(lambda s: (lambda m: (m.deviance, m.null_deviance, m.aic, m.bic_llf))(theirs(s))),
    answer=column("deviance", "null_deviance", "aic", "bic"),
    also="Model.null_deviance Model.loglik Model.aic Model.bic",
)
case(
    "Model.glance, lm",
    lambda s: lm(s).glance(),
    r("s <- summary(l); data.frame(s$r.squared, s$fstatistic[1], AIC(l))", R_LM),
    fitted(lambda s: (lambda m: (m.rsquared, m.fvalue, m.aic + 2))(theirs(s, LINEAR))),
    answer=column("r_squared", "f_statistic", "aic"),
    also="Model.r_squared Model.adj_r_squared Model.f_statistic",
)
case(
    "Model.summary",
    lambda s: str(glm(s).summary()),
    r("capture.output(summary(m))", R_GLM, "0"),
    fitted(lambda s: str(theirs(s).summary())),
    tolerance=None,
)
case(
    "Model.update",
    lambda s: glm(s).update(". ~ . + power").coef,
    r("update(m, . ~ . + power)", R_GLM, "sort(coef(result), TRUE)"),
    answer=descending,
)


@prepared
def saved(source):
    scorer(source).save(path := source.path("model.json"))
    return path


NO_ROWS = {"via": ("polars",), "alone": "the alternatives' saved models hold the rows, and can run code"}
case("Model.save", lambda s: glm(s).save(s.path("saved.json")), **NO_ROWS)
case("load", lambda s: rf.load(saved(s)), **NO_ROWS, sized=False)
STATED = {"(Intercept)": 0.1, "area": {"A": 1, "B": 1.2, "C": 0.9}, "age": 0.99}
case(
    "given",
    lambda s: rf.given("claims ~ area + age", STATED, family="poisson", relativities=True),
    alone=NO_PEER,
    via=("polars",),
    sized=False,
)
case("explain, glm", lambda s: str(rf.explain(glm(s))), alone=NO_PEER)
case("explain, lm", lambda s: str(rf.explain(lm(s))), alone=NO_PEER)
