"""Random formulas: mostly well formed, so that they reach the fit, and at times mangled."""

import datetime
from contextlib import suppress
from functools import cache

import numpy as np
import polars as pl
from fuzzing.mangling import mangled

import ratefit as rf
from ratefit.formula.functions import FUNCTIONS
from ratefit.formula.parser import parse_expression
from ratefit.formula.terms import expand, updated

NUMBERS = ["x", "x", "k", "k", "z", "holed", "day", "flag", "one", "huge", "tiny", "empty", "long", "wait", "single"]
FACTORS = ["a", "a", "b", "patchy", "`two words`", "ranked", "flag", "k", "day", "empty", "long", "nested"]
CONSTANTS = [*"012345", "0.5", "-1", "25", "1e308", "-1e308", "1e-320", "1e999", "1e16", "NA", "Inf", "TRUE", "F", "pi"]
TEXTS = ['"u"', '"v"', '""', '"2021-01-05"', '"0001-01-01"', '"1"', '"increasing"', '"(unseen)"', '"\\u0000"', '"nan"']
OPERATORS = [*"++--**//^:&|<>", "%in%", "%%", "%/%", "==", "!=", "<="]
# N is a number, G a factor, C a constant, L a list, T text and B a flag.
NUMERIC_CALLS = [
    *(
        f"{name}(N)"
        for name in [
            "log",
            "log1p",
            "exp",
            "sqrt",
            "abs",
            "sin",
            "floor",
            "round",
            "scale",
            "mean",
            "median",
            "sd",
            "min",
            "max",
            "I",
        ]
    ),
    *["log(N, C)", "round(N, C)", "boxcox(N, C)", "pmin(N, N)", "pmax(N, C, na.rm = B)", "ifelse(N, N, N)", "is.na(G)"],
    *[
        "as.numeric(G)",
        "as.integer(G)",
        "as.Date(G)",
        "as.Date(T)",
        "scale(N, C, C)",
        "quantile(N, C)",
        "(G == T)",
        "(G %in% L)",
    ],
]
FACTOR_CALLS = [
    *["factor(G)", "factor(N)", "factor(G, L)", "factor(G, labels = L)", "addNA(G)", "relevel(G, T)", "relevel(G, C)"],
    *["group_levels(G, g = L)", "cut(N, C)", "cut(N, L)", "cut(N, L, L)", "cut(N, L, right = B, include.lowest = B)"],
    *["cut(N, L, dig.lab = C)", "band(N, L)", "band(N, L, L)", "ifelse(N, T, G)", "ifelse(N, G, C)"],
]
TERM_CALLS = [
    *[
        "poly(N, C)",
        "poly(N, 2)",
        "poly(N, C, raw = B)",
        "ns(N, 3)",
        "ns(N, C)",
        "bs(N, 4)",
        "bs(N, knots = L, degree = C)",
    ],
    *["ns(N, knots = L, Boundary.knots = L)", "bs(N, C, intercept = B)", "s(N)", "s(N, k = C)", "s(N, by = G)"],
    *["cred(G)", "fuse(G)", "fuse(N)", "fuse(N, bins = C)", "offset(N)", "I(N)"],
]
LISTS = "c();c(C);c(C, C);c(C, C, C);c(T, T);c(T, C);C:C;seq(C, C, C);seq(C, C, length.out = C);range(N);quantile(N)"
SHAPES = {
    "N": (NUMBERS, [*NUMERIC_CALLS, "-N", "!N", "C", *(f"(N {operator} N)" for operator in OPERATORS)]),
    "G": (FACTORS, FACTOR_CALLS),
    "C": (CONSTANTS, ["(C / C)", "(C * C)", "mean(N)", "max(N)"]),
    "L": (["c(1, 3)", 'c("u", "v")', "c(-Inf, 2, Inf)", "1:3"], [*LISTS.split(";"), "(L * C)", "-L", "log(L)"]),
    "T": (TEXTS, ["T"]),
    "B": (["TRUE", "FALSE"], ["C"]),
}


@cache
def frame(rows=40):
    rng = np.random.default_rng(1)
    x, k = rng.uniform(0.5, 5, rows), rng.integers(0, 5, rows)
    columns = {"y": rng.poisson(3, rows), "x": x, "k": k, "z": rng.normal(size=rows), "flag": x > 2, "one": 1.0}
    columns |= {name: rng.choice(list("uvw"), rows) for name in ("a", "b", "two words")}
    return pl.DataFrame(columns).with_columns(
        holed=pl.Series(x[::-1]).scatter([1, 5], None),
        patchy=pl.col("b").reverse().replace("w", None),
        ranked=pl.col("a").reverse().cast(pl.Enum(list("wvut"))),
        day=pl.Series([datetime.date(2021, 1, 1 + 2 * int(each)) for each in k]),
        wait=pl.duration(days="k"),
        huge=pl.col("z") * 1e300,
        tiny=pl.col("x") * 1e-300,
        long=pl.col("k") + 2**62,
        single=pl.col("x").cast(pl.Float32),
        empty=None,
        nested=pl.concat_list("k"),
    )


def filled(rng, shape, depth):
    """The shape, with something of the right kind, or now and then of any, for each capital that stands alone."""
    around = zip(f" {shape}", shape, f"{shape[1:]} ")
    return "".join(
        part(rng, letter, depth) if letter in SHAPES and not (before + after).strip(" ,():!-") else letter
        for before, letter, after in around
    )


def part(rng, kind, depth):
    leaves, shapes = SHAPES[rng.choice(list(SHAPES)) if rng.random() > 0.96 else kind]
    if depth <= 0 or rng.random() < (0.3 if kind == "L" else 0.65):
        return rng.choice(leaves)
    if rng.random() > 0.95:
        return filled(rng, f"{rng.choice(list(FUNCTIONS))}({', '.join(rng.choices('NGCL', k=rng.randint(0, 3)))})", 1)
    return filled(rng, rng.choice(shapes), depth - 1)


def formula(rng):
    def term():
        return filled(rng, rng.choice(rng.choice([TERM_CALLS, NUMERIC_CALLS, FACTOR_CALLS, ["N", "G"]])), 2)

    right = term()
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        right = rng.choice(
            ["@ + #", "@ + #", "@:#", "@ * #", "@/#", "(@ + #)^2", "@ - #", "0 + @", "@ %in% #"]
        ).replace("@", right)
        right = right.replace("#", term())
    return f"{filled(rng, rng.choice(['y'] * 12 + ['N', 'G', 'cbind(y, N)']), 1)} ~ {right}"


def parse(rng, folder):
    text = mangled(rng, formula(rng), [*OPERATORS, *"()~,=`\"'\\ .", "::", "\\u", "\ud800", "²", "١", "\0", "\n", "1e"])
    yield text
    with suppress(rf.RatefitError):
        assert parse_expression(node := parse_expression(text.partition("~")[2]).text).text == node
    with suppress(rf.RatefitError):
        updated(expand("y ~ x * a + offset(k)"), text)
    terms = expand(text, ["x", "two words"])
    assert {frozenset(term) for term in expand(terms.text).terms} == {frozenset(term) for term in terms.terms}


def fit(rng, folder):
    """Whatever is fitted must be saved, and predict the same when it is loaded."""
    text, family = formula(rng), rng.choice(["gaussian", "poisson", "poisson", "binomial"])
    text = text.replace("y ~", "y > 2 ~") if family == "binomial" else text
    yield text, family
    model = rf.glm(text, frame(), family=family)
    model.summary()
    model.save(folder / "model.json")
    try:
        loaded = rf.load(folder / "model.json")
    except rf.RatefitError as error:
        raise AssertionError("What was saved does not load") from error
    np.testing.assert_array_equal(loaded.predict(frame()), model.predict(frame()))
