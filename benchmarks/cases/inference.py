"""Tests, selection and diagnostics. Each starts from a model that its own library has fitted."""

import numpy as np
from registry import FRAMES, fitted, r, topic
from tables import RATED

import ratefit as rf

from .models import LINEAR, R_BOTH, R_GLM, R_LM, SMALLER, Lazy, column, glm, lm, pd, sm, statistic, theirs

case = topic("inference", via=FRAMES, tolerance=1e-3)
linear, selection = Lazy("sklearn.linear_model"), Lazy("sklearn.model_selection")
SCOPE = "~ . + zone + power + value"


def drop1(m):
    x, y, exposure = m.model.exog, m.model.endog, np.exp(m.model.exposure)
    for term in RATED:
        kept = np.array([not name.startswith(term) for name in m.model.exog_names])
        yield sm.GLM(y, x[:, kept], m.family, exposure=exposure).fit(m.params[kept].to_numpy()).deviance - m.deviance


def influence(m):
    found = m.get_influence()
    return found.hat_matrix_diag, found.resid_studentized, found.cooks_distance


def cross_validation(m):
    x, y, exposure = m.model.exog[:, 1:], m.model.endog, np.exp(m.model.exposure)
    regressor, weights = linear.PoissonRegressor(alpha=0, solver="newton-cholesky"), {"sample_weight": exposure}
    return m.family.deviance(
        y, exposure * selection.cross_val_predict(regressor, x, y / exposure, cv=5, params=weights)
    )


def binned_residuals(m):
    rows = pd.DataFrame({"residual": m.model.endog - m.mu, "fitted": m.mu})
    return rows.groupby(pd.qcut(m.mu, 50, labels=False)).agg(["mean", "std", "size"])["fitted", "mean"]


def observed_fitted(source):
    rows = source.data[["region", "exposure", "claims"]].assign(fitted=theirs(source).mu)
    sums = rows.groupby("region").sum()
    return sums[["claims", "fitted"]].div(sums["exposure"], axis=0)


def relativities(source):
    m = theirs(source)
    table = np.exp(m.conf_int().assign(relativity=m.params).filter(like="area", axis=0))
    return table["relativity"], source.data.groupby("area")["exposure"].sum()


tests = {"answer": column("statistic")}
case(
    "anova, of terms", lambda s: rf.anova(glm(s)), r("anova(m, test = 'Chisq')", R_GLM, "result$Deviance[-1]"), **tests
)
case(
    "anova, of two models",
    lambda s: rf.anova(glm(s, SMALLER), glm(s)),
    r("anova(m0, m, test = 'Chisq')", R_BOTH, "result$Deviance[2]"),
    **tests,
)
case(
    "drop1",
    lambda s: rf.drop1(glm(s)),
    r("drop1(m, test = 'Chisq')", R_GLM, "result$LRT[-1]"),
    fitted(lambda s: list(drop1(theirs(s)))),
    **tests,
)
case("add1", lambda s: rf.add1(glm(s), SCOPE), r(f"add1(m, {SCOPE}, test = 'Chisq')", R_GLM, "result$LRT[-1]"), **tests)
case(
    "step",
    lambda s: rf.step(glm(s), SCOPE),
    r(f"step(m, list(lower = ~ offset(log(exposure)), upper = {SCOPE}), trace = 0)", R_GLM, "deviance(result)"),
    answer=lambda model: model.deviance,
)
case(
    "confint, profile",
    lambda s: rf.confint(glm(s), ["fuel", "mileage"]),
    r("confint(m, c('fuelF0001', 'fuelF0002', 'mileage'))", f"library(MASS); {R_GLM}"),
    answer=column("lower", "upper"),
)
case(
    "wald_test",
    lambda s: rf.wald_test(glm(s), "area"),
    r("lmtest::waldtest(m0, m, test = 'Chisq')", R_BOTH, "result$Chisq[2]"),
    fitted(lambda s: theirs(s).wald_test(np.eye(len(theirs(s).params))[1:6], scalar=True), answer=statistic),
    answer=statistic,
)
case(
    "coefficient_test",
    lambda s: rf.coefficient_test(glm(s), "mileage", value=0.1),
    fitted(lambda s: theirs(s).t_test("mileage = 0.1").tvalue),
    answer=statistic,
    sized=False,
)
case(
    "lr_test",
    lambda s: rf.lr_test(glm(s), "area"),
    r("anova(update(m, . ~ . - area), m, test = 'Chisq')", R_GLM, "result$Deviance[2]"),
    fitted(lambda s: next(drop1(theirs(s)))),
    answer=statistic,
)
case(
    "score_test",
    lambda s: rf.score_test(glm(s, SMALLER), glm(s)),
    r("anova(m0, m, test = 'Rao')", R_BOTH, "result$Rao[2]"),
    fitted(lambda s: theirs(s, SMALLER).score_test(theirs(s).model.exog[:, 1:6])[0]),
    answer=statistic,
)
case("interactions", lambda s: rf.interactions(glm(s)), alone="the alternatives refit, and do not set thin cells aside")
case(
    "cross_validate",
    lambda s: rf.cross_validate(glm(s), folds=5),
    fitted(lambda s: cross_validation(theirs(s)), "scikit-learn"),
    r(
        "boot::cv.glm(d, m, function(y, mu) mean(poisson()$dev.resids(y, mu, 1)), 5)",
        R_GLM,
        "result$delta[1] * nrow(d)",
    ),
    answer=lambda result: result.deviance,
    tolerance=0.02,  # the folds differ
)
case(
    "influence",
    lambda s: rf.influence(glm(s)),
    r("i <- influence(m, do.coef = FALSE); rstandard(m, i); rstudent(m, i); cooks.distance(m, i)", R_GLM, "i$hat"),
    fitted(lambda s: influence(theirs(s))[0]),
    answer=column("leverage"),
)
OUTLIERS = """i <- lm.influence(l, do.coef = FALSE); k <- cooks.distance(l, i)
    out <- which(abs(rstandard(l, i)) > 3 | k > 0.5); t <- rstudent(l, i)[out]; sort(k[out], TRUE)"""
case("outliers", lambda s: rf.outliers(lm(s)), r(OUTLIERS, R_LM), answer=column("cooks_distance"))
case(
    "binned_residuals",
    lambda s: rf.binned_residuals(glm(s)),
    fitted(lambda s: binned_residuals(theirs(s)), "pandas"),
    answer=column("fitted"),
)
case(
    "breusch_pagan",
    lambda s: rf.breusch_pagan(lm(s)),
    r("lmtest::bptest(l)", R_LM, "result$statistic"),
    fitted(lambda s: sm.stats.het_breuschpagan(theirs(s, LINEAR).resid, theirs(s, LINEAR).model.exog)[0]),
    answer=statistic,
)
case(
    "reset_test", lambda s: rf.reset_test(lm(s)), r("lmtest::resettest(l)", R_LM, "result$statistic"), answer=statistic
)
case(
    "durbin_watson",
    lambda s: rf.durbin_watson(lm(s)),
    r("lmtest::dwtest(l)", R_LM, "c(result$statistic, result$p.value)"),
    answer=lambda test: (test.statistic, test.p_value),
)
case(
    "dispersion_test",
    lambda s: rf.dispersion_test(glm(s)),
    r("x <- sum(residuals(m, 'pearson')^2); pchisq(x, m$df.residual, lower.tail = FALSE)", R_GLM, "x"),
    fitted(lambda s: theirs(s).pearson_chi2),
    answer=statistic,
)
case("vif", lambda s: rf.vif(glm(s)), r("car::vif(m)", R_GLM, "result[, 1]"), answer=column("gvif"))
case("condition_number", lambda s: rf.condition_number(lm(s), scale=False), r("kappa(qr.R(l$qr), exact = TRUE)", R_LM))
case(
    "relativities",
    lambda s: rf.relativities(glm(s), "area"),
    fitted(lambda s: relativities(s)[0]),
    r("exp(cbind(coef(m), confint.default(m))[2:6, ]) -> t; rowsum(d$exposure, d$area)", R_GLM, "t[, 1]"),
    answer=lambda table: table["relativity"][1:],
)
case(
    "observed_fitted",
    lambda s: rf.observed_fitted(glm(s), "region"),
    fitted(observed_fitted, "pandas"),
    r("t <- rowsum(cbind(d$claims, fitted(m), d$exposure), d$region); t[, 1:2] / t[, 3]", R_GLM),
    answer=column("observed", "fitted"),
)
BY_YEAR = """y <- update(m, . ~ . + factor(year))
    add1(y, ~ . + (area + fuel):factor(year), test = 'Chisq')"""
case(
    "consistency",
    lambda s: rf.consistency(glm(s), "year", terms=["area", "fuel"]),
    r(BY_YEAR, R_GLM, "result$LRT[-1]"),
    answer=lambda result: result.tests["statistic"],
)
