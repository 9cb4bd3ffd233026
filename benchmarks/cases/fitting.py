"""From a table with its factors as text, to coefficients and standard errors."""

import re

import numpy as np
from registry import FRAMES, fitted, pandas, r, topic, untimed
from tables import FORTY, RATED
from timing import prepared

import ratefit as rf

from .models import COUNTS, FREQUENCY, LINEAR, RIGHT, Lazy, descending, sm, smf

case = topic("fitting", answer=lambda result: descending(result[0]), tolerance=2e-3)
glum, compose, linear = Lazy("glum"), Lazy("sklearn.compose"), Lazy("sklearn.linear_model")
pipeline, preprocessing, metrics = Lazy("sklearn.pipeline"), Lazy("sklearn.preprocessing"), Lazy("sklearn.metrics")
R_COEF = "sort(coef(result)[, 1], decreasing = TRUE)"


def estimates(model):
    return model.coef, model.se


def columns_of(formula):
    return " ".join(dict.fromkeys([*re.findall(r"\b[a-z]\w+\b(?!\(| =)", formula), "exposure"]))


def in_glum(formula, family, link="auto", exposure=None):
    """`exposure` is "offset" or "weight". `family` may be a function that makes it."""
    response, terms = formula.split(" ~ ")

    def fit(frame):
        frame = frame.dropna()
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
        y, given = frame[response], {"store_covariance_matrix": True}
        if exposure == "offset":
            given["offset"] = np.log(frame["exposure"])
        elif exposure == "weight":
            y, given["sample_weight"] = y / frame["exposure"], frame["exposure"]
        options = {"alpha": 0, "drop_first": True, "robust": False, "gradient_tol": 1e-6}
        options |= {"family": family() if callable(family) else family, "link": link() if callable(link) else link}
        if re.search(r"[(*]", terms):
            return glum.GeneralizedLinearRegressor(formula=terms, **options).fit(frame, y, **given)
        return glum.GeneralizedLinearRegressor(**options).fit(frame[terms.split(" + ")], y, **given)

    return pandas(fit, "glum", answer=lambda model: descending([model.intercept_, *model.coef_]))


def in_statsmodels(fit, **options):
    def work(frame):
        results = fit(frame)
        return results.params, results.bse

    return pandas(work, "statsmodels", answer=lambda result: descending(result[0]), **options)


def in_r(call, setup="", **options):
    return r(f"summary({call})", setup, R_COEF, **options)


def counts(name, terms, r_rows=float("inf"), with_glum=True, **options):
    formula = f"claims ~ {terms}"
    peers = [in_glum(formula, "poisson", exposure="offset")] if with_glum else []
    peers += [in_r(f"glm({formula} + offset(log(exposure)), poisson, d)", "library(splines)", most_rows=r_rows)]

    def ours(source):
        return estimates(rf.glm(formula, source.data, **COUNTS))

    case(f"glm, {name}", ours, *peers, columns=columns_of(formula), **options)


counts("Poisson", RIGHT, every_interface=True)
counts("1,000 skewed levels", f"{RIGHT} + postcode", r_rows=10_000)
counts("rows sorted by a factor", f"{RIGHT} + postcode", r_rows=10_000, table="sorted_book")
counts("40 factors", " + ".join(FORTY), r_rows=10_000, table="forty")
counts("40 by 25 levels crossed", "brand * zone + age", r_rows=10_000)
counts("slopes by level", "region * mileage + area * power")
counts("B-splines of continuous variables", "area + bs(mileage, df = 6) + bs(value, df = 6) + bs(power, df = 6)")
counts("natural splines by level", "fuel * ns(mileage, 4) + ns(power, 5)", with_glum=False)
counts("gaps", f"{RIGHT} + value", table="gaps")
case(
    "scan, for a Poisson fit",
    lambda s: estimates(rf.glm(FREQUENCY, rf.scan(s.data), **COUNTS)),
    in_glum(FREQUENCY, "poisson", exposure="offset"),
    columns=columns_of(FREQUENCY),
    via=("parquet",),
)


def family(name, response, options, *peers, **settings):
    formula = f"{response} ~ {RIGHT}"

    def ours(source):
        return estimates(rf.glm(formula, source.data, **options))

    case(f"glm, {name}", ours, *peers, columns=columns_of(formula), **settings)


def probit(frame):
    return smf.probit(f"claimed ~ {RIGHT}", frame).fit(disp=False)


# The family and link in ratefit, the response, and the two in glum and R.
for name, link, response, theirs, r_family in (
    ("gaussian", "identity", "score", ("normal", "identity"), "gaussian"),
    ("gaussian", "log", "cost", ("normal", "log"), "gaussian('log')"),
    ("binomial", "logit", "claimed", ("binomial", "logit"), "binomial"),
    ("binomial", "cloglog", "claimed", ("binomial", "cloglog"), "binomial('cloglog')"),
    ("binomial", "probit", "claimed", None, "binomial('probit')"),
    ("quasibinomial", "logit", "claimed", ("binomial", "logit"), "quasibinomial"),
    ("quasipoisson", "log", "claims", ("poisson", "log"), "quasipoisson"),
    ("poisson", "sqrt", "claims", None, "poisson('sqrt')"),
    ("gamma", "log", "cost", ("gamma", "log"), "Gamma('log')"),
    ("gamma", "identity", "cost", ("gamma", "identity"), "Gamma('identity')"),
    ("gamma", "inverse", "cost", None, "Gamma"),
    ("inverse_gaussian", "log", "cost", ("inverse.gaussian", "log"), "inverse.gaussian('log')"),
):
    peers = [in_glum(f"{response} ~ {RIGHT}", *theirs)] if theirs else []
    peers += [in_statsmodels(probit)] if link == "probit" else []
    peers += [in_r(f"glm({response} ~ {RIGHT}, {r_family}, d)")]
    family(f"{name} with the {link} link", response, {"family": name, "link": link}, *peers)

OFFSET, RATE = f"{FREQUENCY} + offset(log(exposure))", f"amount / exposure ~ {RIGHT}"
NEGATIVE, TWEEDIE = COUNTS | {"family": "negative_binomial"}, COUNTS | {"family": "tweedie"}
family(
    "negative binomial",
    "claims",
    NEGATIVE | {"theta": 3},
    in_glum(FREQUENCY, lambda: glum.NegativeBinomialDistribution(1 / 3), "log", "offset"),
    in_r(f"glm({OFFSET}, MASS::negative.binomial(3), d)"),
)
family("theta estimated", "claims", NEGATIVE, in_r(f"MASS::glm.nb({OFFSET}, d)"))
family(
    "Tweedie",
    "amount",
    TWEEDIE | {"power": 1.5},
    in_glum(f"amount ~ {RIGHT}", lambda: glum.TweedieDistribution(1.5), "log", "weight"),
    in_r(f"glm({RATE}, statmod::tweedie(1.5, 0), d, exposure)"),
)
family(
    "Tweedie power estimated",
    "amount",
    {"family": "tweedie"},
    r(f"gam(amount ~ {RIGHT}, tw(), d, method = 'ML')", "library(mgcv)", "sort(coef(result), TRUE)", name="mgcv"),
    tolerance=0.02,
)

CONTINUOUS = "score ~ mileage + value + power"
for shape, formula in {"factors and numbers": LINEAR, "three numbers": CONTINUOUS}.items():
    used = {"columns": columns_of(formula)}
    case(
        f"lm, {shape}",
        lambda s, f=formula: estimates(rf.lm(f, s.data)),
        in_r(f"lm({formula}, d)"),
        in_glum(formula, "normal"),
        in_statsmodels(lambda d, f=formula: smf.ols(f, d).fit()),
        **used,
    )

for psi, norm, formula in (("huber", "HuberT", CONTINUOUS), ("bisquare", "TukeyBiweight", LINEAR)):
    case(
        f"rlm, {psi}",
        lambda s, f=formula, psi=psi: estimates(rf.rlm(f, s.data, psi=psi)),
        in_r(f"rlm({formula}, d, psi = psi.{psi})", "library(MASS)", name="MASS"),
        in_statsmodels(lambda d, f=formula, norm=norm: smf.rlm(f, d, M=getattr(sm.robust.norms, norm)()).fit()),
        columns=columns_of(formula),
        tolerance=0.01,
    )

for tau, formula in ((0.5, CONTINUOUS), (0.9, f"{CONTINUOUS} + age + claimed + cost")):
    # The simplex method, "br", takes time in proportion to the square of the rows.
    quantreg = [
        in_r(
            f"rq({formula}, {tau}, d, method = '{m}'), se = 'nid'", "library(quantreg)", name=f"rq {m}", most_rows=most
        )
        for m, most in (("br", 20_000), ("pfn", np.inf), ("fn", np.inf))
    ]
    case(
        f"rq, tau {tau}",
        lambda s, f=formula, tau=tau: estimates(rf.rq(f, s.data, tau=tau)),
        *quantreg,
        in_statsmodels(lambda d, f=formula, tau=tau: smf.quantreg(f, d).fit(tau)),
        columns=columns_of(formula),
        tolerance=0.02,
    )


def encoded(estimator):
    factors = (preprocessing.OneHotEncoder(drop="first"), RATED[:3])
    return pipeline.make_pipeline(compose.make_column_transformer(factors, remainder="passthrough"), estimator)


ESTIMATORS = {
    "GLMRegressor": (
        "claims",
        lambda: rf.GLMRegressor(family="poisson"),
        lambda: encoded(linear.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-6)),
    ),
    "GLMClassifier": (
        "claimed",
        lambda: rf.GLMClassifier(),
        lambda: encoded(linear.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)),
    ),
}


@prepared
def features(source):
    return source.data[RATED]


@prepared
def trained(source, make, response):
    return make().fit(features(source), source[response])


def estimator_cases(name, response, ours, theirs):
    def coefficients(model):
        return descending([*np.ravel(model[-1].intercept_), *np.ravel(model[-1].coef_)])

    def add(method, our_call, their_call):
        peer = fitted(lambda s: their_call(trained(s, theirs, response), features(s), s[response]), "scikit-learn")
        settings = {"via": FRAMES, "answer": lambda result: result}
        case(
            f"{name}.{method}",
            lambda s: our_call(trained(s, ours, response), features(s), s[response]),
            peer,
            **settings,
        )

    case(
        f"{name}.fit",
        lambda s: ours().fit(features(s), s[response]),
        pandas(lambda d: theirs().fit(d[RATED], d[response]), "scikit-learn", answer=coefficients),
        answer=lambda model: descending(model.model_.coef),
        columns=" ".join([*RATED, response]),
        via=FRAMES,
        also=name,
    )
    add("predict", *[lambda model, x, y: model.predict(x)] * 2)
    if name == "GLMRegressor":
        add("score", *[lambda model, x, y: model.score(x, y)] * 2)
        return
    add("predict_proba", *[lambda model, x, y: model.predict_proba(x)] * 2)
    add("score", lambda m, x, y: m.score(x, y), lambda m, x, y: metrics.d2_log_loss_score(y, m.predict_proba(x)))


for name, parts in ESTIMATORS.items():
    estimator_cases(name, *parts)
    untimed("gives a stored value", "feature_names_in_", f"{name}.")
