"""Random models on random data. A seed gives the same case in every version of NumPy."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import ratefit as rf
from ratefit.families.links import LINKS

ANY_FAMILY = ["log", "identity", "sqrt", "inverse", "1/mu^2"]
# Half of a family's cases take one of its usual links, and the others any link that it accepts.
USUAL_LINKS = {
    "lm": ["identity"],
    "gaussian": ["log", "identity"],
    "binomial": ["logit", "probit", "cloglog"],
    "quasibinomial": ["logit", "probit", "cloglog"],
    "poisson": ["log"],
    "quasipoisson": ["log"],
    "negative_binomial": ["log"],
    "gamma": ["log"],
    "inverse_gaussian": ["log"],
    "tweedie": ["log"],
}
AMOUNTS = ("gaussian", "gamma", "inverse_gaussian", "tweedie")
PLAIN = ["a", "b", "x", "z", "flag", "log(size)", "size", "year", "I(x^2)", "scale(z)", "factor(code)", "rare"]
CURVES = ["poly(x, 2)", "poly(x, 3)", "poly(year, 2)", "ns(z, 3)", "ns(x, knots = c(-0.3, 0.4))", "bs(z, 4)"]
CURVES += ["bs(x, df = 4, degree = 2)", "poly(x, 2, raw = TRUE)"]
FACTORS = ["cut(z, c(0, 30, 50, 99))", "cut(x, c(-2, 0, 2), right = FALSE)", 'relevel(a, "C")', 'relevel(b, ref = "w")']
CROSSED = ["a * x", "a * b", "b:z", "x * z", "b / x", "a:b", "(b + flag + x)^2", "flag * poly(x, 2)", "b:ns(z, 2)"]
# No row has the first `a` and the last `patchy`, nor the last `a` and the first `patchy`.
ALIASED = ["x + z + I(x - 2 * z)", "a + coarse", "coarse + a", "z + constant", "coarse * b + a", "x + twin"]
ALIASED += ["a * patchy", "a:patchy", "patchy / a"]
NEW_ROWS = 6
LARGE_EVERY = 101


@dataclass(frozen=True)
class Case:
    formula: str
    data: pl.DataFrame
    new: pl.DataFrame
    options: dict

    def fit(self):
        options = dict(self.options)
        if options["family"] != "lm":
            return rf.glm(self.formula, self.data, **options)
        del options["family"], options["link"]
        return rf.lm(self.formula, self.data, **options)


def make_case(seed):
    rng = np.random.RandomState(seed)
    family, large = list(USUAL_LINKS)[seed % len(USUAL_LINKS)], seed % LARGE_EVERY == 0
    low, high = (80_000, 90_000) if large else [(6, 30), (30, 400), (1000, 6000)][rng.choice(3, p=[0.2, 0.65, 0.15])]
    rows = rng.randint(low, high)
    options = _options(rng, family, usual=large or rng.rand() < 0.5)
    data = _predictors(rng, rows + NEW_ROWS, whole_weights="binomial" in family)
    terms = _terms(rng, rows)
    response, typical = _add_response(rng, data, options)
    link = LINKS[options["link"]]
    data["o"] = rng.uniform(0, 0.2, rows + NEW_ROWS).round(3) * (1 if link.limits else link.link(typical))
    frame = pl.DataFrame(data)
    fitted = _spoiled(rng, frame.head(rows), options)
    return Case(f"{response} ~ {' + '.join(terms)}", fitted, frame.tail(NEW_ROWS), options)


def _options(rng, family, usual):
    binomial = family in ("binomial", "quasibinomial")
    links = USUAL_LINKS[family] if usual or family == "lm" else ANY_FAMILY + USUAL_LINKS[family] * binomial
    options = {"family": family, "link": str(rng.choice(links))}
    options |= {name: column for name, column in (("weights", "w"), ("repeats", "k")) if rng.rand() < 0.3}
    if rng.rand() < 0.2:
        options["where"] = str(rng.choice(["size > 1000", 'a != "A"', 'z < 70 | b %in% c("u", "v")']))
    takes_exposure = family in AMOUNTS or options["link"] in ("log", "cloglog")
    if takes_exposure and rng.rand() < 0.4:
        options["exposure"] = "e"
    if family == "tweedie":
        options["power"] = round(rng.uniform(1.1, 1.9), 2)
    if family == "negative_binomial" and rng.rand() < 0.35:
        options["theta"] = float(rng.choice([0.4, 2.5, 50]))
    return options


def _predictors(rng, n, whole_weights):
    a, x = rng.randint(4, size=n), rng.uniform(-1, 1, n).round(rng.choice([2, 6]))
    patchy = rng.randint(3, size=n)
    return {
        "a": np.array(list("ABCD"))[a],
        "b": np.array(list("uvw"))[rng.randint(3, size=n)],
        "coarse": np.where(a < 2, "low", "high"),
        "patchy": np.array(list("pqr"))[np.where((a == 0) & (patchy == 2) | (a == 3) & (patchy == 0), 1, patchy)],
        "rare": np.array(list("hijklmn"))[np.minimum(rng.geometric(0.6, n) - 1, 6)],
        "wide": np.char.add("g", rng.randint(100, 210, n).astype(str)),
        "code": rng.choice([2, 5, 10], n),
        "x": x,
        "twin": x,
        "z": rng.randint(18, 80, n) * 1.0,
        "year": rng.randint(2015, 2025, n),
        "size": rng.lognormal(8, 1, n).round(),
        "flag": rng.rand(n) < 0.4,
        "constant": np.full(n, 3.0),
        "w": rng.randint(1, 4, n) if whole_weights else rng.lognormal(0, 0.7, n).round(3),
        "k": rng.randint(1, 4, n),
        "e": rng.uniform(0.1, 1.2, n).round(2),
        "cluster": rng.randint(25, size=n),
    }


def _terms(rng, rows):
    kinds = [PLAIN, PLAIN, CURVES, FACTORS, CROSSED]
    terms = [rng.choice(kinds[rng.randint(len(kinds))]) for _ in range(rng.randint(1, 3 if rows < 30 else 5))]
    terms += [rng.choice(ALIASED)] * (rng.rand() < 0.3)
    terms += ["wide"] * (rng.rand() < 0.15 and 1000 <= rows < 3000)
    terms += ["offset(o)"] * (rng.rand() < 0.3)
    terms += [rng.choice(["a + 0", "b - 1", "0"])] * (rng.rand() < 0.15)
    return terms


def _add_response(rng, data, options):
    """Gives the formula's left side, and a typical mean."""
    family, level = options["family"], np.searchsorted(list("ABCD"), data["a"])
    effect = np.exp(rng.choice([0.3, 1, 1, 3]) * (0.1 * level - 0.1 * (data["b"] == "v") + 0.2 * data["x"] - 0.15))
    exposure, response = data["e"] if "exposure" in options else 1, "y"
    if family in ("binomial", "quasibinomial"):
        typical, form = rng.choice([0.05, 0.3, 0.5]), rng.choice(["event", "cbind", "share"])
        data["trials"] = np.ones(len(level), int) if form == "event" else rng.randint(form == "share", 20, len(level))
        y = rng.binomial(data["trials"], np.minimum(typical * effect * exposure, 0.95))
        response = "cbind(y, trials - y)" if form == "cbind" else rng.choice(["y", "y > 0"])
        if form == "share":
            response, options["weights"], data["w"] = "y / trials", "w", data["trials"]
    elif family == "lm" or family in AMOUNTS:
        typical = rng.choice([1e-4, 1.0, 500.0, 1e6])
        y = typical * exposure * _amounts(rng, family, effect)
    else:
        typical, shape = rng.choice([0.2, 2.0, 6.0, 300.0]), rng.choice([0.7, 3, 30])
        y = rng.poisson(
            typical * effect * exposure * (1 if family == "poisson" else rng.gamma(shape, 1 / shape, len(level)))
        )
    if family not in ("lm", "gaussian", "gamma", "inverse_gaussian") and rng.rand() < 0.1:
        y = y * (level != rng.randint(4))  # a level with no claims
    data["y"] = y
    return response, typical


def _amounts(rng, family, mean):
    shape = rng.choice([1, 4, 25])
    if family == "gamma":
        return rng.gamma(shape, mean / shape)
    if family == "inverse_gaussian":
        return rng.wald(mean, 2 * shape)
    if family == "tweedie":
        return rng.gamma(2 * rng.poisson(mean * shape / 3), 1.5 / shape)
    return rng.normal(mean, 0.5 / shape)


def _spoiled(rng, frame, options):
    """With gaps, rows that count for nothing, or rows in order of a factor."""

    def with_some(frame, names, value):
        rows = np.sort(rng.choice(len(frame), 1 + len(frame) // 50, replace=False))
        return frame.with_columns(frame[name].clone().scatter(rows, value) for name in names)

    if rng.rand() < 0.3:
        for name in rng.choice(["y", "a", "w", "size", "z", "flag", "e", "o"], 3, replace=False):
            frame = with_some(frame, [str(name)], None)
    if "weights" in options and rng.rand() < 0.2:
        frame = with_some(frame, ["w"], 0)
    if "exposure" in options and rng.rand() < 0.2:
        frame = with_some(frame, ["e", "y"], 0)
    return frame.sort("a", maintain_order=True) if rng.rand() < 0.2 else frame
