"""Columns that are parsed when asked for are those of the whole reading."""

import csv
import re
import warnings

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratefit import RatefitError, RatefitWarning
from ratefit.data.frames import as_table
from ratefit.data.reading import open_table, regular, source, wanted
from ratefit.errors import cautions_held

ROWS = "k,n,x,zip\n" + "a,1,2.5,01\n" * 120
ODD_ROWS = [
    *("b,2,3.5,02", "b,07,1,02", "b,2,01.5,3", "b,tbc,1,02", "é,2,NaN,02", "b,2", "b,2,1,02,9", "b,2,1\nb,2,1,02,9"),
    *("", ",,,", ' ,"",,\xa0', ",,,02", '"b,c",2,1,02', '"b,c",2,1', '"b\nc",2,1,02', '"b,2,1,02', '5",2,1,02'),
    *("b,2,1,02\r", "b\rc,2,1,02", "Total,120,300,", ",120,300,", "Source: survey,,,", "b,2,1,02" + "," * 256 + "9"),
]


def asked(opener, path, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RatefitWarning)
        try:
            table = opener(path)
            return table.names, table.height, table[name].dtype, table[name].to_list()
        except RatefitError as error:
            return str(error)


@pytest.mark.parametrize("row", ODD_ROWS, ids=range(len(ODD_ROWS)))
@pytest.mark.parametrize(("end", "in_place"), [("", False), ("\nc,3,4.5,03\n", False), ("\nc,3,4.5,03\n", True)])
@pytest.mark.parametrize("large", [0, 2**20])
def test_a_column_alone_is_as_among_all(saved, monkeypatch, row, end, in_place, large):
    monkeypatch.setattr(wanted, "LARGE_BYTES", large)
    monkeypatch.setattr(regular, "SPAN_BYTES", 500)
    monkeypatch.setattr(source, "SNAPSHOT_BYTES", 0 if in_place else 2**20)
    path = saved(ROWS + row + end)
    for name in ("k", "n", "x"):
        assert asked(as_table, path, name) == asked(open_table, path, name)


def is_regular(line):
    cells = next(csv.reader([line.removesuffix("\r").replace("\r", "")]), [])
    is_quoted_well = re.fullmatch(r'(("([^"\r]|"")*"|[^",\r]*)(,|\r?$))+', line)
    return bool(is_quoted_well and len(cells) == 3 and re.search("[a0-9]", line))


GOOD_CELLS = st.sampled_from(
    ["a", "01", "0.5", "", "é", "10", " 07", '"a,b"', '"a""0"', '"00"', "a" * 61, '"' + "," * 70 + '"']
)
CELLS = st.one_of(*[GOOD_CELLS] * 20, st.text('a0,"\r ', max_size=3))


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS).map(",".join), min_size=1, max_size=8), st.sampled_from(["", "\n"]))
def test_lines_are_judged_as_one_at_a_time(lines, end):
    text = "\n".join(["a,b,c", *lines]) + end
    found = regular.regular_lines(text.encode(), ",", 3)
    expected = (len(lines), len(re.findall(r"(?<=[\x00-,])0(?=[0-9])", text))) if all(map(is_regular, lines)) else None
    assert (found and (found.count, found.leading_zeros)) == expected


def test_only_the_columns_asked_for_are_parsed(saved, monkeypatch):
    monkeypatch.setattr(wanted, "LARGE_BYTES", 0)
    widths, parse = [], pl.read_csv
    monkeypatch.setattr(pl, "read_csv", lambda *a, **k: widths.append((cells := parse(*a, **k)).width) or cells)
    table = as_table(saved("a,b,c,d\n1,2,3,x\n4,5,6,y\n"))
    saved("gone")
    assert (table.frame(["c", "a"]).rows(), widths) == ([(3, 1), (6, 4)], [2])


def test_another_column_settles_one_and_the_warning_comes_once(saved):
    table = as_table(saved("n;x;y\n1;1.234;2,5\n2;2.000;3,5\n"))
    assert table["n"].to_list() == [1, 2]
    with pytest.warns(RatefitWarning, match="comma is the decimal"), cautions_held():
        assert table["x"].to_list() == [1234, 2000]
    assert table["y"].to_list() == [2.5, 3.5]


def test_a_large_file_that_has_changed_is_named(saved, monkeypatch):
    monkeypatch.setattr(source, "SNAPSHOT_BYTES", 0)
    monkeypatch.setattr(wanted, "LARGE_BYTES", 0)
    table = as_table(saved(ROWS))
    saved("gone")
    with pytest.raises(RatefitError, match="data.csv changed"):
        table["n"]


def test_infinities_alone_are_numbers(columns):
    assert columns("x,k\ninf,INF\n-inf,INF\n") == {"x": [float("inf"), -float("inf")], "k": ["INF", "INF"]}
