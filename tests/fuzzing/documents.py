"""Saved models and plans with one value changed and the checksum made good, and study files changed likewise."""

import datetime
import json
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from fuzzing.formulas import frame
from fuzzing.mangling import change, mangled
from study.conftest import write_sources

import ratefit as rf
from ratefit.model.documents import checksum
from ratefit.study.file import read_study
from ratefit.study.wording import toml_key, toml_value

NUMBERS = [0, 1, -1, 2, 3, 40, 10**9, 10**30, 10**400, 0.0, 0.5, -2.5, 1e308, -1e308, 1e-320, 1e30, -1e150]
WORDS = ["", "nan", "inf", "-inf", "x", "a", "u", "k", "1", "log(", "ns(x, 3)", "mean(x)", "~", "\ud800", "\0", "<b>"]
WORDS += [
    "lm",
    "glm",
    "rq",
    "rlm",
    "given",
    "gamma",
    "binomial",
    "tweedie",
    "negative_binomial",
    "identity",
    "logit",
    "largest",
]
WORDS += [
    "value",
    "spline",
    "smooth",
    "powers",
    "factor",
    "number",
    "text",
    "date",
    "condition",
    "String",
    "Int64",
    "Float64",
    "Boolean",
]
VALUES = [
    None,
    True,
    False,
    *NUMBERS,
    *WORDS,
    [],
    [[]],
    [1],
    [1, 1],
    [2, 1],
    ["u"],
    [None],
    {},
    {"x": 1},
    {"date": "x"},
]
MODELS = [
    lambda d: rf.glm("y ~ a * scale(z) + ns(x, 3) + offset(log(x))", d, family="poisson", base={"a": "v"}),
    lambda d: rf.glm("y ~ cut(x, 2) + addNA(patchy) + poly(z, 2)", d, family="tweedie", power=1.5, exposure="x"),
    lambda d: rf.lm('sqrt(y) ~ bs(x, 4) + I(z * pi - mean(z)) + factor(a, labels = c("p", "q", "r"))', d, weights="x"),
    lambda d: rf.glm("y > 2 ~ flag + day + poly(z, 2, raw = TRUE) + I(2 * z)", d, family="binomial"),
    lambda d: rf.glm("y ~ s(x, k = 5) + cred(a)", d, family="poisson"),
    lambda d: rf.glm("y ~ x + a", d, family="poisson", penalty=rf.ElasticNet(0.01)),
    lambda d: rf.step(rf.glm("y ~ band(x, quantile(x, c(0.3, 0.6))) + b", d, family="negative_binomial", theta=2)),
    lambda d: rf.rq("y ~ x + a", d),
    lambda d: rf.rlm("y ~ holed + a", d),
]
PLANS = [
    lambda d: rf.rating_plan(rf.glm("y ~ a * flag + ns(z, 2) + k", d, family="poisson", exposure="x"), hold={"k": 2}),
    lambda d: rf.rating_plan(rf.glm("y ~ b * scale(z) + cut(x, 2) + day", d, family="poisson", exposure="x")),
    lambda d: rf.rating_plan(rf.glm("y ~ s(z, k = 5) + cred(a)", d, family="poisson", exposure="x")),
]


@cache
def saved(make):
    with TemporaryDirectory() as folder:
        make(frame()).save(path := Path(folder, "saved.json"))
        return path.read_text(encoding="utf-8")


def write(document, path):
    """As a program would that knows the format, so that the checksum hides nothing."""
    path.write_text(json.dumps(document | {"checksum": checksum(document)}), encoding="utf-8")
    return path


def _changed(rng, makers, folder, uses):
    place = rng.randrange(len(makers))
    document = json.loads(saved(makers[place]))
    yield place, change(rng, document, VALUES)
    loaded = rf.load(write(document, folder / "changed.json"))
    for use in [repr, lambda x: x.predict(frame()), lambda x: x._repr_html_(), *uses]:
        with suppress(rf.RatefitError):
            use(loaded)
    loaded.save(folder / "again.json")
    rf.load(folder / "again.json")


def model(rng, folder):
    uses = [
        lambda m: (m.summary(), m.tidy(intervals=True), m.glance(), m.vcov()),
        lambda m: m.predict_interval(frame()),
        lambda m: m.predict(frame(), type="original"),
        lambda m: m.contributions(frame()),
    ]
    return _changed(rng, MODELS, folder, uses)


def plan(rng, folder):
    uses = [lambda p: p.to_sql("policies"), lambda p: p.to_csv(folder / "plan.csv")]
    return _changed(rng, PLANS, folder, uses + [lambda p: p.to_excel(folder / "plan.xlsx")] * (rng.random() > 0.8))


STUDIES = sorted((Path(__file__).parents[1] / "study" / "version_1").glob("*.toml"))
STUDY_WORDS = [
    "year",
    "area",
    "paid",
    "claims",
    "life",
    "born",
    "status",
    "age",
    "qx",
    "1/0",
    "log(-1)",
    "table.csv",
    "claims.csv",
    ".",
    "~",
    "initial",
    "exact",
]
STUDY_VALUES = [
    *(value for value in VALUES if value not in (None, [None], "\ud800")),
    *(*STUDY_WORDS, ["area", "area"], ["year"], {"area": 0}, np.inf, datetime.date.min, datetime.date.max),
]
TOML_PIECES = [
    *"[]{}=.,\"'\\\n#\r\0",
    "[[",
    '"""',
    "\\ud800",
    "\\U00110000",
    "9" * 5_000,
    "0x" + "f" * 5_000,
    "1979-05-27T07:32:00Z",
]


def _changed_study(rng):
    document = tomllib.loads(rng.choice(STUDIES).read_text(encoding="utf-8"))
    changed = document["kind"], change(rng, document, STUDY_VALUES)
    return changed, "\n".join(f"{toml_key(key)} = {toml_value(value)}" for key, value in document.items())


def study_text(rng, folder):
    text = rng.choice([_changed_study(rng)[1], rng.choice(STUDIES).read_text(encoding="utf-8")])
    content = mangled(rng, text, TOML_PIECES).encode(rng.choice(["utf-8"] * 5 + ["utf-16", "utf-8-sig"]))
    yield (content := mangled(rng, content, [b"\xff", b"\xc3"]) if rng.random() > 0.9 else content)
    (folder / "study.toml").write_bytes(content)
    read_study(folder / "study.toml")


def study(rng, folder):
    changed, text = _changed_study(rng)
    yield changed
    if not (folder / "policies.csv").exists():
        write_sources(folder)
    (folder / "changed.toml").write_text(text, encoding="utf-8")
    with mock.patch("ratefit.study.job.report", lambda subject, path, **_: path.touch()):  # drawing is slow
        rf.run_study(folder / "changed.toml", output=folder / "out", progress=False)
