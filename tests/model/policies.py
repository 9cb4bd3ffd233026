"""A small portfolio, and a model of each kind to fit to it."""

import numpy as np
import polars as pl

import ratefit as rf


def policies(rows=400):
    rng = np.random.RandomState(7)
    area, age, years = rng.choice(3, rows, p=[0.2, 0.5, 0.3]), rng.randint(18, 80, rows), rng.uniform(0.2, 1, rows)
    claims = rng.poisson(years * np.exp(0.3 * area - 0.01 * age + 0.8) * rng.gamma(2, 0.5, rows))
    return pl.DataFrame({
        "policy": [f"policy-{k}" for k in range(rows)],
        "area": np.array(list("ABC"))[area],
        "age": age,
        "value": rng.lognormal(9, 0.5, rows),
        "years": years,
        "claims": claims,
        "amount": rng.gamma(2 * claims, 400),
        "premium": rng.gamma(8, 30 * (1 + area)),
        "count": rng.randint(1, 4, rows),
    })  # fmt: skip


TERMS = "area + ns(age, 3) + value"
MODELS = {
    "lm": ("log(premium) ~ area * scale(value) + poly(age, 2)", {}),
    "poisson": (f"claims ~ {TERMS}", {"family": "poisson", "exposure": "years"}),
    "negative_binomial": (f"claims ~ {TERMS}", {"family": "negative_binomial", "exposure": "years"}),
    "binomial": (f"claims > 0 ~ {TERMS}", {"family": "binomial", "link": "cloglog", "exposure": "years"}),
    "gamma": (f"amount ~ {TERMS}", {"family": "gamma", "exposure": "claims"}),
    "inverse_gaussian": (f"premium ~ {TERMS}", {"family": "inverse_gaussian", "link": "1/mu^2", "weights": "years"}),
    "tweedie": (f"amount ~ {TERMS}", {"family": "tweedie", "power": 1.4, "exposure": "years"}),
}


def fit(kind, data, **more):
    formula, options = MODELS[kind]
    return (rf.lm if kind == "lm" else rf.glm)(formula, data, **options, **more)
