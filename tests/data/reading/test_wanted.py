"""Columns that are parsed when asked for are those of the whole reading."""

import warnings

import polars as pl
import pytest

from ratefit import RatefitError, RatefitWarning
from ratefit.data.frames import as_table
from ratefit.data.reading import open_table, regular, source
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
def test_a_column_alone_is_as_among_all(saved, monkeypatch, row, end, in_place):
    monkeypatch.setattr(regular, "SPAN_BYTES", 500)
    monkeypatch.setattr(source, "SNAPSHOT_BYTES", 0 if in_place else 2**20)
    path = saved(ROWS + row + end)
    for name in ("k", "n", "x"):
        assert asked(as_table, path, name) == asked(open_table, path, name)


def test_only_the_columns_asked_for_are_parsed(saved, monkeypatch):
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
    table = as_table(saved(ROWS))
    saved("gone")
    with pytest.raises(RatefitError, match="data.csv changed"):
        table["n"]


def test_infinities_alone_are_numbers(columns):
    assert columns("x,k\ninf,INF\n-inf,INF\n") == {"x": [float("inf"), -float("inf")], "k": ["INF", "INF"]}
