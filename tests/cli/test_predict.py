import csv
import io
import os
from datetime import date
from math import exp
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

pytestmark = pytest.mark.usefixtures("model")


def rows(text, separator=","):
    return list(csv.reader(io.StringIO(text), delimiter=separator))


def test_cells_are_kept_letter_for_letter(ratefit):
    text = 'area,years,code,day,cost,n\nB,0.50,1.10,03/04/2020,"$1,200",NA\nC,,12E3,05/06/2020,-5,+44\n'
    Path("new.csv").write_text(text)
    result = ratefit("predict model.json new.csv")
    header, first, second = found = rows(result.out)
    assert [row[:-1] for row in found] == rows(text)
    assert (header[-1], float(first[-1]), second[-1]) == ("prediction", approx(1), "")
    assert "No prediction for 1 row" in result.err


def test_semicolons_and_decimal_commas_are_kept(ratefit):
    Path("new.csv").write_text("area;years\nB;0,6\n")
    ratefit("predict model.json new.csv -o out.csv")
    _, (_, years, prediction) = rows(Path("out.csv").read_text("utf-8"), ";")
    assert (years, "." in prediction, float(prediction.replace(",", "."))) == ("0,6", False, approx(1.2))


def test_parquet_has_types_and_keeps_them(ratefit, refusal):
    Path("new.csv").write_text("area,years,zip,day,start\nB,1.5,007,1/2/x,2024-01-31\n")
    ratefit("predict model.json new.csv -o out.parquet")
    assert pl.read_parquet("out.parquet").row(0) == ("B", 1.5, "007", "1/2/x", date(2024, 1, 31), approx(3))
    frame = pl.DataFrame({"area": ["C"], "years": pl.Series([2], dtype=pl.Int8), "tags": [[1]], "prediction": [0]})
    frame.write_parquet("new.parquet")
    assert "prediction_" in ratefit("predict model.json new.parquet -o out.parquet").err
    assert pl.read_parquet("out.parquet").drop("prediction_").equals(frame)
    assert "'tags'" in refusal("predict model.json new.parquet")


def test_intervals_and_the_link_scale(ratefit):
    Path("new.csv").write_text("area,years\nB,1\n")
    header, row = rows(ratefit("predict model.json new.csv --interval confidence --level 0.9").out)
    margin = exp(1.6448536 / 10**0.5)
    assert header[2:] == ["prediction", "std_error", "lower", "upper"]
    assert list(map(float, row[2:])) == approx([2, 2 / 10**0.5, 2 / margin, 2 * margin], rel=1e-4)
    assert exp(float(rows(ratefit("predict model.json new.csv --type link").out)[1][-1])) == approx(2)


def test_formulas_stay_text(ratefit):
    cells = ["=1+1", "@SUM(A1)", "+cmd|x", " -1+A1", "-5", "a=b"]
    Path("new.csv").write_text("area,years,=note\n" + "".join(f"A,1,{cell}\n" for cell in cells))
    result = ratefit("predict model.json new.csv -o out.tsv")
    found = [row[2] for row in rows(Path("out.tsv").read_text("utf-8"), "\t")]
    assert found == ["'=note", "'=1+1", "'@SUM(A1)", "'+cmd|x", "' -1+A1", "-5", "a=b"]
    assert "5 cells" in result.err


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("source", ["book.csv", "model.json"])
def test_no_input_is_written_over_through_a_link(refusal, link, source):
    link(source, "other.csv")
    assert "would be overwritten" in refusal("predict model.json book.csv -o other.csv")


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("absent.json book.csv -o out.xlsx", ".parquet"),
        ("absent.json book.csv -o nowhere/out.csv", "Cannot write"),
        ("book.csv model.json -o out.csv", "not a saved ratefit model"),
        ("model.json book.csv --level 0.9", "Add --interval"),
        ("model.json book.csv --interval confidence --level 95", "--level 95.0 must"),
        ("model.json book.csv --interval confidence --type link", "response's scale"),
    ],
)
def test_refusals(refusal, line, says):
    assert says in refusal(f"predict {line}")
