"""Inputs that once gave another exception, or took minutes."""

import datetime
import io
import json
import time
from contextlib import contextmanager
from functools import reduce
from operator import getitem

import numpy as np
import polars as pl
import pytest
from fuzzing.documents import MODELS, PLANS, saved, write
from fuzzing.formulas import frame

import ratefit as rf
from ratefit.formula.coding import Coding, Variable
from ratefit.formula.levels import check_not_numbers
from ratefit.formula.terms import expand
from ratefit.study.file import parse_study

pytestmark = pytest.mark.filterwarnings("ignore::ratefit.RatefitWarning")
COLUMNS = [f"x{k}" for k in range(2_000)]
SPACES = " " * 120_000


@contextmanager
def quickly():
    """With room for a slow machine, and for a first import."""
    start = time.process_time()
    yield
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("make", "place", "value"),
    [
        (MODELS[0], ["response"], ""),
        (MODELS[0], ["offsets", 0], "x"),
        (MODELS[0], ["terms", 0], []),
        (MODELS[0], ["steps"], 0.0),
        (MODELS[0], ["penalised"], {}),
        (MODELS[0], ["covariance"], []),
        (MODELS[0], ["covariance", "diagonal", 0], -1),
        (MODELS[0], ["covariance", "diagonal", 4], 0.5),
        (MODELS[0], ["covariance", "root", 0, 0], 1e308),
        (MODELS[0], ["beta", 0], "inf"),
        (MODELS[0], ["aliasing", 0], 1e308),
        (MODELS[0], ["rows", "given"], "many"),
        (MODELS[0], ["rows", "gaps_by_column"], {"x": "many"}),
        (MODELS[0], ["statistics", "nobs"], 10**30),
        (MODELS[0], ["statistics", "edf"], 1e308),
        (MODELS[0], ["options", "where"], "\ud800"),
        (MODELS[0], ["variables", "a", "base"], 1.0),
        (MODELS[0], ["learnt", "ns(x, 3)", "knots", 0], "a"),
        (MODELS[0], ["learnt", "ns(x, 3)", "knots", 0], 99),
        (MODELS[0], ["learnt", "scale(z)", "value"], [1]),
        (MODELS[1], ["learnt", "cut(x, 2)", "value", 0], "a"),
        (PLANS[1], ["held"], {"x": 1}),
        (PLANS[1], ["cautions"], [[]]),
        (PLANS[1], ["reconciliation", "actual"], [1]),
    ],
)
def test_a_wrong_value_under_a_right_checksum(make, place, value, tmp_path):
    document = json.loads(saved(make))
    reduce(getitem, place[:-1], document)[place[-1]] = value
    with pytest.raises(rf.RatefitError, match="is damaged"):
        rf.load(write(document, tmp_path / "changed.json"))


def test_a_learnt_infinity_comes_back_as_a_number(tmp_path):
    model = rf.lm("y ~ pmin(x, sd(huge))", frame())
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(rf.load(tmp_path / "model.json").predict(frame()), model.predict(frame()))


def test_what_would_not_load_is_not_saved(tmp_path):
    with pytest.raises(rf.RatefitError, match="cannot be saved"):
        rf.given("y ~ x", {"(Intercept)": 0, "x": 1e200}, family="gaussian").save(tmp_path / "model.json")
    assert list(tmp_path.iterdir()) == []


def test_a_file_over_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr("ratefit.model.documents.MAX_BYTES", 100)
    (tmp_path / "model.json").write_text(saved(MODELS[0]), encoding="utf-8")
    with pytest.raises(rf.RatefitError, match="over the limit of 100 bytes"):
        rf.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("+".join("." * 1_000), "limit of 200,000 terms, counting repeats"),
        (f"(q %in% (.)):({'+'.join(f'z{name}' for name in COLUMNS)})", "multiplies 2,000 variables"),
        ('I(x == "\ud800")', "no character"),
        ("s(x, by = a, by = b)", "by is given twice"),
    ],
    ids=["dots", "order", "surrogate", "by"],
)
def test_a_formula_is_refused_quickly(right, message):
    with quickly(), pytest.raises(rf.RatefitError, match=message):
        expand(f"y ~ {right}", COLUMNS)


@pytest.mark.parametrize(
    ("right", "message"),
    [("factor(id)", "the limit is 10,000"), ("factor(id %% 3000) * factor(id %/% 4)", "limit is 4,000")],
)
def test_too_many_levels_or_coefficients_are_refused_quickly(right, message):
    with quickly(), pytest.raises(rf.RatefitError, match=message):
        rf.lm(f"y ~ {right}", {"y": np.ones(12_000), "id": np.arange(12_000)})


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (f"I(x %in% c({', '.join(['1:9999'] * 5_000)}))", "limit of 1,000,000 values"),
        (f"I(x %in% (1:9999{' + 1' * 5_000}))", "limit of 1,000,000 values"),
        ("huge", "too large to square"),
        ("I(1e308)", "too large to square"),
        ("I(x * 1e100):I(z * 1e300)", "too large to square"),
        ("offset(huge)", "too large to square"),
        ("I(1e-320)", "too small to square"),
        ("factor(day + huge)", "200,000 years"),
        ("scale(huge)", "too large to square"),
        ("poly(tiny, 2)", "too small to square"),
    ],
    ids=lambda text: text[:20],
)
def test_long_lists_and_extreme_values_are_refused_quickly(right, message):
    with quickly(), pytest.raises(rf.RatefitError, match=message):
        rf.glm(f"y ~ {right}", frame(), family="poisson")


def test_counting_coefficients_stops_at_the_limit():
    terms = expand("y ~ a:(.)", COLUMNS)
    variables = {node: Variable() for node in terms.variables}
    variables[terms.variables[0]] = Variable(tuple(map(str, range(9_000))))
    with pytest.raises(rf.RatefitError, match="at least 72,001 coefficients"):
        assert Coding(terms, variables).blocks


def test_a_premium_that_overflows_is_infinite():
    plan = rf.rating_plan(rf.given("~ x", {"(Intercept)": 0, "x": 1}, family="poisson"))
    assert plan.predict({"x": [1e6]}).tolist() == [np.inf]


def test_a_long_run_of_spaces_takes_no_time(tmp_path):
    (tmp_path / "t.csv").write_text(f'"c \n\n d",a{SPACES}b\n1,2\n')
    with quickly():
        assert rf.read(tmp_path / "t.csv").columns == ["c d", f"a{SPACES}b"]
        check_not_numbers("code", [f"{k}{SPACES}x" for k in range(30)], 60)
        with pytest.raises(rf.RatefitError, match="three origins"):
            rf.reserve({"o": [1, 2], f"sum{SPACES}x": [1, 2]}, cumulative=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 0x" + "f" * 9_000, "version over 1e80"),
        ('version = 1\nkind = "tariff"\nseed = 0x' + "f" * 9_000, "seed must be less than"),
        ("[a" + ".a" * 990 + "]\n" + "".join(f"b{k}" + ".a" * 990 + "=1\n" for k in range(45)), "over 20 parts"),
    ],
    ids=["version", "seed", "keys"],
)
def test_a_study_is_refused_quickly(text, message):
    with quickly(), pytest.raises(rf.RatefitError, match=message):
        parse_study(text)


def test_odd_options_of_the_reader(tmp_path):
    (path := tmp_path / "t.csv").write_text("a\n1\n")
    assert rf.read(path, gaps=None, zeros=None, skip_rows=None).rows() == [(1,)]
    with pytest.raises(rf.RatefitError, match="must be a list of words"):
        rf.read(path, gaps=["\udcff"])


@pytest.mark.parametrize("read", [rf.read_table, rf.load])
def test_a_file_whose_name_starts_with_a_tilde(read):
    with pytest.raises(rf.RatefitError, match="Cannot read"):
        read("~$table.xlsx")


def xtbml(folder, name, axis=""):
    axes = f"<MetaData><AxisDef><AxisName>Age</AxisName></AxisDef>{axis}</MetaData>"
    table = f'<Table>{axes}<Values><Axis><Y t="60">0.1</Y></Axis></Values></Table>'
    about = f"<ContentClassification><TableName>{name}</TableName></ContentClassification>"
    (folder / "t.xml").write_text(f"<XTbML>{about}{table}</XTbML>", encoding="utf-8")
    return folder / "t.xml"


@pytest.mark.parametrize("digits", [30, 5_000])
def test_a_huge_axis_in_xtbml(digits, tmp_path):
    ends = "".join(f"<{end}ScaleValue>{'9' * digits}</{end}ScaleValue>" for end in ("Min", "Max"))
    with pytest.raises(rf.RatefitError, match="not laid out by Age and Duration"):
        rf.read_table(xtbml(tmp_path, "ALB", f"<AxisDef><AxisName>Duration</AxisName>{ends}</AxisDef>"))


def test_an_age_basis_with_a_long_s(tmp_path):
    assert rf.read_table(xtbml(tmp_path, "Age laſt birthday")).age_basis == "last"


TRIANGLE = pl.DataFrame({"o": [1, 1, 1, 2, 2, 3], "d": [1, 2, 3, 1, 2, 1], "v": [9.0, 5, 2, 8, 6, 7]})


def test_a_triangles_column_may_be_named_like_a_pattern():
    named = TRIANGLE.rename({"v": "^.*$"})
    assert rf.reserve(named, *named.columns, cumulative=False).total == pytest.approx(2 + 7 * (28 / 17 * 16 / 14 - 1))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.col("d") * datetime.timedelta(365), "'d' must hold numbers, dates or text"),
        (pl.duration(days="d").alias("v"), "'v' must hold amounts"),
        (pl.col("v") * 1e307, "over 1e.100"),
    ],
)
def test_a_triangle_of_durations_or_huge_amounts(column, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.reserve(TRIANGLE.with_columns(column), "o", "d", "v", cumulative=False)


@pytest.mark.skipif(pl.__version__.startswith("1."), reason="polars 1 shows only the row groups' count")
@pytest.mark.parametrize(("which", "stated"), [(bytes.find, 30), (bytes.find, 50), (bytes.rfind, 30), (bytes.rfind, 0)])
def test_parquet_whose_counts_of_rows_disagree(tmp_path, which, stated):
    """The footer has the file's count first and the row group's last, each as 0x16 and twice the number."""
    pl.DataFrame({"y": np.arange(41.0) % 7, "x": range(41)}).write_parquet(stream := io.BytesIO())
    content = bytearray(sound := stream.getvalue())
    content[which(sound, bytes([0x16, 2 * 41]), -8 - int.from_bytes(sound[-8:-4], "little")) + 1] = 2 * stated
    (path := tmp_path / "table.parquet").write_bytes(content)
    for data in (lambda: path, lambda: tmp_path, lambda: rf.scan(path, partition_rows=20)):
        with pytest.raises(rf.RatefitError, match="table.parquet.*damaged"):
            rf.lm("y ~ x", data())


def test_a_tiny_column_under_credibility_is_refused():
    with pytest.raises(rf.RatefitError, match="too small to square"):
        rf.glm("y ~ min(tiny):cred(a)", frame(), family="poisson")


@pytest.mark.parametrize("value", [1e9, -1e9])
def test_a_value_held_far_from_the_data(value):
    model = rf.glm("y ~ a + x", frame(), family="poisson")
    with pytest.raises(rf.RatefitError, match="hold: the base rate.*this x"):
        rf.rating_plan(model, hold={"x": value}, selected={"a": {"u": 1.1}}, base={"a": "v"})
