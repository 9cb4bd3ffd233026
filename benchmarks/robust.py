"""`rlm` and `rq`, with their standard errors, against MASS, quantreg and statsmodels. Arguments are row counts."""

import sys
import warnings

import numpy as np
import polars as pl
import statsmodels.formula.api as smf
from harness import best_of, compare, r_seconds
from statsmodels.robust import norms

import ratefit as rf

FORMULAS = {"3 coefficients": "y ~ x1 + x2", "10 coefficients": "y ~ x1 + x2 + x3 + x4 + area"}
NORMS = {"huber": norms.HuberT(), "bisquare": norms.TukeyBiweight()}


def simulated(rows):
    rng = np.random.default_rng(1)
    x, area = rng.normal(size=(4, rows)), rng.integers(0, 6, rows)
    y = x.sum(axis=0) + 0.2 * area + (1 + 0.1 * area) * rng.standard_t(3, rows)
    return pl.DataFrame({"y": y, "area": np.array(list("ABCDEF"))[area], **{f"x{k + 1}": x[k] for k in range(4)}})


def race_rlm(name, formula, frame, psi):
    pandas = frame.to_pandas()
    peers = {
        "MASS": r_seconds(frame, "library(MASS)", f"summary(rlm({formula}, d, psi = psi.{psi}))"),
        "statsmodels": best_of(lambda: smf.rlm(formula, pandas, M=NORMS[psi]).fit().bse),
    }
    compare(f"rlm, {psi}, {name}", best_of(lambda: rf.rlm(formula, frame, psi=psi).se, 20), peers, 2)


def race_rq(name, formula, frame, tau):
    pandas = frame.to_pandas()
    peers = {"statsmodels": best_of(lambda: smf.quantreg(formula, pandas).fit(tau).bse)}
    # The simplex method, "br", takes time in proportion to the square of the rows.
    for method in ("br", "fn", "pfn") if len(frame) <= 20_000 else ("fn", "pfn"):
        call = f"summary(rq({formula}, {tau}, d, method = '{method}'), se = 'nid')"
        peers[f"quantreg {method}"] = r_seconds(frame, "library(quantreg)", call)
    compare(f"rq, tau {tau}, {name}", best_of(lambda: rf.rq(formula, frame, tau=tau).se, 20), peers, 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.RatefitWarning)
    for rows in map(int, sys.argv[1:] or (1_000, 1_000_000)):
        frame = simulated(rows)
        for size, formula in FORMULAS.items():
            for psi in NORMS:
                race_rlm(f"{rows:,} rows, {size}", formula, frame, psi)
            for tau in (0.5, 0.9):
                race_rq(f"{rows:,} rows, {size}", formula, frame, tau)
