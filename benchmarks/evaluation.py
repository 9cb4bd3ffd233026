"""`roc` against pROC and scikit-learn. Only ours includes the AUC's interval and the best threshold."""

import numpy as np
import pandas as pd
import polars as pl
from harness import best_of, compare, r_seconds
from sklearn.metrics import roc_auc_score

from ratefit.evaluate import roc

CONTAINERS = {"NumPy": np.asarray, "polars": pl.Series, "pandas": pd.Series}


def scored(rows, log_odds):
    rng = np.random.default_rng(1)
    score = 1 / (1 + np.exp(-rng.normal(log_odds, 1, rows)))
    return (rng.random(rows) < score).astype(np.int64), score


def race(name, actual, score):
    frame = pl.DataFrame({"actual": actual, "score": score})
    in_r = r_seconds(frame, "library(pROC)", "roc(d$actual, d$score, levels = 0:1, direction = '<')")
    for container, convert in CONTAINERS.items():
        given = convert(actual), convert(score)
        assert abs(roc(*given).auc - roc_auc_score(*given)) < 1e-12
        peers = {"pROC": in_r, "scikit-learn": best_of(lambda given=given: roc_auc_score(*given))}
        compare(f"roc, {name}, {container}", best_of(lambda given=given: roc(*given)), peers, 2)


if __name__ == "__main__":
    for rows in (1_000, 1_000_000):
        race(f"{rows:,} rows, rare", *scored(rows, -5))
        actual, score = scored(rows, 0)
        race(f"{rows:,} rows, balanced", actual, score)
        race(f"{rows:,} rows, tied scores", actual, score.round(2))
