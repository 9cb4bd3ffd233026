"""How ratefit's answers differ from R's, on the random cases of differential_cases.py.

From the folder `tests`, with R and its packages jsonlite, MASS, mgcv, sandwich and statmod installed:

python -m model.differential 10000 12000   # the whole run: counts by kind, and each disagreement that has no cause
python -m model.differential --record      # write differential.json, the sample that the tests read

R sorts the cases into kinds:

interior           Every number must agree.
separated          So must these, but for the coefficients that run off, which must not be finite.
lower peak         The likelihood has a higher peak than ratefit's. It must warn, and agree at its own.
edge               The best means are at an end of their range. ratefit must refuse, or warn and fit no worse than R.
exact fit          ratefit must fit no worse than R, and warn if it estimates a dispersion.
unsettled          R reaches no optimum. ratefit must warn, and fit no worse than R.
constant response, no start, error
                   R has no fit, and ratefit must refuse.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from model.differential_cases import make_case

import ratefit as rf
from ratefit.solver import newton

RECORD = Path(__file__).with_suffix(".json")
TOLERANCE = 1e-5
# Between them they have every family with every link, every kind of term, and two fits that start from a sample.
RECORDED = [
    10001, 10002, 10005, 10007, 10009, 10018, 10023, 10063, 10067, 10071, 10084, 10091, 10094, 10101, 10102, 10104,
    10108, 10119, 10121, 10125, 10135, 10144, 10146, 10152, 10163, 10168, 10169, 10172, 10176, 10185, 10207, 10208,
    10215, 10216, 10226, 10238, 10246, 10247, 10252, 10263, 10294, 10309, 10325, 10342, 10353, 10354, 10356, 10400,
    10412, 10479, 10504, 10543, 10567, 10612, 10653, 10731, 10749, 10803, 10805, 10807,
]  # fmt: skip
# A leverage is near 1, and R's own HC3 variances are out by 1e-4 and 1e-2 against dense algebra in long doubles.
R_IS_INEXACT = (10166, 10669)
SANDWICHES = ("HC0", "HC1", "HC2", "HC3", "clustered")
BY_COEFFICIENT = ("coef", "se", "p_value", *SANDWICHES)
REFUSABLE = ("edge", "constant response", "no start", "error")
NOT_NUMBERS = {"state", "plain", "size", "names", "runaway", "shown", "sound", "refused"}


def _floats(values):
    return np.atleast_1d(np.array(values, float))


def _readers(case, m, expected):
    """How to get each number that differential.R gives."""
    shown, new = np.array(expected["shown"], int), case.new[expected["sound"]]
    return {
        "coef": lambda: list(m.coef.values()),
        "se": lambda: list(m.se.values()),
        "p_value": lambda: m.tidy()["p_value"],
        "null_deviance": lambda: m.null_deviance if np.isfinite(m.null_deviance) else np.nan,  # JSON has no infinity
        "inverse_theta": lambda: 1 / m.theta,
        **{kind: lambda kind=kind: m.residuals(kind)[shown] for kind in ("pearson", "working", "response")},
        "deviance_residuals": lambda: m.residuals()[shown],
        "fitted": lambda: m.predict()[shown],
        "predicted": lambda: m.predict(new),
        "link": lambda: m.predict(new, type="link"),
        "std_error": lambda: m.predict_interval(new)["std_error"],
        "lower": lambda: m.predict_interval(new)["lower"],
        "upper_new": lambda: m.predict_interval(new, "prediction")["upper"],
        **{kind: lambda kind=kind: m.vcov(kind).diagonal() for kind in ("HC0", "HC1", "HC2", "HC3")},
        "clustered": lambda: m.vcov(cluster="cluster").diagonal(),
    }


def _slack(name, expected):
    """A number that may lie near zero is held to a share of its natural scale."""
    errors, fitted = np.nan_to_num(_floats(expected["se"])), np.abs(_floats(expected["fitted"])).max(initial=0)
    if name in BY_COEFFICIENT:
        return {"coef": TOLERANCE * errors, "se": 0 * errors, "p_value": 1e-6 + 0 * errors}.get(name, 1e-9 * errors**2)
    if name in ("pearson", "deviance_residuals"):
        return 1e-6 * np.sqrt(expected["deviance"] / expected["nobs"])
    if name in ("link", "working"):
        return 1e-7 * np.abs([*_floats(expected["link"]), *_floats(expected["working"])]).max(initial=0)
    return {
        "response": 1e-6 * fitted,
        "r_squared": 1e-12,
        "inverse_theta": 1e-9,
        "predicted": 1e-100,
        "std_error": 1e-100,
    }.get(name, 0)


def _refuses(m, row):
    try:
        m.predict(row)
    except rf.RatefitError:
        return True
    return False


def differences(case, m, expected):
    """The names of the answers that differ. Where an estimate is infinite, R's is only large."""
    readers, runaway = _readers(case, m, expected), np.array(expected["runaway"])
    wrong = [f"predicts new row {row}" for row in expected["refused"] if not _refuses(m, case.new[row])]
    for name in sorted(expected.keys() - NOT_NUMBERS):
        theirs, slack = _floats(expected[name]), _slack(name, expected)
        try:
            ours = _floats(readers[name]() if name in readers else getattr(m, name)) if len(theirs) else theirs
        except rf.RatefitError as error:
            wrong.append(f"{name}: {error}")
            continue
        if name in BY_COEFFICIENT:
            wrong += [f"finite {name}"] * bool(np.isfinite(ours[runaway]).any())
            ours, theirs, slack = ours[~runaway], theirs[~runaway], slack[~runaway]
        if not np.isclose(ours, theirs, rtol=TOLERANCE, atol=slack, equal_nan=True).all():
            wrong.append(name)
    return wrong


def _without_optimum(m, expected):
    """Where there are no standard errors to compare, ratefit must fit no worse than R, and must say what is amiss."""
    if "deviance" not in expected:
        return [f"fits where R has {expected.get('message', expected['state'])}"]
    in_order = expected["state"] == "exact fit" and not m.predictor.family.estimates_dispersion
    worse = m.deviance > expected["deviance"] * (1 + TOLERANCE) + 1e-9 * expected["size"]
    return ["deviance"] * worse + ["no warning"] * (not m.cautions and not in_order)


def verdict(case, expected):
    """What kind of case it is, and what is wrong."""
    state = expected["state"]
    with warnings.catch_warnings(action="ignore", category=rf.RatefitWarning):
        try:
            m = case.fit()
        except rf.RatefitError as error:
            return f"{state}, refused", [str(error)] * (state not in REFUSABLE)
        if "names" in expected and list(m.coef) != expected["names"]:
            return state, ["names"]
        if state == "lower peak" and not any("several peaks" in caution for caution in m.cautions):
            return state, ["no warning"]
        return state, differences(case, m, expected) if "coef" in expected else _without_optimum(m, expected)


def explained_verdict(case, expected):
    """Weights and dispersion come from the step before the last. Its error shows in a sandwich where a leverage is
    near 1, and in a likelihood that is near 0.
    """
    kind, wrong = verdict(case, expected)
    if wrong and set(wrong) <= {*SANDWICHES, "loglik", "aic", "bic"}:
        with mock.patch.object(newton, "TOLERANCE", 1e-10):
            if not verdict(case, expected)[1]:
                return f"{kind}, equal after one more step", []
    return kind, wrong


def _start(case):
    with warnings.catch_warnings(action="ignore"), suppress(rf.RatefitError):
        return {"start": case.fit().predictor.beta.tolist()}
    return {}


def ask_r(seeds):
    with tempfile.TemporaryDirectory() as name:
        folder, asked = Path(name), []
        for seed in seeds:
            case = make_case(seed)
            pl.concat([case.data, case.new]).write_csv(folder / f"{seed}.csv")
            asked.append(
                {"file": f"{seed}.csv", "rows": len(case.data), "formula": case.formula} | case.options | _start(case)
            )
        (folder / "cases.json").write_text(json.dumps(asked))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        return dict(zip(seeds, map(json.loads, (folder / "answers.jsonl").read_text("utf-8").splitlines())))


def report(record):
    """Print the counts, and each case that has no cause. Gives the number of those."""
    counts = Counter()
    for seed, expected in record.items():
        case = make_case(seed)
        kind, wrong = explained_verdict(case, expected)
        if seed in R_IS_INEXACT and set(wrong) <= set(SANDWICHES):
            kind, wrong = f"{kind}, R's sandwich is inexact", []
        counts["UNEXPLAINED" if wrong else kind, expected.get("plain", "-")] += 1
        if wrong:
            print(seed, case.formula, case.options, kind, wrong)
    print(f"{'cases':>6}  {'kind':<50}R's plain call")
    for (kind, plain), count in sorted(counts.items()):
        print(f"{count:>6}  {kind:<50}{plain}")
    return sum(count for (kind, _), count in counts.items() if kind == "UNEXPLAINED")


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        RECORD.write_text(json.dumps(ask_r(RECORDED), separators=(",", ":")) + "\n")
    else:
        sys.exit(bool(report(ask_r(range(int(sys.argv[1]), int(sys.argv[2]))))))
