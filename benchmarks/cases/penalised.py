"""Penalised fits choose their strengths in different ways, so they are compared by their deviance on other rows."""

import numpy as np
from registry import FRAMES, Limit, pandas, r, topic

import ratefit as rf

from .models import COUNTS, Lazy, net

glum, superglm = Lazy("glum"), Lazy("superglm")
FOLDS = 5
EXCESS = Limit(
    "held-out deviance above the best alternative's", lambda ours, all: 100 * (ours[0] / np.min(all) - 1), 0.05, "%"
)


def held_out(source):
    return source.other(f"{source.table} held out").data


def deviance(rows, means):
    y = np.asarray(rows["claims"])
    return 2 * np.sum(y * np.log(np.maximum(y, 1) / means) - (y - means))


def in_r(name, fit, setup, means, **options):
    scored = f"sum(poisson()$dev.resids(new$claims, as.numeric({means}), 1))"
    return r(fit, setup, scored, name, held_out=True, **options)


def in_python(name, fit, names):
    def coded(frame):
        return frame[names].astype(dict.fromkeys(frame[names].select_dtypes("str"), "category"))

    def scored(model, source):
        rows = held_out(source)
        return deviance(rows, model.predict(coded(rows), offset=np.log(rows["exposure"].to_numpy())))

    def work(frame):
        return fit(coded(frame), frame["claims"].to_numpy(float), np.log(frame["exposure"].to_numpy()))

    return pandas(work, name, answer=scored, held_out=True)


def bam(terms):
    fit = f"bam(claims ~ {' + '.join(terms)} + offset(log(exposure)), poisson, d, discrete = TRUE, nthreads = 2)"
    return in_r("mgcv", fit, "library(mgcv)", "predict(result, new, type = 'response', discrete = FALSE)")


def add(case, name, terms, *peers, penalty=None, **options):
    def ours(source):
        return rf.glm(f"claims ~ {' + '.join(terms)}", source.data, **COUNTS, penalty=penalty), source.through("polars")

    def scored(result):
        rows = held_out(result[1])
        return deviance(rows, result[0].predict(rows))

    case(name, ours, *peers, answer=scored, **options)


def smooths_and_lasso(case, label, curves, factors):
    names = curves + factors
    options = {"columns": " ".join([*names, "claims", "exposure"]), "limit": EXCESS, "target": 5}

    def fit_superglm(x, y, offset):
        features = {name: superglm.Spline(kind="ps", k=10) for name in curves}
        features |= {name: superglm.Categorical() for name in factors}
        model = superglm.SuperGLM(family="poisson", selection_penalty=0.0, features=features, discrete=True)
        return model.fit_reml(x, y, offset=offset)

    def fit_glum(x, y, offset):
        settings = {"l1_ratio": 1, "cv": FOLDS, "scale_predictors": True, "drop_first": True, "min_alpha_ratio": 1e-4}
        return glum.GeneralizedLinearRegressorCV(family="poisson", **settings).fit(x, y, offset=offset)

    peers = in_python("superglm", fit_superglm, names), bam([*(f"s({x}, bs = 'ps', k = 10)" for x in curves), *factors])
    add(case, f"glm with s(), {label}", [*(f"s({name})" for name in curves), *factors], *peers, **options)
    matrix = f"sparse.model.matrix(~ {' + '.join(names)}, %s)[, -1]"
    glmnet = in_r(
        "glmnet",
        f"cv.glmnet({matrix % 'd'}, d$claims, family = 'poisson', offset = log(d$exposure), nfolds = {FOLDS})",
        "library(glmnet)",
        f"predict(result, {matrix % 'new'}, newoffset = log(new$exposure), s = 'lambda.min', type = 'response')",
    )
    peers = glmnet, in_python("glum", fit_glum, names)
    add(case, f"ElasticNet, {label}", names, *peers, penalty=rf.ElasticNet(folds=FOLDS), **options)


case = topic("penalised", via=FRAMES, tolerance=0.03)
smooths_and_lasso(case, "simulated", ["mileage", "power", "value"], ["area", "fuel", "region"])
smooths_and_lasso(
    topic("french", table="french", via=FRAMES, tolerance=0.01, sized=False),
    "French policies",
    ["DrivAge", "VehAge", "BonusMalus"],
    ["Area", "VehBrand", "VehGas", "Region"],
)
add(case, "glm with cred()", ["area", "age", "cred(brand)"], bam(["area", "age", "s(brand, bs = 're')"]))
add(case, "glm with fuse()", ["fuse(age)", "fuse(area)", "fuel"], alone="no installed library fuses levels in a GLM")
case("refit", lambda s: rf.refit(net(s)).se, alone="is a fit of the terms kept; see glm", via=("polars",))
