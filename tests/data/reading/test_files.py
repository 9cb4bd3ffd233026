"""Encodings, gzip, Parquet, workbooks, limits, and the table that is opened."""

import dataclasses
import gzip
import inspect
import io
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from ratefit import RatefitError
from ratefit.data.reading import ReadOptions, open_table, read, source

TEXT = "zone,n\nZürich 17–20 €,1\n"


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(columns, encoding):
    says = "Windows-1252" if encoding == "cp1252" else None
    assert columns(TEXT.encode(encoding), says) == {"zone": ["Zürich 17–20 €"], "n": [1]}


@pytest.mark.parametrize("word", ["a−b", "é", "℃ ㎡ №", "姬拜", "👩‍🔧", "Ã©"])
def test_valid_utf8_is_never_taken_for_windows_text(columns, word):
    assert columns(f"k,n\n{word},1\n")["k"] == [word]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le", "shift_jis", "koi8-r"])
def test_encoding_by_hand(columns, encoding):
    assert columns("k,n\nМосква,1\n".encode(encoding), encoding=encoding)["k"] == ["Москва"]


def test_gzip(columns):
    assert columns(gzip.compress(TEXT.encode())) == columns(TEXT)


@pytest.mark.parametrize(
    ("top", "last", "encoding", "says", "row"),
    [
        ("", "b,7", "utf-8", None, ["b", 7]),
        ("", "é,7.5", "utf-8-sig", None, ["é", 7.5]),
        ("", "b,07", "utf-8", None, ["b", "07"]),
        ("Title\n", "é,7", "cp1252", "Windows-1252. Took the column names from row 2", ["é", 7]),
        ("Title\n", "b,7", "utf-8", "row 2", ["b", 7]),
        ("", '17" rim,7,', "utf-8", None, ['17" rim', 7]),
        ("", "é,7", "utf-16", None, ["é", 7]),
        ("sep=,\n", "b,7", "utf-8", None, ["b", 7]),
    ],
)
def test_the_end_of_a_large_file_counts(columns, monkeypatch, top, last, encoding, says, row):
    monkeypatch.setattr(source, "LARGE_BYTES", 1000)
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    for height in (498, 499):
        found = columns((top + "k,n\n" + "a,1\n" * height + last + "\n").encode(encoding), says)
        assert (len(found["k"]), found["k"][-1], found["n"][-1]) == (height + 1, *row)


def test_a_leading_zero_is_seen_across_blocks(columns, monkeypatch):
    for size in range(3, 7):
        monkeypatch.setattr(source, "BLOCK_BYTES", size)
        assert columns("k;n\n" + "a;1\n" * 150 + "a;07\n")["n"][-1] == "07"


def test_parquet_is_taken_as_it_is(saved):
    frame = pl.DataFrame({"^k.*$": [" a", "A"], "n": pl.Series([1, None], dtype=pl.Int8), "code": ["01", "NA"]})
    path = saved(parquet(frame), "a[1]*.parquet")
    assert read(path).schema == frame.schema
    assert read(path).rows() == frame.rows()
    assert read(path, types={"code": "integer", "n": "text"}).rows() == [(" a", "1", 1), ("A", None, None)]


@pytest.mark.parametrize("content", [b"n\n1\n2\n", parquet(pl.DataFrame({"n": [1, 2]}))], ids=["csv", "parquet"])
def test_a_table_is_a_snapshot(saved, content):
    table = open_table(saved(content))
    path = saved(b"gone")
    assert (table.height, table["n"].to_list(), table.path) == (2, [1, 2], path)


def test_a_doubt_is_raised_only_for_its_column(saved):
    table = open_table(saved("n,cost,a,a\n1,5,1,2\n2,6,1,2\n3,tbc,1,2\n"))
    assert table["n"].to_list() == [1, 2, 3]
    for name in ("cost", "a"):
        with pytest.raises(RatefitError, match=f"data.csv.*'{name}'"):
            table[name]


def test_every_decision_is_in_one_warning(columns):
    text = "Claims\nday;cost\n31.01.2024;1,5\n01.02.2024;2,5\nTotal;4,0\n"
    for says in ("names from row 2", "row 5, which holds totals", "day comes first", "comma is the decimal"):
        assert columns(text, says) == {"day": [date(2024, 1, 31), date(2024, 2, 1)], "cost": [1.5, 2.5]}


def test_workbook_cells(columns):
    table = {
        "code": ["007", "12"],
        "n": [1, 2],
        "share": [1 / 3, 1.234e-12],
        "rate": [1.234, 2.0],
        "day": [date(2024, 1, 31), date(2020, 3, 4)],
        "time": [datetime(2024, 1, 31, 12, 30), None],
        "flag": [True, False],
        "zone": ["NA", "EU"],
    }
    assert columns(workbook(Data=[list(table), *zip(*table.values())])) == table


def test_workbook_mixed_cells(columns):
    rows = [[], [None, "Claims"], [None, "x", "y", "z"], [None, 1 / 3, 1.234, "2,5"], [None, "n/a", 2, "1"]]
    assert columns(workbook(Data=rows), "row 3") == {"x": [1 / 3, None], "y": [1.234, 2], "z": [2.5, 1]}
    with pytest.raises(RatefitError, match="'tbc' in row 6"):
        columns(workbook(Data=[*rows, [None, "tbc", 1, 1]]), "row 3")


def test_workbook_text_beside_a_decimal_comma(columns):
    content = workbook(Data=[["x", "y", "z"], [1.234, "1.234", "2,5"]])
    with pytest.raises(RatefitError, match="Column 'y'.*two ways"):
        columns(content)
    assert columns(content, decimal=",") == {"x": [1.234], "y": [1234], "z": [2.5]}


def test_choice_of_sheet(columns):
    first, second = [["n"], [1], [2]], [["n"], [3], [4]]
    assert columns(workbook(Notes=[["Read me"]], Empty=[], Data=first), "sheet 'Data'") == {"n": [1, 2]}
    both = workbook(Motor=first, Home=second)
    with pytest.raises(RatefitError, match="'Motor', 'Home'.*--sheet Motor"):
        columns(both)
    assert columns(both, sheet="Home") == columns(both, sheet=2) == {"n": [3, 4]}
    with pytest.raises(RatefitError, match="Did you mean 'Home'"):
        columns(both, sheet="home")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (workbook(Data=[]), "empty"),
        (b'[{"a": 1}]', "JSON"),
        (np.random.default_rng(1).bytes(5000), "not text|not a CSV"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding utf-16-le"),
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
        (parquet(pl.DataFrame({"n": [1]}))[:-9], "cut short"),
        (workbook(Data=[["n"]])[:-50], "damaged"),
        (workbook(Data=[["n"], *[[]] * 20_000, [*[None] * 16_000, 1]]), "limit is 100,000,000 cells"),
        (b"a," * 30_000, "20,000 columns"),
        (b",".join(b"c%d" % i for i in range(5000)) + b"\n1" * 20_000, "cells, which is the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(columns, content, message):
    with pytest.raises(RatefitError, match=message):
        columns(content)


@pytest.mark.parametrize(
    "pack",
    [lambda: gzip.compress(b"1\n" * 10**6), lambda: workbook(Data=[["a" * 30_000 + str(i)] for i in range(200)])],
)
def test_limit_on_unpacking(columns, monkeypatch, pack):
    monkeypatch.setattr(source, "FREE_BYTES", source.MEGABYTE)
    with pytest.raises(RatefitError, match="200 times its size"):
        columns(pack())


def test_bad_paths(tmp_path):
    for path, message in [(tmp_path / "no.csv", "no.csv.*name and folder"), (tmp_path, "not a file"), (3, "a int")]:
        with pytest.raises(RatefitError, match=message):
            read(path)


@pytest.mark.parametrize(
    "options",
    [
        {"sheet": "Data"},
        {"encoding": "nonsense"},
        {"encoding": "ascii"},
        {"separator": ";;"},
        {"decimal": ";"},
        {"header_row": -1},
        {"header_row": 9},
        {"gaps": "NA"},
        {"types": {"zone": "float"}},
        {"types": {"zon": "text"}},
        {"names": {9: "x"}},
        {"date_format": "%Q"},
    ],
)
def test_bad_options(columns, options):
    with pytest.raises(RatefitError, match=next(iter(options))):
        columns(TEXT, **options)


def test_read_takes_every_option():
    assert list(inspect.signature(read).parameters)[1:] == [field.name for field in dataclasses.fields(ReadOptions)]
