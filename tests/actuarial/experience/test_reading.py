import polars as pl
import pytest
import xlsxwriter

import ratefit as rf

SELECT = [(40, 1, 0.1), (41, 1, 0.11), (41, 2, 0.2), (42, 2, 0.21), (42, None, 0.3), (43, None, 0.31)]
BY_AGE = {"age": [40, 41], "qx": [0.1, 0.2]}


def part(axes, values, description=""):
    """`values` is a dict by the first axis, of numbers or of dicts by the second."""

    def cells(line):
        return "<Axis>" + "".join(f'<Y t="{step}">{value}</Y>' for step, value in line.items()) + "</Axis>"

    nested = "".join(f'<Axis t="{t}">{cells(line)}</Axis>' for t, line in values.items() if isinstance(line, dict))
    ends = "<MinScaleValue>3</MinScaleValue><MaxScaleValue>3</MaxScaleValue>" * (len(axes) == 2 and not nested)
    names = "".join(f"<AxisDef><AxisName>{axis}</AxisName>{ends * (axis == axes[-1])}</AxisDef>" for axis in axes)
    about = f"<MetaData><TableDescription>{description}</TableDescription>{names}</MetaData>"
    return f"<Table>{about}<Values>{nested or cells(values)}</Values></Table>"


@pytest.fixture
def xtbml(tmp_path):
    def write(*parts, title="Age Nearest Birthday", content="Annuitant Mortality", name="t.xml"):
        about = f"<ContentType>{content}</ContentType><TableName>{title}</TableName>"
        text = f"<XTbML><ContentClassification>{about}</ContentClassification>{''.join(parts)}</XTbML>"
        (tmp_path / name).write_text('<?xml version="1.0" encoding="utf-8"?>' + text, encoding="utf-8-sig")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (
            {"x": [40, 41], "1": [0.1, 0.11], "2": [0.2, 0.21], "u": [0.3, 0.31]},
            {"issue_age": "x", "qx": ["1", "2"], "ultimate": "u"},
        ),
        (
            {
                "x": [40, 41, 42, 43],
                "1": [100, 110, None, None],
                "2": [None, 200, 210, None],
                "u": [None, None, 300, 310],
            },
            {"age": "x", "qx": ["1", "2"], "ultimate": "u", "per": 1000},
        ),
        (
            {
                "x": [40, 41, 40, 41, None, None],
                "t": [0, 0, 1, 1, None, None],
                "age": [None] * 4 + [42, 43],
                "qx": [r[2] for r in SELECT],
            },
            {"issue_age": "x", "policy_year": "t"},
        ),
    ],
)
def test_layouts_of_a_select_table_agree(data, options):
    assert rf.read_table(data, age_basis="last", **options).rates.rows() == SELECT


def test_survivors_become_probabilities():
    table = rf.read_table({"Age": [0, 1, 2, 3], "LX": [100, 90, 45, 0]}, age_basis="exact")
    assert table.rates.rows() == [(0, None, 0.1), (1, None, 0.5), (2, None, 1.0)]
    select = {"x": [40, 41], "l0": [100, 80], "l1": [90, 60], "l2": [72, 54]}
    table = rf.read_table(select, issue_age="x", lx=["l0", "l1"], ultimate="l2", age_basis="exact")
    assert table.rates.rows() == [(40, 1, 0.1), (41, 1, 0.25), (41, 2, 0.2), (42, 2, 0.1), (42, None, 0.25)]


def test_keys_come_from_columns_headings_sheets_or_files(tmp_path, xtbml):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        for sheet, rate in (("Men", 0.2), ("Women", 0.1)):
            pl.DataFrame({"age": [40], "qx": [rate]}).write_excel(book, sheet)
    files = {sex: xtbml(part(["Age"], {40: rate}), name=f"{sex}.xml") for sex, rate in (("M", 0.2), ("F", 0.1))}
    for source, options in [
        ({"sex": ["M", "F", "F"], "age": [40] * 3, "qx": [0.2, 0.1, 0.5], "t": [1, 1, 2]}, {"where": "t == 1"}),
        ({"age": [40], "male": [0.2], "female": [0.1]}, {"qx": {"M": "male", "F": "female"}}),
        (tmp_path / "t.xlsx", {"sheet": {"M": "Men", "F": "Women"}}),
        (files, {}),
    ]:
        table = rf.read_table(source, keys="sex", age_basis="nearest", **options)
        assert table.rates.rows() == [("F", 40, None, 0.1), ("M", 40, None, 0.2)]


def test_xtbml_select_tables_in_their_published_forms(xtbml):
    axes, ultimate = ["Age", "Duration"], {42: 0.3, 43: 0.31}
    by_issue = part(axes, {40: {1: 0.1, 2: 0.2}, 41: {1: 0.11, 2: 0.21}})
    from_zero = part(axes, {40: {0: 0.1, 1: 0.2}, 41: {0: 0.11, 1: 0.21}})
    attained = part(axes, {40: {1: 0.1, 2: ""}, 41: {1: 0.11, 2: 0.2}, 42: {2: 0.21}}, "values of q[x-t]+t")
    for parts in [
        (by_issue, part(["Age"], ultimate)),
        (from_zero, part(["Age"], ultimate)),
        (attained, part(axes, ultimate)),
    ]:
        table = rf.read_table(xtbml(*parts))
        assert (table.rates.rows(), table.age_basis) == (SELECT, "nearest")
    assert rf.read_table(xtbml(by_issue, part(axes, ultimate)), part=2).rates.rows() == SELECT[4:]
    with pytest.warns(rf.RatefitWarning, match="2 years later"):
        assert rf.read_table(xtbml(by_issue, part(["Age"], {40: 0.3, 41: 0.31}))).rates.rows() == SELECT


def test_xtbml_parts_lapses_and_scales(xtbml):
    path = xtbml(part(["Duration"], {1: 0.1}, "By count"), part(["Duration"], {1: 0.2}, "By amount"))
    with pytest.raises(rf.RatefitError, match=r"part=: 1 \(By count\), 2 \(By amount\)"):
        rf.read_table(path)
    assert rf.read_table(path, part=2).rates.rows() == [(None, 1, 0.2)]
    path = xtbml(part(["Age", "Year"], {60: {2020: 0.01}}), content="Projection Scale")
    assert rf.read_improvement(path).rates.rows() == [(60, 2020, 0.01)]
    with pytest.raises(rf.RatefitError, match="read_improvement"):
        rf.read_table(path)


@pytest.mark.parametrize(
    ("values", "title", "options", "message"),
    [
        ({40: 0.1}, "Basic", {}, "does not state its age basis"),
        ({40: 0.1}, "Age last birthday, from age nearest data", {}, "does not state its age basis"),
        ({40: 0.1}, "Male ALB", {"age_basis": "nearest"}, "states the age basis 'last'"),
        ({40: "n/a"}, "ANB", {}, "'n/a' at 40"),
        ({40: 0.1, 45: 0.2}, "ANB", {}, "skips ages"),
        ({40: "<"}, "ANB", {}, "not well-formed"),
    ],
)
def test_bad_xtbml_is_named(xtbml, values, title, options, message):
    with pytest.raises(rf.RatefitError, match=f"t.xml.*{message}"):
        rf.read_table(xtbml(part(["Age"], values), title=title), **options)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"age": [40, 40]}, {}, r"more than one rate for age 40 \(rows 1, 2, counted from 1\)"),
        ({"qx": [0.5, 1.2]}, {}, "above 1 at age 41.*per=1000"),
        ({"qx": [-0.1, 0.2]}, {}, "negative at age 40"),
        ({"age": [40.5, 41]}, {}, "not a whole number"),
        ({"age": [None, 41]}, {}, "has no age.*row 1"),
        ({"policy_year": [1, 2]}, {}, "age at issue or the attained age"),
        ({"policy_year": [1, 2], "x": [40, 41]}, {"issue_age": "x"}, "not the attained age.*row 2"),
        ({}, {"lx": "qx"}, "lx rises after age 40"),
        ({}, {"age_basis": None}, "does not state its age basis"),
        ({}, {"qx": {"M": "qx"}}, "keys= must end"),
    ],
)
def test_bad_tables_are_named(columns, options, message):
    with pytest.raises(rf.RatefitError, match=message):
        rf.read_table(BY_AGE | columns, **{"age_basis": "last"} | options)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_a_written_table_reads_back_with_its_basis(tmp_path, name):
    rates = pl.DataFrame(SELECT, ["age", "policy_year", "qx"], orient="row").with_columns(plan=pl.lit("{=1+1}"))
    rf.read_table(rates, age="age", keys="plan", age_basis="last").write(tmp_path / name)
    table = rf.read_table(tmp_path / name, keys="plan")
    assert (table.rates.rows(), table.age_basis) == ([("{=1+1}", *row) for row in SELECT], "last")
    with pytest.raises(rf.RatefitError, match="one of the inputs"):
        table.write(tmp_path / name)


def test_a_change_of_basis_averages_the_survivors():
    table = rf.read_table({"age": [60, 61, 62, 63], "lx": [1000, 900, 700, 400]}, age_basis="nearest")
    halves = pytest.approx([1 - 800 / 950, 1 - 550 / 800])
    for basis, ages in (("last", [60, 61]), ("next", [61, 62])):
        assert table.on_basis(basis).rates["qx"].to_list() == halves
        assert table.on_basis(basis).rates["age"].to_list() == ages
