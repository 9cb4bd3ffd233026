"""Random models on random data, and how ratefit's answers differ from R's. Needs R only as a script:

python tests/model/differential.py 0 500           # print each disagreement for these seeds
python tests/model/differential.py 0 60 --record   # and write differential.json, which the tests read
"""

import json
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import ratefit as rf
from ratefit.families.links import LINKS

RECORD = Path(__file__).with_suffix(".json")
FAMILIES = {
    "lm": ["identity"],
    "gaussian": ["identity", "log", "inverse"],
    "binomial": ["logit", "probit", "cloglog", "log"],
    "quasibinomial": ["logit", "cloglog"],
    "poisson": ["log", "log", "sqrt", "identity"],
    "quasipoisson": ["log", "sqrt"],
    "negative_binomial": ["log", "log", "sqrt"],
    "gamma": ["log", "inverse", "identity"],
    "inverse_gaussian": ["log", "1/mu^2", "inverse"],
    "tweedie": ["log"],
}
BINOMIALS = ("binomial", "quasibinomial")
TERMS = ["a", "b", "x", "z", "flag", "log(size)", "a * x", "a * b", "b:z", "x * z", "poly(x, 2)", "ns(z, 3)", "b / x"]
ALIASED = ["x + z + I(x - 2 * z)", "a + coarse", "coarse + a", "z + constant", "coarse * b + a"]
# R's answers are recorded for these rows of the data.
SHOWN = slice(0, 6)


@dataclass(frozen=True)
class Case:
    formula: str
    data: pl.DataFrame
    options: dict

    def fit(self):
        options = dict(self.options)
        if options["family"] != "lm":
            return rf.glm(self.formula, self.data, **options)
        del options["family"], options["link"]
        return rf.lm(self.formula, self.data, **options)


def make_case(seed):
    rng = np.random.RandomState(seed)  # its stream is the same in every version of NumPy
    family = list(FAMILIES)[seed % len(FAMILIES)]
    link, n = str(rng.choice(FAMILIES[family])), rng.randint(120, 300)
    a, b = rng.randint(4, size=n), rng.randint(3, size=n)
    data = {
        "a": np.array(list("ABCD"))[a],
        "b": np.array(list("uvw"))[b],
        "coarse": np.where(a < 2, "low", "high"),
        "x": rng.uniform(-1, 1, n).round(3),
        "z": rng.randint(18, 80, n) * 1.0,
        "size": rng.lognormal(8, 1, n).round(),
        "flag": rng.rand(n) < 0.4,
        "constant": np.full(n, 3.0),
        "w": rng.randint(1, 4, n) * (1 if "binomial" in family else 0.7),
        "k": rng.randint(1, 4, n),
        "e": rng.uniform(0.3, 1.5, n).round(2),
        "o": rng.uniform(0, 0.1, n).round(3),
        "cluster": rng.randint(25, size=n),
    }
    terms = list(rng.choice(TERMS, rng.randint(1, 4), replace=False))
    terms += [rng.choice(ALIASED)] * (rng.rand() < 0.25)
    terms += ["offset(o)"] * (rng.rand() < 0.3 and link in ("identity", "log", "logit", "probit", "sqrt"))
    terms += ["a + 0"] * (rng.rand() < 0.15)
    options = {"family": family, "link": link}
    options |= {name: column for name, column in (("weights", "w"), ("repeats", "k")) if rng.rand() < 0.35}
    options |= {"where": "size > 1000"} if rng.rand() < 0.15 else {}
    if family != "lm" and rng.rand() < 0.4 and link == ("cloglog" if family in BINOMIALS else "log"):
        options["exposure"] = "e"
    if family == "tweedie":
        options["power"] = round(rng.uniform(1.2, 1.8), 2)
    if family == "negative_binomial" and rng.rand() < 0.5:
        options["theta"] = 2.5
    mean = np.exp(0.1 * a - 0.1 * b + 0.2 * data["x"]) * (data["e"] if "exposure" in options else 1)
    response = _add_response(rng, data, family, mean)
    if LINKS[link].limits and family not in ("gaussian", "gamma", "inverse_gaussian") and rng.rand() < 0.25:
        data["y"] = data["y"] * (a != rng.randint(4))  # a level with no claims
    frame = pl.DataFrame(data)
    for name in ("y", "a", "w", "size") if rng.rand() < 0.3 else ():
        frame = frame.with_columns(frame[name].scatter(np.sort(rng.choice(n, 3, replace=False)), None))
    return Case(f"{response} ~ {' + '.join(terms)}", frame, options)


def _add_response(rng, data, family, mean):
    if family in BINOMIALS:
        grouped = rng.rand() < 0.5
        data["trials"] = rng.randint(1, 9, len(mean)) if grouped else np.ones(len(mean), int)
        data["y"] = rng.binomial(data["trials"], 0.25 * mean)
        return "cbind(y, trials - y)" if grouped else "y"
    if family in ("lm", "gaussian"):
        data["y"] = rng.normal(5 * mean, 0.7).round(3)
    elif family == "gamma":
        data["y"] = rng.gamma(4, 200 * mean).round(2)
    elif family == "inverse_gaussian":
        data["y"] = rng.wald(3 * mean, 25).round(3)
    elif family == "tweedie":
        data["y"] = rng.gamma(2 * rng.poisson(mean), 50).round(2)
    else:
        data["y"] = rng.poisson(4 * mean * (1 if family == "poisson" else rng.gamma(2, 0.5, len(mean))))
    return "y"


def answers(case):
    """Under the names that differential.R uses."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rf.RatefitWarning)
        m = case.fit()
        rows = np.flatnonzero(~np.isnan(m.predict()))[SHOWN]
        limits = m.predict_interval(case.data[rows])
        found = {
            "names": list(m.coef),
            "coef": list(m.coef.values()),
            "se": list(m.se.values()),
            "p_value": m.tidy()["p_value"],
            **{name: getattr(m, name) for name in ("deviance", "null_deviance", "dispersion", "nobs", "df_residual")},
            **{name: getattr(m, name) for name in ("loglik", "aic", "bic", "theta")},
            **{kind: m.residuals(kind)[rows] for kind in ("pearson", "working", "response")},
            "deviance_residuals": m.residuals()[rows],
            "fitted": m.predict()[rows],
            "predicted": m.predict(case.data[rows]),
            "link": m.predict(case.data[rows], type="link"),
            "std_error": limits["std_error"],
            **{kind: m.vcov(kind).diagonal() for kind in ("HC0", "HC1", "HC2", "HC3")},
            "clustered": m.vcov(cluster="cluster").diagonal(),
            "clustered_HC1": m.vcov("HC1", cluster="cluster").diagonal(),
        }
        if case.options["family"] == "lm":
            found |= {name: getattr(m, name) for name in ("r_squared", "adj_r_squared", "sigma", "f_statistic")}
            found |= {"lower": limits["lower"]}
            found |= {"upper_new": m.predict_interval(case.data[rows], "prediction")["upper"]}
    return found


def differences(case, expected):
    """The names of the answers that differ. R stops somewhere on the way to an infinite estimate."""
    found = answers(case)
    if found.pop("names") != np.atleast_1d(expected["names"]).tolist():
        return ["names"]
    runaway = np.atleast_1d(np.array(expected["runaway"], bool))
    at_limit = np.atleast_1d(np.array(expected["fitted"], float)) < 1e-7
    wrong = []
    for name in expected.keys() - {"names", "runaway"}:
        ours, theirs = (np.atleast_1d(np.array(values[name], float)) for values in (found, expected))
        if name in ("coef", "se", "p_value") or "HC" in name or name == "clustered":
            if np.isfinite(ours[runaway]).any():
                wrong.append(f"finite {name}")
            ours, theirs = ours[~runaway], theirs[~runaway]
        elif len(theirs) == len(at_limit):
            ours, theirs = ours[~at_limit], theirs[~at_limit]
        # A coefficient near zero is held to a share of its standard error.
        floor = {"coef": 1e-5 * np.nan_to_num(np.atleast_1d(np.array(expected["se"], float))[~runaway])}.get(name, 0)
        floor = 1e-6 if name in ("p_value", "link", "working", "pearson", "deviance_residuals") else floor
        floor = 1e-6 * np.max(expected["fitted"]) if name == "response" else floor
        if not np.isclose(ours, theirs, rtol=1e-5, atol=floor, equal_nan=True).all():
            wrong.append(name)
    return sorted(wrong)


def ask_r(cases):
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "cases.json"), Path(folder, "answers.json")
        plain = [{"formula": c.formula, "data": c.data.to_dict(as_series=False), **c.options} for c in cases]
        asked.write_text(json.dumps(plain))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), asked, answered], check=True)
        return json.loads(answered.read_text())


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    record = dict(zip(seeds, ask_r([make_case(seed) for seed in seeds])))
    for seed, expected in record.items():
        case = make_case(seed)
        try:
            wrong = [f"R: {expected['failed']}"] if "failed" in expected else differences(case, expected)
        except rf.RatefitError as error:
            wrong = [str(error)]
        if wrong:
            print(seed, case.formula, case.options, wrong)
    if "--record" in sys.argv:
        kept = {seed: expected for seed, expected in record.items() if "failed" not in expected}
        RECORD.write_text(json.dumps(kept, separators=(",", ":")) + "\n")
