import gzip
import os
import random
import warnings

import polars as pl
import pytest

import ratefit as rf
from ratefit.data.partitioned import PartitionedTable
from ratefit.data.reading import ReadOptions
from ratefit.data.scanning import tallies, text_blocks
from ratefit.data.sources import as_source, path_source
from ratefit.data.table import Table


def collected(table, names=None):
    return pl.concat(table.read(names or table.names).each(lambda frame: frame))


def outcome(load):
    """The types and rows, or the error; and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rf.RatefitWarning)
        try:
            frame = load()
            result = frame.schema, frame.rows()
        except rf.RatefitError as error:
            result = str(error)
    return result, [str(warning.message) for warning in caught]


def as_read(path, rows, **options):
    """What came of the scan, which must be what comes of reading the file whole."""
    scanned = outcome(lambda: collected(rf.scan(path, reading=ReadOptions(**options), partition_rows=rows)))
    assert scanned == outcome(lambda: rf.read(path, **options)), (path.read_bytes(), rows, options)
    return scanned[0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.csv"


@pytest.fixture
def by_shape(monkeypatch):
    monkeypatch.setattr(tallies, "MOST_SPELLINGS", 12)
    monkeypatch.setattr(tallies, "_KEPT_APART", 2)


# How a column's cells are usually made, and what may turn up late among them.
KINDS = [
    (lambda r: str(r.randrange(900)), ["3.7", "01234", "NA", "", "tbc", "1,200", "-", "(80)", "9" * 19]),
    (lambda r: str(r.randrange(3)), ["3+", "", "n/a", "TRUE"]),
    (lambda r: f"{r.uniform(-99, 999):.2f}", ["NaN", "1e3", "5%", "1,5", "#N/A", " 7 "]),
    (lambda r: f"{r.uniform(0, 999):.2f}".replace(".", ","), ["1.234,5", "80 €", "", "2.5"]),
    (lambda r: f"{r.randrange(1, 9)}.{r.randrange(100, 999)}", ["1.5", "1,5", "12"]),
    (lambda r: f"{r.randrange(30)}%", ["0", "6", "2.5%"]),
    (lambda r: f"2024-{r.randrange(1, 13):02}-{r.randrange(1, 29):02}", ["2024-01-31 10:30:00", "2024-02-30", "NA"]),
    (lambda r: f"{r.randrange(1, 13):02}/{r.randrange(1, 13):02}/2020", ["31/01/2020", "01/31/2020", "1/2/45", ""]),
    (lambda r: r.choice(["North", "South", "NA"]), ["north", "Zürich", 'a "b"\nc', "x\n\ny;z,", " South", "Total"]),
    (lambda r: f"P{r.randrange(10**6):06}", ["", "Q1"]),
    (lambda r: r.choice(["TRUE", "false"]), ["NA", "maybe"]),
    (lambda r: "", ["1", "NA", "x"]),
]
OPTIONS = [
    {"case": "merge"},
    {"gaps": ["tbc"], "zeros": ["-"]},
    {"skip_rows": [7, 30]},
    {"totals": True},
    {"totals": False},
    {"types": {"c0": "text"}},
    {"decimal": ",", "date_order": "mdy"},
    {"names": {1: "first"}},
]


def random_file(r):
    height, separator = r.choice([3, 30, 60, 130]), r.choice(",;\t")
    columns = []
    for usual, oddities in r.sample(KINDS, r.randint(1, 4)):
        columns.append([usual(r) for _ in range(height)])
        for odd in r.sample(oddities, r.choice([0, 1, 1, 2])):
            columns[-1][r.randrange(height // 2, height)] = odd
    rows = [[f"c{i}" for i in range(len(columns))], *map(list, zip(*columns))]
    if r.random() < 0.3:
        sums = [str(sum(map(int, cells))) if all(map(str.isdecimal, cells)) else "" for cells in columns]
        rows.append([sums[0] or "Total", *sums[1:]])
    for _ in range(r.choice([0, 0, 4])):
        rows.insert(r.randint(2, len(rows)), r.choice([[], [""] * len(columns)]))
    rows = r.choice([[], [], [["Motor book\n2024"], []]]) + rows + r.choice([[], [], [[]] * 9, [["Source: ours"]]])

    def cell(text):
        return '"' + text.replace('"', '""') + '"' if set(text) & set(f'"\n{separator}') else text

    lines = [separator.join(map(cell, row)) for row in rows]
    if r.random() < 0.15:
        lines[r.randrange(len(lines) // 2, len(lines))] += r.choice([separator, f"{separator}x", '5"', f'{separator}"'])
    end = r.choice(["\n", "\n", "\r\n", "\r"])
    data = (end.join(lines) + r.choice([end, ""])).encode(r.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))
    return gzip.compress(data) if r.random() < 0.2 else data


@pytest.mark.parametrize("seed", range(int(os.environ.get("RATEFIT_TEST_FILES", 40))))
def test_any_file_is_as_read(seed, path, request):
    r = random.Random(seed)
    path.write_bytes(random_file(r))
    if seed % 2:
        request.getfixturevalue("by_shape")
    as_read(path, r.choice([7, 19, 50]), **r.choice(OPTIONS + [{}] * 8))


@pytest.mark.parametrize(
    ("usual", "late", "dtype", "first"),
    [
        ("12", "3.7", pl.Float64, 12.0),
        ("12", "01234", pl.String, "12"),
        ("1.200", "1,5", pl.Float64, 1200.0),
        ("03/04/2020", "04/30/2020", pl.Date, pl.date(2020, 3, 4)),
        ("2020-03-04", "2020-03-04 10:00:00", pl.Datetime, pl.datetime(2020, 3, 4)),
    ],
)
def test_the_last_row_decides_for_the_first(path, usual, late, dtype, first):
    path.write_text("id;x\n" + f"1;{usual}\n" * 150 + f"2;{late}\n")
    schema, rows = as_read(path, 60)
    assert schema["x"] == dtype
    assert rows[0][1] == pl.select(pl.lit(first) if not isinstance(first, pl.Expr) else first).item()


@pytest.mark.parametrize(
    ("late", "says"),
    [
        ("1,north", "'North', and 'north' in row 152"),
        ("tbc,North", "'tbc' in row 152"),
        ("1,North,x", "Row 152 has 3 cells"),
        ('1,"North', "Row 152 has a quotation mark"),
    ],
)
def test_errors_give_true_rows(path, late, says):
    path.write_text("x,region\n" + "1,North\n" * 148 + '1,"two\nlines"\n\n' + f"{late}\n" + "1,North\n" * 3)
    assert says in as_read(path, 60)


def test_totals_and_subtotals_are_summed_over_all_blocks(path):
    group = "a,10\n" * 40
    path.write_text(f"kind,cost\n{group}{group}Total,800\n")
    assert len(as_read(path, 30)[1]) == 80
    path.write_text(f"kind,cost\n{group}Subtotal,400\n{group}Subtotal,400\n")
    assert "Rows 42, 83 hold subtotals" in as_read(path, 30)


def test_blocks_cut_by_size_keep_quoted_lines_together(path, monkeypatch):
    path.write_text("x,note\n" + '1,"a\n""b""\nc"\n2,5" pipe\n' * 60)
    with monkeypatch.context() as patch:
        patch.setattr(text_blocks, "MOST_BLOCK_BYTES", 301)
        assert as_read(path, 1000)[1] == [(1, 'a\n"b"\nc'), (2, '5" pipe')] * 60
        path.write_text('x,note\n1,a\n2,"b\n' + "3,c\n" * 200)
        assert "Row 3 has a quotation mark" in as_read(path, 1000)


def test_a_late_byte_makes_it_windows_1252(path):
    path.write_bytes(b"x,town\n" + b"1,Bern\n" * 60_000 + "2,Zürich\n".encode("cp1252"))
    assert as_read(path, 50_000)[1][-1] == (2, "Zürich")


def test_identifiers_are_left_alone(path):
    path.write_text("id,x\n" + "".join(f"P{i}x,1\n" for i in range(11_000)) + "p1X,1\n")
    assert as_read(path, 4000)[1][-1] == ("p1X", 1)


@pytest.mark.usefixtures("by_shape")
def test_what_cannot_be_checked_is_refused_only_when_used(path):
    path.write_text("id,x\n" + "".join(f"P{i},1\n" for i in range(10, 60)) + "p20,1\n")
    table = rf.scan(path, partition_rows=20)
    assert collected(table, ["x"]).height == 51
    with pytest.raises(rf.RatefitError, match=r"'id' has too many different values.*case='keep'"):
        collected(table, ["id"])
    assert len(as_read(path, 20, types={"id": "text"}, case="keep")[1]) == 51


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_path_past_the_allowance_is_fitted_in_partitions(path, monkeypatch, pack):
    path.write_bytes(pack(("y;x\n" + "".join(f"{i % 7},5;{i % 11}\n" for i in range(3000))).encode()))
    options = ReadOptions(decimal=",")
    assert isinstance(path_source(path, options), Table)
    monkeypatch.setenv("RATEFIT_MEMORY", "10KB")
    with pytest.warns(rf.RatefitWarning, match="the comma is the decimal mark"):
        assert isinstance(as_source(path), PartitionedTable)
    found = rf.lm("y ~ x", path_source(path, options)).coef
    assert found == pytest.approx(rf.lm("y ~ x", rf.read(path, decimal=",")).coef, rel=1e-9)


def test_partitions_hold_no_more_rows_than_asked(path):
    path.write_text("x,y\n" + "1,2\n" * 100)
    assert rf.scan(path, partition_rows=40).read(["y"]).each(len) == [39, 40, 21]


def test_a_changed_file_is_named(path):
    path.write_text("x,y\n1,2\n")
    table = rf.scan(path)
    path.write_text("x,y\n1,2\n3,4\n")
    for use in (table.check, lambda: collected(table)):
        with pytest.raises(rf.RatefitError, match=r"book\.csv changed while it was in use"):
            use()


def test_refusals(path):
    path.write_text("x,y\n1,2\n")
    for several in (path.parent, path.parent / "*.csv", [path, path]):
        with pytest.raises(rf.RatefitError, match="these are CSV or TSV"):
            rf.scan(several)
    with pytest.raises(rf.RatefitError, match="For a cluster, save it as Parquet"):
        rf.scan(path, scheduler=object())
    with pytest.raises(rf.RatefitError, match="apply only to one CSV"):
        rf.scan(pl.DataFrame({"x": [1]}), reading=ReadOptions(decimal=","))
    with pytest.raises(rf.RatefitError, match="reading= is a dict"):
        rf.scan(path, reading={"decimal": ","})
    path.write_bytes(b"PK\x03\x04")
    with pytest.raises(rf.RatefitError, match="A workbook"):
        rf.scan(path)


def test_a_total_rounded_to_whole_units(path):
    path.write_text("zone,cost\nnorth,1.5\nsouth,20.25\neast,300.0\nTotal,322\n")
    assert len(as_read(path, 2)[1]) == 3


def test_a_header_alone(path):
    path.write_text("x,y\n")
    assert as_read(path, 2)[1] == []


@pytest.mark.parametrize(("usual", "last", "notes"), [("{}", "5 EUR", 1), ("{} EUR", "50", 1), ("{} EUR", "0", 0)])
def test_a_currency_in_some_partitions_only_is_told(path, by_shape, usual, last, notes):
    path.write_text("a,b\n" + "".join(f"{usual.format(i)},x\n" for i in range(1, 60)) + f"0,x\n{last},x\n")
    assert as_read(path, 20)[0]["a"] == pl.Int64
    assert sum("name a currency" in said for said in outcome(lambda: rf.read(path))[1]) == notes
